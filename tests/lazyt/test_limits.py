"""The limits that docs/semantics.md states: a call just within one works, and one past it is refused."""

import json

import pytest
import torch

import lazyt
from engine import run_python
from lazyt import ones
from lazyt.utils.data import default_collate, default_convert

RANK, ELEMENTS, PARTS, STEPS = "limit of 64", "limit of 2**56", "limit of 16,777,216", "limit of 65,536"
OBJECTS, FACTORS = "limit of 2,147,483,648", "limit of 256"

# Each call, and a part of its message. `huge(...)` is a view of one element, and `loop` contains itself.
PAST_A_LIMIT = {
    "ones([1] * 65)": RANK,
    "ones([1] * 64)[None]": RANK,
    "stack([ones([1] * 64)])": RANK,
    "tensor(nested(65))": RANK,
    "tensor(nested(100_000))": RANK,
    "tensor(loop)": RANK,
    "ones(2)[loop]": RANK,
    "default_collate([nested(65)])": RANK,
    "default_convert(loop)": RANK,
    "jit(len)(nested(65))": RANK,
    "jit(len)(loop)": RANK,
    "jit(lambda: loop)()": RANK,
    "ones(1).view([2**62] * 100_000)": RANK,
    "meshgrid([ones(1)] * 65)": RANK,
    "unravel_index(tensor(1), [1] * 100_000)": RANK,
    "ones(2)[(True,) * 257]": "limit of 256",
    "convolution(ones([1] * 11), ones([1] * 11), None, 2, 0, 1, True, 0, 1)": "limit of 8",
    "ones(2**56 + 1)": ELEMENTS,
    "ones(0, 2**40, 2**40)": ELEMENTS,
    "arange(2**62)": ELEMENTS,
    "huge(2**40, 1) + huge(2**40)": ELEMENTS,
    "huge(2**40).repeat(2**40)": ELEMENTS,
    "huge(2**40).unfold(0, 2**39, 1)": ELEMENTS,
    "cat([huge(2**56)] * 256)": ELEMENTS,
    "F.pad(ones(1), (2**62, 2**62))": ELEMENTS,
    "F.conv1d(ones(1, 1, 1), ones(1, 1, 1), padding=2**62, stride=2**62)": ELEMENTS,
    "F.max_pool1d(ones(1, 1, 1), 2**62, padding=2**61)": ELEMENTS,
    "ones(1).as_strided((1,), (2**56 + 1,))": "from 0 to 2**56",
    "ones(1).as_strided((0, 2**50), (1, 2**56))": "from 0 to 2**56",
    "ones(2**63)": "does not fit in 64 bits",
    "ones(10**5000)": "does not fit in 64 bits",
    "tensor(range(10**30))": "does not fit in 64 bits",
    "tensor(range(2**31 + 1))": OBJECTS,
    "tensor([[0] * 10**5] * 10**5)": OBJECTS,
    "huge(10**5, 10**5).tolist()": OBJECTS,
    "huge(10**5, 10**5, 0).tolist()": OBJECTS,
    "repr(huge(*[2] * 50))": OBJECTS,
    "list(huge(2**31 + 1))": OBJECTS,
    "huge(2**24 + 1).unbind()": PARTS,
    "huge(10**9).split(1)": PARTS,
    "huge(10**9).chunk(10**9)": PARTS,
    "ones(0).chunk(10**9)": PARTS,
    "ones(2).tensor_split(10**9)": PARTS,
    "ones(2).tensor_split(huge(10**9, dtype=int64))": PARTS,
    "nn.GRU(1, 1)(huge(10**9, 1))": PARTS,
    "huge(10**9).diff(2**16 + 1)": STEPS,
    "signal.windows.general_cosine(4, a=itertools.count())": STEPS,
    "nn.LSTM(1, 1, 10**9)": STEPS,
    "nn.Transformer(2, 1, 10**9)": STEPS,
    "nn.Sequential(nn.ReLU()) * 10**9": STEPS,
    "einsum(','.join('i' * 257), [ones(2)] * 257)": FACTORS,
    "linalg.multi_dot([ones(2, 2)] * 257)": FACTORS,
    "combinations(huge(10**9), 10**8)": RANK,
    "histogramdd(huge(1, 10**9), 2)": RANK,
}
UNDER_CAPS = """
import itertools, json, resource
import lazyt.nn.functional as F
from lazyt import *
from lazyt.utils.data import default_collate, default_convert
del int, float, bool

def huge(*shape, dtype=None):
    return ones((), dtype=dtype).expand(shape)

def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value

loop = []
loop += [loop, loop]
ones(2).realize()
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
messages = {}
for call in CALLS:
    try:
        messages[call] = type(eval(call)).__name__
    except (ShapeError, ValueError, IndexError, OverflowError) as error:
        messages[call] = str(error)
print(json.dumps(messages))
"""


def test_input_past_a_limit_is_refused_within_caps_on_memory_and_time():
    messages = json.loads(run_python(UNDER_CAPS.replace("CALLS", repr(list(PAST_A_LIMIT)))))
    assert {call: text for call, text in messages.items() if PAST_A_LIMIT[call] not in text} == {}


def nested(depth, value=1):
    for _ in range(depth):
        value = [value]
    return value


def test_the_deepest_data_is_taken():
    assert (lazyt.tensor(nested(64)) + 1).tolist() == nested(64, 2)
    assert default_convert(nested(64)) == nested(64)
    assert lazyt.jit(lambda each: each)(nested(64)) == nested(64)
    batch = default_collate([nested(64)] * 2)
    for _ in range(64):
        (batch,) = batch
    assert batch.tolist() == [1, 1]


def test_the_largest_view_is_read_at_its_end():
    assert ones(1).expand(2**56)[-2:].tolist() == [1, 1]


def test_a_stride_that_is_never_taken_does_not_overflow():
    x = ones(1)
    for _ in range(70):
        x = x[None].diagonal()
    assert x.numpy().tolist() == [1]


@pytest.mark.parametrize("convolve", [lazyt.conv2d, lazyt.conv_transpose2d])
@pytest.mark.parametrize("padding", [0, 1])
def test_a_convolution_s_stride_costs_nothing_if_it_is_never_taken(convolve, padding):
    size = 4 if convolve is lazyt.conv2d else 1

    def results(library, stride):
        x = library.arange(1.0, size * size + 1).view(1, 1, size, size).requires_grad_()
        weight = library.arange(9.0).view(1, 1, 3, 3).requires_grad_()
        y = getattr(library, convolve.__name__)(x, weight, None, stride, padding)
        return [each.tolist() for each in (y, *library.autograd.grad(y.sum(), (x, weight)))]

    assert results(lazyt, 2**62) == results(torch, 9)


def test_a_huge_count_is_fine_where_it_makes_little():
    assert len(ones(3).chunk(10**18)) == 3
    assert ones(3).diff(10**18).shape == (0,)
    assert lazyt.eye(2).matrix_power(2**63 - 1).tolist() == [[1, 0], [0, 1]]
