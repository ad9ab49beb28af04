"""sin, cos and tan. With |x| = n pi/2 + r, each is made of sin(r) and cos(r), as n's last two bits say."""

from __future__ import annotations

from math import pi

from lazyt.backends.emit import F64, I32, I64, U64, Type, Value, Variable
from lazyt.backends.math import rounding
from lazyt.backends.math.coefficients import COS, HALF_PI, SIN, TWO_OVER_PI
from lazyt.backends.math.floats import as_bits, flip_sign, nearest_integer, patch, polynomial
from lazyt.backends.math.pairs import exact_product, minus_product, ordered_sum

_I128, _U128 = Type("int", 128), Type("uint", 128)
# Up to here, three pieces of pi/2 leave r accurate even where x is closest to a multiple.
_MODERATE = {32: 2.0**17, 64: 2.0**40}


def sin(x: Value) -> Value:
    n, r = _reduce(abs(x))
    return flip_sign(_sine_in_quadrant(n, r), (n << x.type.bits - 2) ^ as_bits(x))


def cos(x: Value) -> Value:
    n, r = _reduce(abs(x))
    return flip_sign(_sine_in_quadrant(n + 1, r), n + 1 << x.type.bits - 2)


def tan(x: Value) -> Value:
    n, r = _reduce(abs(x))
    ratio = _sine_in_quadrant(n, r) / _sine_in_quadrant(n + 1, r)
    return flip_sign(ratio, (n << x.type.bits - 1) ^ as_bits(x))


def sin_of_half_turns(x: Value) -> Value:
    """|sin(pi x)|, whose zeros are exact."""
    r = abs(x - rounding.nearest(x))
    is_steep = r > 0.25
    return _sine_in_quadrant(is_steep.to(I32), pi * x.emit.select(is_steep, 0.5 - r, r))


def _sine_in_quadrant(n: Value, r: Value) -> Value:
    """sin(r) for even n and cos(r) for odd n."""
    emit, square = r.emit, r * r
    sine = emit.fma(r * square, polynomial(square, SIN[r.type.bits]), r)
    cosine = polynomial(square, (1.0, *COS[r.type.bits]))
    return emit.select((n & 1).eq(0), sine, cosine)


def _reduce(a: Value) -> list[Value]:
    """A word that ends in n's last two bits, and r."""
    n, word = nearest_integer(a, 2 / pi)
    first, second, third = HALF_PI[a.type.bits]
    r = minus_product(a, n, first)
    if a.emit.features.fma:
        r = a.emit.fma(n, -third, a.emit.fma(n, -second, r))
    else:
        high, low = exact_product(n, second)
        r = r - high - (low + n * third)
    return patch(a > _MODERATE[a.type.bits], [word, r], lambda: _reduce_huge(a))


def _reduce_huge(a: Value) -> list[Value]:
    """A loop over the lanes, since vectors have no wide multiplication and unrolling compiles slowly."""
    words, remainders = Variable(as_bits(a)), Variable(a)
    with a.emit.loop(0, a.type.lanes) as lane:
        n, r = _reduce_exactly(a.lane(lane).to(F64))
        words.set(words.get().with_lane(lane, n.to(words.type)))
        remainders.set(remainders.get().with_lane(lane, r.to(a.type)))
    return [words.get(), remainders.get() + a * 0.0]  # infinity gives NaN


def _reduce_exactly(a: Value) -> tuple[Value, Value]:
    """Payne and Hanek's method for one float64: multiply by just those bits of 2/pi that matter modulo 4."""
    emit, bits = a.emit, a.bitcast(U64)
    significand = ((bits & (1 << 52) - 1) | 1 << 52).to(_U128)
    # a is significand * 2^k, so the window opens at the bit of 2/pi that is worth 2^(1 - k).
    # The bounds keep lanes that are small or NaN inside the table.
    k = emit.max((bits >> 52) & 0x7FF, 1023).to(I64) - 1075
    start = k + 62
    table, shift = emit.table("two_over_pi", U64, TWO_OVER_PI), (start & 63).to(U64)
    words = [table.at(U64, (start >> 6) + index).load(U64) for index in range(4)]
    top, middle, bottom = (
        significand * ((words[index] << shift) | (words[index + 1] >> 1 >> 63 - shift)).to(_U128)
        for index in range(3)
    )
    quadrants = (top << 64) + middle + (bottom >> 64)  # 2 bits before the point and 126 after it

    # Read as signed, the fraction is the distance to the nearest quadrant. 42 bits convert exactly.
    fraction = (quadrants << 2).to(_I128)
    mask = (1 << 42) - 1
    coarse = (fraction >> 86).to(I64).to(F64) * 2.0**-42
    medium = ((fraction >> 44).to(I64) & mask).to(F64) * 2.0**-84
    fine = ((fraction >> 2).to(I64) & mask).to(F64) * 2.0**-126
    r = ordered_sum(coarse, medium).plus(fine).times(HALF_PI[64]).rounded()
    return quadrants + (1 << 125) >> 126, r
