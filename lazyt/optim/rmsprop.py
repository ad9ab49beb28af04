"""RMSprop."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._ops.signatures import typed
from lazyt.optim._elementwise import Elementwise, Formula, Options, descent
from lazyt.optim._stores import State
from lazyt.optim.optimizer import ParamsT

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["RMSprop"]
__dir__ = __all__.copy  # not the imports


class RMSprop(Elementwise):
    """Divides the gradient by the root of its running square or, if `centered`, of its running variance.

    `capturable` and `foreach` are ignored.
    """

    _switches = ("momentum", "centered", "weight_decay", "maximize")

    @typed
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _first_state(self, group: dict[str, Any]) -> dict[str, float]:
        optional = {"momentum_buffer": "momentum", "grad_avg": "centered"}
        return dict.fromkeys(["step", "square_avg", *[name for name in optional if group[optional[name]]]], 0)

    def _formula(self, options: Options) -> Formula:
        adjusted, is_centered = descent(options), options.is_on("centered")
        lr, alpha, eps = map(options.number, ("lr", "alpha", "eps"))
        share = options.number(lambda group: 1 - group["alpha"])
        momentum = options.number("momentum") if options.is_on("momentum") else None

        def formula(parameter: Tensor, gradient: Tensor, state: State) -> Tensor:
            state.count()
            gradient = adjusted(parameter, gradient)
            spread = state.store("square_avg", state["square_avg"] * alpha + gradient * share * gradient)
            if is_centered:
                mean = state.store("grad_avg", state["grad_avg"] + (gradient - state["grad_avg"]) * share)
                spread = spread - mean * mean
            direction = gradient / (spread.sqrt() + eps)
            if momentum is not None:
                direction = state.store("momentum_buffer", state["momentum_buffer"] * momentum + direction)
            return parameter - direction * lr

        return formula
