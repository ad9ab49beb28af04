"""Elementwise steps. Each function takes the draft and an expression, and returns a longer expression."""

from typing import NamedTuple

from programs.draft import dtype_of, kind_of, require

# docs/accuracy.md allows the functions of its first table 4 ULP, and PyTorch's are as good.
FUNCTION = "ulps(8)"
FORMULA = "terms(16)"


class Row(NamedTuple):
    """{a}, {b} and {c} are tensors of these `kinds`, {n} is a small whole number and {r} any real one."""

    template: str
    kinds: str = "f"
    bound: str | None = None
    mixes: bool = False  # whether the tensors may differ in dtype


def _methods(names, *rest, arguments=""):
    return [Row(f"{{a}}.{name}({arguments})", *rest) for name in names.split()]


ARITHMETIC = [
    *[Row(template, "fi", mixes=True) for template in ("{a} + {b}", "{b} - {a}", "{a} * {b}")] * 3,
    *[Row(template, "fi") for template in ("{a} + {n}", "{n} - {a}", "{a} * {n}", "-{a}", "{a}.abs()")],
    *[Row(template, "fi") for template in ("{a} * {r}", "{a} + {r}", "{a} * {b} + {c}", "{a}.square()")],
    *[Row(template, "fi", "SAME") for template in ("{a} * {n} % 7", "{a}.clamp(0, {n})", "{a}.relu()")],
    *[Row(f"lib.{name}({{a}}, {{b}})", "fib", "SAME", mixes=True) for name in ("maximum", "minimum")],
    Row("{a} / {b}", "fib", mixes=True),
    Row("{a} / {r}", "fi", "ulps(1)"),
    Row("{a}.clamp({b}, {c})", "fi", "SAME"),
    Row("{a}.copysign({b}.nan_to_num())"),
    Row("lib.fmax({a}, {b})", "fi", "SAME"),
    *_methods("floor ceil trunc round frac sign reciprocal nan_to_num"),
    *_methods("clone contiguous", "fibc"),
    Row("{a}.add({b}, alpha={n})", "f", FORMULA),
    Row("{a}.lerp({b}, {c})", "f", FORMULA),
    Row("{a}.addcmul({b}, {c}, value={n})", "f", FORMULA),
    Row("{a}.fmod({n})", "fi"),
    Row("{a} // ({b} % 7 + 1)", "i"),
    Row("{a} % (-2 - {b} % 5)", "i"),
    Row("{a}.div({b} % 9 + 1, rounding_mode='trunc')", "i"),
    Row("{a} ** {n}", "i"),
    Row("{a} + {b}", "b"),
    Row("{a} * {b}", "bfi", mixes=True),
]
LOGIC = [
    *[Row(f"{{a}} {sign} {{b}}", "fib") for sign in ("<", "<=", ">", ">=")],
    *[Row(f"{{a}} {sign} {{b}}", "fibc") for sign in ("==", "!=")],
    Row("{a} >= {r}", "fi"),
    *[Row(f"{{a}} {sign} {{b}}", "ib", mixes=True) for sign in "&|^"],
    *[Row(f"{{a}} {sign} {{b}}", "i") for sign in ("<<", ">>")],
    Row("~{a}", "ib"),
    Row("lib.gcd({a} // 2, {b} // 2)", "i"),
    *_methods("logical_and logical_or logical_xor", "fib", arguments="{b}"),
    *_methods("isnan isinf isfinite logical_not", "fibc"),
    *[Row("lib.where({c} != 0, {a}, {b})", "fibc", mixes=True)] * 3,
    Row("lib.where({b} > 0, {a}, {n})", "fib", mixes=True),
    Row("{a}.masked_fill({b} > 1, {r})"),
]
MATH = [
    *_methods("exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan", "fi", FUNCTION),
    *_methods("sinh cosh tanh asinh acosh atanh erf erfc sigmoid sqrt rsqrt", "f", FUNCTION),
    *_methods("atan2 hypot pow", "f", FUNCTION, arguments="{b}"),
    *_methods("abs().sqrt abs().log1p exp tanh sigmoid", "f", FUNCTION),
    *[Row(f"{{a}} ** {power}", "f", FUNCTION) for power in (-2, -1, 3, 2.5)],
    Row("{n} ** {a}", "f", FUNCTION),
    Row("lib.logaddexp({a}, {b})", "f", FORMULA),
    Row("lib.xlogy({a}, {b})", "f", FUNCTION),
]
ACTIVATIONS = [
    *[Row(f"F.{name}({{a}})", "f", FORMULA) for name in ("silu", "mish", "softplus", "elu", "selu")],
    *[Row(f"F.{name}({{a}})", "f", FORMULA) for name in ("logsigmoid", "hardswish", "hardsigmoid")],
    # Whether PyTorch gives NaN for an infinity depends on the kernel that it picks.
    *[Row(f"F.gelu({{a}}.clamp(-99, 99), approximate='{form}')", "f", FORMULA) for form in ("none", "tanh")],
    *[Row(f"F.{name}({{a}})", "f", "SAME") for name in ("leaky_relu", "hardtanh", "relu6")],
]
# The operands are kept from the places where PyTorch loses digits. tests/backends has mpmath judge those.
SPECIAL = [
    *[
        Row(f"lib.special.{name}({{a}})", "f", "ulps(32)")
        for name in ("i0e", "i1e", "erfinv", "ndtri", "entr")
    ],
    *[
        Row(f"lib.special.{name}({{a}}.abs())", "f", "ulps(32, 1)")
        for name in ("gammaln", "digamma", "erfcx")
    ],
    Row("lib.special.ndtr({a})", "f", "ulps(8, 1)"),
    Row("lib.special.logit({a})", "f", "ulps(8, 1)"),
    *[Row(f"lib.special.{name}({{a}})", "f", "OWN") for name in ("bessel_j0", "bessel_y1", "log_ndtr")],
    *[
        Row(f"lib.special.{name}({{a}}.clamp(0, 30), {{b}}.clamp(0, 30))", "f", "OWN")
        for name in ("zeta", "gammainc")
    ],
]
COMPLEX = [
    *[Row(template, "c", "ulps(4)") for template in ("{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {n}")],
    *[Row(template, "c", "ulps(8)") for template in ("{a} / {b}", "{a}.abs()", "{a}.angle()", "{a}.exp()")],
    Row("{a} * {b}", "cf", "ulps(4)", mixes=True),
    Row("-{a}", "c", "SAME"),
    *_methods("conj_physical", "c"),
    Row("lib.view_as_real({a})", "c"),
    Row("lib.complex({a}.float(), {b}.float())"),
    Row("lib.complex({a}.double(), {b}.double())"),
]
RANDOM = [
    *[Row(f"lib.{name}_like({{a}})", "f", "OWN") for name in ("rand", "randn")],
    Row("lib.randint(0, {n}, {a}.shape)", "fibc", "OWN"),
    Row("lib.bernoulli({a}.detach().nan_to_num().sigmoid())", "f", "OWN"),
    Row("F.dropout({a}.detach(), 0.25)", "f", "OWN"),
    Row("lib.empty_like({a}).exponential_()", "f", "OWN"),
]
# In float64 PyTorch's derivatives of the first two have ten and eight digits. It has no say on the others.
ROUGH_DERIVATIVES = ("digamma", "hardsigmoid", "bessel", "log_ndtr", "zeta", "gammainc")


def _family(name, rows):
    def family(draft, a):
        template, kinds, bound, mixes = draft.choices.one_of(rows)
        require(not draft.is_tracking or not any(name in template for name in ROUGH_DERIVATIVES))
        a = draft.of_kind(a, kinds)
        x = draft.value(a)
        others = [draft.operand(x.shape) for each in ("{b}", "{c}") if each in template]
        others = [draft.of_kind(b, kinds) if mixes else draft.typed(b, dtype_of(x)) for b in others]
        whole = draft.numbers.randint(2, 5)
        real = draft.numbers.choice(
            [0.1, -1.5, 0.25, 1e-3, 3.0, -0.0, "inf", "nan"][: 5 if draft.is_tracking else 8]
        )
        template = template.replace("{n}", str(whole)).replace("{r}", str(real))
        return draft.step(template, bound, a, *others)

    family.__name__ = name
    return family


arithmetic = _family("arithmetic", ARITHMETIC)
logic = _family("logic", LOGIC)
math = _family("math", MATH)
activation = _family("activation", ACTIVATIONS)
special = _family("special", SPECIAL)
complex_map = _family("complex_map", COMPLEX)
drawn = _family("drawn", RANDOM)


def cast(draft, a):
    kinds = "fc" if draft.is_tracking else "ffibc" if kind_of(draft.value(a)) != "c" else "cfb"
    return draft.typed(a, draft.dtype(kinds))
