"""Unmodified models of transformers through torch.compile: lazyt against PyTorch eager and Inductor.

Each engine gets a new process and empty caches for each model. The run fails if lazyt cannot run a model or
its result is wrong. A missed target does not fail it.
"""

import argparse
import os
import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from benchmarks.machine import describe_cpu
from benchmarks.worker import EngineError, Worker, load_engine, timers
from benchmarks.workload import TOLERANCE, median_call, time_call

ENGINES = ("eager", "lazyt", "inductor")
LEAST_SPEED = 1.2  # of eager's
LONGEST_FIRST_CALL = 0.5  # of Inductor's


class Model(NamedTuple):
    path: str
    kind: str  # a class of transformers
    inputs: dict[str, tuple[int, ...]]
    part: str = ""  # the submodule that runs


IMAGE = {"pixel_values": (1, 3, 224, 224)}
MODELS = {
    "gpt2, 128 tokens": Model("openai-community/gpt2", "AutoModelForCausalLM", {"input_ids": (1, 128)}),
    "MiniLM, 8x128 tokens": Model(
        "sentence-transformers/all-MiniLM-L6-v2",
        "AutoModel",
        {"input_ids": (8, 128), "attention_mask": (8, 128)},
    ),
    "resnet-50, 1 image": Model("microsoft/resnet-50", "AutoModelForImageClassification", IMAGE),
    "t5-small, 128+32 tokens": Model(
        "google-t5/t5-small", "AutoModelForSeq2SeqLM", {"input_ids": (1, 128), "decoder_input_ids": (1, 32)}
    ),
    "vit-base, 1 image": Model("google/vit-base-patch16-224", "AutoModelForImageClassification", IMAGE),
    "whisper-tiny's encoder, 30 s": Model(
        "openai/whisper-tiny", "AutoModel", {"input_features": (1, 80, 3000)}, "encoder"
    ),
}


@dataclass
class Run:
    """One model on one engine."""

    result: np.ndarray
    first_call: float
    rounds: list[float] = field(default_factory=list)
    peak_bytes: int = 0


def make_input(name: str, shape: tuple[int, ...]) -> np.ndarray:
    random = np.random.default_rng(0)
    if name == "attention_mask":  # sentences of several lengths
        return (np.arange(shape[1]) < random.integers(shape[1] // 2, shape[1] + 1, (shape[0], 1))).astype(
            np.int64
        )
    return (
        random.integers(1000, 20000, shape)
        if name.endswith("ids")
        else random.standard_normal(shape, np.float32)
    )


def prepare(engine: str, name: str) -> Run:
    """In the engine's process."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(os.environ["LAZYT_CACHE_DIR"], "inductor")
    torch = load_engine("torch", "cpu").module
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    path, kind, shapes, part = MODELS[name]
    model: Callable[..., Any] = (
        getattr(transformers, kind).from_pretrained(path, dtype="float32").get_submodule(part)
    )
    inputs = {key: torch.from_numpy(make_input(key, shape)) for key, shape in shapes.items()}

    def first_call() -> None:
        function = model if engine == "eager" else torch.compile(model, backend=engine, fullgraph=True)
        function(**inputs)
        calls.append(partial(function, **inputs))

    calls: list[Callable[[], Any]] = []
    seconds = time_call(first_call)
    timers[:] = [partial(median_call, calls[0])]
    return Run(calls[0]()[0].numpy(), seconds)


def peak_bytes() -> int:
    """In the engine's process. The C++ compiler that Inductor starts is not counted."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def measure(name: str, engines: list[str], rounds: int) -> dict[str, Run]:
    workers, runs = {engine: Worker(engine, "cpu") for engine in engines}, {}
    try:
        for engine, worker in workers.items():
            try:
                runs[engine] = worker.request(prepare, engine, name)
            except EngineError as error:
                print(f"{name}, {engine}: {error}", file=sys.stderr)
        for index in range(rounds):
            for engine in list(runs)[:: -1 if index % 2 else 1]:
                runs[engine].rounds.append(workers[engine].time_round())
        for engine, run in runs.items():
            run.peak_bytes = workers[engine].request(peak_bytes)
    finally:
        for worker in workers.values():
            worker.stop()
    return runs


def relative_error(runs: dict[str, Run]) -> float:
    """The largest difference from eager, as a share of its largest value."""
    if not {"lazyt", "eager"} <= runs.keys():
        return np.nan
    expected = runs["eager"].result
    return float(np.abs(runs["lazyt"].result - expected).max() / np.abs(expected).max())


def row(name: str, runs: dict[str, Run]) -> dict[str, str]:
    def each(engines: tuple[str, ...], figure: Callable[[Run], str]) -> str:
        return " / ".join(figure(runs[engine]) if engine in runs else "-" for engine in engines)

    seconds = {engine: statistics.median(run.rounds) for engine, run in runs.items()}
    first = {engine: run.first_call for engine, run in runs.items()}
    speed = seconds.get("eager", np.nan) / seconds.get("lazyt", np.nan)
    share = first.get("lazyt", np.nan) / first.get("inductor", np.nan)
    return {
        "Model": name,
        "Error": f"{relative_error(runs):.1e}",
        "Call, ms": each(ENGINES, lambda run: f"{statistics.median(run.rounds) * 1e3:.0f}"),
        "Speed": "-" if np.isnan(speed) else f"{speed:.2f}x{' (missed)' * (speed < LEAST_SPEED)}",
        "First call, s": each(ENGINES[1:], lambda run: f"{run.first_call:.1f}"),
        "Share": "-" if np.isnan(share) else f"{share:.2f}{' (missed)' * (share > LONGEST_FIRST_CALL)}",
        "Peak memory, MB": each(ENGINES, lambda run: f"{run.peak_bytes / 1e6:.0f}"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the models whose name contains any of these")
    parser.add_argument("--no-inductor", action="store_true", help="leave out the slowest engine to compile")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    arguments = parser.parse_args()
    names = [name for name in MODELS if any(text in name for text in arguments.filters or [""])]
    if not names or arguments.rounds < 1:
        parser.error("expected at least 1 round, and some of these models:\n" + "\n".join(MODELS))
    engines = [engine for engine in ENGINES if engine != "inductor" or not arguments.no_inductor]
    rows, has_failed = [], False
    try:
        for name in names:
            print(f"running {name}", file=sys.stderr)
            runs = measure(name, engines, arguments.rounds)
            rows.append(row(name, runs))
            has_failed |= not relative_error(runs) < TOLERANCE
    except KeyboardInterrupt:
        return 130
    finally:
        print(tabulate(rows, "keys", tablefmt="github", disable_numparse=True), end="\n\n")
        print(describe_cpu(len(os.sched_getaffinity(0))))
        print(
            "Calls and memory are eager / lazyt / Inductor, and first calls lazyt / Inductor. "
            f"Speed is lazyt's against eager (target {LEAST_SPEED}x), and share its first call against "
            f"Inductor's (target {LONGEST_FIRST_CALL}). "
            f"A call is the median of {arguments.rounds} interleaved rounds."
        )
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
