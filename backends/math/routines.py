"""The routine for each operation on floats that is more than an instruction or two."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lazyt.backends.emit import Value
from lazyt.backends.math import (
    bessel,
    error_function,
    exponential,
    gamma,
    hyperbolic,
    incomplete_gamma,
    inverse_trigonometric,
    logarithm,
    power,
    remainder,
    trigonometric,
    zeta,
)
from lazyt.ir import ops
from lazyt.ir.ops import Op

ROUTINES: dict[Op, Callable[..., Value]] = {
    ops.EXP: exponential.exp,
    ops.EXP2: exponential.exp2,
    ops.EXPM1: exponential.expm1,
    ops.LOG: logarithm.log,
    ops.LOG2: logarithm.log2,
    ops.LOG10: logarithm.log10,
    ops.LOG1P: logarithm.log1p,
    ops.LOGADDEXP: logarithm.logaddexp,
    ops.SIN: trigonometric.sin,
    ops.COS: trigonometric.cos,
    ops.TAN: trigonometric.tan,
    ops.ASIN: inverse_trigonometric.asin,
    ops.ACOS: inverse_trigonometric.acos,
    ops.ATAN: inverse_trigonometric.atan,
    ops.ATAN2: inverse_trigonometric.atan2,
    ops.SINH: hyperbolic.sinh,
    ops.COSH: hyperbolic.cosh,
    ops.TANH: hyperbolic.tanh,
    ops.ASINH: hyperbolic.asinh,
    ops.ACOSH: hyperbolic.acosh,
    ops.ATANH: hyperbolic.atanh,
    ops.ERF: error_function.erf,
    ops.ERFC: error_function.erfc,
    ops.ERFCX: error_function.erfcx,
    ops.ERFINV: error_function.erfinv,
    ops.NDTRI: error_function.ndtri,
    ops.LGAMMA: gamma.lgamma,
    ops.DIGAMMA: gamma.digamma,
    ops.ZETA: zeta.zeta,
    ops.IGAMMA: incomplete_gamma.lower,
    ops.IGAMMAC: incomplete_gamma.upper,
    ops.I0E: partial(bessel.scaled_i, 0),
    ops.I1E: partial(bessel.scaled_i, 1),
    ops.K0E: partial(bessel.scaled_k, 0),
    ops.K1E: partial(bessel.scaled_k, 1),
    ops.J0: partial(bessel.j, 0),
    ops.J1: partial(bessel.j, 1),
    ops.Y0: partial(bessel.y, 0),
    ops.Y1: partial(bessel.y, 1),
    ops.POW: power.pow,
    ops.HYPOT: power.hypot,
    ops.FMOD: remainder.fmod,
}
