"""Greedy decoding in float32: examples/gpt2.py as it stands, against `generate` of transformers."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.engines import Engine
from benchmarks.workload import Results, Target, Timer, Work, Workload, time_call

PROMPT = "Alan Turing was born in"
TOKENS = 64
WEIGHTS = 123_650_000  # that each token reads


@dataclass(frozen=True)
class Decoding(Workload):
    model: str

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        generate = (
            with_transformers(self.model) if engine.name == "torch" else with_example(self.model, engine)
        )
        return [np.array(generate())], partial(time_call, generate)

    def least_work(self, results: Results) -> Work:
        return Work(TOKENS * 4 * WEIGHTS, 0, 0, 4)

    def show(self, seconds: float) -> str:
        return f"{TOKENS / seconds:.1f} tokens/s"


def with_example(name: str, engine: Engine) -> Callable[[], list[int]]:
    from examples import gpt2

    if engine.name == "lazyt-nojit":
        gpt2.GPT2.next_token = inspect.unwrap(gpt2.GPT2.next_token)
    model = gpt2.GPT2(gpt2.load_config(name), gpt2.load_weights(name))
    prompt = gpt2.load_tokenizer(name).encode(PROMPT).ids
    return lambda: [*prompt, *model.generate(prompt, TOKENS)]


def with_transformers(name: str) -> Callable[[], list[int]]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.GPT2LMHeadModel.from_pretrained(name, dtype="float32")
    prompt = transformers.AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt")
    greedy = {"max_new_tokens": TOKENS, "do_sample": False, "eos_token_id": None}
    return lambda: model.generate(**prompt, **greedy)[0].tolist()


WORKLOADS = [
    Decoding(
        "gpt2 124M decoding",
        "openai-community/gpt2",
        target=Target(2.2, peers=("torch",)),
        engines=("lazyt", "lazyt-nojit", "torch"),
    )
]
