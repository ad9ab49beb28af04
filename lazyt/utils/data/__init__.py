"""Data sets, the orders in which to visit them, and a loader that makes batches."""

import typing as _typing

from lazyt import _missing
from lazyt.utils.data.collation import default_collate, default_convert
from lazyt.utils.data.dataloader import DataLoader, get_worker_info
from lazyt.utils.data.dataset import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)
from lazyt.utils.data.distributed import DistributedSampler
from lazyt.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__all__ = [
    "BatchSampler",
    "ChainDataset",
    "ConcatDataset",
    "DataLoader",
    "Dataset",
    "DistributedSampler",
    "IterableDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "default_convert",
    "get_worker_info",
    "random_split",
]

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)
