"""Unmodified models of transformers, each as one graph that lazyt runs wholly.

Dynamo takes seconds for each, so only a few run unless LAZYT_TEST_SAMPLES=all.
"""

import os

import pytest
import torch
import transformers

from compiling import compiled, relative_error
from engine import counting

TEXT = {"input_ids": (2, 11), "attention_mask": (2, 11)}
PAIR = TEXT | {"decoder_input_ids": (2, 5)}
IMAGE = {"pixel_values": (2, 3, 32, 32)}
SOUND = {"input_values": (2, 400)}

STACK = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 40}
WORDS = STACK | {"vocab_size": 100, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
GROUPED = WORDS | {"num_key_value_heads": 2, "head_dim": 8}
HALVES = {"layers": 1, "attention_heads": 4, "ffn_dim": 40}
BOTH = {f"{side}coder_{key}": size for side in ("en", "de") for key, size in HALVES.items()} | {"d_model": 32}
T5 = {"vocab_size": 100, "d_model": 32, "d_kv": 8, "d_ff": 40, "num_layers": 1, "num_heads": 4}
PATCHES = STACK | {"image_size": 32, "patch_size": 8}
WAVES = STACK | {"conv_dim": (16, 16), "conv_stride": (5, 2), "conv_kernel": (10, 3)}
STAGES = {"hidden_sizes": [16, 32], "depths": [1, 1]}
TINY = {
    "albert": (WORDS, TEXT),
    "bert": (WORDS, TEXT),
    "bloom": (WORDS, TEXT),
    "convbert": (WORDS | {"embedding_size": 32}, TEXT),
    "deberta-v2": (WORDS | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}, TEXT),
    "distilbert": (WORDS, TEXT),
    "falcon": (WORDS, TEXT),
    "gemma2": (GROUPED | {"sliding_window": 4}, TEXT),
    "gpt2": (WORDS, TEXT),
    "gpt_neo": (WORDS | {"attention_types": [[["local"], 1]], "window_size": 4}, TEXT),
    "gpt_neox": (WORDS, TEXT),
    "gptj": (WORDS | {"rotary_dim": 4}, TEXT),
    "llama": (GROUPED, TEXT),
    "mamba": (WORDS, TEXT),
    "mixtral": (GROUPED | {"num_local_experts": 4}, TEXT),
    "modernbert": (WORDS, TEXT),
    "mpnet": (WORDS, TEXT),
    "opt": (WORDS | {"ffn_dim": 40}, TEXT),
    "phi3": (GROUPED, TEXT),
    "qwen3": (GROUPED, TEXT),
    "qwen3_moe": (GROUPED | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, TEXT),
    "roberta": (WORDS, TEXT),
    "xlnet": (
        {"vocab_size": 100, "d_model": 32, "n_layer": 1, "n_head": 4, "d_head": 8, "d_inner": 40},
        TEXT,
    ),
    "bart": (BOTH | {"vocab_size": 100}, PAIR),
    "m2m_100": (BOTH | {"vocab_size": 100}, PAIR),
    "t5": (T5, PAIR),
    "audio-spectrogram-transformer": (
        STACK | {"max_length": 40, "num_mel_bins": 32},
        {"input_values": (2, 40, 32)},
    ),
    "wav2vec2": (WAVES, SOUND),
    "wav2vec2-conformer": (WAVES, SOUND),
    "wavlm": (WAVES, SOUND),
    "whisper": (
        BOTH | {"max_source_positions": 10},
        {"input_features": (2, 80, 20), "decoder_input_ids": (2, 5)},
    ),
    "beit": (PATCHES | {"use_relative_position_bias": True}, IMAGE),
    "bit": (STAGES | {"num_groups": 2}, IMAGE),
    "clip_vision_model": (PATCHES, IMAGE),
    "convnext": (STAGES | {"num_stages": 2}, IMAGE),
    "dinov2": (PATCHES | {"image_size": 48}, IMAGE),  # it interpolates its positions
    "mobilenet_v2": ({"depth_multiplier": 0.25, "initializer_range": 0.3}, IMAGE),
    "poolformer": ({"depths": [1] * 4}, IMAGE),
    "regnet": (STAGES | {"groups_width": 8}, IMAGE),
    "resnet": (STAGES, IMAGE),
    "segformer": ({"depths": [1] * 4}, {"pixel_values": (1, 3, 64, 64)}),
    "swin": (
        {"image_size": 32, "embed_dim": 16, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
        IMAGE,
    ),
    "videomae": (PATCHES | {"num_frames": 4}, {"pixel_values": (1, 4, 3, 32, 32)}),
    "vit": (PATCHES, IMAGE),
}
PRETRAINED = {
    "openai-community/gpt2": ("AutoModelForCausalLM", TEXT),
    "sentence-transformers/all-MiniLM-L6-v2": ("AutoModel", TEXT),
    "microsoft/resnet-50": ("AutoModelForImageClassification", {"pixel_values": (1, 3, 224, 224)}),
}


def cases(names, always=()):
    rare = pytest.mark.skipif(
        os.environ.get("LAZYT_TEST_SAMPLES") != "all", reason="needs LAZYT_TEST_SAMPLES=all"
    )
    return [pytest.param(name, marks=() if name in always else rare) for name in names]


def make_input(name, shape):
    if name == "attention_mask":
        return torch.ones(shape, dtype=torch.int64).tril(shape[1] - 3)
    return torch.randint(3, 100, shape) if name.endswith("ids") else torch.randn(shape)


def tiny(name, kind=transformers.AutoModel):
    torch.manual_seed(0)
    settings, shapes = TINY[name]
    model = kind.from_config(transformers.AutoConfig.for_model(name, **settings)).eval()
    return model, {key: make_input(key, shape) for key, shape in shapes.items()}


@torch.no_grad()
def check(model, inputs):
    assert relative_error(compiled(model)(**inputs)[0], model(**inputs)[0]) < 1e-4


@pytest.mark.parametrize("name", cases(TINY, always=("gpt2", "resnet", "whisper")))
def test_tiny(name):
    check(*tiny(name))


@pytest.mark.parametrize("name", cases(PRETRAINED))
def test_pretrained(name):
    kind, shapes = PRETRAINED[name]
    model = getattr(transformers, kind).from_pretrained(name)
    torch.manual_seed(0)
    check(model, {key: make_input(key, shape) for key, shape in shapes.items()})


@pytest.mark.parametrize("name", cases(["llama", "bert", "t5", "convnext", "wav2vec2"], always=["llama"]))
def test_gradients(name):
    def gradients(function):
        result = function(**inputs)[0]
        pulls = torch.arange(result.numel()).sin().view(result.shape)
        found = torch.autograd.grad(result, list(model.parameters()), pulls, materialize_grads=True)
        return torch.cat([each.flatten() for each in found])

    model, inputs = tiny(name)
    assert relative_error(gradients(compiled(model)), gradients(model)) < 1e-4


@pytest.mark.parametrize("cache", cases(["dynamic", "static"]))
def test_generating(cache):
    model, inputs = tiny("llama", transformers.AutoModelForCausalLM)
    options = {"max_new_tokens": 8, "min_new_tokens": 8, "do_sample": False, "cache_implementation": cache}
    expected = model.generate(**inputs, **options)
    model.forward = compiled(model.forward)
    with counting() as grown:
        assert model.generate(**inputs, **options).equal(expected)
    assert grown.kernels_launched > 8 * grown.plans_built > 0
