"""The routine for each operation on floats that is more than an instruction or two."""

from __future__ import annotations

from collections.abc import Callable

from lazyt.backends.emit import Value
from lazyt.backends.math import (
    error_function,
    exponential,
    hyperbolic,
    inverse_trigonometric,
    logarithm,
    power,
    remainder,
    trigonometric,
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
    ops.POW: power.pow,
    ops.HYPOT: power.hypot,
    ops.FMOD: remainder.fmod,
}
