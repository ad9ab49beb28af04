"""The wrong values that the sweep puts in place of an argument."""

import numpy as np
import torch

import lazyt

HUGE = 1 << 40


class Unrelated(Exception):
    """A class that is passed for something else. Calling it is the user's own error."""

    def __init__(self, *args, **kwargs):
        raise Unrelated.__new__(Unrelated)


def _self_containing():
    loop = []
    loop += [loop, loop]
    return loop


def _nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


DEEP = _nested(20_000)

# Each makes a new value, since a call may change it or use it up.
FOR_ANYTHING = {
    "None": lambda: None,
    "a string": lambda: "text",
    "bytes": lambda: b"text",
    "1.5": lambda: 1.5,
    "2.0": lambda: 2.0,
    "NaN": lambda: float("nan"),
    "infinity": lambda: float("inf"),
    "1e300": lambda: 1e300,
    "1j": lambda: 1j,
    "True": lambda: True,
    "0": lambda: 0,
    "-1": lambda: -1,
    "-7": lambda: -7,
    "2**31": lambda: 2**31,
    "2**55": lambda: 2**55,
    "2**63 - 1": lambda: 2**63 - 1,
    "-2**63": lambda: -(2**63),
    "2**63": lambda: 2**63,
    "10**30": lambda: 10**30,
    "10**400": lambda: 10**400,
    "[]": list,
    "(0, 0)": lambda: (0, 0),
    "[None]": lambda: [None],
    "65 ones": lambda: [1] * 65,
    "a ragged list": lambda: [[1], [2, 3]],
    "a self-containing list": _self_containing,
    "a deep list": lambda: DEEP,
    "a generator": lambda: (each for each in (1, 2)),
    "a dict": lambda: {"a": 1},
    "a set": lambda: {1, 2},
    "a slice": lambda: slice(1, 2),
    "a class": lambda: Unrelated,
    "a dtype": lambda: lazyt.int8,
    "a NumPy array": lambda: np.array([1.5, 2.5]),
    "a NumPy array of strings": lambda: np.array(["a", "b"]),
    "a NumPy integer": lambda: np.int64(2**62),
    "a NumPy float": lambda: np.float32(1.5),
    "a PyTorch tensor": lambda: torch.ones(2, 3),
    "a matrix": lambda: lazyt.ones(2, 3),
    "a 0-dim integer": lambda: lazyt.from_numpy(np.array(1)),
    "a 0-dim float": lambda: lazyt.from_numpy(np.array(1.5, np.float32)),
    "an empty vector": lambda: lazyt.ones(0),
    "a huge vector": lambda: lazyt.ones(1).expand(HUGE),
}


def _resized(x, dim, size):
    shape = list(x.shape or [1])
    shape[dim] = size
    return x.new_ones(()).expand(shape)


# These stay near to the tensor that they replace, and so get past the first checks.
FOR_TENSORS = {
    "as bool": lambda x: x.bool(),
    "as int64": lambda x: x.long(),
    "as float64": lambda x: x.double(),
    "as complex64": lambda x: x.cfloat(),
    "as an array": lambda x: np.ones(x.shape, np.float32),
    "with a dimension more": lambda x: x[None],
    "with a dimension less": lambda x: x.new_ones(x.shape[1:]),
    "with 64 dimensions": lambda x: x[(None,) * (64 - x.ndim)],
    "with no rows": lambda x: _resized(x, 0, 0),
    "with no columns": lambda x: _resized(x, -1, 0),
    "with a column more": lambda x: _resized(x, -1, x.shape[-1] + 1 if x.ndim else 2),
    "with 2**40 rows": lambda x: _resized(x, 0, HUGE),
    "with 2**40 columns": lambda x: _resized(x, -1, HUGE),
    "empty and huge": lambda x: x.new_ones([0, *[1] * (x.ndim - 2), 1 << 55]),
    "with strides of 2**56": lambda x: x.new_ones(1).as_strided([1] * x.ndim, [1 << 56] * x.ndim),
}
