"""Convolutions: the checks of their arguments, and PyTorch's names for them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._core import primitives
from lazyt._core.promotion import check_size
from lazyt._ops import arguments, complexes
from lazyt._ops.arguments import Ints, describe, layout_of
from lazyt._ops.copies import suggested_layout
from lazyt._ops.forms import conform
from lazyt._ops.nn.filtering import Geometry, correlate, spread
from lazyt._ops.nn.windows import at_least
from lazyt._ops.signatures import explained
from lazyt.ir import layout
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]

MAX_SPATIAL_RANK = 8  # a transposed convolution may have two pieces in each


def _widths(name: str, padding: Any, spans: Shape, strides: Shape) -> tuple[Shape, Shape]:
    """The zeros before and after each dimension."""
    if not isinstance(padding, str):
        return (at_least(name, "padding", padding, len(spans), 0),) * 2
    arguments.choice(name, "padding", padding, "valid", "same")
    if padding == "same" and max(strides) > 1:
        raise LazytError(f"{name}: padding='same' needs strides of 1, but they are {strides}")
    totals = [(span - 1) * (padding == "same") for span in spans]
    return tuple([total // 2 for total in totals]), tuple([total - total // 2 for total in totals])


def _check_channels(
    name: str, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, is_transposed: bool
) -> None:
    split, within = weight.shape[:2]
    if groups < 1 or split % groups or split < groups or 0 in weight.shape[2:]:
        raise ShapeError(f"{name}: cannot make {groups} groups of the weight, {describe(weight)}")
    inputs, outputs = (split, within * groups) if is_transposed else (within * groups, split)
    if input.shape[1] != inputs:
        raise ShapeError(
            f"{name}: with {groups} groups the weight, {describe(weight)}, "
            f"takes {inputs} channels, but the input has {input.shape[1]}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise ShapeError(f"{name}: expected a bias of shape ({outputs},), but got {describe(bias)}")


def _geometry(
    name: str,
    input: Tensor,
    weight: Tensor,
    stride: Any,
    padding: Any,
    dilation: Any,
    extra: Any,
    groups: int,
) -> Geometry:
    """`extra` is the output padding of a transposed convolution, and otherwise None."""
    sizes, rank = input.shape[2:], input.ndim - 2
    strides, dilations = (
        at_least(name, "stride", stride, rank, 1),
        at_least(name, "dilation", dilation, rank, 1),
    )
    spans = tuple([(taps - 1) * step + 1 for taps, step in zip(weight.shape[2:], dilations, strict=True)])
    if extra is None:
        before, after = _widths(name, padding, spans, strides)
        results = [(sizes[d] + before[d] + after[d] - spans[d]) // strides[d] + 1 for d in range(rank)]
    else:
        before = at_least(name, "padding", padding, rank, 0)
        after = at_least(name, "output_padding", extra, rank, 0)
        if any(after[d] >= max(strides[d], dilations[d]) for d in range(rank)):
            raise ShapeError(f"{name}: output_padding {after} must be less than the stride or the dilation")
        results = [(sizes[d] - 1) * strides[d] + spans[d] - 2 * before[d] + after[d] for d in range(rank)]
    if min(results) < 1 or (0 in sizes and 0 not in input.shape[:2]):
        raise ShapeError(
            f"{name}: sizes {tuple(sizes)} with padding {before} are too small for windows that span {spans}"
        )
    # The transpose computes whole strides, so one that is never taken must not be huge.
    longer = sizes if extra is None else results
    strides = tuple([min(strides[d], longer[d] + 2 * before[d] + after[d] or 1) for d in range(rank)])
    return Geometry(tuple(results), strides, before, dilations, groups)


def _given(name: str, output_padding: Ints) -> Shape:
    """None would make the convolution a plain one."""
    return arguments.integers(name, "output_padding", output_padding)


def _convolve(
    name: str,
    rank: int,
    operands: tuple[Tensor, Tensor, Tensor | None],
    steps: tuple[Any, Any, Any],
    output_padding: Any,
    groups: Any,
) -> Tensor:
    """`steps` are the stride, the padding and the dilation. With an `output_padding` it is transposed."""
    input, weight, bias = operands
    dtype = arguments.alike(name, input, weight, *([] if bias is None else [bias]))
    if input.ndim - rank not in (1, 2) or weight.ndim != rank + 2:
        raise ShapeError(
            f"{name}: expected an input of {rank + 1} or {rank + 2} dimensions and a weight of {rank + 2}, "
            f"but got {describe(input, weight)}"
        )
    arguments.not_bool(name, input, weight)
    if input.ndim == rank + 1:
        return _convolve(
            name, rank, (input.unsqueeze(0), weight, bias), steps, output_padding, groups
        ).squeeze(0)
    groups, is_transposed = arguments.integer(name, "groups", groups), output_padding is not None
    _check_channels(name, input, weight, bias, groups, is_transposed)
    geometry = _geometry(name, input, weight, *steps, output_padding, groups)
    channels = weight.shape[1] * groups if is_transposed else len(weight)
    shape = (len(input), channels, *geometry.sizes)
    check_size(name, shape)
    target = suggested_layout(shape, input)
    if target == layout.contiguous(shape):  # it is channels-last if either operand looks so
        target = suggested_layout(shape, weight)

    def product(x: Tensor, w: Tensor) -> Tensor:
        return (spread if is_transposed else correlate)(x, w, geometry, target)

    if dtype.is_complex:
        (a, b), (c, d) = [(complexes.real(z), complexes.imag(z)) for z in (input, weight)]
        result = primitives.from_parts(product(a, c) - product(b, d), product(a, d) + product(b, c))
    else:
        result = product(input, weight)
    return conform(result if bias is None else result + bias.view(channels, *[1] * rank), target, dtype)


@explained
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    """Any convolution of a batch: the weight's shape gives the number of dimensions."""
    name, rank = "convolution", len(layout_of("convolution", weight).shape) - 2
    if rank < 1 or len(layout_of(name, input).shape) != rank + 2:
        raise ShapeError(f"{name}: expected equal ranks of 3 or more, but got {describe(input, weight)}")
    arguments.at_most(name, rank, "spatial dimensions", MAX_SPATIAL_RANK)
    extra = _given(name, output_padding) if arguments.flag(name, "transposed", transposed) else None
    return _convolve(name, rank, (input, weight, bias), (stride, padding, dilation), extra, groups)


@explained
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The weighted sum of each window of (batch, channels, length), for each output channel."""
    return _convolve("conv1d", 1, (input, weight, bias), (stride, padding, dilation), None, groups)


@explained
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The weighted sum of each window of (batch, channels, height, width), for each output channel."""
    return _convolve("conv2d", 2, (input, weight, bias), (stride, padding, dilation), None, groups)


@explained
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The weighted sum of each window of (batch, channels, depth, height, width), for each output channel."""
    return _convolve("conv3d", 3, (input, weight, bias), (stride, padding, dilation), None, groups)


@explained
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The transpose of `conv1d`: each element adds a weighted window to the result."""
    steps, extra = (stride, padding, dilation), _given("conv_transpose1d", output_padding)
    return _convolve("conv_transpose1d", 1, (input, weight, bias), steps, extra, groups)


@explained
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The transpose of `conv2d`: each element adds a weighted window to the result."""
    steps, extra = (stride, padding, dilation), _given("conv_transpose2d", output_padding)
    return _convolve("conv_transpose2d", 2, (input, weight, bias), steps, extra, groups)


@explained
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The transpose of `conv3d`: each element adds a weighted window to the result."""
    steps, extra = (stride, padding, dilation), _given("conv_transpose3d", output_padding)
    return _convolve("conv_transpose3d", 3, (input, weight, bias), steps, extra, groups)
