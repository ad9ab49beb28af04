"""Activations and normalisations, as methods."""

from lazyt._ops import activations, normalization


class Layers:
    __slots__ = ()

    relu = activations.relu
    relu_ = activations.relu_
    prelu = activations.prelu
    hardshrink = activations.hardshrink

    softmax = normalization.softmax
    log_softmax = normalization.log_softmax
