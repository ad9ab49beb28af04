"""The names that this family adds to `lazyt`."""

from lazyt._ops.nn.grids import grid_sampler, grid_sampler_2d, grid_sampler_3d
from lazyt._ops.nn.pooling import (
    adaptive_avg_pool1d,
    avg_pool1d,
    max_pool1d,
    max_pool1d_with_indices,
    max_pool2d,
    max_pool3d,
)
from lazyt._ops.nn.pooling import adaptive_max_pool1d_with_indices as adaptive_max_pool1d

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_max_pool1d",
    "avg_pool1d",
    "grid_sampler",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool3d",
]
