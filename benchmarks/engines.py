"""How each engine takes arrays and runs a program. A process imports only the engine that it times."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

LAZYT = ("lazyt", "lazyt-nojit")
PEERS = ("torch", "torch.compile", "jax")
ENGINES = LAZYT + PEERS
GPU_ENGINES = ("lazyt", "torch", "torch.compile")

Function = Callable[..., Any]


@dataclass(frozen=True)
class Engine:
    name: str
    module: ModuleType
    tensor: Callable[[np.ndarray], Any]  # copies an array in
    # The function that it gives has done all its work on return, or has launched all of it on a GPU.
    build: Callable[[Function], Function]
    synchronize: Callable[[], None]  # waits for what has been launched


def load(name: str, device: str) -> Engine:
    threads = len(os.sched_getaffinity(0))
    if name == "jax":
        return load_jax()
    return load_lazyt(name, device, threads) if name in LAZYT else load_torch(name, device, threads)


def load_lazyt(name: str, device: str, threads: int) -> Engine:
    import lazyt.nn.functional

    lazyt.set_num_threads(threads)

    def build(function: Function) -> Function:
        if name == "lazyt":
            function = lazyt.jit(function)

        def run(*tensors: lazyt.Tensor) -> Any:
            results = function(*tensors)
            lazyt.realize(*as_tuple(results))
            return results

        return run

    def tensor(array: np.ndarray) -> lazyt.Tensor:
        return lazyt.tensor(array, device=device).realize()

    return Engine(name, lazyt, tensor, build, no_wait if device == "cpu" else lazyt.cuda.synchronize)


def load_torch(name: str, device: str, threads: int) -> Engine:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # or page faults dominate every large output
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # no background processes
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)

    def build(function: Function) -> Function:
        if name == "torch":
            return function
        torch.compiler.reset()  # workloads share code objects, which have a limit on recompiles
        return torch.compile(function, fullgraph=True, dynamic=False)

    synchronize = no_wait if device == "cpu" else torch.cuda.synchronize
    return Engine(name, torch, partial(torch.tensor, device=device), build, synchronize)


def load_jax() -> Engine:
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)  # or 64-bit inputs silently lose half their bits
    jax.config.update("jax_enable_compilation_cache", False)

    def build(function: Function) -> Function:
        compiled = jax.jit(function)
        return lambda *arrays: jax.block_until_ready(compiled(*arrays))

    return Engine("jax", jax, lambda array: jax.device_put(array).block_until_ready(), build, no_wait)


def no_wait() -> None:
    """A CPU has finished when the call returns."""


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
