"""Gives each process of a job its own share of a data set."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sized
from itertools import cycle, islice
from typing import Any, TypeVar

from lazyt._ops.generators import Generator
from lazyt._ops.signatures import typed
from lazyt.utils.data.sampler import Sampler, permutation

__all__ = ["DistributedSampler"]
__dir__ = __all__.copy  # not the imports

T_co = TypeVar("T_co", covariant=True)


class DistributedSampler(Sampler[T_co]):
    """Every `num_replicas`-th index, from `rank` on, of an order on which all processes agree.

    The shares have one length: the first indices are repeated to fill them, or with `drop_last` the last are
    left out. The order depends on `seed` and the epoch, so call `set_epoch` before each.
    """

    @typed
    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None:
            num_replicas = importlib.import_module("lazyt.distributed").get_world_size()
        if rank is None:
            rank = importlib.import_module("lazyt.distributed").get_rank()
        num_replicas, rank = int(num_replicas), int(rank)
        if not 0 <= rank < num_replicas < 1 << 31:
            raise ValueError(f"DistributedSampler: rank {rank} is out of range for {num_replicas} replicas")
        self.dataset = dataset
        self.num_replicas, self.rank = num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        whole, rest = divmod(len(dataset), num_replicas)
        self.num_samples = whole + (rest > 0 and not drop_last)
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[T_co]:
        order: Any = range(len(self.dataset))
        if self.shuffle:
            order = permutation(len(order), Generator().manual_seed(self.seed + self.epoch))
        return islice(cycle(order), self.rank, self.total_size, self.num_replicas)

    def __len__(self) -> int:
        return self.num_samples

    @typed
    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass."""
        self.epoch = epoch
