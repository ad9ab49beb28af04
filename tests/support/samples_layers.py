"""Rows of the sample table for the layers of neural networks."""

from samples_losses import LOSSES
from samples_norms import NORMS

LAYERS = [*NORMS, *LOSSES]
