"""Runs a program, a list of Python statements, on PyTorch and on lazyt, and shrinks a disagreement."""

import contextlib
import math
import traceback

import numpy as np
import pytest
import torch

import lazyt
from samples_gpu import is_on_gpu

DTYPES = ["bool", "uint8", "int16", "int32", "int64", "float32", "float64"]


class Inexact(Exception):
    """The program's floats have grown so large that two right answers could differ."""


class Side:
    """A program's variables. Its public methods are the functions that the program can call."""

    def __init__(self, library):
        self.library, self.seen = library, []
        self.names = {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}
        self.names |= {name: getattr(library, name) for name in DTYPES} | {"lib": library}

    def array(self, shape, dtype, seed):
        low, high = {"bool": (0, 2), "uint8": (0, 9)}.get(_name(dtype), (-4, 5))
        return np.random.default_rng(seed).integers(low, high, shape).astype(_name(dtype))

    def data(self, shape, dtype, seed):
        return self.library.tensor(self.array((math.prod(shape),), dtype, seed)).view(shape)

    def borrowed(self, array):
        """A tensor on the array's memory. A GPU cannot share any, so for its programs both sides copy."""
        return self.library.tensor(array) if is_on_gpu() else self.library.from_numpy(array)

    def exported(self, x):
        """An array on the tensor's memory, or as in `borrowed` a copy."""
        return x.numpy(force=True).copy() if is_on_gpu() else x.numpy()

    def positions(self, shape, limit, seed):
        return self.library.tensor(np.random.default_rng(seed).integers(0, limit, shape))

    def twin(self, x, offset):
        """Other values in the same layout, at `offset` in a storage of their own."""
        extent = sum(max(size - 1, 0) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
        return self.data((offset + extent + 2,), x.dtype, offset).as_strided(x.shape, x.stride(), offset)

    def see(self, *tensors):
        for x in tensors:
            values = x if isinstance(x, np.ndarray) else self._values(x)
            strides = x.strides if isinstance(x, np.ndarray) else x.stride()
            # A stride that is never taken has no meaning.
            taken = [stride for size, stride in zip(x.shape, strides, strict=True) if size > 1]
            self.seen.append((np.array(values), taken if values.size else []))


class Reference(Side):
    def __init__(self):
        super().__init__(torch)

    def _values(self, x):
        return x.numpy()

    def run(self, statement):
        exec(statement, self.names)
        for x in self.names.values():
            if isinstance(x, torch.Tensor) and x.is_floating_point() and not (x.abs() < 2**14).all():
                raise Inexact

    def first(self, x):
        """An input that is read before the write."""
        return x.clone()

    def summable(self, x):
        if x.is_floating_point() and x.abs().sum() >= 2**24:
            raise Inexact
        return x

    def product(self, a, b):
        if a.is_floating_point() and not (a.abs() @ b.abs() < 2**24).all():
            raise Inexact
        return a @ b

    def copying(self):
        return contextlib.nullcontext()

    def refused(self, write):
        pass

    def realize(self, *tensors):
        pass

    def jit(self, function):
        return function


class Subject(Side):
    def __init__(self):
        super().__init__(lazyt)
        self.names |= {"realize": lazyt.realize, "jit": lazyt.jit, "product": lazyt.matmul}

    def _values(self, x):
        return np.array(x.cpu())

    def run(self, statement):
        exec(statement, self.names)

    def first(self, x):
        return x

    summable = first

    def copying(self):
        return lazyt.overlap("copy")

    def refused(self, write):
        with pytest.raises(lazyt.OverlapError):
            write()


def _name(dtype):
    return str(dtype).rpartition(".")[2]


def ran(side, program):
    for statement in program:
        side.run(statement)
    return side


def disagreement(program):
    """How lazyt differs from PyTorch on a program that PyTorch accepts, or None."""
    expected = ran(Reference(), program).seen
    try:
        seen = ran(Subject(), program).seen
    except (Exception, pytest.fail.Exception) as error:
        return f"{type(error).__name__}\n{traceback.format_exc(limit=-4)}"
    for number, ((got, got_strides), (wanted, strides)) in enumerate(zip(seen, expected, strict=True)):
        if got.dtype != wanted.dtype or not np.array_equal(got, wanted):
            return f"values\nresult {number} is {got!r}, not {wanted!r}"
        if got_strides != strides:
            return f"strides\nresult {number} has {got_strides}, not {strides}"
    return None


def shrunk(program, fault):
    """A report on what is left after removing each statement that the same kind of fault can do without."""
    # After a kernel's fault on a GPU every program fails, so nothing can be removed.
    length = len(program) if fault.startswith("DeviceError") else None
    while length != len(program):
        length = len(program)
        for position in reversed(range(length)):
            shorter = program[:position] + program[position + 1 :]
            with contextlib.suppress(Exception):  # PyTorch refuses what is left
                found = disagreement(shorter)
                if found and found.partition("\n")[0] == fault.partition("\n")[0]:
                    program, fault = shorter, found
    return "\n".join([*program, "", fault])
