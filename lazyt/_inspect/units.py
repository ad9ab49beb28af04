"""Quantities as people read them."""

from __future__ import annotations


def scaled(number: float, unit: str) -> str:
    """With three digits and a decimal prefix, as in 12.6 MB."""
    for prefix in ("", "k", "M", "G"):
        if number < 999.5:
            return f"{number:.3g} {prefix}{unit}"
        number /= 1000
    return f"{number:.3g} T{unit}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.0009995 else f"{seconds * 1e6:.3g} us"


def short_key(key: str) -> str:
    """Enough of a key for `lazyt cache show`."""
    return key[:8]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
