"""Reads PyTorch's OpInfo database. Nothing else imports it, since that takes seconds."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import set_rng_seed
from torch.testing._internal.opinfo.core import DecorateInfo, OpInfo

from conformance.calls import Call
from conformance.comparison import Tolerance
from conformance.counting import is_counted

SEED = 0
# PyTorch's tests that compare an operator's values with another way to compute them. Tolerances that are
# declared for gradients, compilers or other devices do not apply.
VALUE_TESTS = ("TestCommon", "TestDecomp", "TestUnaryUfuncs", "TestBinaryUfuncs", "TestReductions", "TestFFT")


def counted_names() -> list[str]:
    return sorted({info.name for info in op_db if is_counted(info.name)})


def calls(name: str, dtype_name: str, requires_grad: bool) -> Iterator[tuple[str, Call]]:
    """The labelled samples of all the operator's variants. They do not depend on what ran before."""
    dtype = getattr(torch, dtype_name)
    for info in op_db:
        if info.name == name and _has_samples(info, dtype, requires_grad):
            set_rng_seed(SEED)
            samples = list(info.sample_inputs("cpu", dtype, requires_grad, set_seed=False))
            tolerance = declared_tolerance(info, dtype)
            for number, sample in enumerate(samples):
                label = f"{info.variant_test_name} sample {number}".strip()
                yield label, Call(name, info.op, (sample.input, *sample.args), sample.kwargs, tolerance)


def _has_samples(info: OpInfo, dtype: torch.dtype, requires_grad: bool) -> bool:
    if requires_grad:
        return info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    return info.supports_dtype(dtype, "cpu")


def declared_tolerance(info: OpInfo, dtype: torch.dtype) -> Tolerance:
    """The widest of the OpInfo's overrides for this dtype."""
    relative = absolute = 0.0
    for decorator in _decorators(info, dtype):
        if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
            relative = max(relative, decorator.d[dtype].rtol)
            absolute = max(absolute, decorator.d[dtype].atol)
        elif isinstance(decorator, precisionOverride) and dtype in decorator.d:
            absolute = max(absolute, decorator.d[dtype])
    return Tolerance(relative, absolute)


def _decorators(info: OpInfo, dtype: torch.dtype) -> Iterator[Any]:
    for entry in info.decorators:
        if not isinstance(entry, DecorateInfo):
            yield entry
        elif _is_about_values(entry) and entry.is_active(entry.cls_name, entry.test_name, "cpu", dtype, {}):
            yield from entry.decorators


def _is_about_values(entry: DecorateInfo) -> bool:
    is_for_mps = (entry.test_name or "").endswith("_mps")
    return (entry.cls_name is None or entry.cls_name.startswith(VALUE_TESTS)) and not is_for_mps
