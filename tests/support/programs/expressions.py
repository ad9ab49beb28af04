"""The families of operations, and chains of them."""

from programs import folds, layers, maps, moves
from programs.views import viewed

FAMILIES = {
    maps.arithmetic: 20,
    maps.logic: 5,
    maps.cast: 4,
    maps.math: 5,
    maps.activation: 2,
    maps.special: 0.7,
    maps.complex_map: 1.5,
    maps.drawn: 1,
    folds.reduction: 8,
    folds.row_program: 4,
    folds.statistic: 2,
    folds.softmax: 2,
    folds.scan: 3,
    folds.sort: 1.5,
    layers.product: 5,
    layers.convolution: 1.5,
    layers.pooling: 1.5,
    layers.attention: 1.5,
    layers.norm: 1.5,
    layers.loss: 1.5,
    moves.join: 4,
    moves.rearrangement: 2,
    moves.gather: 3,
    moves.scatter: 1.5,
    moves.selection: 3,
}


def computed(draft, depth):
    inner = viewed(draft, computed(draft, depth - 1) if depth > 1 else draft.variable())
    family = draft.choices.weighted(FAMILIES)
    draft.features.append(family.__name__)
    return family(draft, inner)
