"""Schedules that multiply the rate. Most build on the present rate, so that several can act together."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from lazyt._ops.signatures import typed
from lazyt.optim._scheduler import LRScheduler, defined
from lazyt.optim.optimizer import Optimizer


class _Factor(LRScheduler):
    def _change(self, epoch: float) -> float:
        """The rate at this epoch over the rate before it."""
        raise NotImplementedError

    def _total(self, epoch: float) -> float:
        """The rate at this epoch over the initial rate."""
        raise NotImplementedError

    @defined
    def get_lr(self) -> list[float]:
        return self._rates(self._change(self.last_epoch))

    @defined
    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._total(self.last_epoch) for base in self.base_lrs]


class StepLR(_Factor):
    """Multiplies the rate by `gamma` once in `step_size` epochs."""

    @typed
    def __init__(
        self, optimizer: Optimizer, step_size: float, gamma: float = 0.1, last_epoch: float = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: float) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1

    def _total(self, epoch: float) -> float:
        return float(self.gamma ** (epoch // self.step_size))


class MultiStepLR(_Factor):
    """Multiplies the rate by `gamma` at each of the milestones."""

    @typed
    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[float], gamma: float = 0.1, last_epoch: float = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: float) -> float:
        return self.gamma ** self.milestones[epoch]

    def _total(self, epoch: float) -> float:
        return self.gamma ** sum(milestone <= epoch for milestone in self.milestones.elements())


class ExponentialLR(_Factor):
    """Multiplies the rate by `gamma` at every epoch."""

    @typed
    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: float = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: float) -> float:
        return 1 if self._is_initial else self.gamma

    def _total(self, epoch: float) -> float:
        return float(self.gamma**epoch)


class ConstantLR(_Factor):
    """Uses `factor` times the rate for the first `total_iters` epochs."""

    @typed
    def __init__(
        self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: float = 5, last_epoch: float = -1
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"ConstantLR: factor must lie in [0, 1], but is {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: float) -> float:
        return self.factor if epoch == 0 else 1 / self.factor if epoch == self.total_iters else 1

    def _total(self, epoch: float) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_Factor):
    """Scales the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` epochs."""

    @typed
    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: float = 5,
        last_epoch: float = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                "LinearLR: start_factor must lie in (0, 1] and end_factor in [0, 1], "
                f"but they are {start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: float) -> float:
        if epoch == 0:
            return self.start_factor
        return (
            1 if self._is_initial or epoch > self.total_iters else self._total(epoch) / self._total(epoch - 1)
        )

    def _total(self, epoch: float) -> float:
        progress = min(epoch / self.total_iters, 1)
        return self.start_factor * (1 - progress) + self.end_factor * progress


class PolynomialLR(_Factor):
    """Brings the rate to 0 in `total_iters` epochs, as a power of the share that remains."""

    @typed
    def __init__(
        self, optimizer: Optimizer, total_iters: float = 5, power: float = 1.0, last_epoch: float = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: float) -> float:
        return (
            1 if self._is_initial or epoch > self.total_iters else self._total(epoch) / self._total(epoch - 1)
        )

    def _total(self, epoch: float) -> float:
        return float(max(1 - epoch / self.total_iters, 0) ** self.power)


class _Lambdas(LRScheduler):
    @typed
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: float = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._for_each_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """A function is not saved, but the attributes of a callable object are."""
        attributes = [None if inspect.isroutine(each) else dict(vars(each)) for each in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": attributes}

    @typed
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for function, attributes in self._paired(self.lr_lambdas, state_dict, "lr_lambdas", dict | None):
            if attributes is not None:
                vars(function).update(attributes)
        super().load_state_dict({key: value for key, value in state_dict.items() if key != "lr_lambdas"})


class LambdaLR(_Lambdas):
    """Uses the initial rate times `lr_lambda(epoch)`. A list gives each group its own function."""

    def get_lr(self) -> list[float]:
        return [
            base * each(self.last_epoch) for base, each in zip(self.base_lrs, self.lr_lambdas, strict=True)
        ]


class MultiplicativeLR(_Lambdas):
    """Multiplies the rate by `lr_lambda(epoch)` at every epoch. A list gives each group its own function."""

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        return [
            rate * each(self.last_epoch) for rate, each in zip(self._rates(), self.lr_lambdas, strict=False)
        ]
