"""The sample table's rows for the composites that pad, cut, stack, repeat and place elements."""

from functools import partial

import numpy as np

from samples_families import CUBE, FLOAT64, IMAGE, INT32, MATRIX, POINT, positions
from samples_kit import Composite, Named, Row, Sample, T

S = Sample
View = partial(Composite, is_view=True)

VECTOR, SMALL, NOTHING = T((5,)), T((3, 4)), T((0, 3))
TURNED, GAPPED, EXPANDED = (T((3, 4), layout) for layout in ("transposed", "stepped", "expanded"))
RANKS = [S(each) for each in (TURNED, POINT, T((5,), "stepped"), CUBE, NOTHING)]


class NameRow(Row):
    """A property whose value is a constant of the library, which is compared by its name."""

    def function(self, library):
        return lambda x: super(NameRow, self).function(library)(x).__repr__().partition(".")[2]


def each_with(tensors, *args, **kwargs):
    return [S(x, *args, **kwargs) for x in tensors]


PADDING = [
    Composite(
        "nn.functional.pad",
        [
            S(SMALL, (1, 2, -1, 1), value=3),
            S(IMAGE, (1, 0, 0, 2)),
            S(TURNED, (-1, 0)),
            S(NOTHING, (1, 1, 1, 0)),
            *[
                S(T(shape, layout, dtype="float32"), widths, mode)
                for mode in ("reflect", "replicate", "circular")
                for shape, layout, widths in [
                    ((3, 4), "stepped", (3, -1)),
                    ((2, 3, 4, 5), "channels_last", (1, 2, -1, 2)),
                    ((0, 2, 3), "contiguous", (1, 1)),
                ]
            ],
        ],
        [
            S(SMALL, (1,)),
            S(SMALL, (-5, 9)),
            S(SMALL, (4, 0), "reflect"),
            S(SMALL, (5, 0), "circular"),
            S(VECTOR, (1, 1), "replicate"),
            S(SMALL, (1, 1), "reflect", 1.0),
            S(SMALL, (1, 1), "mirror"),
        ],
    ),
    Composite("constant_pad_nd", [S(SMALL, (1, 2), 3), S(POINT, ())], [S(VECTOR, (1, 1, 1, 1))]),
]

SHUFFLES = [
    Composite(
        "pixel_shuffle",
        each_with([T((4, 2, 3)), T((2, 8, 2, 3), "channels_last"), T((0, 4, 2, 3))], 2),
        [S(CUBE, 2), S(CUBE, 0), S(SMALL, 1)],
    ),
    Composite(
        "pixel_unshuffle", each_with([T((2, 2, 4)), T((2, 3, 2, 4), "channels_last")], 2), [S(CUBE, 2)]
    ),
    Composite(
        "channel_shuffle", each_with([CUBE, T((2, 6, 2, 3), "channels_last")], 2), [S(CUBE, 3), S(SMALL, 2)]
    ),
    Composite(
        "nn.functional.one_hot",
        [
            S(positions((4,), [2, 0]), 5),
            S(positions((2, 3), [1, 3], layout="transposed")),
            S(positions((0,), [0]), 2),
        ],
        [S(positions((2,), [0, 3]), 3), S(positions((2,), [-1]), 3), S(positions((0,), [0])), S(VECTOR)],
    ),
]

STACKING = [
    *[View(f"atleast_{rank}d", [*RANKS, S(POINT, VECTOR), S([VECTOR])], [S(1.0)]) for rank in (1, 2, 3)],
    View("broadcast_tensors", [S(T((3, 1)), VECTOR, POINT), S()], [S(SMALL, VECTOR)]),
    View(
        "meshgrid",
        [S(VECTOR, T((3,), "stepped"), POINT, indexing=order) for order in ("xy", "ij")] + [S([VECTOR])],
        [S(SMALL), S(VECTOR, T((2,), dtype="int8")), S(VECTOR, indexing="ji")],
    ),
    Composite("cartesian_prod", [S(VECTOR, T((2,))), S(VECTOR), S(VECTOR, T((0,)))], [S(VECTOR, POINT)]),
    Composite(
        "combinations",
        [S(VECTOR), S(T((3,), "stepped"), 3, True), S(VECTOR, 0), S(T((2,)), 3)],
        [S(SMALL), S(VECTOR, -1)],
    ),
    *[
        Composite(
            name,
            [S([VECTOR, VECTOR]), S([POINT, POINT]), S([TURNED, T((3, 4), dtype="int16")]), S([IMAGE])],
            [S([]), S([SMALL, MATRIX])],
        )
        for name in ("hstack", "vstack", "dstack", "column_stack")
    ],
]

SPLITTING = [
    View("split_with_sizes", [S(GAPPED, [1, 0, 3], 1)], [S(SMALL, [1, 1]), S(SMALL, 3)], blames=["split"]),
    View(
        "tensor_split",
        [S(GAPPED, 3, 1), S(VECTOR, 7), S(VECTOR, [3, 1, -1, 9]), S(VECTOR, indices=[2])],
        [S(VECTOR, 0), S(POINT, 1), S(VECTOR, 2, 1)],
    ),
    View("hsplit", [S(GAPPED, 2), S(VECTOR, [1, 3])], [S(SMALL, 3), S(POINT, 1)]),
    View("vsplit", [S(GAPPED, 3), S(CUBE, [1])], [S(SMALL, 2), S(VECTOR, 1)]),
    View("dsplit", [S(CUBE, [2, 4]), S(IMAGE, 2)], [S(CUBE, 2), S(SMALL, 1)]),
    View("ravel", [S(SMALL), *RANKS]),
    *[View(name, [S(TURNED), S(POINT)], [S(VECTOR)]) for name in ("adjoint", "Tensor.mH", "Tensor.H")],
]

REPEATING = [
    Composite(
        "tile", [S(SMALL, (2,)), S(TURNED, (2, 1, 2)), S(POINT, ()), S(SMALL, (0,))], [S(SMALL, (-1,))]
    ),
    Composite(
        "roll",
        [S(SMALL, 1, 1), S(TURNED, -5), S(IMAGE, (1, 7, 1), (1, -1, 1)), S(POINT, 2), S(NOTHING, 1, 0)],
        [S(SMALL, (1, 2)), S(SMALL, 1, 2), S(SMALL, 1, (0, 1))],
        np.roll,
    ),
    Composite(
        "rot90",
        [S(SMALL), *[S(CUBE, k, (2, 0)) for k in (-1, 0, 2)]],
        [S(VECTOR), S(SMALL, 1, (0, -2))],
        np.rot90,
    ),
    Composite("flipud", [S(SMALL), S(NOTHING)], [S(POINT)], np.flipud),
    Composite("fliplr", [S(SMALL), S(TURNED)], [S(VECTOR)], np.fliplr),
    Composite(
        "repeat_interleave",
        [
            S(SMALL, positions((4,), [0, 3, 0, 2]), 1, output_size=5),
            S(TURNED, 2),
            S(GAPPED, 3, 0),
            S(SMALL, positions((1,), [2]), 0),
            S(positions((4,), [2, 0, 1, 0], "int32")),
            S(NOTHING, positions((0,), [0]), 0),
        ],
        [
            S(SMALL, -1),
            S(SMALL, positions((3,), [1, -1]), 0),
            S(SMALL, positions((2,), [1]), 0),
            S(SMALL, positions((3,), [1]), 0, output_size=4),
        ],
    ),
]

DIAGONALS = [
    Composite(
        "diag", [S(VECTOR, -1), S(TURNED, 1), S(SMALL, 9), S(T((0,)), 1)], [S(CUBE), S(POINT)], np.diag
    ),
    Composite("diagflat", [S(VECTOR), S(TURNED, 1), S(POINT)], numpy=np.diagflat),
    Composite("diag_embed", [S(VECTOR), S(TURNED, -1, 2, 0), S(NOTHING, 1)], [S(SMALL, 0, 1, -2)]),
    Composite("block_diag", [S(SMALL, VECTOR), S(POINT, NOTHING, T((2, 2), dtype="int16")), S()], [S(CUBE)]),
    Composite(
        "Tensor.fill_diagonal_",
        [S(SMALL, 7), S(T((11, 3)), 7, True), S(T((7, 3)), 7), S(T((2, 2, 2), "stepped"), 7), S(NOTHING, 7)],
        [S(VECTOR, 7), S(CUBE, 7)],
    ),
    *[
        Composite(name, [S(4, 3, -1), S(3, 5, 2, dtype=INT32), S(3, 3, 9), S(3, 3, -9), S(0, 2)], [S(-1, 2)])
        for name in ("tril_indices", "triu_indices")
    ],
]

_COPIES = {
    "alias": (),
    "as_strided": ((2, 2), (1, 2), 1),
    "detach": (),
    "diagonal": (1,),
    "expand": ((2, 3, 4),),
    "permute": ((1, 0),),
    "select": (1, -1),
    "slice": (1, 1, 9, 2),
    "split": (2,),
    "split_with_sizes": ([1, 2],),
    "squeeze": (),
    "t": (),
    "transpose": (0, 1),
    "unbind": (),
    "unfold": (1, 2, 2),
    "unsqueeze": (1,),
    "view": ((2, 6),),
}
VIEW_COPIES = [
    *[Composite(f"{stem}_copy", each_with([SMALL, TURNED], *args)) for stem, args in _COPIES.items()],
    # As a method it has no `out`, whose strides PyTorch ignores here.
    Composite("Tensor.narrow_copy", each_with([SMALL, TURNED], 1, 1, 2)),
    Composite(
        "slice_scatter",
        each_with([SMALL, TURNED, GAPPED, EXPANDED], T((3, 2)), 1, -3, None, 2),
        [S(SMALL, T((1, 4)), 0, 0, 2), S(SMALL, SMALL, 0, 0, 3, 0)],
        blames=["slice"],
    ),
    Composite(
        "select_scatter",
        [S(SMALL, T((3,)), 1, -1), S(VECTOR, T((), dtype="int16"), 0, 2)],
        [S(SMALL, T((4,)), 1, 0), S(SMALL, T((4,)), 0, 3)],
        blames=["select"],
    ),
    Composite("diagonal_scatter", each_with([SMALL, GAPPED], T((2,)), -1), [S(SMALL, T((2,)))]),
    Composite(
        "as_strided_scatter",
        each_with([SMALL, GAPPED], T((2, 2)), (2, 2), (1, 2), 5),
        [S(SMALL, VECTOR, (2,), (1,))],
    ),
]

REPEATED = positions((3, 4), [2, 0, 2, 2, 0])
FEW = T((3, 4), values="few")
# PyTorch's index_reduce lacks bool below two dimensions, and complex numbers without include_self.
REAL_POINT, REAL_FEW = T((), dtype="float32"), T((3, 4), values="few", dtype="float32")
PLACING = [
    Composite(
        "take",
        [
            S(SMALL, positions((2, 2), [11, -12, 3])),
            S(TURNED, positions((), [5])),
            S(POINT, positions((2,), [0])),
        ],
        [S(SMALL, positions((1,), [12])), S(SMALL, positions((1,), [0], "int32"))],
    ),
    Composite(
        "take_along_dim",
        [S(SMALL, positions((1, 2), [3, 0]), 1), S(SMALL, REPEATED), S(T((3, 1)), REPEATED, 0)],
        [S(SMALL, positions((2,), [0]), 0), S(SMALL, positions((2, 2), [0]), 0)],
    ),
    Composite(
        "put",
        [
            S(FEW, positions((2, 2), [11, -1, 3]), T((4,), values="few"), True),
            *each_with([TURNED, GAPPED], positions((3,), [7, -1, 0]), T((3,))),
            S(POINT, positions((), [0]), POINT),
        ],
        [S(SMALL, positions((1,), [12]), POINT), S(SMALL, positions((1,), [0]), VECTOR)],
    ),
    Composite(
        "unravel_index",
        [S(positions((2, 2), [23, 0, 7, 30]), (2, 3, 4)), S(positions((), [3], "int32"), 5)],
        [S(VECTOR, (2,)), S(positions((), [0]), (-1,))],
    ),
    Composite("argwhere", [S(FEW), S(POINT)]),
    Composite(
        "nonzero_static",
        [
            S(FEW, size=14),
            S(T((3, 4), "transposed", "few"), size=2),
            S(NOTHING, size=2, fill_value=7),
            S(POINT, size=2),
        ],
        [S(FEW, size=-1)],
    ),
    Composite(
        "scatter_reduce",
        [
            S(FEW, 0, REPEATED, FEW, "amax", include_self=False),
            *[S(T((3, 4), "transposed", "few"), 0, REPEATED, FEW, how) for how in ("sum", "prod", "amin")],
            *[S(FEW, 1, REPEATED, FEW, "mean", include_self=own) for own in (True, False)],
            S(POINT, 0, positions((), [0]), POINT, "amin", include_self=False),
        ],
        [S(SMALL, 0, REPEATED, SMALL, "median"), S(SMALL, 0, positions((1, 1), [3]), SMALL, "amax")],
        lacks_complex=True,
    ),
    Composite(
        "index_reduce",
        [
            S(FEW, 0, positions((3,), [2, 0]), FEW, "prod"),
            S(FEW, 1, positions((4,), [1, 3, 1]), FEW, "mean"),
            S(REAL_FEW, 1, positions((4,), [1, 3, 1]), REAL_FEW, "mean", include_self=False),
            S(REAL_POINT, 0, positions((1,), [0]), REAL_POINT, "amax"),
        ],
        [S(SMALL, 0, positions((3,), [0]), SMALL, "sum"), S(SMALL, 0, positions((3,), [3]), SMALL, "amin")],
        lacks_complex=True,
    ),
]

Window = partial(Composite, ulps=8, floor=1)
_LENGTHS = [S(9), S(1), S(0)]
_PARAMETERS = {
    "exponential": {"tau": 2.0, "center": 1},
    "gaussian": {"std": 2.0},
    "general_hamming": {"alpha": 0.6},
    "kaiser": {"beta": 3.0},
    **{name: {} for name in ("bartlett", "blackman", "cosine", "hamming", "hann", "nuttall")},
}
MADE = [
    Composite("fill", [S(SMALL, 3), S(TURNED, POINT), S(NOTHING, 1)], [S(SMALL, VECTOR)]),
    Composite("scalar_tensor", [S(3), S(2.5, dtype=INT32), S(True, layout=Named("strided"))], [S("3")]),
    Composite(
        "logspace", [S(-1, 2, 5), S(0, 3, 4, 2, dtype=INT32), S(1.5, 9, 1), S(0, 1, 0)], [S(0, 1, -1)], ulps=2
    ),
    View("empty_strided", [S((2, 3), (1, 4)), S((0, 3), (5, 0))], [S((2,), (1, 1))], has_values=False),
    View("empty_permuted", [S((2, 3, 4), (2, 0, 1)), S((), ())], [S((2, 3), (0, 0))], has_values=False),
    View("Tensor.new_empty_strided", [S(POINT, (2, 3), (0, 2))], [S(POINT, (2,), (-1,))], has_values=False),
    Composite(
        "asarray",
        [
            S(SMALL, copy=True),
            S(TURNED),
            S(SMALL, dtype=FLOAT64),
            S([1, 2]),
            S(bytearray(b"\1\2\3\4"), dtype=INT32),
        ],
        [S([1], copy=False), S(SMALL, dtype=INT32, copy=False), S(bytearray(3))],
    ),
    *[
        Window(f"{name}_window", [*_LENGTHS, S(6, False, dtype=FLOAT64)], [S(-1), S(3, dtype=INT32)])
        for name in ("bartlett", "blackman", "hamming", "hann", "kaiser")
    ],
    *[
        Window(f"signal.windows.{name}", [*_LENGTHS, S(6, sym=False, **given)], [S(-1), S(3, dtype=INT32)])
        for name, given in _PARAMETERS.items()
    ],
    Window("signal.windows.general_cosine", [S(9, a=[0.5, 0.3, 0.2]), S(4, a=[1], sym=False)], [S(3, a=[])]),
]

ATTRIBUTES = [
    Composite("broadcast_shapes", [S((3, 1), (4,), 1), S()], [S((2,), (3,))]),
    Composite("is_same_size", [S(SMALL, TURNED), S(SMALL, VECTOR)]),
    Composite("is_signed", [S(POINT)]),
    Composite("is_nonzero", [S(T((1, 1), values=[2])), S(T((), values=[0]))], [S(VECTOR), S(NOTHING)]),
    *[
        Composite(f"Tensor.{name}", [S(EXPANDED)])
        for name in ("nbytes", "itemsize", "nelement", "ndimension", "is_sparse")
    ],
    NameRow("Tensor.layout", [S(POINT)], is_composite=True),
]

ARRANGING = [
    *PADDING,
    *SHUFFLES,
    *STACKING,
    *SPLITTING,
    *REPEATING,
    *DIAGONALS,
    *VIEW_COPIES,
    *PLACING,
    *MADE,
    *ATTRIBUTES,
]
