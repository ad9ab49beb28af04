"""The verdict on one sample, with faults planted in lazyt. OpInfo itself is too slow to import here."""

import pytest
import torch

import lazyt
from conformance import differences
from conformance.calls import Call
from conformance.comparison import Tolerance
from conformance.operands import Operands, to_torch
from conformance.trial import judge
from conformance.verdicts import Settings, Verdict

OPINFO = "torch.testing._internal.common_methods_invocations"


def wrapper(source):
    """A function as OpInfo would have written it."""
    return eval(source, {"__name__": OPINFO, "torch": torch})


def raising(error):
    def operator(x):
        raise error

    return operator


@pytest.fixture
def planted(monkeypatch):
    """Judges `clone` of the middle of a storage, with a stand-in for lazyt's."""

    def run(operator, dtype=torch.float32, layouts=False, **options):
        monkeypatch.setattr(lazyt, "clone", operator)
        x = torch.arange(8, dtype=dtype)[1:7].view(2, 3)
        return judge(Call("clone", torch.clone, (x,), **options), Settings(layouts=layouts))

    return run


@pytest.mark.parametrize(
    ("operator", "reason"),
    [
        (lambda x: x + 1e-3, "values of result"),
        (lambda x: x * float("nan"), "values of result"),
        (lambda x: x[None], "shape of result"),
        (lambda x: x.double(), "dtype of result"),
        (lambda x: (x,), "type of result"),
        (to_torch, "type of result"),
        (lambda x: (x.clone(), x.zero_())[0], "values of input 0"),
        (lambda x: (x.clone(), x.as_strided((1,), (1,), 7).zero_())[0], "values of input storage 0"),
    ],
)
def test_a_planted_fault_is_wrong(planted, operator, reason):
    finding = planted(operator)
    assert finding.verdict is Verdict.WRONG
    assert finding.reason.startswith(reason)


@pytest.mark.parametrize(
    ("operator", "verdict"),
    [
        (lambda x: x + 1e-6, Verdict.PASSES),
        (raising(NotImplementedError("no")), Verdict.UNSUPPORTED),
        (raising(lazyt.ShapeError("no")), Verdict.RAISES),
        (raising(lazyt.OverlapError("the sample has none")), Verdict.RAISES),
        (lambda x: x[lazyt.tensor([0, 2])], Verdict.RAISES),  # only when it is read
        (lambda x: x.typo, Verdict.RAISES),
    ],
)
def test_the_other_verdicts(planted, operator, verdict):
    assert planted(operator).verdict is verdict


def test_a_declared_tolerance_widens_only_inexact_comparisons(planted):
    wide = Tolerance(absolute=2)
    assert planted(lambda x: x + 1, tolerance=wide).verdict is Verdict.PASSES
    assert planted(lambda x: x + 1, torch.int64, tolerance=wide).verdict is Verdict.WRONG


@pytest.mark.parametrize("operator", [lambda x: x, lambda x: x.T.contiguous().T], ids=["view", "strides"])
def test_layouts_count_on_request(planted, operator):
    assert planted(operator).verdict is Verdict.PASSES
    assert planted(operator, layouts=True).verdict is Verdict.WRONG


@pytest.mark.parametrize(
    "function",
    [torch.neg, wrapper("lambda x: torch.neg(x)"), wrapper("lambda x: wrapper_set_seed(torch.neg, x)")],
)
def test_functions_and_wrappers_reach_lazyt(monkeypatch, function):
    call = Call("neg", function, (torch.ones(2),))
    assert judge(call, Settings()).verdict is Verdict.PASSES
    monkeypatch.setattr(lazyt, "neg", lazyt.abs)
    assert judge(call, Settings()).verdict is Verdict.WRONG
    monkeypatch.delattr(lazyt, "neg")
    assert judge(call, Settings()).verdict is Verdict.MISSING


def test_a_name_that_a_module_refuses_itself_is_missing(monkeypatch):
    def refuse(name):
        raise AttributeError(f"lazyt lacks {name}")

    monkeypatch.delattr(lazyt, "neg")
    monkeypatch.setitem(vars(lazyt), "__getattr__", refuse)
    assert judge(Call("neg", torch.neg, (torch.ones(2),)), Settings()).verdict is Verdict.MISSING


def test_a_sample_that_pytorch_refuses_is_no_pass():
    call = Call("add", torch.add, (torch.ones(2), torch.ones(3)))
    assert judge(call, Settings()).verdict is Verdict.UNTESTED


def test_a_deliberate_difference_is_named_and_hides_nothing_else(monkeypatch):
    x = torch.ones(2, dtype=torch.uint8)
    finding = judge(Call("eq", torch.eq, (x, 257)), Settings())
    assert (finding.verdict, finding.reason) == (Verdict.DIFFERS, differences.OUT_OF_RANGE)
    monkeypatch.setattr(lazyt, "eq", lazyt.ne)
    assert judge(Call("eq", torch.eq, (x, 1)), Settings()).verdict is Verdict.WRONG


def test_a_convolution_may_differ_only_by_the_rounding_of_its_terms(monkeypatch):
    operands = torch.tensor([[[1e4, 1.0, -1e4]]]), torch.ones(1, 1, 3)
    call = Call("nn.functional.conv1d", torch.nn.functional.conv1d, operands)
    for error, verdict in ((0.0, Verdict.PASSES), (1e-3, Verdict.DIFFERS), (1e-2, Verdict.WRONG)):
        monkeypatch.setattr(lazyt.nn.functional, "conv1d", lambda *_, e=error: lazyt.tensor([[[1 + e]]]))
        assert judge(call, Settings()).verdict is verdict


def test_each_difference_is_in_the_docs(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "semantics.md").read_text()
    subjects = [each for name, each in vars(differences).items() if name.isupper() and isinstance(each, str)]
    assert len(subjects) >= 6
    for subject in subjects:
        assert f"\n| {subject} |" in page


def test_tensors_keep_their_layout_and_aliasing():
    base = torch.arange(12.0).view(3, 4)
    column = base[1:, 2]
    whole, [part, again] = Operands("cpu").convert((base.T, [column, column]))
    assert (whole.stride(), part.stride(), part.storage_offset()) == ((1, 4), (4,), 6)
    assert part is again
    whole[2, 1] = -1
    assert part.tolist() == [-1, 10]


def test_constants_are_converted_and_nothing_of_pytorchs_gets_through():
    convert = Operands("cpu").convert
    theirs = {"a": [(torch.int8, torch.channels_last)], "b": torch.device("cpu")}
    assert convert(theirs) == {"a": [(lazyt.int8, lazyt.channels_last)], "b": lazyt.device("cpu")}
    assert type(convert(torch.Size([2]))) is lazyt.Size
    for value in (torch.qint8, torch.relu, torch.nn.ReLU(), torch.ones(2).to_sparse()):
        with pytest.raises(NotImplementedError):
            convert([value])
