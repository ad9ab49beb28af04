"""Writes random programs of views, writes and reads for `program_runner`, trying each statement on PyTorch.

One generator chooses a program's structure and another its sizes and offsets. So a structure comes back with
other numbers, which is when lazyt reuses a plan. All values are whole, so results compare exactly.
"""

import math
import random
import re

import numpy as np
import torch

from program_runner import DTYPES, Inexact, Reference, ran

# The first tensors' shapes are made of these sizes: tiny, across the vector width, and enough for threads.
SIZES = {
    "tiny": lambda rng: [rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 6]) for _ in range(3)],
    "wide": lambda rng: [rng.randint(2, 9), rng.choice([8, 15, 16, 17, 33]), rng.randint(7, 70)],
    "large": lambda rng: [rng.randint(2, 4), rng.randint(320, 340), rng.randint(320, 340)],
}
MAX_ELEMENTS = 1 << 20
INTEGERS = ["uint8", "int16", "int32", "int64"]


class Unsuitable(Exception):
    """The chosen kind of statement does not fit the chosen tensor."""


def require(condition):
    if not condition:
        raise Unsuitable


def addresses(x):
    """The address of each element, by brute force."""
    grids = np.indices(x.shape, sparse=True)
    steps = sum(grid * stride for grid, stride in zip(grids, x.stride(), strict=True))
    return np.asarray(x.data_ptr() + steps * x.element_size())


def shares_storage(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def conflicts(destination, source):
    """Whether an elementwise write must refuse this input."""
    if not source.ndim or not shares_storage(destination, source):
        return False
    written, read = addresses(destination), addresses(source)
    if written.size == read.size and source.dtype == destination.dtype and (written == read).all():
        return False
    written = written[..., None] + np.arange(destination.element_size())
    return np.isin(written, read[..., None] + np.arange(source.element_size())).any()


def dtype_of(x):
    return str(x.dtype).removeprefix("torch.")


def write_program(structure, variant, scale):
    """The statements of a program. Those of one `structure` differ mostly in their numbers."""
    return Writer(structure, variant, scale).write()


class Writer:
    def __init__(self, structure, variant, scale):
        self.structure, self.scale = structure, scale
        self.rng, self.numbers = random.Random(structure), random.Random(f"{structure} {variant}")
        self.sizes = SIZES[scale](self.numbers)
        self.program, self.reference = [], Reference()
        self.count = 0
        self.is_tracing = False

    def write(self):
        for _ in range(self.rng.randint(1, 2)):
            self.add(f"{self.fresh()} = {self.source()}")
        kinds = {self.define: 8, self.store: 8, self.observe: 2, self.drop: 3, self.export: 1, self.traced: 1}
        for step in range(self.rng.randint(3, 16)):
            self.rng.seed(f"{self.structure} {step}")  # a choice that the sizes changed spoils only one step
            self.attempt(self.pick(kinds))
        self.rng.seed(f"{self.structure} end")
        names = self.variables() + self.variables("a")
        self.rng.shuffle(names)
        dropped = self.rng.randrange(len(names)) if self.rng.random() < 0.5 else 0
        self.program += [f"del {name}" for name in names[:dropped]]
        if self.rng.random() < 0.5:
            self.program.append(f"realize({', '.join(name for name in names[dropped:] if name[0] == 'v')})")
        return self.program + [f"see({name})" for name in names[dropped:]]

    def attempt(self, kind):
        for _ in range(5):
            length = len(self.program)
            try:
                return kind()
            except (Unsuitable, Inexact, RuntimeError) as error:  # PyTorch's own refusals too
                if len(self.program) > length or not isinstance(error, Unsuitable):
                    del self.program[length:]
                    self.reference = ran(Reference(), self.program)

    def add(self, statement):
        self.program.append(statement)
        self.reference.run(statement)

    def value(self, expression):
        x = eval(expression, self.reference.names)
        require(x.numel() <= MAX_ELEMENTS and x.ndim <= 5)
        if x.is_floating_point():
            require((x.abs() < 2**14).all())
        return x

    def pick(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def fresh(self, letter="v"):
        self.count += 1
        return f"{letter}{self.count}"

    def variables(self, letter="v"):
        return [name for name in self.reference.names if re.fullmatch(rf"{letter}\d+", name)]

    def variable(self):
        names = self.variables()
        return self.pick({name: rank + 1 for rank, name in enumerate(names)})  # recent ones make long chains

    def seed(self):
        return self.numbers.randrange(1000)

    def dimension(self, x):
        require(x.ndim)
        return self.rng.randrange(x.ndim)

    # Expressions

    def source(self):
        rank = 3 if self.scale == "large" else self.rng.choice([1, 2, 2, 3, 3])
        pick = self.rng.sample if self.scale == "large" or self.rng.random() < 0.7 else self.rng.choices
        shape = tuple(self.sizes[d] for d in pick(range(3), k=rank))
        dtype = self.rng.choice(["float32", "float32", "int64", "int32", *DTYPES])
        return self.pick(
            {
                f"data({shape}, {dtype}, {self.seed()})": 8,
                f"borrowed(array({shape}, {dtype}, {self.seed()}))": 1,
                f"(lib.arange({math.prod(shape)}) % 7).view({shape}).to({dtype})": 1,
                f"lib.ones({shape}, dtype={dtype})": 1,
            }
        )

    def cut(self, size, length=None):
        """A slice of a dimension, which has `length` elements if that is given."""
        step = self.rng.choice([1, 1, 1, 2, 3])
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

    def viewed(self, expression, counts=(0, 0, 1, 1, 2)):
        for _ in range(self.rng.choice(counts)):
            expression += self.view_of(self.value(expression))
        return expression

    def view_of(self, x):
        kinds = {"permute": 4, "slice": 6, "select": 2, "reshape": 4, "expand": 1, "unfold": 1}
        kind = self.pick(kinds | {"diagonal": 1, "flip": 1, "bits": 1})
        if not x.ndim or not x.numel():
            return "[None]"
        dim = self.dimension(x)
        size = x.shape[dim]
        if kind == "slice":
            cuts = [
                self.cut(n) if d == dim or self.rng.random() < 0.3 else ":" for d, n in enumerate(x.shape)
            ]
            return f"[{', '.join(cuts)}]"
        if kind == "select":
            return f".select({dim}, {self.numbers.randrange(size)})"
        if kind == "reshape":
            factor = self.numbers.choice([n for n in range(2, size) if size % n == 0] or [1])
            merged = (*x.shape[:dim], -1, *x.shape[dim + 2 :])
            split = (*x.shape[:dim], factor, -1, *x.shape[dim + 1 :])
            return f".reshape({self.rng.choice([(-1,), tuple(x.shape)[::-1], merged, split])})"
        if kind == "expand":
            return f".unsqueeze({dim}).expand({(*x.shape[:dim], self.numbers.randint(2, 3), *x.shape[dim:])})"
        if kind == "unfold":
            return f".unfold({dim}, {self.numbers.randint(1, min(size, 4))}, {self.numbers.randint(1, 4)})"
        if kind == "diagonal" and x.ndim > 1:
            return f".diagonal({self.numbers.randint(-1, 1)}, {dim}, {(dim + 1) % x.ndim})"
        if kind == "flip":
            return f".flip({dim})"
        if kind == "bits" and dtype_of(x) in INTEGERS and x.stride(-1) == 1 and x.shape[-1] > 1:
            return f".view({self.rng.choice(INTEGERS)})"
        return f".permute({self.rng.sample(range(x.ndim), x.ndim)})"

    def shaped(self, shape, near=None):
        """An expression of this shape, cut from a variable if one is large enough."""
        shape, name = tuple(shape), near if near and self.rng.random() < 0.5 else self.variable()
        x = self.value(name)
        if self.rng.random() < 0.3:
            name = f"({name} * {self.numbers.randint(2, 3)})"
        orders = [self.rng.sample(range(x.ndim), x.ndim) for _ in range(3)]
        for order in [list(range(x.ndim))] * self.rng.randint(0, 1) + orders:
            sizes = [x.shape[d] for d in order]
            if shape and x.ndim == len(shape) and all(map(int.__ge__, sizes, shape)):
                return f"{name}.permute({order})[{', '.join(map(self.cut, sizes, shape))}]"
        if x.numel() >= math.prod(shape):
            return f"{name}.reshape(-1)[{self.cut(x.numel(), math.prod(shape))}].view({shape})"
        return f"data({shape}, {dtype_of(x)}, {self.seed()})"

    def operand(self, shape, near=None):
        """An expression that broadcasts to this shape."""
        if self.rng.random() < 0.35:
            shape = [1 if self.rng.random() < 0.5 else size for size in shape][self.rng.randint(0, 1) :]
        return self.shaped(shape, near)

    def typed(self, expression, dtype):
        """A float goes through int32, since its cast to a narrower integer is undefined."""
        x = self.value(expression)
        if x.is_floating_point() and dtype in ("uint8", "int16"):
            expression += ".int()"
        return expression if dtype_of(x) == dtype else f"{expression}.to({dtype})"

    def mask(self, shape, near=None):
        return f"({self.shaped(shape, near)} > {self.numbers.randint(0, 1)})"

    def indices(self, shape, limit):
        require(limit)
        if self.rng.random() < 0.5:
            return f"({self.shaped(shape)}.long() % {limit})"
        return f"positions({tuple(shape)}, {limit}, {self.seed()})"

    def computed(self, depth):
        inner = self.computed(depth - 1) if depth > 1 else self.variable()
        inner = self.viewed(inner)
        kinds = {self.mapped: 8, self.reduced: 3, self.row_program: 3, self.multiplied: 2, self.joined: 1}
        kinds |= {self.gathered: 2, self.selected: 1, self.scanned: 1}
        return self.pick(kinds)(inner, self.value(inner))

    def mapped(self, a, x):
        b, number = self.operand(x.shape), self.numbers.randint(2, 5)
        return self.rng.choice(
            [
                f"({a} + {b})",
                f"({b} - {a})",
                f"({a} * {b})",
                f"({a} + {number})",
                f"({a} * {number} % 7)",
                f"({a} < {b}.long())",
                f"lib.maximum({a}, {b})",
                f"lib.where({b} > 0, {a}, {number})",
                f"{a}.clone()",
                f"{a}.contiguous()",
                self.typed(a, self.rng.choice(DTYPES)),
            ]
        )

    def folded(self, a, x, dims, keepdim):
        name = self.rng.choice(["sum", "sum", "amax", "amin"]) if x.numel() else "sum"
        return f"{f'summable({a})' if name == 'sum' else a}.{name}({dims}, keepdim={keepdim})"

    def dimensions(self, x):
        return sorted({self.dimension(x) for _ in range(self.rng.choice([1, 1, 2, 4]))})

    def reduced(self, a, x):
        if self.rng.random() < 0.15 and x.numel() and x.dtype != torch.bool:
            return f"{a}.argmax({self.dimension(x)})"
        return self.folded(a, x, self.dimensions(x), self.rng.random() < 0.5)

    def row_program(self, a, x):
        """The shape of softmax and the norms, with arithmetic that is exact."""
        dims, name = self.dimensions(x), self.fresh()
        self.add(f"{name} = {a} - {self.folded(a, x, dims, True)}")
        again = dims if self.rng.random() < 0.7 else self.dimensions(x)
        return f"({name} + {self.folded(f'({name} % 5)', x, again, True)})"

    def multiplied(self, a, x):
        require(x.ndim)
        depth, columns = x.shape[-1], self.rng.choice(self.sizes)
        require(x.numel() * columns < 1 << 27)
        shape = self.rng.choice(
            [(depth,), (depth, columns), (depth, columns), (*x.shape[:-2], depth, columns)]
        )
        require(math.prod(shape) <= MAX_ELEMENTS)
        dtype = dtype_of(x) if dtype_of(x) in ("int64", "float64") and self.scale != "large" else "float32"
        return f"product({self.typed(a, dtype)}, {self.typed(self.shaped(shape), dtype)})"

    def joined(self, a, x):
        dim = self.dimension(x)
        shape = [self.numbers.randint(1, 4) if d == dim else size for d, size in enumerate(x.shape)]
        parts = [a, self.shaped(shape), a][: self.rng.randint(2, 3)]
        return f"lib.cat([{', '.join(self.rng.sample(parts, len(parts)))}], {dim})"

    def gathered(self, a, x):
        dim = self.dimension(x)
        index = self.indices((self.numbers.randint(1, 5),), x.shape[dim])
        return self.rng.choice(
            [
                f"{a}.index_select({dim}, {index})",
                f"{a}[{':, ' * dim}{index}]",
                f"{a}.gather({dim}, {self.indices(x.shape, x.shape[dim])})",
            ]
        )

    def selected(self, a, x):
        require(x.ndim)
        mask = self.mask(x.shape)
        leading = self.mask(x.shape[: self.dimension(x) + 1])
        chosen = self.rng.choice([f"{a}[{leading}]", f"{a}.masked_select({mask})", f"{mask}.nonzero()"])
        # A replay needs sizes that do not depend on the data.
        return f"summable({chosen} + 1).sum(0)" if self.is_tracing or self.rng.random() < 0.4 else chosen

    def scanned(self, a, x):
        return f"summable({a}).cumsum({self.dimension(x)})"

    # Statements

    def define(self):
        depth = self.rng.choice([0, 1, 1, 2, 2, 3])
        expression = self.viewed(self.computed(depth)) if depth else self.viewed(self.variable(), (1, 2))
        self.value(expression)
        self.add(f"{self.fresh()} = {expression}")

    def store(self):
        name = self.variable()
        a = self.viewed(name, (0, 1, 1, 2))
        x = self.value(a)
        if np.unique(addresses(x)).size < x.numel():
            fills = self.is_tracing or self.rng.random() < 0.6
            return self.add(f"{a}.fill_(1)" if fills else f"refused(lambda: {a}.copy_(lib.ones(())))")
        kinds = {self.assign: 3, self.update: 4, self.store_masked: 2, self.store_indexed: 2}
        return self.pick(kinds)(a, x, lambda expression: self.typed(expression, dtype_of(x)), name)

    def assign(self, a, x, typed, near):
        b = self.operand(x.shape, near)
        b = typed(b) if dtype_of(x) in ("uint8", "int16") else b
        number = self.numbers.randint(0, 5)
        forms = {f"{a}[...] = first({b})": 3, f"{a}.copy_(first({b}))": 2, f"{a}.fill_({number})": 1}
        self.add(self.pick(forms | {f"{a}.zero_()": 0.5}))

    def update(self, a, x, typed, near):
        b, c = typed(self.operand(x.shape, near)), typed(self.shaped(x.shape, near))
        dim = self.dimension(x) if x.ndim else 0
        statement, inputs = self.rng.choice(
            [
                (f"{a}.add_(first({b}))", [b]),
                (f"{a}.sub_(first({b}))", [b]),
                (f"{a}.mul_(first({b}))", [b]),
                (f"{a}.add_({self.numbers.randint(1, 5)})", []),
                (f"{a}.lt_(first({b}))", [b]),
                (f"{a}.sub_(summable({a}).sum({dim}, keepdim=True).to({dtype_of(x)}))", []),
                (f"summable({a}).cumsum_({dim})", []),
                (f"lib.add(first({b}), first({c}), out={a})", [b, c]),
            ]
        )
        if self.is_tracing:  # a replay may get other aliases
            statement = f"with copying(): {statement}"
        elif any(conflicts(x, self.value(each)) for each in inputs):
            is_refused = self.rng.random() < 0.3 and x.dtype != torch.bool
            statement = f"refused(lambda: {statement})" if is_refused else f"with copying(): {statement}"
        self.add(statement)

    def store_masked(self, a, x, typed, near):
        require(x.ndim)
        mask, number = self.mask(x.shape, near), self.numbers.randint(0, 1)
        depth = self.dimension(x) + 1
        spread = f"({self.operand(x.shape, near)} > 0)"
        source = typed(self.shaped(self.rng.choice([x.shape, x.shape[::-1], (x.numel(),)]), near))
        forms = [
            f"{a}.masked_fill_({spread}, {number})",
            f"{a}[{mask}] = {number}",
            f"{a}[{self.mask(x.shape[:depth], near)}] = first({typed(self.shaped(x.shape[depth:], near))})",
            f"{a}[{mask}] = {typed(self.shaped(x.shape, near))}[{mask}]",
            f"{a}[{mask}] += 2",
            f"with copying(): {a}.masked_scatter_({spread}, first({source}))",
        ]
        self.add(self.rng.choice(forms))

    def store_indexed(self, a, x, typed, near):
        dim, count = self.dimension(x), self.numbers.randint(1, 5)
        index = self.indices((count,), x.shape[dim])
        shape = [count if d == dim else size for d, size in enumerate(x.shape)]
        b, c = typed(self.operand(shape, near)), typed(self.shaped(shape, near))
        places, to_front = self.indices(shape, x.shape[dim]), f".movedim({dim}, 0)"
        forms = [
            f"{a}[{':, ' * dim}{index}] = first({b})",
            f"{a}[{':, ' * dim}{index}] += {b}.clone()",
            f"with copying(): {a}.scatter_({dim}, {places}, first({c}))",
            f"with copying(): {a}.scatter_add_({dim}, {places}, first({c}))",
            f"with copying(): {a}{to_front}.index_put_(({index},), first({c}){to_front}, True)",
        ]
        self.add(self.rng.choice(forms))

    def observe(self):
        names = ", ".join(dict.fromkeys(self.variable() for _ in range(self.rng.randint(1, 3))))
        self.add(f"{self.rng.choice(['see', 'realize'])}({names})")

    def drop(self):
        require(len(self.variables()) > 1)
        self.add(f"del {self.rng.choice(self.variables() + self.variables('a'))}")

    def export(self):
        arrays = self.variables("a")
        if not arrays or self.rng.random() < 0.3:
            self.add(f"{self.fresh('a')} = exported({self.variable()})")
        if arrays or self.rng.random() < 0.6:
            self.add(f"{self.rng.choice(self.variables('a'))}.flat[::2] = {self.numbers.randint(0, 5)}")

    def traced(self):
        """Write a stretch of statements, then take it back and call it several times as a function."""
        start, before = len(self.program), self.variables()
        self.is_tracing = True
        for _ in range(self.rng.randint(1, 5)):
            self.attempt(self.rng.choice([self.define, self.store]))
        self.is_tracing = False
        body, self.program = self.program[start:], self.program[:start]
        results = [name for name in self.variables() if name not in before and self.rng.random() < 0.7]
        self.reference = ran(Reference(), self.program)
        used = re.findall(r"\bv\d+", " ".join(body))
        parameters = [name for name in before if name in used and self.rng.random() < 0.6]
        function = self.fresh("f")
        lines = [f"@jit\ndef {function}({', '.join(parameters)}):", *body, f"return [{', '.join(results)}]"]
        self.add("\n    ".join(lines))
        for _ in range(3):
            arguments = list(parameters)
            if arguments and self.rng.random() < 0.4:
                position, twin = self.rng.randrange(len(arguments)), self.fresh()
                self.add(f"{twin} = twin({arguments[position]}, {8 * self.numbers.randint(0, 2)})")
                arguments[position] = twin
            self.add(f"[{', '.join(self.fresh() for _ in results)}] = {function}({', '.join(arguments)})")
            self.attempt(self.rng.choice([self.store, self.define, self.observe, self.export]))
