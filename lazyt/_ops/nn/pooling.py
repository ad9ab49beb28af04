"""Max, average and power pooling, with fixed or adaptive windows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

from lazyt._core import primitives
from lazyt._core.promotion import check_size
from lazyt._ops import arguments
from lazyt._ops.arguments import Ints, describe
from lazyt._ops.forms import contiguous_result, widen
from lazyt._ops.nn.images import result_layout, spatial_sizes
from lazyt._ops.nn.pools import AdaptivePool, Pool, Slide, SlidingPool, checked_slides
from lazyt._ops.nn.windows import per_dimension
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool2d_with_indices",
    "max_pool3d",
    "max_pool3d_with_indices",
]

OutputSize: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None]


def _sliding(
    name: str,
    input: Tensor,
    rank: int,
    size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
) -> SlidingPool:
    lengths = spatial_sizes(name, input, rank)
    arguments.real_valued(name, input)
    if stride is None or (isinstance(stride, tuple | list) and not stride):
        stride = size
    slides = checked_slides(
        name, lengths, size, stride, padding, dilation, arguments.flag(name, "ceil_mode", ceil_mode)
    )
    if any(slide.padding > slide.size // 2 for slide in slides):
        raise ShapeError(f"{name}: padding {padding} is more than half of kernel_size {size}")
    _, counts, sizes, *_ = zip(*slides, strict=True)
    return SlidingPool(input, result_layout(input, counts), sizes, slides)


def _adaptive(name: str, input: Tensor, rank: int, output_size: OutputSize) -> Pool:
    lengths = spatial_sizes(name, input, rank, may_lack_channels=True)
    arguments.floating(name, input)
    given = output_size if isinstance(output_size, tuple | list) else (output_size,) * rank
    if len(given) != rank:
        raise ShapeError(
            f"{name}: output_size must be one integer or {rank} of them, not {arguments.shown(output_size)}"
        )
    counts = arguments.sizes(
        name, [old if new is None else new for old, new in zip(lengths, given, strict=True)]
    )
    target, pairs = result_layout(input, counts), list(zip(lengths, counts, strict=True))
    if rank == 3:  # of the poolings of volumes, only `max_pool3d` keeps the channels last
        target = layout.contiguous(target.shape)
    check_size(name, target.shape)
    sizes = tuple([(n + 2 * count - math.gcd(n, count) - 1) // count if count else 1 for n, count in pairs])
    if any(not count or length % count for length, count in pairs):
        return AdaptivePool(input, target, sizes)
    return SlidingPool(input, target, sizes, [Slide(n, count, n // count, n // count) for n, count in pairs])


def _max_pool(rank: int, input: Tensor, return_indices: bool, *window: Any) -> Any:
    name = f"max_pool{rank}d"
    pool = _sliding(name, input, rank, *window)
    if input.dtype is dtypes.bool:
        raise DTypeError(f"{name}: expected numbers, but got {describe(input)}")
    if arguments.truth(name, "return_indices", return_indices) or rank > 1:
        return pool.maxima(return_indices)
    return contiguous_result(pool.maxima(), arguments.floating(name, input))


def _avg_pool(
    name: str,
    rank: int,
    input: Tensor,
    size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    pool = _sliding(name, input, rank, size, stride, padding, 1, ceil_mode)
    if input.dtype is not dtypes.int64:
        arguments.floating(name, input)
    if rank == 3 and any(slide.size > slide.length for slide in pool.slides):
        raise ShapeError(f"{name}: kernel_size {size} is larger than the input, {describe(input)}")
    if rank == 3:
        pool.target = layout.contiguous(pool.target.shape)
    with_padding = arguments.flag(name, "count_include_pad", count_include_pad)
    if divisor is None:
        return pool.averages(pool.volumes(with_padding))
    if not (divisor := arguments.integer(name, "divisor_override", divisor)):
        raise LazytError(f"{name}: divisor_override must not be zero")
    return pool.averages(divisor)


def _lp_pool(
    rank: int, input: Tensor, norm_type: float, size: Ints, stride: Ints | None, ceil_mode: bool
) -> Tensor:
    name = f"lp_pool{rank}d"
    arguments.real_valued(name, input)
    power = arguments.number(name, "norm_type", norm_type)
    if not power:
        raise ValueError(f"{name}: norm_type must not be zero")
    if math.isinf(power):
        signed = input.abs() if power > 0 else -input.abs()
        peaks: Tensor = _sliding(name, signed, rank, size, stride, 0, 1, ceil_mode).maxima()
        return peaks if power > 0 else -peaks
    powers = widen(input) ** power
    # A window that `ceil_mode` cuts short is scaled up to a whole one.
    volume = math.prod(per_dimension(name, "kernel_size", size, rank))
    means = _avg_pool(name, rank, powers, size, stride, 0, ceil_mode, True, None)
    roots = (means.sign() * means.abs().relu() * volume) ** (1 / power)
    return primitives.cast(roots, input.dtype) if input.is_floating_point() else roots


def adaptive_means(name: str, rank: int, input: Tensor, output_size: OutputSize) -> Tensor:
    """Adaptive average pooling over the last `rank` dimensions."""
    pool = _adaptive(name, input, rank, output_size)
    return pool.averages(pool.volumes())


def _adaptive_max_pool(rank: int, input: Tensor, output_size: OutputSize, return_indices: bool) -> Any:
    name = f"adaptive_max_pool{rank}d"
    return _adaptive(name, input, rank, output_size).maxima(
        arguments.truth(name, "return_indices", return_indices)
    )


@explained
def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window over the last dimension."""
    return _max_pool(1, input, return_indices, kernel_size, stride, padding, dilation, ceil_mode)


@explained
def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window over the last two dimensions."""
    return _max_pool(2, input, return_indices, kernel_size, stride, padding, dilation, ceil_mode)


@explained
def max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window over the last three dimensions."""
    return _max_pool(3, input, return_indices, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool1d_with_indices(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool1d`, and the position of each maximum in its channel."""
    return max_pool1d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


def max_pool2d_with_indices(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d`, and the position of each maximum in its channel."""
    return max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


def max_pool3d_with_indices(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool3d`, and the position of each maximum in its channel."""
    return max_pool3d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


@explained
def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window over the last dimension."""
    return _avg_pool("avg_pool1d", 1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


@explained
def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over the last two dimensions."""
    return _avg_pool(
        "avg_pool2d", 2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@explained
def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over the last three dimensions."""
    return _avg_pool(
        "avg_pool3d", 3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@explained
def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    """The root of the sum of powers of each window over the last dimension."""
    return _lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


@explained
def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    """The root of the sum of powers of each window over the last two dimensions."""
    return _lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


@explained
def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    """The root of the sum of powers of each window over the last three dimensions."""
    return _lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of the windows that bring the last dimension to `output_size`."""
    return adaptive_means("adaptive_avg_pool1d", 1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of the windows that bring the last two dimensions to `output_size`."""
    return adaptive_means("adaptive_avg_pool2d", 2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of the windows that bring the last three dimensions to `output_size`."""
    return adaptive_means("adaptive_avg_pool3d", 3, input, output_size)


def adaptive_max_pool1d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """The maxima of the windows that bring the last dimension to `output_size`."""
    return _adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """The maxima of the windows that bring the last two dimensions to `output_size`."""
    return _adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """The maxima of the windows that bring the last three dimensions to `output_size`."""
    return _adaptive_max_pool(3, input, output_size, return_indices)


def adaptive_max_pool1d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """`adaptive_max_pool1d`, and the position of each maximum in its channel."""
    return _adaptive_max_pool(1, input, output_size, True)


def adaptive_max_pool2d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """`adaptive_max_pool2d`, and the position of each maximum in its channel."""
    return _adaptive_max_pool(2, input, output_size, True)


def adaptive_max_pool3d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """`adaptive_max_pool3d`, and the position of each maximum in its channel."""
    return _adaptive_max_pool(3, input, output_size, True)
