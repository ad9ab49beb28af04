"""Adagrad."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._ops.forms import ONE
from lazyt._ops.signatures import typed
from lazyt.optim._elementwise import Elementwise, Formula, Options, descent
from lazyt.optim._stores import State
from lazyt.optim.optimizer import ParamsT

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["Adagrad"]
__dir__ = __all__.copy  # not the imports


class Adagrad(Elementwise):
    """Divides the gradient by the root of the sum of all its squares. `foreach` and `fused` are ignored."""

    _switches = ("weight_decay", "maximize")

    @typed
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)
        self._start_state([(group, group["params"]) for group in self.param_groups])

    def _first_state(self, group: dict[str, Any]) -> dict[str, float]:
        return {"step": 0, "sum": self.defaults["initial_accumulator_value"]}

    def _formula(self, options: Options) -> Formula:
        adjusted = descent(options)
        lr, lr_decay, eps = map(options.number, ("lr", "lr_decay", "eps"))

        def formula(parameter: Tensor, gradient: Tensor, state: State) -> Tensor:
            step, gradient = state.count(), adjusted(parameter, gradient)
            total = state.store("sum", state["sum"] + gradient * gradient)
            pace = lr / (ONE + (step - ONE) * lr_decay)
            return parameter - gradient * pace / (total.sqrt() + eps)

        return formula
