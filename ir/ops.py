"""The primitive operations. Everything else in lazyt is a function over these."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

from lazyt.ir.dtypes import Category, DType, integer_range


class Kind(Enum):
    """An operation's shape rule, which also decides how it may fuse."""

    BUFFER = auto()  # memory that already holds a value
    SOURCE = auto()  # elements made from nothing
    MAP = auto()  # each element from the same element of every operand
    GATHER = auto()  # each element from a computed place in a stored operand
    REDUCE = auto()  # operands have extra trailing dimensions, which are folded away
    SCAN = auto()  # each element from those before it in the operands' trailing dimensions
    COMPACT = auto()  # the elements that a mask selects, in order, and then unspecified ones
    SORT = auto()  # the positions that put each row in ascending order, equal elements in their own
    WRITE = auto()  # the first operand with some elements replaced
    ACCESS = auto()  # loads and stores, which exist only inside kernels


class Promotion(Enum):
    """How a map finds its operands' common dtype and its result's dtype."""

    COMMON = auto()  # operands and result share the promoted dtype
    FLOAT = auto()  # as COMMON, but integers and bools become the default float
    COMPARE = auto()  # operands are promoted and the result is bool
    EXPLICIT = auto()  # the caller states the dtypes


BOOLS = frozenset({Category.BOOL})
INTEGERS = frozenset({Category.INTEGER})
FLOATS = frozenset({Category.FLOAT})
COMPLEXES = frozenset({Category.COMPLEX})
BITS = BOOLS | INTEGERS
REAL_NUMBERS = INTEGERS | FLOATS
ORDERED = BOOLS | REAL_NUMBERS
FIELDS = FLOATS | COMPLEXES
NUMBERS = REAL_NUMBERS | COMPLEXES
ANY = BOOLS | NUMBERS

# Costs are rough instruction counts. From here up, a result is worth storing to avoid computing it twice.
EXPENSIVE = 8


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """One primitive: its rules, and the categories of dtype that it computes in."""

    name: str
    kind: Kind
    arity: int
    categories: frozenset[Category] = ANY
    promotion: Promotion = Promotion.EXPLICIT
    cost: int = 1
    combine: Op | None = None  # the map with which a reduction or scan folds

    def __post_init__(self) -> None:
        ALL.append(self)

    def __repr__(self) -> str:
        return self.name


ALL: list[Op] = []


def _arithmetic(name: str, arity: int, categories: frozenset[Category], cost: int = 1) -> Op:
    return Op(name, Kind.MAP, arity, categories, Promotion.COMMON, cost)


def _function(name: str, arity: int = 1, categories: frozenset[Category] = FLOATS, cost: int = 24) -> Op:
    return Op(name, Kind.MAP, arity, categories, Promotion.FLOAT, cost)


def _comparison(name: str, categories: frozenset[Category]) -> Op:
    return Op(name, Kind.MAP, 2, categories, Promotion.COMPARE)


def _reduction(name: str, combine: Op, arity: int = 1) -> Op:
    return Op(name, Kind.REDUCE, arity, combine.categories, combine=combine)


BUFFER = Op("buffer", Kind.BUFFER, 0)
EMPTY = Op("empty", Kind.BUFFER, 0)  # fresh memory, which writes then cover completely
SCALAR = Op("scalar", Kind.SOURCE, 0, cost=0)  # a user's number: an argument of the kernel
LITERAL = Op("literal", Kind.SOURCE, 0, cost=0)  # a composite's number: part of the kernel
IOTA = Op("iota", Kind.SOURCE, 0, INTEGERS)  # each element is its own position

COPY = Op("copy", Kind.MAP, 1, cost=0)
CAST = Op("cast", Kind.MAP, 1)
WHERE = Op("where", Kind.MAP, 3)
COMPLEX = Op("complex", Kind.MAP, 2, FLOATS)  # from its two parts
REAL = Op("real", Kind.MAP, 1, COMPLEXES)
IMAG = Op("imag", Kind.MAP, 1, COMPLEXES)
# An integer of the same width that sorts as the float does: the two zeros are equal, and NaN is greatest.
ORDINAL = Op("ordinal", Kind.MAP, 1, FLOATS, cost=4)

NEG = _arithmetic("neg", 1, NUMBERS)
ABS = _arithmetic("abs", 1, REAL_NUMBERS)
ADD = _arithmetic("add", 2, ANY)
SUB = _arithmetic("sub", 2, NUMBERS)
MUL = _arithmetic("mul", 2, ANY)
DIV = _function("div", 2, FIELDS, cost=4)
MINIMUM = _arithmetic("minimum", 2, ORDERED)  # NaN wins
MAXIMUM = _arithmetic("maximum", 2, ORDERED)
# An integer divisor of zero gives an arbitrary value and no trap: callers attach a check.
QUOTIENT = _arithmetic("quotient", 2, INTEGERS, cost=24)  # rounds towards zero
FMOD = _arithmetic("fmod", 2, REAL_NUMBERS, cost=24)  # has the dividend's sign
GCD = _arithmetic("gcd", 2, INTEGERS, cost=128)
POW = _arithmetic("pow", 2, REAL_NUMBERS, cost=64)
FLOOR = _arithmetic("floor", 1, FLOATS)
CEIL = _arithmetic("ceil", 1, FLOATS)
TRUNC = _arithmetic("trunc", 1, FLOATS)
ROUND = _arithmetic("round", 1, FLOATS)  # ties go to even
COPYSIGN = _function("copysign", 2, cost=1)

NOT = _arithmetic("not", 1, BITS)
AND = _arithmetic("and", 2, BITS)
OR = _arithmetic("or", 2, BITS)
XOR = _arithmetic("xor", 2, BITS)
SHIFT_LEFT = _arithmetic("shift_left", 2, INTEGERS)  # a count outside the width drops every bit
SHIFT_RIGHT = _arithmetic("shift_right", 2, INTEGERS)

EQ = _comparison("eq", ANY)
NE = _comparison("ne", ANY)
LT = _comparison("lt", ORDERED)
LE = _comparison("le", ORDERED)
GT = _comparison("gt", ORDERED)
GE = _comparison("ge", ORDERED)

SQRT = _function("sqrt", cost=4)
HYPOT = _function("hypot", 2)
EXP = _function("exp", categories=FIELDS, cost=16)
EXP2 = _function("exp2", cost=16)
EXPM1 = _function("expm1")
LOG = _function("log")
LOG2 = _function("log2")
LOG10 = _function("log10")
LOG1P = _function("log1p")
LOGADDEXP = _function("logaddexp", 2, cost=48)
SIN = _function("sin", cost=48)
COS = _function("cos", cost=48)
TAN = _function("tan", cost=48)
ASIN = _function("asin")
ACOS = _function("acos")
ATAN = _function("atan")
ATAN2 = _function("atan2", 2)
SINH = _function("sinh")
COSH = _function("cosh")
TANH = _function("tanh")
ASINH = _function("asinh", cost=48)
ACOSH = _function("acosh", cost=48)
ATANH = _function("atanh")
ERF = _function("erf")
ERFC = _function("erfc", cost=48)
ERFCX = _function("erfcx")  # exp(x^2) erfc(x)
ERFINV = _function("erfinv", cost=48)
NDTRI = _function("ndtri", cost=48)  # the standard normal distribution's quantile
LGAMMA = _function("lgamma", cost=64)
DIGAMMA = _function("digamma", cost=64)
ZETA = _function("zeta", 2, cost=512)
IGAMMA = _function("igamma", 2, cost=512)
IGAMMAC = _function("igammac", 2, cost=512)
# Bessel functions of order 0 and 1. The modified ones are without their exponential growth or decay.
I0E, I1E, K0E, K1E = (_function(name, cost=64) for name in ("i0e", "i1e", "k0e", "k1e"))
J0, J1, Y0, Y1 = (_function(name, cost=128) for name in ("j0", "j1", "y0", "y1"))

GATHER = Op("gather", Kind.GATHER, 2, cost=2)  # the first operand's element, moved by the second's value

SUM = _reduction("sum", ADD)
PROD = _reduction("prod", MUL)
AMIN = _reduction("amin", MINIMUM)
AMAX = _reduction("amax", MAXIMUM)
DOT = _reduction("dot", ADD, arity=2)  # a sum of products, with FMA: every matmul and convolution
# (query, key, value, scale, bias, factor), with the keys and the features as folded dimensions: the sum over
# the keys of softmax(scale * dot(query, key) + bias) * factor * value. A row without a key gives zeros.
ATTEND = _reduction("attend", ADD, arity=6)

CUMSUM = Op("cumsum", Kind.SCAN, 1, NUMBERS, combine=ADD)
CUMPROD = Op("cumprod", Kind.SCAN, 1, NUMBERS, combine=MUL)
CUMMIN = Op("cummin", Kind.SCAN, 1, REAL_NUMBERS, combine=MINIMUM)
CUMMAX = Op("cummax", Kind.SCAN, 1, REAL_NUMBERS, combine=MAXIMUM)
LOGCUMSUMEXP = Op("logcumsumexp", Kind.SCAN, 1, FLOATS, combine=LOGADDEXP)
EXPAND = Op("expand", Kind.SCAN, 2, cost=2)  # where the mask holds, a stored source's next element
COMPACT = Op("compact", Kind.COMPACT, 2, cost=2)
SORT = Op("sort", Kind.SORT, 1, INTEGERS, cost=64)  # of int32 or int64 keys

WRITE = Op("write", Kind.WRITE, 2)  # (region, content)
# (origins, content, offsets, permit): if the 0-dim permit holds, each element goes to its origin plus its
# offset. Elements may meet only along dimensions in which the origin stays, and those run in order.
PUT = Op("put", Kind.WRITE, 4)
# These combine each element with the one that is there. The keys are their maps.
UPDATES = {each: Op(f"put_{each}", Kind.WRITE, 4, each.categories) for each in (ADD, MUL, MINIMUM, MAXIMUM)}
PUTS = {PUT: None} | {put: combine for combine, put in UPDATES.items()}

LOAD = Op("load", Kind.ACCESS, 0)
STORE = Op("store", Kind.ACCESS, 1)

READS_MEMORY = (GATHER, EXPAND)  # their first operand must be stored
MASK_SCANS = (EXPAND, COMPACT)
STORES = (STORE, *PUTS, COMPACT, SORT)  # as instructions of a kernel


def identity(reduction: Op, dtype: DType) -> float:
    """The result of folding no elements."""
    if reduction.combine in (ADD, MUL):
        return int(reduction.combine is MUL)
    low, high = (-math.inf, math.inf) if dtype.is_floating_point else integer_range(dtype)
    return high if reduction.combine is MINIMUM else low
