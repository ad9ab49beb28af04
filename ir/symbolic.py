"""Integers that remember how they were computed and compared, so that one plan serves many sizes.

The passes run once, on the sizes at hand, as ordinary integer code. A `Tape` notes their arithmetic, and each
comparison becomes a guard. Other sizes that pass the same guards would have led to the same decisions, so
replaying the arithmetic is all that they need.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

Binder = Callable[[tuple[int, ...]], "tuple[int, ...] | None"]


class Symbol:
    """Stands in for an `int`. It has no `__index__`, so it cannot turn into one unnoticed."""

    __slots__ = ("name", "tape", "value")

    def __init__(self, tape: Tape, name: str, value: int) -> None:
        self.tape, self.name, self.value = tape, name, value

    def __repr__(self) -> str:
        return str(self.value)

    def __hash__(self) -> int:
        return hash(self.value)  # a dict then compares, and so guards, only keys that are equal now

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.tape.compute("{} + {}", operator.add, self, other)

    def __mul__(self, other: Any) -> Any:
        if _is(other, 0) or _is(other, 1):
            return self if other else 0
        return self.tape.compute("{} * {}", operator.mul, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.tape.compute("{} - {}", operator.sub, self, other)

    def __rsub__(self, other: Any) -> Any:
        return self.tape.compute("{} - {}", operator.sub, other, self)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __floordiv__(self, other: Any) -> Any:
        if other is self or _is(other, 1):
            return 1 if other is self else self
        return self.tape.compute("{} // {}", operator.floordiv, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return 0 if _is(other, 0) else self.tape.compute("{} // {}", operator.floordiv, other, self)

    def __mod__(self, other: Any) -> Any:
        return (
            0 if other is self or _is(other, 1) else self.tape.compute("{} % {}", operator.mod, self, other)
        )

    def __rmod__(self, other: Any) -> Any:
        return 0 if _is(other, 0) else self.tape.compute("{} % {}", operator.mod, other, self)

    def __eq__(self, other: Any) -> bool:
        return other is self or self.tape.guard("{} == {}", operator.eq, self, other)

    def __lt__(self, other: Any) -> bool:
        return other is not self and self.tape.guard("{} < {}", operator.lt, self, other)

    def __gt__(self, other: Any) -> bool:
        return other is not self and self.tape.guard("{} < {}", operator.lt, other, self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        return self != 0


def _is(number: Any, constant: int) -> bool:
    return type(number) is int and number == constant


def _name(number: Any) -> str:
    return number.name if isinstance(number, Symbol) else repr(number)


def hint(number: int) -> int:
    """The present value, without a guard. Only for choices that are right whatever it later is."""
    return number.value if isinstance(number, Symbol) else number


def _extreme(choose: Callable[[int, int], int], sign: str, a: int, b: int) -> int:
    tape: Tape | None = getattr(a, "tape", None) or getattr(b, "tape", None)
    if tape is None or a is b:
        return a if a is b else choose(a, b)
    return tape.compute(f"{{0}} if {{0}} {sign} {{1}} else {{1}}", choose, a, b)


def least(a: int, b: int) -> int:
    """`min`, without a guard on which is less."""
    return _extreme(min, "<", a, b)


def greatest(a: int, b: int) -> int:
    """`max`, without a guard on which is greater."""
    return _extreme(max, ">", a, b)


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


class Tape:
    """Makes a symbol for each distinct number, and records what is done with them."""

    def __init__(self, numbers: Sequence[int]) -> None:
        first: dict[int, int] = {}
        self._twins = [first.setdefault(number, position) for position, number in enumerate(numbers)]
        self._inputs = {number: Symbol(self, f"n{position}", number) for number, position in first.items()}
        self._lines = [f"n{position} = numbers[{position}]" for position in first.values()]
        self._results: dict[str, Symbol] = {}
        self._guards: set[str] = set()

    def symbol(self, number: int) -> int:
        """The stand-in for one of the tape's numbers, or for 0 or 1, which stand for themselves."""
        return cast(int, self._inputs.get(number, number))

    def compute(self, template: str, function: Callable[[int, int], int], a: Any, b: Any) -> int:
        text = template.format(_name(a), _name(b))
        if text not in self._results:
            self._results[text] = Symbol(self, f"t{len(self._results)}", function(hint(a), hint(b)))
            self._lines.append(f"{self._results[text].name} = {text}")
        return cast(int, self._results[text])

    def guard(self, template: str, function: Callable[[int, int], bool], a: Any, b: Any) -> bool:
        text, outcome = template.format(_name(a), _name(b)), function(hint(a), hint(b))
        if text not in self._guards:
            self._guards.add(text)
            self._lines.append(f"if {'not ' * outcome}{text}: return None")
        return outcome

    def binder(self, results: Sequence[int]) -> Binder:
        """A function from other numbers to the values of `results`, or to None if a guard fails."""
        lines = [*self._lines, f"return ({''.join(_name(result) + ',' for result in results)})"]
        scope: dict[str, Any] = {}
        if len(self._twins) > 1:
            scope["twins"] = operator.itemgetter(*self._twins)
            lines.insert(0, "if twins(numbers) != numbers: return None")  # equal numbers shared a symbol
        exec("def bind(numbers):\n " + "\n ".join(lines), scope)
        return cast(Binder, scope["bind"])
