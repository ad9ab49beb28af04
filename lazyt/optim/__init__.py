"""Optimisers, and schedules for their learning rates."""

import typing as _typing

from lazyt import _missing
from lazyt.optim import lr_scheduler
from lazyt.optim.adagrad import Adagrad
from lazyt.optim.adam import Adam, AdamW
from lazyt.optim.optimizer import Optimizer
from lazyt.optim.rmsprop import RMSprop
from lazyt.optim.sgd import SGD

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)
