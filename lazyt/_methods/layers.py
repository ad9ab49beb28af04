"""Activations and normalisations, as methods."""

from lazyt._ops import activations, normalization
from lazyt._ops.forms import in_place


class Layers:
    __slots__ = ()

    relu = activations.relu
    relu_ = in_place(activations.relu)
    prelu = activations.prelu
    hardshrink = activations.hardshrink

    softmax = normalization.softmax
    log_softmax = normalization.log_softmax
