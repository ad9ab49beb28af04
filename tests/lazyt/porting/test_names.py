"""The small names that programs lean on, and the errors for names and objects that lazyt does not have."""

import math
import traceback

import pytest
import torch

import lazyt
from engine import run_python

F = lazyt.nn.functional


def test_constants():
    for name in ("e", "inf", "pi", "newaxis"):
        assert getattr(lazyt, name) == getattr(torch, name)
    assert math.isnan(lazyt.nan)


def test_compile_returns_the_model_in_every_form():
    def model(x):
        return x

    assert (
        lazyt.compile(model) is lazyt.compile()(model) is lazyt.compile(mode="max-autotune")(model) is model
    )
    assert lazyt.compile(model=model, fullgraph=True, dynamic=False, backend="inductor") is model
    with pytest.raises(TypeError, match="compile: expected a model or a function, but got int"):
        lazyt.compile(3)
    with pytest.raises(TypeError, match="compile: unexpected keyword argument 'fulgraph'"):
        lazyt.compile(model, fulgraph=True)


def test_the_switches_of_other_back_ends_are_modules():
    import lazyt.backends.cudnn as cudnn
    from lazyt.backends.mps import is_available

    assert is_available() is False
    assert lazyt.backends.cudnn is cudnn
    for name in ("allow_tf32", "benchmark", "deterministic", "enabled"):
        assert getattr(cudnn, name) is getattr(torch.backends.cudnn, name)


@pytest.mark.parametrize(
    ("owner", "path", "typo", "meant"),
    [
        (lazyt, "", "zeroes", "zeros"),
        (lazyt.ones(1), ".Tensor", "unsqeeze", "unsqueeze"),
        (lazyt.nn, ".nn", "Functional", "functional"),
        (F, ".nn.functional", "layernorm", "layer_norm"),
        (lazyt.cuda, ".cuda", "is_avaliable", "is_available"),
    ],
    ids=range(5),
)
def test_a_missing_name_says_so(owner, path, typo, meant):
    with pytest.raises(AttributeError) as caught:
        getattr(owner, typo)
    assert traceback.format_exception_only(caught.value) == [
        f"AttributeError: lazyt{path} has no attribute {typo!r}. If PyTorch has torch{path}.{typo}, "
        f"lazyt does not support it. Did you mean {meant!r}?\n"
    ]
    with pytest.raises(AttributeError, match=r"does not support it\.$"):
        owner.qqqq
    with pytest.raises(AttributeError, match=r"has no attribute '__wrapped__'$"):
        owner.__wrapped__
    assert not hasattr(owner, typo)


def test_importing_a_missing_name_is_an_import_error():
    with pytest.raises(ImportError, match="cannot import name 'qqqq' from 'lazyt'"):
        from lazyt import qqqq  # noqa: F401


def test_asking_for_a_missing_name_leaves_a_count_pending():
    x = lazyt.arange(4)
    selection = x[x > 1]
    assert not hasattr(selection, "qqqq") and not selection.is_realized


def test_the_cache_module_loads_on_first_use_and_pytorch_never_does():
    run_python(
        "import sys, lazyt\n"
        "assert 'lazyt.cache' not in sys.modules and 'cache' in dir(lazyt)\n"
        "assert lazyt.cache is sys.modules['lazyt.cache']\n"
        "assert lazyt.ones(1) != object() and 'torch' not in sys.modules"
    )


@pytest.mark.parametrize(
    "call",
    [
        "lazyt.exp(t)",
        "lazyt.add(x, t)",
        "lazyt.add(t, x)",
        "lazyt.cat([x, t])",
        "lazyt.where(x > 0, t, x)",
        "lazyt.tensor(t)",
        "lazyt.tensor([t, t])",
        "lazyt.as_tensor(t)",
        "lazyt.Tensor(t)",
        "lazyt.zeros(t[0])",
        "lazyt.full((1,), t[0])",
        "F.linear(x, torch.nn.Parameter(t.float()))",
        "x + t",
        "t + x",
        "x == t",
        "t == x",
        "x < t",
        "x @ t",
        "t @ x",
        "x.__iadd__(t)",
        "x[t]",
        "x[t[0]]",
        "x.__setitem__(0, t)",
        "x.__setitem__(t, 0)",
        "x.copy_(t)",
        "lazyt.index_put_(t, (x.long(),), x)",
        "x.fill_(t[0])",
        "x.to(t)",
        "x.sum(t[0])",
        "x.masked_fill(t > 0, 1)",
        "lazyt.jit(lambda y: x * y)(t)",
    ],
)
def test_a_pytorch_tensor_is_refused_with_advice(call):
    names = {"x": lazyt.ones(1), "t": torch.zeros(1, dtype=torch.int64)}
    with pytest.raises(TypeError, match=r"^\w+: .*Convert a PyTorch tensor with lazyt\.from_dlpack"):
        eval(call, globals() | names)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lazyt.zeros(1, dtype=torch.float32),
        lambda: lazyt.zeros(1, device=torch.device("cpu")),
        lambda: lazyt.zeros(1).to(torch.float64),
        lambda: lazyt.zeros(1).to(torch.device("cpu")),
        lambda: lazyt.zeros(1).type(torch.float64),
        lambda: lazyt.zeros(1).view(torch.int32),
        lambda: lazyt.finfo(torch.float32),
        lambda: lazyt.set_default_dtype(torch.float64),
        lambda: lazyt.promote_types(lazyt.int8, torch.int8),
    ],
)
def test_pytorchs_dtypes_and_devices_are_refused_with_advice(call):
    with pytest.raises(TypeError, match="in place of PyTorch's"):
        call()


def test_pytorchs_functions_refuse_a_lazyt_tensor_and_both_pieces_of_advice_work():
    x = lazyt.ones(2)
    with pytest.raises(TypeError, match=r"linear: .* Convert it with torch\.from_dlpack"):
        torch.nn.Linear(2, 2)(x)
    assert torch.from_dlpack(x.cpu()).tolist() == [1, 1]
    assert lazyt.from_dlpack(torch.ones(2, requires_grad=True).detach().cpu()).tolist() == [1, 1]
