"""Adam, with its weight decay in the gradient or apart from it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._ops.forms import ONE
from lazyt._ops.signatures import typed
from lazyt.optim._elementwise import Elementwise, Formula, Options, descent
from lazyt.optim._stores import State
from lazyt.optim.optimizer import ParamsT

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["Adam", "AdamW"]
__dir__ = __all__.copy  # not the imports


class Adam(Elementwise):
    """Steps along the gradient's running mean, over the root of its running square.

    `foreach`, `capturable` and `fused` are ignored.
    """

    _switches = ("weight_decay", "amsgrad", "maximize", "decoupled_weight_decay")

    @typed
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{type(self).__name__}: betas must be two numbers in [0, 1), not {betas}")
        defaults = {
            "lr": lr,
            "betas": tuple(betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def _first_state(self, group: dict[str, Any]) -> dict[str, float]:
        peak = {"max_exp_avg_sq": 0.0} if group["amsgrad"] else {}
        return {"step": 0.0, "exp_avg": 0.0, "exp_avg_sq": 0.0} | peak

    def _formula(self, options: Options) -> Formula:
        number, keeps_peak = options.number, options.is_on("amsgrad")
        shrinks = options.is_on("decoupled_weight_decay") and options.is_on("weight_decay")
        adjusted, lr, eps = descent(options, decays=not shrinks), number("lr"), number("eps")
        shrinkage = number(lambda group: 1 - group["lr"] * group["weight_decay"]) if shrinks else None
        beta1, share1 = number(lambda group: group["betas"][0]), number(lambda group: 1 - group["betas"][0])
        beta2, share2 = number(lambda group: group["betas"][1]), number(lambda group: 1 - group["betas"][1])

        def formula(parameter: Tensor, gradient: Tensor, state: State) -> Tensor:
            step, gradient = state.count(), adjusted(parameter, gradient)
            mean = state.store("exp_avg", state["exp_avg"] + (gradient - state["exp_avg"]) * share1)
            square = state.store("exp_avg_sq", state["exp_avg_sq"] * beta2 + gradient * share2 * gradient)
            if keeps_peak:
                square = state.store("max_exp_avg_sq", state["max_exp_avg_sq"].maximum(square))
            # The averages began at 0, and these undo that bias. As a chain, they share the count's kernel.
            root = (ONE - beta2**step).sqrt()
            pace = lr * root / (ONE - beta1**step)
            parameter = parameter if shrinkage is None else parameter * shrinkage
            floor = root.expand(square.shape).to(square.dtype) * eps  # on scalars, it would be a kernel
            return parameter - mean * pace / (square.sqrt() + floor)

        return formula


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters, and stays out of the averages."""

    @typed
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # which may have been Adam's
            group["decoupled_weight_decay"] = True
