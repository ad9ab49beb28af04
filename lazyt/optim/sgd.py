"""Stochastic gradient descent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._ops.signatures import typed
from lazyt.optim._elementwise import Elementwise, Formula, Options, descent
from lazyt.optim._stores import State
from lazyt.optim.optimizer import ParamsT

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["SGD"]
__dir__ = __all__.copy  # not the imports


class SGD(Elementwise):
    """Gradient descent, with classical or Nesterov momentum. `foreach` and `fused` are ignored."""

    _switches = ("momentum", "dampening", "weight_decay", "nesterov", "maximize")

    @typed
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError(
                f"SGD: nesterov needs a momentum and no dampening, but they are {momentum} and {dampening}"
            )
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _first_state(self, group: dict[str, Any]) -> dict[str, float]:
        # The first gradient is never dampened, so with dampening no starting value would do.
        return {"momentum_buffer": 0} if group["momentum"] and not group["dampening"] else {}

    def _formula(self, options: Options) -> Formula:
        adjusted, lr = descent(options), options.number("lr")
        if not options.is_on("momentum"):
            return lambda parameter, gradient, state: parameter - adjusted(parameter, gradient) * lr
        momentum, looks_ahead = options.number("momentum"), options.is_on("nesterov")
        share = options.number(lambda group: 1 - group["dampening"]) if options.is_on("dampening") else None

        def formula(parameter: Tensor, gradient: Tensor, state: State) -> Tensor:
            velocity = gradient = adjusted(parameter, gradient)
            if "momentum_buffer" in state:
                push = gradient if share is None else gradient * share
                velocity = state["momentum_buffer"] * momentum + push
            velocity = state.store("momentum_buffer", velocity)
            return parameter - (gradient + velocity * momentum if looks_ahead else velocity) * lr

        return formula
