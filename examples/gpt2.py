"""Continue a prompt with a pretrained GPT-2, decoding greedily.

    pip install ".[examples]"
    python examples/gpt2.py --model openai-community/gpt2 --prompt "Alan Turing was" --tokens 100

stdout carries the prompt, exactly that many new tokens and a newline; progress and speed go to stderr.
The end-of-text token does not stop the run: it prints as <|endoftext|> and counts like any other.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

import lazyt
import lazyt.nn.functional as F
from lazyt import Tensor


@dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    width: int
    context: int
    epsilon: float


class KVCache(NamedTuple):
    """One layer's keys and values, each (heads, position, head size), with room for the whole text."""

    keys: Tensor
    values: Tensor


@dataclass(frozen=True, eq=False)
class GPT2:
    config: Config
    weights: dict[str, Tensor]

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        """Yield `count` tokens, each the likeliest one after the prompt and those before it."""
        layers, heads, width = self.config.layers, self.config.heads, self.config.width
        shape = (heads, len(prompt) + count, width // heads)
        caches = [KVCache(lazyt.zeros(shape), lazyt.zeros(shape)) for _ in range(layers)]
        unseen, start = prompt, 0
        for _ in range(count):
            positions = list(range(start, start + len(unseen)))
            token = int(self.next_token(lazyt.tensor(unseen), lazyt.tensor(positions), caches))
            yield token
            unseen, start = [token], start + len(unseen)

    # The positions are a tensor, so every step after the prompt has one signature and replays one plan.
    @lazyt.jit
    def next_token(self, tokens: Tensor, positions: Tensor, caches: list[KVCache]) -> Tensor:
        """Add `tokens` to the caches, and return the likeliest token to follow them."""
        embeddings = self.weights["wte.weight"]
        x = F.embedding(tokens, embeddings) + F.embedding(positions, self.weights["wpe.weight"])
        for layer, cache in enumerate(caches):
            x = x + self.attention(self.norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn", positions, cache)
            x = x + self.mlp(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp")
        return (embeddings @ self.norm(x[-1], "ln_f")).argmax()

    def attention(self, x: Tensor, name: str, positions: Tensor, cache: KVCache) -> Tensor:
        count, width = x.shape
        heads, capacity, head_size = cache.keys.shape
        queries, keys, values = (
            part.view(count, heads, head_size).transpose(0, 1)
            for part in self.linear(x, f"{name}.c_attn").split(width, dim=-1)
        )
        cache.keys[:, positions] = keys
        cache.values[:, positions] = values
        scores = queries @ cache.keys.transpose(1, 2) / math.sqrt(head_size)
        is_future = lazyt.arange(capacity) > positions[:, None]
        mixed = F.softmax(scores.masked_fill(is_future, -math.inf), dim=-1) @ cache.values
        return self.linear(mixed.transpose(0, 1).reshape(count, width), f"{name}.c_proj")

    def mlp(self, x: Tensor, name: str) -> Tensor:
        hidden = F.gelu(self.linear(x, f"{name}.c_fc"), approximate="tanh")
        return self.linear(hidden, f"{name}.c_proj")

    def linear(self, x: Tensor, name: str) -> Tensor:
        # GPT-2 stores its matrices as (inputs, outputs), the transpose of what F.linear takes.
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(x, (self.config.width,), weight, bias, self.config.epsilon)


class UsageError(Exception):
    """A fault in the arguments or the model's files, told to the user in one line."""


# Settings that change the architecture, at the only values that the code above implements.
ARCHITECTURE = {
    "activation_function": "gelu_new",
    "scale_attn_by_inverse_layer_idx": False,
    "scale_attn_weights": True,
    "tie_word_embeddings": True,
}


def find_file(model: str, name: str) -> Path:
    """Return the path of one of the model's files, downloading it unless `model` is a folder."""
    if os.path.isdir(model):
        path = Path(model, name)
        if not path.is_file():
            raise UsageError(f"the folder {model!r} has no {name}")
        return path
    try:
        return Path(huggingface_hub.hf_hub_download(model, name))
    except (OSError, HFValidationError) as error:
        raise UsageError(
            f"cannot get {name} of {model!r}: expected a local folder or a model on the Hugging Face Hub; "
            "check the name and the connection"
        ) from error


def load_config(model: str) -> Config:
    path = find_file(model, "config.json")
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    if (kind := settings.get("model_type")) != "gpt2":
        raise UsageError(f"{model!r} is not a GPT-2 model: its model_type is {kind!r}")
    for key, supported in ARCHITECTURE.items():
        if settings.get(key, supported) != supported:
            raise UsageError(f"{model!r} has {key}={settings[key]!r}; only {supported!r} is supported")
    # A configuration may leave out the values that it shares with the smallest GPT-2.
    return Config(
        layers=settings.get("n_layer", 12),
        heads=settings.get("n_head", 12),
        width=settings.get("n_embd", 768),
        context=settings.get("n_positions", 1024),
        epsilon=settings.get("layer_norm_epsilon", 1e-5),
    )


def load_tokenizer(model: str) -> Tokenizer:
    path = find_file(model, "tokenizer.json")
    try:
        return Tokenizer.from_buffer(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"cannot read {path}: {error}") from error


def load_weights(model: str) -> dict[str, Tensor]:
    path = find_file(model, "model.safetensors")
    try:
        # For a low peak of memory: one array at a time, no memory map, and the largest (wte) first.
        with safe_open(path, framework="numpy", backend="pread") as file:
            return {
                name.removeprefix("transformer."): lazyt.tensor(file.get_tensor(name)).float()
                for name in sorted(file.keys(), reverse=True)
                if not name.endswith(".attn.bias")  # a stored causal mask, not a weight
            }
    except (SafetensorError, TypeError) as error:  # TypeError: NumPy has no bfloat16
        raise UsageError(f"cannot read {path}: {error}") from error


def stream_text(tokenizer: Tokenizer, tokens: Iterable[int]) -> Iterator[str]:
    """Yield the text of `tokens` as they come. A token can end inside a character, which then waits."""
    waiting: list[int] = []
    for token in tokens:
        waiting.append(token)
        text = tokenizer.decode(waiting, skip_special_tokens=False)
        if not text.endswith("\N{REPLACEMENT CHARACTER}"):
            yield text
            waiting.clear()
    if waiting:
        yield text


def use_device(device: str) -> None:
    """Make every tensor from now on, the weights among them, on `device`."""
    try:
        lazyt.set_default_device(device)
    except lazyt.DeviceError as error:
        raise UsageError(str(error).removeprefix("set_default_device: ")) from error


def continue_prompt(model: str, prompt: str, count: int) -> None:
    if not prompt:
        raise UsageError("the prompt is empty: give --prompt some text to continue")
    if any("\ud800" <= character <= "\udfff" for character in prompt):  # how Python passes on stray bytes
        raise UsageError("the prompt is not valid UTF-8")
    if count < 0:
        raise UsageError(f"--tokens must be 0 or more, not {count}")
    with huggingface_hub.utils.disable_progress_bars():
        config, tokenizer = load_config(model), load_tokenizer(model)
    prompt_tokens = tokenizer.encode(prompt).ids
    if len(prompt_tokens) + count > config.context:
        raise UsageError(
            f"too many tokens: {len(prompt_tokens)} in the prompt and {count} new ones "
            f"exceed the model's context of {config.context}"
        )
    gpt2 = GPT2(config, load_weights(model))
    device = lazyt.get_default_device()
    if device.type == "cuda":
        lazyt.cuda.synchronize()  # the uploads are no part of the time; reading a token waits for its step
    print(f"loaded {model} on {device}: {config.layers} layers of width {config.width}", file=sys.stderr)

    print(prompt, end="", flush=True)
    start = time.perf_counter()
    for text in stream_text(tokenizer, gpt2.generate(prompt_tokens, count)):
        print(text, end="", flush=True)
    seconds = time.perf_counter() - start
    print(flush=True)
    if count:
        speed = f"{count / seconds:.1f} tokens/s with the prompt and any compiling"
        print(f"{count} tokens in {seconds:.2f} s: {speed}", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--model",
        default="openai-community/gpt2",
        help="a model on the Hugging Face Hub, or a folder with config.json,\n"
        "tokenizer.json and model.safetensors (default: %(default)s)",
    )
    parser.add_argument("--prompt", required=True, help="the text to continue")
    parser.add_argument("--tokens", type=int, default=100, help="tokens to add (default: %(default)s)")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N (default: %(default)s)")
    arguments = parser.parse_args(argv)
    huggingface_hub.logging.set_verbosity_error()
    try:
        use_device(arguments.device)
        continue_prompt(arguments.model, arguments.prompt, arguments.tokens)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The reader has left, as `head` does. Python flushes stdout again at exit, so send that nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print()
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
