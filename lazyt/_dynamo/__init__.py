"""The back end of `torch.compile`, and the only part of lazyt that imports PyTorch.

AOTAutograd turns Dynamo's graph into ATen graphs without side effects, one each for forward and backward.
`partition` cuts each into segments, and a segment replays a plan on the addresses of PyTorch's tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from lazyt._dynamo.decompositions import decompose_before_autograd, decompositions
from lazyt._dynamo.partition import Program


def backend(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """What `backend="lazyt"` names. `mode` tunes Inductor, and has no effect here."""
    settings = {"fallback": False} | (options or {})
    may_fall_back = settings.pop("fallback")
    if settings or not isinstance(may_fall_back, bool):
        raise ValueError(
            f"torch.compile: lazyt's only option is 'fallback', True or False, but got {options}"
        )
    decompose_before_autograd(graph)
    compiler = aot_autograd(
        fw_compiler=partial(_compile, may_fall_back=may_fall_back),
        decompositions=decompositions(),
        keep_inference_input_mutations=True,  # so that updating one row of a cache needs no copy of it
    )
    compiled: Callable[..., Any] = compiler(graph, example_inputs)
    return compiled


def _compile(graph: GraphModule, example_inputs: Sequence[Any], may_fall_back: bool) -> Callable[..., Any]:
    program = Program(graph, may_fall_back)

    def run(inputs: list[Any]) -> Any:
        return program(*inputs)

    vars(run)["_boxed_call"] = True  # AOTAutograd's mark for a function that takes one list
    return run
