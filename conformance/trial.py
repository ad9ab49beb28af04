"""Runs one sample through both libraries and gives the verdict."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

import lazyt
from conformance import differences
from conformance.calls import Call
from conformance.comparison import Comparison, Mismatch
from conformance.functions import counterpart, is_wrapper, rebound
from conformance.gradients import Backward, with_leaves
from conformance.operands import Operands
from conformance.verdicts import Finding, Settings, Verdict


class RefusedError(Exception):
    """PyTorch cannot run its own sample."""


def judge(call: Call, settings: Settings) -> Finding:
    try:
        return _compare(with_leaves(call), settings)
    except RefusedError as error:
        return Finding(Verdict.UNTESTED, f"PyTorch raises {error}")
    except Exception as error:
        return _from_error(call, error)


def _compare(call: Call, settings: Settings) -> Finding:
    function = counterpart(lazyt, call.name, call.function)
    operands = Operands(settings.device)
    args, kwargs = operands.convert((call.args, call.kwargs))  # first, since PyTorch may write to them
    theirs, is_random = _reference(call)
    with _refusals():
        backward = Backward.through(theirs, operands) if settings.gradients else None
    ours = function(*args, **kwargs)
    comparison = Comparison(operands, call.tolerance, settings.layouts)
    mismatches = [*comparison.of_results(ours, theirs), *comparison.of_inputs()]
    if backward and not mismatches:  # other results would have other gradients
        mismatches = [*backward.mismatches(ours, comparison)]
        if mismatches and (correction := differences.corrected(call, backward)):
            subject, truth = correction
            if not (mismatches := [*truth.mismatches(ours, comparison)]):
                return Finding(Verdict.DIFFERS, subject)
    return _from_mismatches(call, mismatches, is_random, ours)


def _reference(call: Call) -> tuple[Any, bool]:
    """PyTorch's result, and whether it drew random numbers."""
    function = rebound(torch, call.function) if is_wrapper(call.function) else call.function
    state = torch.get_rng_state()
    with _refusals():
        result = function(*call.args, **call.kwargs)
    return result, not torch.equal(state, torch.get_rng_state())


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        raise RefusedError(_first_line(error)) from error


def _from_mismatches(call: Call, mismatches: list[Mismatch], is_random: bool, ours: Any) -> Finding:
    subject = None
    detail = "\n".join(map(str, mismatches))
    for mismatch in mismatches:
        subject = differences.behind_mismatch(call, mismatch, is_random, ours)
        if subject is None:
            return Finding(Verdict.WRONG, str(mismatch), detail)
    return Finding(Verdict.DIFFERS, subject, detail) if subject else Finding(Verdict.PASSES)


def _from_error(call: Call, error: Exception) -> Finding:
    if _is_missing_name(call, error):
        return Finding(Verdict.MISSING, _first_line(error))
    if isinstance(error, NotImplementedError):
        return Finding(Verdict.UNSUPPORTED, str(error))
    if subject := differences.behind_error(call, error):
        return Finding(Verdict.DIFFERS, subject, _first_line(error))
    return Finding(Verdict.RAISES, _first_line(error), "".join(traceback.format_exception(error)))


def _is_missing_name(call: Call, error: Exception) -> bool:
    """An AttributeError for a name that the call itself asks for. Any other is a fault in the operator."""
    in_wrapper = call.function.__code__.co_names if is_wrapper(call.function) else ()
    return isinstance(error, AttributeError) and error.name in (*call.name.split("."), *in_wrapper)


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
