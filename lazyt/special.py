"""Special functions."""

import typing as _typing

from lazyt import _missing
from lazyt._ops.functions import erf, erfc, exp2, expm1, log1p, round, sinc
from lazyt._ops.functions import sigmoid as expit
from lazyt._ops.logarithms import entr, logit, xlog1py, xlogy
from lazyt._ops.normalization import log_softmax, softmax
from lazyt._ops.statistics import logsumexp

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = [
    "entr",
    "erf",
    "erfc",
    "exp2",
    "expit",
    "expm1",
    "log1p",
    "log_softmax",
    "logit",
    "logsumexp",
    "round",
    "sinc",
    "softmax",
    "xlog1py",
    "xlogy",
]
