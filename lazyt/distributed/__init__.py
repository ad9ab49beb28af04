"""Collective operations among the processes that `mpiexec` starts, on MPI through mpi4py."""

from typing import TYPE_CHECKING

from lazyt._missing import lacking
from lazyt.distributed._collectives import (
    ReduceOp,
    Work,
    all_gather,
    all_gather_into_tensor,
    all_reduce,
    barrier,
    broadcast,
    reduce,
)
from lazyt.distributed._groups import (
    ProcessGroup,
    destroy_process_group,
    get_backend,
    get_rank,
    get_world_size,
    group,
    init_process_group,
    is_available,
    is_initialized,
)
from lazyt.distributed._world import DistError

if not TYPE_CHECKING:
    __getattr__ = lacking(__name__)

all_gather_single = all_gather_into_tensor
is_mpi_available = is_available

__all__ = [
    "DistError",
    "ProcessGroup",
    "ReduceOp",
    "Work",
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_single",
    "all_reduce",
    "barrier",
    "broadcast",
    "destroy_process_group",
    "get_backend",
    "get_rank",
    "get_world_size",
    "group",
    "init_process_group",
    "is_available",
    "is_initialized",
    "is_mpi_available",
    "reduce",
]
__dir__ = __all__.copy  # not the imports
