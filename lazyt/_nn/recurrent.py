"""Recurrent layers and their cells. A sequence is unrolled into the graph, one step after another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import lazyt
from lazyt._nn.layer import Layer, Place, blank
from lazyt._ops import arguments
from lazyt._ops.arguments import describe
from lazyt._ops.signatures import typed
from lazyt._tensor import Tensor
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import ShapeError
from lazyt.nn import functional as F
from lazyt.nn import init

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

State = tuple[Tensor, ...]  # the hidden state, and for an LSTM the cell's too
_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def _step(mode: str, fed: Tensor, state: State, weight: Tensor, bias: Tensor | None) -> State:
    """The next state. `fed` is the input's share of the gates."""
    fed_back = F.linear(state[0], weight, bias)
    if mode == "LSTM":
        admit, keep, candidate, emit = (fed + fed_back).chunk(4, -1)
        cell = keep.sigmoid() * state[1] + admit.sigmoid() * candidate.tanh()
        return emit.sigmoid() * cell.tanh(), cell
    if mode == "GRU":
        ours, theirs = fed.chunk(3, -1), fed_back.chunk(3, -1)
        reset, keep = (ours[0] + theirs[0]).sigmoid(), (ours[1] + theirs[1]).sigmoid()
        candidate = (ours[2] + reset * theirs[2]).tanh()
        return (candidate + keep * (state[0] - candidate),)
    return ((fed + fed_back).tanh() if mode == "RNN_TANH" else (fed + fed_back).relu(),)


def _plain_mode(name: str, nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"{name}: nonlinearity must be 'tanh' or 'relu', but got {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Layer):
    mode: str
    input_size: int
    hidden_size: int
    bias: bool

    def _allocate(self, suffix: str, inputs: int, outputs: int, device: Place, dtype: DType | None) -> None:
        gates = _GATES[self.mode] * self.hidden_size
        self.register_parameter(f"weight_ih{suffix}", blank((gates, inputs), device, dtype))
        self.register_parameter(f"weight_hh{suffix}", blank((gates, outputs), device, dtype))
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name + suffix, blank((gates,), device, dtype) if self.bias else None)

    def reset_parameters(self) -> None:
        """Draw every parameter evenly within one over the root of `hidden_size`."""
        bound = max(self.hidden_size, 1) ** -0.5
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_input(self, input: Tensor, unbatched: int) -> None:
        name = self._get_name()
        arguments.tensors(name, input)
        if input.ndim - unbatched not in (0, 1):
            raise ValueError(
                f"{name}: expected {unbatched} or {unbatched + 1} dimensions, not {describe(input)}"
            )
        if input.shape[-1] != self.input_size:
            raise ShapeError(f"{name}: expected {self.input_size} features, but got {describe(input)}")

    def _start(self, input: Tensor, hx: Any, leading: Sequence[int], outputs: int) -> State:
        """The first state: `hx`, or zeros."""
        shapes = [(*leading, size) for size in (outputs, self.hidden_size)[: 1 + (self.mode == "LSTM")]]
        if hx is None:
            return tuple(input.new_zeros(shape) for shape in shapes)
        state = tuple(hx) if isinstance(hx, Sequence) else (hx,)
        arguments.tensors(self._get_name(), *state)
        if [each.shape for each in state] != shapes:
            expected = " and ".join(map(str, shapes))
            raise ShapeError(
                f"{self._get_name()}: expected a state of shape {expected}, not {describe(*state)}"
            )
        return state


class RNNCellBase(_Recurrent):
    """One step of a recurrence."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        if num_chunks not in _GATES.values():
            raise ValueError(f"{self._get_name()}: num_chunks must be 1, 3 or 4, not {num_chunks}")
        self.mode = next(mode for mode, gates in _GATES.items() if gates == num_chunks)
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self._allocate("", input_size, hidden_size, device, dtype)
        self.reset_parameters()

    def _advance(self, mode: str, input: Tensor, hx: Any) -> State:
        self._check_input(input, 1)
        state = self._start(input, hx, input.shape[:-1], self.hidden_size)
        return _step(mode, F.linear(input, self.weight_ih, self.bias_ih), state, self.weight_hh, self.bias_hh)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}{self._unless(bias=True)}"


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._advance(_plain_mode("RNNCell", self.nonlinearity), input, hx)[0]

    def extra_repr(self) -> str:
        return super().extra_repr() + self._unless(nonlinearity="tanh")


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._advance("GRU", input, hx)[0]


class LSTMCell(RNNCellBase):
    """One step of `LSTM`."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        hidden, cell = self._advance("LSTM", input, hx)
        return hidden, cell


class RNNBase(_Recurrent):
    """Layers of recurrences over a sequence, in one direction or both."""

    @typed
    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        name = self._get_name()
        if mode not in _GATES:
            raise ValueError(f"{name}: mode must be one of {list(_GATES)}, but got {mode!r}")
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"{name}: dropout must be between 0 and 1, but got {dropout}")
        if min(input_size, hidden_size, num_layers) <= 0:
            raise ValueError(f"{name}: sizes must be positive, but got {input_size, hidden_size, num_layers}")
        arguments.at_most(name, num_layers, "layers", arguments.MAX_STEPS)
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"{name}: proj_size must be from 0 to below {hidden_size}, but got {proj_size}")
        if dropout and num_layers == 1:
            arguments.warn(name, "dropout acts between layers, but there is only one")
        self.mode, self.input_size, self.hidden_size, self.proj_size = (
            mode,
            input_size,
            hidden_size,
            proj_size,
        )
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional = float(dropout), bool(bidirectional)
        outputs = proj_size or hidden_size
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                inputs = outputs * (1 + self.bidirectional) if layer else input_size
                self._allocate(suffix, inputs, outputs, device, dtype)
                if proj_size:
                    self.register_parameter(
                        f"weight_hr{suffix}", blank((outputs, hidden_size), device, dtype)
                    )
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        named = list(self.named_parameters(recurse=False))
        suffixes = [suffix for layer in range(self.num_layers) for suffix in self._suffixes(layer)]
        return [[each for name, each in named if name.endswith(suffix)] for suffix in suffixes]

    def flatten_parameters(self) -> None:
        """Nothing: no kernel needs the weights in one buffer."""

    def _sweep(self, suffix: str, sequence: Tensor, state: State) -> tuple[Tensor, State]:
        """One layer in one direction. The inputs of all steps share one product."""
        fed = F.linear(sequence, getattr(self, f"weight_ih{suffix}"), getattr(self, f"bias_ih{suffix}"))
        weight, bias = getattr(self, f"weight_hh{suffix}"), getattr(self, f"bias_hh{suffix}")
        direction, hidden = -1 if suffix.endswith("reverse") else 1, []
        for share in fed.unbind()[::direction]:
            state = _step(self.mode, share, state, weight, bias)
            if self.proj_size:
                state = F.linear(state[0], getattr(self, f"weight_hr{suffix}")), *state[1:]
            hidden.append(state[0])
        return lazyt.stack(hidden[::direction]), state

    def _unroll(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        self._check_input(input, 2)
        is_turned = self.batch_first and input.ndim == 3
        x = input.transpose(0, 1) if is_turned else input
        if not len(x):
            raise ShapeError(f"{self._get_name()}: a sequence needs a step, but got {describe(input)}")
        leading = self.num_layers * (1 + self.bidirectional), *x.shape[1:-1]
        first, last = self._start(x, hx, leading, self.proj_size or self.hidden_size), list[State]()
        for layer in range(self.num_layers):
            sequence, halves = F.dropout(x, self.dropout, self.training) if layer else x, []
            for suffix in self._suffixes(layer):
                half, state = self._sweep(suffix, sequence, tuple(each[len(last)] for each in first))
                halves.append(half)
                last.append(state)
            x = lazyt.cat(halves, -1) if self.bidirectional else halves[0]
        return x.transpose(0, 1) if is_turned else x, tuple(map(lazyt.stack, zip(*last, strict=True)))

    def forward(self, input: Tensor, hx: Any = None) -> tuple[Tensor, Any]:
        """The last layer's hidden state at every step, and every layer's final state."""
        output, state = self._unroll(input, hx)
        return output, state if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        more = self._unless(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )
        return f"{self.input_size}, {self.hidden_size}{more}"


class RNN(RNNBase):
    """Elman's network: the state is `tanh` or `relu` of a linear function of itself and the input."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        mode, options = _plain_mode("RNN", nonlinearity), (bias, batch_first, dropout, bidirectional)
        super().__init__(mode, input_size, hidden_size, num_layers, *options, 0, device, dtype)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent units."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        options = bias, batch_first, dropout, bidirectional
        super().__init__("GRU", input_size, hidden_size, num_layers, *options, 0, device, dtype)


class LSTM(RNNBase):
    """Long short-term memory. Its state is a pair, and `proj_size` projects the hidden half to that size."""

    @typed
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        options = bias, batch_first, dropout, bidirectional, proj_size
        super().__init__("LSTM", input_size, hidden_size, num_layers, *options, device, dtype)
