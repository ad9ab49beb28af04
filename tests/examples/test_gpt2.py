import http.server
import itertools
import json
import os
import shutil
import string
import subprocess
import sys
import threading

import pytest
import torch
import transformers

import gpt2
import lazyt
from engine import run_python
from samples_gpu import TAKES_EVERY_SAMPLE

GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
PROMPT = "Alan Turing was born in"
TINY_CONTEXT = 48


def transformers_text(model, prompt, count):
    """The prompt and `count` greedy tokens, with no stop at end-of-text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.GPT2LMHeadModel.from_pretrained(model, dtype=torch.float32)
    inputs = tokenizer(prompt, return_tensors="pt")
    tokens = network.generate(**inputs, max_new_tokens=count, do_sample=False, eos_token_id=None)[0]
    assert len(tokens) == inputs.input_ids.shape[1] + count
    return tokenizer.decode(tokens, clean_up_tokenization_spaces=False)


def arguments(model, prompt=PROMPT, count=5, device=None):
    choice = ["--device", device] if device else []
    return ["--model", str(model), "--prompt", prompt, "--tokens", str(count), *choice]


def run_script(argv, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    return subprocess.run([sys.executable, gpt2.__file__, *argv], **options)


@pytest.fixture(scope="session")
def tokenizer():
    return gpt2.load_tokenizer(DISTILGPT2)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a random GPT-2 whose sizes are no multiples of a vector's width. It needs no network."""
    folder = tmp_path_factory.mktemp("tiny-gpt2")
    # A token for each letter. GPT-2 spells a space as Ġ.
    vocabulary = {token: number for number, token in enumerate(["<|endoftext|>", "Ġ", *string.ascii_letters])}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    torch.manual_seed(0)
    # Large weights make each token depend on its context, and keep the best logit well ahead of the next.
    config = transformers.GPT2Config(
        n_layer=2, n_head=3, n_embd=33, n_positions=TINY_CONTEXT, initializer_range=0.5
    )
    config.update({"vocab_size": len(vocabulary), "bos_token_id": 0, "eos_token_id": 0})
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


@pytest.fixture
def weightless_model(tiny_model, tmp_path):
    """An error met with this folder, other than the missing file, came before the weights were needed."""
    return shutil.copytree(tiny_model, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))


@pytest.fixture
def refusal(capfd):
    """Run the example, check that it fails with one line and no output, and return the line."""

    def run(argv):
        capfd.readouterr()
        assert gpt2.main(argv) == 1
        out, err = capfd.readouterr()
        assert out == ""
        (line,) = err.splitlines()
        return line

    return run


@pytest.fixture
def empty_hub():
    """The address of a local stand-in for the Hub that knows no model."""

    class NotFound(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("model", [GPT2, *[DISTILGPT2] * TAKES_EVERY_SAMPLE])  # which other tests run
def test_the_script_prints_the_text_of_transformers(model):
    result = run_script(arguments(model, count=70))
    assert result.returncode == 0, result.stderr
    assert result.stdout == transformers_text(model, PROMPT, 70) + "\n"
    assert "tokens/s" in result.stderr


@pytest.mark.parametrize(
    ("prompt", "continuation_has"),
    [
        pytest.param("日本語の文章です。日本語の文章です。日本語の", "文章", id="split characters"),
        pytest.param("Follow me on Twitter: @JohnSmith", "<|endoftext|>The", id="end of text"),
    ],
)
def test_unusual_text_equals_that_of_transformers(prompt, continuation_has, capsys):
    assert gpt2.main(arguments(DISTILGPT2, prompt, 12)) == 0
    text = capsys.readouterr().out
    assert text == transformers_text(DISTILGPT2, prompt, 12) + "\n"
    assert continuation_has in text.removeprefix(prompt)


@pytest.mark.parametrize("prompt", ["A", PROMPT])
def test_a_local_model_fills_its_whole_context(prompt, each_device, tiny_model, capsys):
    count = TINY_CONTEXT - len(prompt)
    assert gpt2.main(arguments(tiny_model, prompt, count, each_device)) == 0
    text, progress = capsys.readouterr()
    assert text == transformers_text(tiny_model, prompt, count) + "\n"
    assert f" on {each_device}" in progress


def test_float16_weights_run_in_float32(each_device, tiny_model, weightless_model, capsys):
    transformers.GPT2LMHeadModel.from_pretrained(tiny_model).half().save_pretrained(weightless_model)
    assert gpt2.main(arguments(weightless_model, count=5, device=each_device)) == 0
    assert capsys.readouterr().out == transformers_text(weightless_model, PROMPT, 5) + "\n"


def test_zero_tokens_print_only_the_prompt(tiny_model, capsys):
    assert gpt2.main(arguments(tiny_model, count=0)) == 0
    assert capsys.readouterr().out == PROMPT + "\n"


def test_a_second_run_compiles_nothing(tiny_model, tmp_path):
    def counts():
        program = f"""
            import runpy, sys, lazyt
            sys.stderr = sys.stdout
            assert runpy.run_path({gpt2.__file__!r})["main"]({arguments(tiny_model)}) == 0
            print(lazyt.stats().kernels_compiled, lazyt.stats().disk_hits)
        """
        return tuple(map(int, run_python(program, LAZYT_CACHE_DIR=tmp_path).split()[-2:]))

    compiled, loaded = counts()
    assert (compiled > 0, loaded) == (True, 0)
    assert counts() == (0, compiled)


def test_a_growing_context_compiles_and_plans_nothing(tokenizer):
    model = gpt2.GPT2(gpt2.load_config(DISTILGPT2), gpt2.load_weights(DISTILGPT2))
    tokens = model.generate(tokenizer.encode(PROMPT).ids, 140)

    def counts_after(steps):
        assert len(list(itertools.islice(tokens, steps))) == steps
        stats = lazyt.stats()
        return stats.kernels_compiled, stats.plans_built, stats.kernels_launched

    compiled, planned, launched = counts_after(4)
    # On its way the length equals the number of heads (12) and the head size (64).
    later_compiled, later_planned, later_launched = counts_after(136)
    assert (later_compiled, later_planned) == (compiled, planned)
    assert later_launched > launched


def test_a_step_on_the_gpu_is_one_graph_launch_and_one_wait(on_gpu, tiny_model):
    model = gpt2.GPT2(gpt2.load_config(tiny_model), gpt2.load_weights(tiny_model))
    steps = 6
    tokens = model.generate([2, 3, 4], 3 + steps)
    assert len(list(itertools.islice(tokens, 3))) == 3
    lazyt.reset_stats()
    calls_before = on_gpu and on_gpu.calls.copy()
    assert len(list(tokens)) == steps

    stats = lazyt.stats()
    assert (stats.kernels_compiled, stats.disk_hits, stats.plans_built) == (0, 0, 0)
    assert stats.host_syncs <= steps < stats.kernels_launched
    if on_gpu:  # only the stand-in counts the driver's calls
        calls = on_gpu.calls - calls_before
        assert calls["cuGraphLaunch"] == steps
        assert calls["cuLaunchKernel"] == calls["cuGraphInstantiateWithFlags"] == 0
        assert calls["cuMemcpyDtoHAsync"] <= 3 * steps  # the token, and flags that sum up all its checks


def test_streaming_waits_for_whole_characters(tokenizer):
    text = "naïve 文章 🦥🦥 end"
    tokens = tokenizer.encode(text).ids
    pieces = list(gpt2.stream_text(tokenizer, tokens))
    assert "".join(pieces) == text
    assert 1 < len(pieces) < len(tokens)


def test_streaming_keeps_a_broken_or_unfinished_character(tokenizer):
    half = tokenizer.encode("🦥").ids[:-1]
    tokens = [*half, *tokenizer.encode(" and").ids, *half]
    assert "".join(gpt2.stream_text(tokenizer, tokens)) == "\ufffd and\ufffd"


def test_streaming_does_not_read_ahead(tokenizer):
    tokens = iter(tokenizer.encode("one two").ids)
    assert next(gpt2.stream_text(tokenizer, tokens)) == "one"
    assert tokenizer.decode(list(tokens)) == " two"


def test_a_closed_pipe_ends_the_run_quietly(tiny_model):
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = run_script(arguments(tiny_model), stdout=write_end)
    os.close(write_end)
    assert result.returncode == 1
    assert "BrokenPipeError" not in result.stderr


def test_an_unknown_model_gets_one_line(empty_hub, tmp_path):
    environment = {**os.environ, "HF_ENDPOINT": empty_hub, "HF_HOME": str(tmp_path)}
    result = run_script(arguments("nobody/nothing"), env=environment)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "cannot get config.json of 'nobody/nothing'" in line


def test_a_missing_gpu_gets_one_line_before_the_weights(weightless_model):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    result = run_script(arguments(weightless_model, device="cuda"), env=environment)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: device 'cuda:0' is not available: ")


def test_an_unknown_device_gets_one_line(weightless_model, refusal):
    assert "unknown device 'gpu'" in refusal(arguments(weightless_model, device="gpu"))


def test_a_missing_folder_gets_one_line(tmp_path, refusal):
    assert "expected a local folder or a model" in refusal(arguments(tmp_path / "missing"))


@pytest.mark.parametrize(
    ("prompt", "count", "message"),
    [
        ("", 5, "the prompt is empty"),
        ("caf\udce9", 5, "not valid UTF-8"),
        ("A", -1, "--tokens must be 0 or more, not -1"),
        ("A", TINY_CONTEXT, "1 in the prompt and 48 new ones exceed the model's context of 48"),
        ("a" * 49, 0, "49 in the prompt and 0 new ones exceed"),
    ],
    ids=["empty prompt", "stray byte", "negative count", "too many tokens", "long prompt"],
)
def test_bad_arguments_are_refused_before_the_weights(prompt, count, message, weightless_model, refusal):
    assert message in refusal(arguments(weightless_model, prompt, count))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "is not a GPT-2 model: its model_type is 'bert'"),
        ({"activation_function": "relu"}, "activation_function='relu'"),
        ({"tie_word_embeddings": False}, "tie_word_embeddings=False"),
    ],
)
def test_another_architecture_is_refused_before_the_weights(change, message, weightless_model, refusal):
    path = weightless_model / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert message in refusal(arguments(weightless_model))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_named(name, tiny_model, tmp_path, refusal):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    os.truncate(folder / name, 100)
    assert f"cannot read {folder / name}" in refusal(arguments(folder))
    (folder / name).unlink()
    assert f"has no {name}" in refusal(arguments(folder))
