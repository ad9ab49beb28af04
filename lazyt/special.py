"""Special functions."""

import typing as _typing

from lazyt import _missing
from lazyt._ops.bessel import (
    bessel_j0,
    bessel_j1,
    bessel_y0,
    bessel_y1,
    i0,
    i0e,
    i1,
    i1e,
    modified_bessel_i0,
    modified_bessel_i1,
    modified_bessel_k0,
    modified_bessel_k1,
    scaled_modified_bessel_k0,
    scaled_modified_bessel_k1,
    spherical_bessel_j0,
)
from lazyt._ops.functions import erf, erfc, exp2, expm1, log1p, round, sinc
from lazyt._ops.functions import sigmoid as expit
from lazyt._ops.gamma import digamma, polygamma, zeta
from lazyt._ops.gamma import digamma as psi
from lazyt._ops.gamma import igamma as gammainc
from lazyt._ops.gamma import igammac as gammaincc
from lazyt._ops.gamma import lgamma as gammaln
from lazyt._ops.gamma import mvlgamma as multigammaln
from lazyt._ops.logarithms import entr, logit, xlog1py, xlogy
from lazyt._ops.normal import erfcx, erfinv, log_ndtr, ndtr, ndtri
from lazyt._ops.normalization import log_softmax, softmax
from lazyt._ops.statistics import logsumexp

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = [
    "bessel_j0",
    "bessel_j1",
    "bessel_y0",
    "bessel_y1",
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "exp2",
    "expit",
    "expm1",
    "gammainc",
    "gammaincc",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "log1p",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "modified_bessel_i0",
    "modified_bessel_i1",
    "modified_bessel_k0",
    "modified_bessel_k1",
    "multigammaln",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "round",
    "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1",
    "sinc",
    "softmax",
    "spherical_bessel_j0",
    "xlog1py",
    "xlogy",
    "zeta",
]
