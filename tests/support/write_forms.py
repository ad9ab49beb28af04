"""Every way to write to a tensor, as a call on a destination and on inputs of its shape and dtype."""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import lazyt
from samples import TABLE

# What may lie under the destination: the same elements in the same places, nothing, or anything.
ALIGNED, APART, READ_FIRST = "aligned", "apart", "read first"


class Form(NamedTuple):
    call: Callable[..., object]
    roles: tuple[str, ...] = ()  # one for each input
    dtype: lazyt.dtype = lazyt.float32
    shape: tuple[int, ...] = (4, 4)
    may_repeat: bool = False  # whether a destination with two elements at one address is fine


def _integer(call, *roles, **options):
    return Form(call, roles, lazyt.int64, **options)


def _everywhere(x):
    return lazyt.ones(x.shape, dtype=lazyt.bool)


def _positions():
    return lazyt.tensor([3, 1, 0, 2])


def _fold(name):
    dtype = {"argmax": lazyt.int64, "argmin": lazyt.int64, "all": lazyt.bool, "any": lazyt.bool}
    return Form(
        lambda d, a: getattr(lazyt, name)(a.expand(2, 4, 4), dim=0, out=d),
        (APART,),
        dtype.get(name, lazyt.float32),
    )


def _extremum(name):
    return Form(
        lambda d, a: getattr(lazyt, name)(a.expand(2, 4, 4), 0, out=(d, lazyt.zeros(4, 4).long())), (APART,)
    )


def _assign(key):
    return lambda d, a: operator.setitem(d, key(d), a)


SPECIAL = {
    "fill_": Form(lambda d, a: d.fill_(a[1, 1]), (READ_FIRST,), may_repeat=True),
    "zero_": Form(lambda d: d.zero_(), may_repeat=True),
    "copy_": Form(lambda d, a: d.copy_(a), (READ_FIRST,)),
    "x[...] = v": Form(_assign(lambda d: ...), (READ_FIRST,)),
    "x[indices] = v": Form(_assign(lambda d: _positions()), (READ_FIRST,)),
    "x[mask] = v": Form(_assign(lambda d: _everywhere(d)), (READ_FIRST,), shape=(4,)),
    "x[indices] = 0": _integer(lambda d, a: operator.setitem(d, a[0], 0), READ_FIRST),
    "0-dim operand": Form(lambda d, a: d.sub_(a[1, 1]), (READ_FIRST,)),
    "clamp_": Form(lambda d, a, b: d.clamp_(min=a, max=b), (ALIGNED, ALIGNED)),
    "clip_": Form(lambda d, a, b: d.clip_(a, b), (ALIGNED, ALIGNED)),
    "masked_fill_": Form(lambda d, a: d.masked_fill_(a, False), (ALIGNED,), lazyt.bool),
    "masked_scatter_": Form(lambda d, a, b: d.masked_scatter_(a, b), (ALIGNED, APART), lazyt.bool),
    "addmm_": Form(lambda d, a, b: d.addmm_(a, b), (APART, APART)),
    "cumsum_": Form(lambda d: d.cumsum_(0)),
    "cumprod_": Form(lambda d: d.cumprod_(1)),
    "index_put_": _integer(lambda d, a, b: d.index_put_((a[:, 1],), b, True), READ_FIRST, APART),
    "scatter_": _integer(lambda d, a, b: d.scatter_(0, a, b), READ_FIRST, APART),
    "scatter_add_": _integer(lambda d, a, b: d.scatter_add_(1, a, b), READ_FIRST, APART),
    "index_add_": _integer(lambda d, a, b: d.index_add_(0, a[1], b), READ_FIRST, APART),
    "index_copy_": _integer(lambda d, a, b: d.index_copy_(0, a[1], b), READ_FIRST, APART),
    "index_fill_": _integer(lambda d, a: d.index_fill_(0, a[1], 0), READ_FIRST),
    "clamp": Form(lambda d, a, b, c: lazyt.clamp(a, b, c, out=d), (ALIGNED,) * 3),
    "clip": Form(lambda d, a, b: lazyt.clip(a, max=b, out=d), (ALIGNED,) * 2),
    "where": Form(lambda d, a, b, c: lazyt.where(a, b, c, out=d), (ALIGNED,) * 3, lazyt.bool),
    "complex": Form(lambda d, a, b: lazyt.complex(a.real, b.imag, out=d), (APART, APART), lazyt.complex64),
    "cumsum": Form(lambda d, a: lazyt.cumsum(a, 1, out=d), (ALIGNED,)),
    "cumprod": Form(lambda d, a: lazyt.cumprod(a, 0, out=d), (ALIGNED,)),
    "softmax": Form(lambda d, a: lazyt.softmax(a, 1, out=d), (ALIGNED,)),
    "log_softmax": Form(lambda d, a: lazyt.log_softmax(a, 0, out=d), (ALIGNED,)),
    "mm": Form(lambda d, a, b: lazyt.mm(a, b, out=d), (APART, APART)),
    "matmul": Form(lambda d, a, b: lazyt.matmul(a, b, out=d), (APART, APART)),
    "bmm": Form(lambda d, a, b: lazyt.bmm(a[None], b[None], out=d[None]), (APART, APART)),
    "addmm": Form(lambda d, a, b, c: lazyt.addmm(a, b, c, out=d), (ALIGNED, APART, APART)),
    "mv": Form(lambda d, a, b: lazyt.mv(a.expand(4, 4), b, out=d), (APART, APART), shape=(4,)),
    "dot": Form(lambda d, a, b: lazyt.dot(a, b, out=d[2]), (APART, APART), shape=(4,), may_repeat=True),
    "outer": Form(lambda d, a, b: lazyt.outer(a[:, 1], b[:, 1], out=d), (APART, APART)),
    "cat": Form(lambda d, a, b: lazyt.cat([a[2:], b[:2]], out=d), (APART, APART)),
    "stack": Form(lambda d, a: lazyt.stack(a.unbind(1), out=d), (APART,)),
    "gather": _integer(lambda d, a, b: lazyt.gather(a, 0, b, out=d), APART, READ_FIRST),
    "index_select": _integer(lambda d, a, b: lazyt.index_select(a, 0, b[1], out=d), APART, READ_FIRST),
    "scatter": _integer(lambda d, a, b, c: lazyt.scatter(a, 0, b, c, out=d), ALIGNED, READ_FIRST, APART),
    "scatter_add": _integer(
        lambda d, a, b, c: lazyt.scatter_add(a, 0, b, c, out=d), ALIGNED, READ_FIRST, APART
    ),
    "index_add": _integer(
        lambda d, a, b, c: lazyt.index_add(a, 0, b[1], c, out=d), ALIGNED, READ_FIRST, APART
    ),
    "index_copy": _integer(
        lambda d, a, b, c: lazyt.index_copy(a, 0, b[1], c, out=d), ALIGNED, READ_FIRST, APART
    ),
    "masked_select": Form(lambda d, a: lazyt.masked_select(a, _everywhere(a), out=d), (APART,), shape=(4,)),
    "nonzero": _integer(lambda d, a: lazyt.nonzero(a, out=d[:, None]), APART, shape=(4,)),
    "arange": Form(lambda d: lazyt.arange(4, out=d), shape=(4,)),
    "linspace": Form(lambda d: lazyt.linspace(0, 1, 4, out=d), shape=(4,)),
    "eye": Form(lambda d: lazyt.eye(4, out=d)),
    "full": Form(lambda d: lazyt.full((4, 4), 2, out=d)),
}
SPECIAL |= {
    name: Form(lambda d, name=name: getattr(lazyt, name)(4, 4, out=d))
    for name in ("zeros", "ones", "empty", "rand", "randn")
}
SPECIAL |= {name: _fold(name) for name in ("sum", "prod", "mean", "amax", "amin", "argmax", "argmin")}
SPECIAL |= {name: _fold(name) for name in ("all", "any", "var", "std", "logsumexp", "norm")}
SPECIAL |= {name: _extremum(name) for name in ("max", "min")}
# These change a layout and write no value.
RESHAPING = {
    "as_strided_",
    "resize_",
    "resize_as_",
    "squeeze_",
    "swapaxes_",
    "t_",
    "transpose_",
    "unsqueeze_",
}


def _elementwise(name, call, count):
    is_bitwise = name.startswith(("bitwise", "__iand", "__ior", "__ixor")) or "shift" in name
    return Form(call, (ALIGNED,) * count, lazyt.int64 if is_bitwise else lazyt.float32)


def _required(function):
    parameters = inspect.signature(function).parameters.values()
    return sum(each.default is each.empty for each in parameters)


def _with_out(function, destination, *inputs):
    return function(*inputs, out=destination)


def members_of_tensor():
    """What `Tensor` adds to `TensorBase`, by name."""
    families = [each for each in lazyt.Tensor.__mro__ if each not in lazyt.TensorBase.__mro__]
    return {name: member for family in families for name, member in vars(family).items()}


def _elementwise_forms():
    """What is not in `SPECIAL` is taken to be elementwise. If it is not, its tests fail.

    Composites write through the same routines, and the sample table tests their forms.
    """
    basic = {row.name.removeprefix("Tensor.").removesuffix("_") for row in TABLE if not row.is_composite}
    for name, method in members_of_tensor().items():
        if name in {*SPECIAL, *RESHAPING, "detach_"} or not (
            name[0] == "_" or name.removesuffix("_") in basic
        ):
            continue
        if name.startswith("__i") and f"__{name[3:]}" in vars(lazyt.Tensor):
            yield name, _elementwise(name, method, 1)
        elif name.endswith("_") and not name.startswith("_"):
            yield name, _elementwise(name, method, _required(getattr(lazyt, name[:-1])) - 1)
    for name in lazyt.__all__:
        function = getattr(lazyt, name)
        if (
            name in basic - SPECIAL.keys()
            and inspect.isfunction(function)
            and "out" in inspect.signature(function).parameters
        ):
            yield name, _elementwise(name, partial(_with_out, function), _required(function))


FORMS = SPECIAL | dict(_elementwise_forms())
