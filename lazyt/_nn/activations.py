"""The activation functions as layers."""

from __future__ import annotations

from lazyt._nn.layer import Layer, Place, Unary, blank, settings
from lazyt._ops import arguments
from lazyt._ops.signatures import typed
from lazyt._tensor import Tensor
from lazyt.ir.dtypes import DType
from lazyt.nn import functional as F
from lazyt.nn import init

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softmax2d",
    "Softmin",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Tanh",
    "Tanhshrink",
    "Threshold",
]


@settings
class _InPlace(Unary):
    """An activation that can overwrite its input."""

    inplace: bool = False


@settings
class _AlongDimension(Unary):
    """An activation that takes all elements along `dim` together."""

    dim: int | None = None


@settings
class _Exponential(Unary):
    """An activation that tends to `-alpha`."""

    alpha: float = 1.0
    inplace: bool = False


@settings
class _Shrink(Unary):
    """An activation that is zero within `lambd` of zero."""

    _text = "{lambd}"
    lambd: float = 0.5


@settings
class LeakyReLU(Unary):
    """Scales the negative elements by `negative_slope`."""

    _function = F.leaky_relu
    negative_slope: float = 0.01
    inplace: bool = False


@settings
class RReLU(Layer):
    """Scales the negative elements by slopes that are random in training, and their mean otherwise."""

    _function = F.rrelu
    lower: float = 1 / 8
    upper: float = 1 / 3
    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return self._run(input, training=self.training)


class PReLU(Layer):
    """Scales the negative elements by a learnt slope: one in all, or one a channel."""

    _settings = ("num_parameters",)

    @typed
    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Place = None, dtype: DType | None = None
    ) -> None:
        self.num_parameters, self.init = num_parameters, init
        self.weight = blank([num_parameters], device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope to `init`."""
        init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


@settings
class Threshold(Unary):
    """`value` where the input is at most `threshold`."""

    _function = F.threshold
    threshold: float
    value: float
    inplace: bool = False


@settings
class Hardtanh(Unary):
    """Clamps to a range."""

    _function = F.hardtanh
    min_val: float = -1.0
    max_val: float = 1.0
    inplace: bool = False

    def __post_init__(self) -> None:
        if self.max_val <= self.min_val:  # PyTorch's layer reports a failed assertion
            raise AssertionError(f"Hardtanh: max_val {self.max_val} must exceed min_val {self.min_val}")


@settings
class GELU(Unary):
    """The input times the normal distribution function at it, or an approximation by `tanh`."""

    _function = F.gelu
    _text = "approximate={approximate!r}"
    approximate: str = "none"


@settings
class GLU(Unary):
    """The first half along `dim` times the sigmoid of the second."""

    _function = F.glu
    dim: int = -1


@settings
class Softplus(Unary):
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above `threshold`."""

    _function = F.softplus
    beta: float = 1.0
    threshold: float = 20.0


class Softmax2d(Layer):
    """`Softmax` over the channels of an image or a batch of them."""

    def forward(self, input: Tensor) -> Tensor:
        if len(arguments.layout_of("Softmax2d", input).shape) not in (3, 4):
            raise ValueError(f"Softmax2d: expected 3 or 4 dimensions, but got {arguments.describe(input)}")
        return F.softmax(input, -3)


class ReLU(_InPlace):
    """`max(x, 0)`."""

    _function = F.relu


class ReLU6(_InPlace):
    """Clamps to the range from 0 to 6."""

    _function = F.relu6


class SELU(_InPlace):
    """`ELU` with the constants that keep a mean of 0 and a variance of 1."""

    _function = F.selu


class SiLU(_InPlace):
    """`x * sigmoid(x)`."""

    _function = F.silu


class Mish(_InPlace):
    """`x * tanh(softplus(x))`."""

    _function = F.mish


class Hardsigmoid(_InPlace):
    """`relu6(x + 3) / 6`."""

    _function = F.hardsigmoid
    _text = ""


class Hardswish(_InPlace):
    """`x * hardsigmoid(x)`."""

    _function = F.hardswish
    _text = ""


class ELU(_Exponential):
    """`alpha * expm1(x)` where `x` is negative."""

    _function = F.elu


class CELU(_Exponential):
    """`alpha * expm1(x / alpha)` where `x` is negative."""

    _function = F.celu


class Hardshrink(_Shrink):
    """Zeroes the elements within `lambd` of zero."""

    _function = F.hardshrink


class Softshrink(_Shrink):
    """Moves each element towards zero by at most `lambd`."""

    _function = F.softshrink


class Sigmoid(Unary):
    """`1 / (1 + exp(-x))`."""

    _function = F.sigmoid


class LogSigmoid(Unary):
    """`log(sigmoid(x))`."""

    _function = F.logsigmoid


class Tanh(Unary):
    """The hyperbolic tangent."""

    _function = F.tanh


class Tanhshrink(Unary):
    """`x - tanh(x)`."""

    _function = F.tanhshrink


class Softsign(Unary):
    """`x / (1 + abs(x))`."""

    _function = F.softsign


class Softmax(_AlongDimension):
    """`exp(x)` scaled to a sum of 1 along `dim`."""

    _function = F.softmax


class Softmin(_AlongDimension):
    """`Softmax` of `-x`."""

    _function = F.softmin


class LogSoftmax(_AlongDimension):
    """The logarithm of `Softmax`, without its underflow."""

    _function = F.log_softmax
