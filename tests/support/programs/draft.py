"""A program as it is being written, and expressions for operands of a given shape or dtype.

Each statement is tried on PyTorch, so that later ones know their operands. `choices` decides the
structure and `numbers` the sizes and offsets. So a structure can come back with other numbers, which is when
lazyt reuses a plan.
"""

import math
import re

import torch

from programs.bounds import greatest, is_inexact
from programs.sides import Reference
from programs.values import BY_KIND, INTEGERS, KINDS, PALETTES, name_of

MAX_ELEMENTS = 1 << 20
MAX_TRACKED = 64  # the magnitude of values on the tape, with which the bound on gradients grows
ATTEMPTS = 5


class Unsuitable(Exception):
    """The chosen kind of statement does not fit the chosen tensor."""


def require(condition):
    if not condition:
        raise Unsuitable


def dtype_of(x):
    return name_of(x.dtype)


def kind_of(x):
    return KINDS[dtype_of(x)]


class Draft:
    def __init__(self, choices, numbers, sizes):
        self.choices, self.numbers, self.sizes = choices, numbers, sizes
        self.statements, self.reference = [], Reference()
        self.features = []  # the families of operations, and the other things that the program has
        self.palette = choices.weighted(PALETTES)
        self.is_tracing = self.is_tracking = False
        self._count = 0

    # Statements

    def add(self, statement):
        self.statements.append(statement)
        self.reference.run(statement)

    def take_back(self, length):
        """Keep only so many statements, and return the others."""
        taken, self.statements = self.statements[length:], self.statements[:length]
        if taken:
            self.reference = Reference()
            for statement in self.statements:
                self.reference.run(statement)
        return taken

    def attempt(self, write):
        for _ in range(ATTEMPTS):
            length, features = len(self.statements), len(self.features)
            modes = self.is_tracing, self.is_tracking
            try:
                return write(self)
            except (Unsuitable, RuntimeError, IndexError, TypeError, ValueError):  # PyTorch's refusals too
                self.is_tracing, self.is_tracking = modes
                del self.features[features:]
                self.take_back(length)
        return None

    # Variables: v1 is a tensor, g2 one in a stretch that is differentiated, a3 an array and f4 a function

    def fresh(self, letter=None):
        self._count += 1
        return f"{letter or 'vg'[self.is_tracking]}{self._count}"

    def variables(self, letter=None):
        pattern = rf"{letter or 'vg'[self.is_tracking]}\d+"
        return [name for name in self.reference.names if re.fullmatch(pattern, name)]

    def variable(self):
        """Recent ones make long chains."""
        return self.choices.weighted({name: rank + 1 for rank, name in enumerate(self.variables())})

    def value(self, expression):
        x = eval(expression, self.reference.names)
        require(
            dtype_of(x) in KINDS and x.ndim <= 5 and x.numel() <= max(MAX_ELEMENTS, math.prod(self.sizes))
        )
        if self.is_tracking and is_inexact(x):
            require(x.isfinite().all() and greatest(x) <= MAX_TRACKED)
        return x

    # Steps

    def step(self, template, bound, *operands):
        """`template` with the operands for {a}, {b} and so on. It has a `bound` if its bits are not fixed."""
        names = "abcdef"[: len(operands)]
        if bound is None:
            return f"({template.format(**dict(zip(names, operands, strict=True)))})"
        step = f"lambda {', '.join(names)}: {template.format(**{name: name for name in names})}"
        return f"near({', '.join([step, bound, *operands])})"

    def folding(self, template, bound, a, *others):
        """As `step`, for one that is exact on integers."""
        return self.step(template, bound if is_inexact(self.value(a)) else None, a, *others)

    # Operands

    def seed(self):
        return self.numbers.randrange(1000)

    def dimension(self, x):
        require(x.ndim)
        return self.choices.one_of([*range(x.ndim), x.ndim - 1])

    def dimensions(self, x):
        if not x.ndim:
            return [0]
        return sorted({self.dimension(x) for _ in range(self.choices.one_of([1, 1, 1, 2, 4]))})

    def dtype(self, kinds):
        dtypes = [dtype for kind in kinds for dtype in BY_KIND[kind]]
        return self.choices.one_of(dtypes + ["float32"] * 3 * ("f" in kinds))

    def data(self, shape, dtype):
        palette = self.palette if self.choices.chance(0.8) else self.choices.weighted(PALETTES)
        palette = "real" if self.is_tracking and palette != "whole" else palette
        return f"data({tuple(shape)}, {dtype}, {self.seed()}, {palette!r})"

    def typed(self, expression, dtype):
        x = self.value(expression)
        if x.is_complex() and KINDS[dtype] in "fi":
            return self.typed(f"{expression}.{self.choices.one_of(['real', 'imag'])}", dtype)
        if x.is_floating_point() and dtype in INTEGERS:
            limits = torch.iinfo(getattr(torch, dtype))
            return self.step(
                f"{{a}}.to({dtype})", f"in_range({limits.min:.6g}, {limits.max:.6g})", expression
            )
        return expression if dtype_of(x) == dtype else f"{expression}.to({dtype})"

    def of_kind(self, expression, kinds):
        """The expression, cast if it is not of these kinds: b(ool), i(nteger), f(loat) or c(omplex)."""
        is_fitting = kind_of(self.value(expression)) in kinds
        return expression if is_fitting else self.typed(expression, self.dtype(kinds[0]))

    def cut(self, size, length=None):
        """A slice of a dimension, which has `length` elements if that is given."""
        step = self.choices.one_of([1, 1, 1, 2, 3])
        if length is None:
            start = self.numbers.randint(0, size // 2)
            is_empty = self.numbers.random() < 0.02
            stop = start if is_empty else self.numbers.randint(min(size, max(start + 1, size * 2 // 3)), size)
            return f"{start}:{stop}:{step}"
        if not length:
            return ":0"
        step = step if (length - 1) * step < size else 1
        start = self.numbers.randint(0, size - (length - 1) * step - 1)
        return f"{start}:{start + (length - 1) * step + 1}:{step}"

    def shaped(self, shape, beside=None):
        """An expression of this shape, cut from a variable if one is large enough."""
        shape, name = tuple(shape), beside if beside and self.choices.chance(0.5) else self.variable()
        require(math.prod(shape) <= max(MAX_ELEMENTS, math.prod(self.sizes)))
        x = self.value(name)
        if self.choices.chance(0.3):
            name = f"({name} * {self.numbers.randint(2, 3)})" if kind_of(x) in "fi" else f"{name}.clone()"
        if tuple(x.shape) == shape and self.choices.chance(0.6):
            return name
        orders = [self.choices.shuffled(range(x.ndim)) for _ in range(2)]
        for order in [list(range(x.ndim))] * self.choices.chance(0.6) + orders:
            sizes = [x.shape[d] for d in order]
            if shape and x.ndim == len(shape) and all(map(int.__ge__, sizes, shape)):
                return f"{name}.permute({order})[{', '.join(map(self.cut, sizes, shape))}]"
        if x.numel() >= math.prod(shape):
            return f"{name}.reshape(-1)[{self.cut(x.numel(), math.prod(shape))}].view({shape})"
        return self.data(shape, dtype_of(x))

    def like(self, x, shape):
        """An expression of this shape with the dtype of `x`."""
        return self.typed(self.shaped(shape), dtype_of(x))

    def operand(self, shape, beside=None):
        """An expression that broadcasts to this shape."""
        if self.choices.chance(0.35):
            shape = [1 if self.choices.chance(0.5) else size for size in shape][self.choices.chance(0.5) :]
        return self.shaped(shape, beside)

    def truth(self, expression):
        kind = kind_of(self.value(expression))
        return (
            expression if kind == "b" else f"({expression} {'!=' if kind == 'c' else '>'} {self.seed() % 2})"
        )

    def mask(self, shape, beside=None):
        """It has memory of its own."""
        mask = self.truth(source := self.shaped(shape, beside))
        return f"(~{mask})" if mask == source else mask

    def indices(self, shape, limit):
        require(limit)
        if self.choices.chance(0.5):
            return f"({self.typed(self.shaped(shape), 'int64')} % {limit})"
        return f"positions({tuple(shape)}, {limit}, {self.seed()})"
