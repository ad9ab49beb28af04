"""Schedules that follow a cosine, down or up and down."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from lazyt._ops.signatures import typed
from lazyt.optim._scheduler import LRScheduler, defined
from lazyt.optim.optimizer import Optimizer


def _falling(progress: float) -> float:
    """Half a wave, from 1 at 0 to 0 at 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along a cosine in `T_max` epochs, after which it rises again."""

    @typed
    def __init__(
        self, optimizer: Optimizer, T_max: float, eta_min: float = 0.0, last_epoch: float = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    @defined
    def get_lr(self) -> list[float]:
        """Builds on the present rates, so that changes by others last."""
        if self._is_initial:
            return self._rates()
        height, floor = _falling(self.last_epoch / self.T_max), self.eta_min
        if (self.last_epoch - 1) % (2 * self.T_max) == self.T_max:  # no factor leads up from the floor
            rates = zip(self._rates(), self.base_lrs, strict=False)
            return [rate + (base - floor) * height for rate, base in rates]
        change = height / _falling((self.last_epoch - 1) / self.T_max)
        return [floor + (rate - floor) * change for rate in self._rates()]

    @defined
    def _get_closed_form_lr(self) -> list[float]:
        height = _falling(self.last_epoch / self.T_max)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate along a cosine in `T_0` epochs, then starts again, for `T_mult` times as long."""

    @typed
    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: float = -1
    ) -> None:
        if not all(isinstance(each, int) and each > 0 for each in (T_0, T_mult)):
            raise ValueError(
                f"CosineAnnealingWarmRestarts: T_0 and T_mult must be positive integers: {T_0}, {T_mult}"
            )
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        height = _falling(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    @typed
    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or jump to the given one, which may be a fraction."""
        if epoch is None:
            self.last_epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
        elif not 0 <= epoch < math.inf:
            raise ValueError(
                f"CosineAnnealingWarmRestarts: the epoch must be finite and at least 0, not {epoch}"
            )
        else:
            self.last_epoch, self.T_cur, self.T_i = math.floor(epoch), epoch, self.T_0
        if self.T_mult == 1:
            self.T_cur %= self.T_i
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._set(self.get_lr())


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr`, then lowers it far below its start. The momentum goes the other way.

    Step it after each batch. It needs `total_steps`, or both `epochs` and `steps_per_epoch`.
    """

    @typed
    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: float = -1,
    ) -> None:
        self._attach(optimizer)
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError(
                "OneCycleLR: total_steps, or else epochs and steps_per_epoch, must be positive integers, "
                f"but they are {total_steps}, {epochs} and {steps_per_epoch}"
            )
        if not 0 <= pct_start <= 1:
            raise ValueError(f"OneCycleLR: pct_start must lie in [0, 1], but is {pct_start}")
        if not (div_factor and final_div_factor):
            raise ValueError("OneCycleLR: div_factor and final_div_factor must not be zero")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                f"OneCycleLR: anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}"
            )
        self.use_beta1, self.cycle_momentum = "betas" in optimizer.defaults, cycle_momentum
        if cycle_momentum and not (self.use_beta1 or "momentum" in optimizer.defaults):
            raise ValueError("OneCycleLR: the optimizer has no momentum or betas: pass cycle_momentum=False")
        self.total_steps, self._anneal_func_type = math.prod(counts), anneal_strategy

        # The steps at which the course turns, and the keys in a group of the rate and the momentum there.
        peak = pct_start * self.total_steps - 1
        self._turns = [(0.0, "initial_lr", "max_momentum"), (peak, "max_lr", "base_momentum")]
        self._turns += [(2 * peak, "initial_lr", "max_momentum")] if three_phase else []
        self._turns += [(self.total_steps - 1, "min_lr", "max_momentum")]

        limits = {"max_lr": max_lr}
        limits |= {"max_momentum": max_momentum, "base_momentum": base_momentum} if cycle_momentum else {}
        spread = {name: self._for_each_group(name, value) for name, value in limits.items()}
        for number, group in enumerate(optimizer.param_groups if last_epoch == -1 else []):
            group.update({name: values[number] for name, values in spread.items()})
            group["initial_lr"] = group["max_lr"] / div_factor
            group["min_lr"] = group["initial_lr"] / final_div_factor
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """This sets the momentum too."""
        if self.last_epoch > self.total_steps:
            raise ValueError(f"OneCycleLR: step {self.last_epoch} is past the last, {self.total_steps}")
        end = next((turn for turn in self._turns[1:] if self.last_epoch <= turn[0]), self._turns[-1])
        start = self._turns[self._turns.index(end, 1) - 1]
        progress = (self.last_epoch - start[0]) / (end[0] - start[0]) if end[0] != start[0] else 1
        remaining = _falling(progress) if self._anneal_func_type == "cos" else 1 - progress

        def between(first: float, last: float) -> float:
            return last + (first - last) * remaining

        for group in self.optimizer.param_groups if self.cycle_momentum else []:
            momentum = between(group[start[2]], group[end[2]])
            group.update(
                {"betas": (momentum, *group["betas"][1:])} if self.use_beta1 else {"momentum": momentum}
            )
        return [between(group[start[1]], group[end[1]]) for group in self.optimizer.param_groups]
