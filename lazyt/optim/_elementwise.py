"""What lazyt's own optimisers share. Each gives a formula, which becomes one kernel for each parameter."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from lazyt._core import state, tape
from lazyt._core.promotion import default_float
from lazyt._core.realize import realize
from lazyt._core.recording import thread, untraced
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import annotated
from lazyt._ops.creation import full, full_like
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes
from lazyt.ir.device import Device
from lazyt.optim._groups import is_scheduled
from lazyt.optim._stores import State, Writer, working
from lazyt.optim.optimizer import Optimizer, ParamsT

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

# Takes a parameter, its gradient and its state. It stores the new state, and returns the new parameter.
Formula: TypeAlias = "Callable[[Tensor, Tensor, State], Tensor]"


class Options:
    """A group's options, in the two forms that a replay keeps current."""

    def __init__(self, group: dict[str, Any], device: Device) -> None:
        self._group, self._device = group, device

    def is_on(self, switch: str) -> bool:
        """Whether one of the optimiser's `_switches` is neither False nor 0."""
        return not _is_off(dict.__getitem__(self._group, switch))

    def number(self, source: str | Callable[[Mapping[str, Any]], Any]) -> Tensor:
        """An option, or a function of the options, as an argument of the kernels."""
        group = self._group
        probe = (lambda: group[source]) if isinstance(source, str) else (lambda: source(group))
        return state.current(probe, self._device)


class Elementwise(Optimizer, guards_itself=True):
    _switches: ClassVar[tuple[str, ...]]  # the options that change the graph when they are False or 0

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        name = type(self).__name__
        for option, value in defaults.items():
            if isinstance(value, TensorBase) and value.numel() != 1:
                raise ValueError(f"{name}: a tensor as {option} must have one element, not {value.numel()}")
            if annotated.suits(value, float) and not value >= 0:
                raise ValueError(f"{name}: {option} must be at least 0, but is {value}")
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        for option, default in self.defaults.items() if isinstance(param_group, dict) else ():
            kind = tuple[float, float] if option == "betas" else bool if _is_flag(default) else float
            annotated.require(type(self).__name__, option, param_group.get(option, default), kind)
        if isinstance(param_group, dict) and (self.defaults | param_group).get("differentiable"):
            raise NotImplementedError(f"{type(self).__name__}: differentiable=True is not supported")
        super().add_param_group(param_group)

    def _first_state(self, group: dict[str, Any]) -> dict[str, float]:
        """The entries of a parameter's state, and the number that fills each at first."""
        raise NotImplementedError

    def _formula(self, options: Options) -> Formula:
        raise NotImplementedError

    @explained
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. `closure` runs first, and its result is returned."""
        with tape.Recording(True):
            loss = None if closure is None else closure()
        with tape.Recording(False):
            work = [
                (group, [each for each in dict.__getitem__(group, "params") if each.grad is not None])
                for group in self.param_groups
            ]
            self._start_state(work)
            if thread.trace is not None:
                self._guard()
            gradients = [each.grad for _, parameters in work for each in parameters]
            writers = {
                device: Writer(f"{type(self).__name__}.step", [g for g in gradients if g.device is device])
                for device in {each.device for each in gradients}
            }
            for group, parameters in work:
                devices = dict.fromkeys(each.device for each in parameters)
                formulas = {device: self._formula(Options(group, device)) for device in devices}
                for parameter in parameters:
                    self._update(parameter, formulas[parameter.device], writers[parameter.device])
        return loss

    def _start_state(self, work: list[tuple[dict[str, Any], list[Tensor]]]) -> None:
        """State is made and computed apart from the step, so the first step has the graph of the others."""
        made = []
        with untraced():
            for group, parameters in work:
                for name, value in self._first_state(group).items():
                    for parameter in parameters:
                        held = self.state[parameter]
                        if isinstance(known := held.get(name), TensorBase):
                            continue
                        if name == "step":
                            dtype = dtypes.widened(default_float())
                            held[name] = full((), known or value, dtype=dtype, device=parameter.device)
                        else:
                            filling = complex(value, value) if parameter.is_complex() else value
                            held[name] = full_like(parameter, filling)
                        made.append(held[name])
            realize(*made)

    def _guard(self) -> None:
        state.guard(self._holdings)
        state.guard(self._settings)
        for group in self.param_groups:
            for key, value in dict.items(group):
                if key in self._switches and is_scheduled(group, key) and _is_off(value):
                    state.give_up(f"a scheduler has just set {key} to 0, and may not at the next call")
                for each in value if type(value) is tuple else [value]:
                    if (
                        isinstance(each, TensorBase)
                        and thread.trace
                        and each._storage in thread.trace.written
                    ):
                        state.give_up(f"it writes to the tensor that holds {key} before the optimiser's step")

    def _settings(self) -> object:
        """A probe for the switches."""
        return [_is_off(dict.get(group, key)) for group in self.param_groups for key in self._switches]

    def _update(self, parameter: Tensor, formula: Formula, writer: Writer) -> None:
        assert parameter.grad is not None
        held = State(parameter, self.state, writer)
        writer.store(parameter, formula(working(parameter), working(parameter.grad), held))


def _is_flag(option: object) -> bool:
    return isinstance(option, bool) or not annotated.suits(option, float)


def _is_off(option: object) -> bool:
    return not isinstance(option, TensorBase) and not option


def descent(options: Options, decays: bool = True) -> Callable[[Tensor, Tensor], Tensor]:
    """Gives the gradient to follow from a parameter and its own, after `maximize` and `weight_decay`."""
    maximizes = options.is_on("maximize")
    decay = options.number("weight_decay") if decays and options.is_on("weight_decay") else None

    def adjusted(parameter: Tensor, gradient: Tensor) -> Tensor:
        gradient = -gradient if maximizes else gradient
        return gradient if decay is None else gradient + parameter * decay

    return adjusted
