"""The verdict on one sample's gradients, with faults planted in lazyt."""

import pytest
import torch

import lazyt
from conformance import differences
from conformance.calls import Call
from conformance.trial import judge
from conformance.verdicts import GRADIENTS, Verdict


def leaf():
    return torch.arange(1.0, 5.0, dtype=torch.float64).requires_grad_()


def disguised(values, history):
    """The values of one tensor with the gradient of another."""
    return values.detach() + (history - history.detach())


@pytest.mark.parametrize(
    ("operator", "reason"),
    [
        (lambda a, b: (a * b).detach(), "history of result 0"),
        (lambda a, b: a * b.detach(), "values of gradient 1"),
        (lambda a, b: disguised(a * b, a * b * 1.0001), "values of gradient 0"),
        (lambda a, b: disguised(a * b, (a * b).flip(0)), "values of gradient 0"),  # which ones would hide
        (lambda a, b: a * b + 1, "values of result"),
    ],
)
def test_a_planted_fault_is_wrong(monkeypatch, operator, reason):
    assert judge(Call("mul", torch.mul, (leaf(), leaf())), GRADIENTS).verdict is Verdict.PASSES
    monkeypatch.setattr(lazyt, "mul", operator)
    finding = judge(Call("mul", torch.mul, (leaf(), leaf())), GRADIENTS)
    assert finding.verdict is Verdict.WRONG
    assert finding.reason.startswith(reason)


def test_none_is_zeros(monkeypatch):
    monkeypatch.setattr(lazyt, "copysign", lambda a, b: a.abs())
    assert judge(Call("copysign", torch.copysign, (leaf(), leaf())), GRADIENTS).verdict is Verdict.PASSES


def test_every_result_gets_a_cotangent(monkeypatch):
    call = Call("unbind", torch.unbind, (leaf(),))
    assert judge(call, GRADIENTS).verdict is Verdict.PASSES
    monkeypatch.setattr(lazyt, "unbind", lambda x: (x[0], x[1], x[2], disguised(x[3], x[2])))
    assert judge(call, GRADIENTS).verdict is Verdict.WRONG


def test_inputs_are_independent_unless_they_are_one_tensor():
    x = leaf()
    for other in (x, x * 2, x[:1].expand(4), x.detach()):
        assert judge(Call("mul", torch.mul, (x, other)), GRADIENTS).verdict is Verdict.PASSES


@pytest.mark.parametrize("name", ["eq", "igamma"], ids=["no history", "no derivative"])
def test_a_sample_without_a_gradient_is_no_pass(name):
    assert judge(Call(name, getattr(torch, name), (leaf(), leaf())), GRADIENTS).verdict is Verdict.UNTESTED


def test_a_false_gradient_of_pytorchs_gives_way_to_the_true_one(monkeypatch):
    call = Call("as_strided_scatter", torch.as_strided_scatter, (leaf(), leaf()[:2], (2,), (2,)))
    assert not torch.autograd.gradcheck(call.function, call.args, raise_exception=False)
    finding = judge(call, GRADIENTS)
    assert (finding.verdict, finding.reason) == (Verdict.DIFFERS, differences.STRIDED_SCATTER)
    scatter = lazyt.as_strided_scatter
    monkeypatch.setattr(lazyt, call.name, lambda x, *rest: scatter(x.detach(), *rest))
    assert judge(call, GRADIENTS).verdict is Verdict.WRONG
