"""Elementwise methods."""

from lazyt._ops import (
    arithmetic,
    bessel,
    clamping,
    complexes,
    division,
    functions,
    gamma,
    logarithms,
    logic,
    normal,
    number_parts,
    powers,
)
from lazyt._ops.forms import in_place, operator


class Pointwise:
    __slots__ = ()

    add = arithmetic.add
    add_ = in_place(arithmetic.add)
    sub = arithmetic.sub
    sub_ = in_place(arithmetic.sub)
    mul = arithmetic.mul
    mul_ = in_place(arithmetic.mul)
    div = division.div
    div_ = in_place(division.div)
    true_divide = division.true_divide
    true_divide_ = in_place(division.true_divide)
    floor_divide = division.floor_divide
    floor_divide_ = in_place(division.floor_divide)
    remainder = division.remainder
    remainder_ = in_place(division.remainder)
    fmod = division.fmod
    fmod_ = in_place(division.fmod)
    pow = powers.pow
    pow_ = in_place(powers.pow)
    neg = arithmetic.neg
    neg_ = in_place(arithmetic.neg)
    abs = arithmetic.abs
    abs_ = in_place(arithmetic.abs)
    sign = arithmetic.sign
    sign_ = in_place(arithmetic.sign)
    copysign = arithmetic.copysign
    copysign_ = in_place(arithmetic.copysign)
    square = powers.square
    square_ = in_place(powers.square)
    reciprocal = powers.reciprocal
    reciprocal_ = in_place(powers.reciprocal)
    rsqrt = powers.rsqrt
    rsqrt_ = in_place(powers.rsqrt)
    clamp = clamping.clamp
    clamp_ = in_place(clamping.clamp)
    clamp_min = clamping.clamp_min
    clamp_min_ = in_place(clamping.clamp_min)
    clamp_max = clamping.clamp_max
    clamp_max_ = in_place(clamping.clamp_max)
    lerp = arithmetic.lerp
    lerp_ = in_place(arithmetic.lerp)
    addcmul = arithmetic.addcmul
    addcmul_ = in_place(arithmetic.addcmul)
    addcdiv = arithmetic.addcdiv
    addcdiv_ = in_place(arithmetic.addcdiv)
    positive = arithmetic.positive
    minimum = clamping.minimum
    maximum = clamping.maximum
    __rdiv__ = operator(division.divide_into, "div")

    sqrt = functions.sqrt
    sqrt_ = in_place(functions.sqrt)
    exp = functions.exp
    exp_ = in_place(functions.exp)
    exp2 = functions.exp2
    exp2_ = in_place(functions.exp2)
    expm1 = functions.expm1
    expm1_ = in_place(functions.expm1)
    log = functions.log
    log_ = in_place(functions.log)
    log2 = functions.log2
    log2_ = in_place(functions.log2)
    log10 = functions.log10
    log10_ = in_place(functions.log10)
    log1p = functions.log1p
    log1p_ = in_place(functions.log1p)
    sin = functions.sin
    sin_ = in_place(functions.sin)
    cos = functions.cos
    cos_ = in_place(functions.cos)
    tan = functions.tan
    tan_ = in_place(functions.tan)
    asin = functions.asin
    asin_ = in_place(functions.asin)
    acos = functions.acos
    acos_ = in_place(functions.acos)
    atan = functions.atan
    atan_ = in_place(functions.atan)
    atan2 = functions.atan2
    atan2_ = in_place(functions.atan2)
    sinh = functions.sinh
    sinh_ = in_place(functions.sinh)
    cosh = functions.cosh
    cosh_ = in_place(functions.cosh)
    tanh = functions.tanh
    tanh_ = in_place(functions.tanh)
    asinh = functions.asinh
    asinh_ = in_place(functions.asinh)
    acosh = functions.acosh
    acosh_ = in_place(functions.acosh)
    atanh = functions.atanh
    atanh_ = in_place(functions.atanh)
    erf = functions.erf
    erf_ = in_place(functions.erf)
    erfc = functions.erfc
    erfc_ = in_place(functions.erfc)
    hypot = functions.hypot
    hypot_ = in_place(functions.hypot)
    sigmoid = functions.sigmoid
    sigmoid_ = in_place(functions.sigmoid)
    floor = functions.floor
    floor_ = in_place(functions.floor)
    ceil = functions.ceil
    ceil_ = in_place(functions.ceil)
    trunc = functions.trunc
    trunc_ = in_place(functions.trunc)
    round = functions.round
    round_ = in_place(functions.round)
    nan_to_num = functions.nan_to_num
    nan_to_num_ = in_place(functions.nan_to_num)
    deg2rad = functions.deg2rad
    deg2rad_ = in_place(functions.deg2rad)
    rad2deg = functions.rad2deg
    rad2deg_ = in_place(functions.rad2deg)
    sinc = functions.sinc
    sinc_ = in_place(functions.sinc)
    gcd = functions.gcd
    gcd_ = in_place(functions.gcd)
    lcm = functions.lcm
    lcm_ = in_place(functions.lcm)
    float_power = functions.float_power
    float_power_ = functions.float_power_

    logit = logarithms.logit
    logit_ = in_place(logarithms.logit)
    xlogy = logarithms.xlogy
    xlogy_ = in_place(logarithms.xlogy)
    logaddexp = logarithms.logaddexp
    logaddexp2 = logarithms.logaddexp2

    sgn = number_parts.sgn
    sgn_ = in_place(number_parts.sgn)
    frac = number_parts.frac
    frac_ = in_place(number_parts.frac)
    ldexp = number_parts.ldexp
    ldexp_ = in_place(number_parts.ldexp)
    nextafter = number_parts.nextafter
    nextafter_ = in_place(number_parts.nextafter)
    signbit = number_parts.signbit
    frexp = number_parts.frexp

    lgamma = gamma.lgamma
    lgamma_ = in_place(gamma.lgamma)
    digamma = gamma.digamma
    digamma_ = in_place(gamma.digamma)
    mvlgamma = gamma.mvlgamma
    mvlgamma_ = in_place(gamma.mvlgamma)
    igamma = gamma.igamma
    igamma_ = in_place(gamma.igamma)
    igammac = gamma.igammac
    igammac_ = in_place(gamma.igammac)
    polygamma = gamma.polygamma_method
    polygamma_ = in_place(gamma.polygamma_method)
    erfinv = normal.erfinv
    erfinv_ = in_place(normal.erfinv)
    i0 = bessel.i0
    i0_ = in_place(bessel.i0)

    eq = logic.eq
    eq_ = in_place(logic.eq)
    ne = logic.ne
    ne_ = in_place(logic.ne)
    lt = logic.lt
    lt_ = in_place(logic.lt)
    le = logic.le
    le_ = in_place(logic.le)
    gt = logic.gt
    gt_ = in_place(logic.gt)
    ge = logic.ge
    ge_ = in_place(logic.ge)
    logical_not = logic.logical_not
    logical_not_ = in_place(logic.logical_not)
    logical_and = logic.logical_and
    logical_and_ = in_place(logic.logical_and)
    logical_or = logic.logical_or
    logical_or_ = in_place(logic.logical_or)
    logical_xor = logic.logical_xor
    logical_xor_ = in_place(logic.logical_xor)
    bitwise_not = logic.bitwise_not
    bitwise_not_ = in_place(logic.bitwise_not)
    bitwise_and = logic.bitwise_and
    bitwise_and_ = in_place(logic.bitwise_and)
    bitwise_or = logic.bitwise_or
    bitwise_or_ = in_place(logic.bitwise_or)
    bitwise_xor = logic.bitwise_xor
    bitwise_xor_ = in_place(logic.bitwise_xor)
    bitwise_left_shift = logic.bitwise_left_shift
    bitwise_left_shift_ = in_place(logic.bitwise_left_shift)
    bitwise_right_shift = logic.bitwise_right_shift
    bitwise_right_shift_ = in_place(logic.bitwise_right_shift)
    heaviside = logic.heaviside
    heaviside_ = in_place(logic.heaviside)
    fmax = logic.fmax
    fmin = logic.fmin
    isposinf = logic.isposinf
    isneginf = logic.isneginf
    isreal = logic.isreal
    isnan = logic.isnan
    isinf = logic.isinf
    isfinite = logic.isfinite
    isclose = logic.isclose
    allclose = logic.allclose
    equal = logic.equal
    where = logic.keep_where

    angle = complexes.angle
    conj = complexes.conj
    conj_physical = complexes.conj_physical
    conj_physical_ = in_place(complexes.conj_physical)
    is_conj = complexes.is_conj
    is_neg = complexes.is_neg
    resolve_conj = complexes.resolve_conj
    resolve_neg = complexes.resolve_neg

    clip, clip_ = clamp, clamp_
    absolute, absolute_ = abs, abs_
    divide, divide_ = div, div_
    multiply, multiply_ = mul, mul_
    negative, negative_ = neg, neg_
    subtract, subtract_ = sub, sub_
    arccos, arccos_ = acos, acos_
    arccosh, arccosh_ = acosh, acosh_
    arcsin, arcsin_ = asin, asin_
    arcsinh, arcsinh_ = asinh, asinh_
    arctan, arctan_ = atan, atan_
    arctan2, arctan2_ = atan2, atan2_
    arctanh, arctanh_ = atanh, atanh_
    fix, fix_ = trunc, trunc_
    greater, greater_ = gt, gt_
    greater_equal, greater_equal_ = ge, ge_
    less, less_ = lt, lt_
    less_equal, less_equal_ = le, le_
    not_equal, not_equal_ = ne, ne_
