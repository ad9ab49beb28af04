"""The sample table's rows for the products that are made of matrix products."""

from samples_families import CUBE, MATRIX, POINT
from samples_kit import Composite, Sample, T

S = Sample
ROUNDED = {"ulps": 8, "floor": 32, "half_ulps": 4}


def shapes(*calls):
    """Each call's tuples as tensors of those shapes."""
    return [S(*[T(each) if isinstance(each, tuple) else each for each in call]) for call in calls]


def added(name, result, left, right, errors, **options):
    samples = [
        S(T(result), T(left), T(right)),
        S(T(result, "stepped"), T(left, "transposed"), T(right, "stepped"), beta=2, alpha=-3),
        S(T(result, values="special"), T(left), T(right), beta=0),
    ]
    return Composite(name, samples, shapes(((7,), left, right), *errors), **ROUNDED, **options)


EINSUM = Composite(
    "einsum",
    shapes(
        ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
        ("bqhd,bkhd->bhqk", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("ij,jk->ki", (3, 4), (4, 5)),
        ("b...a, ...a", (2, 1, 3, 4), (5, 1, 4)),
        ("iij->ji", (3, 3, 4)),
        ("ii", (3, 3)),
        ("i,j", (3,), (4,)),
        ("ij->i", (3, 0)),
        ("ij,jk,k->i", (3, 4), (4, 5), (5,)),
        (",", (), ()),
        ((3, 4), [0, 1], (4, 5), [1, 2], [2, 0]),
        ((3, 4), [..., 30]),
    ),
    shapes(
        ("ij,jk", (3, 4), (5, 3)),
        ("ii", (1, 3)),
        ("ij->k", (3, 4)),
        ("ij->ii", (3, 4)),
        ("i", (3, 4)),
        ("i,j", (3,)),
        ("i1", (3, 4)),
        ("...i...", (3, 4)),
        ((3,), [52]),
        ("i",),
    ),
    **ROUNDED,
)

TENSOR_PRODUCTS = [
    Composite(
        "tensordot",
        shapes(
            ((2, 3, 4), (3, 4, 5)),
            ((2, 3, 4), (4, 2, 5), [[2, 0], [0, 1]]),
            ((3,), (2,), 0),
            ((2, 1), (3, 5), 1),
            ((2, 0), (0, 3), 1),
        ),
        shapes(((2, 3), (4, 2), 1), ((2, 3), (3, 2), -1), ((2, 2), (2, 2), [[0, 1], [0]])),
        **ROUNDED,
        refuses=["bool"],
    ),
    Composite(
        "inner",
        shapes(((2, 3, 9), (4, 9)), ((9,), (9,)), ((2, 0), (3, 0))),
        shapes(((3, 4), (4, 3))),
        **ROUNDED,
        refuses=["bool"],
    ),
    Composite(
        "kron",
        shapes(((2, 3), (4, 5)), ((3,), (2, 2, 2)), ((), (3,)), ((0, 2), (2, 2))),
        [S(MATRIX, 2)],
        ulps=2,  # for complex numbers
    ),
    Composite(
        "cross",
        shapes(((5, 3), (5, 3)), ((3, 2, 3), (3, 2, 3)), ((3, 3), (1, 3), 1), ((0, 3), (0, 3))),
        shapes(((4,), (4,)), ((2, 3), (3,)), ((2, 3), (4, 3)), ((2, 3), (2, 3), 2)),
        **ROUNDED,
    ),
    Composite("linalg.cross", shapes(((3, 3), (3, 3))), shapes(((3, 2), (3, 2))), **ROUNDED),
    Composite(
        "linalg.vecdot",
        [S(MATRIX, MATRIX), S(CUBE, T((4, 1)), dim=0)],
        shapes(((3,), (4,))),
        **ROUNDED,
    ),
    Composite(
        "linalg.multi_dot",
        [
            S([T(shape, values="few") for shape in chain])
            for chain in (((5, 2), (2, 4), (4, 3)), ((3,), (3, 4), (4, 2), (2,)))
        ],
        [S([MATRIX]), S([MATRIX, MATRIX]), S([T((2, 3)), T((3,)), T((3, 2))])],
        **ROUNDED,
    ),
    Composite(
        "nn.functional.bilinear",
        shapes(((2, 3), (2, 4), (5, 3, 4), (5,)), ((3,), (4,), (5, 3, 4)), ((0, 3), (0, 4), (5, 3, 4))),
        shapes(((2, 3), (1, 4), (5, 3, 4)), ((4,), (3,), (5, 3, 4)), ((3,), (4,), (5, 3, 4), (4,))),
        **ROUNDED,
        refuses=["bool"],
    ),
]

MATRICES = [
    Composite("trace", [S(MATRIX), S(T((0, 3)))], [S(CUBE), S(POINT)], **ROUNDED),
    Composite(
        "matrix_power",
        [S(T((2, 3, 3), values="few"), 3), *[S(T((4, 4), "stepped", "few"), n) for n in (0, 1, 6)]],
        [S(MATRIX, 2), S(T((3,)), 2), S(T((3, 3)), 1.5)],
        **ROUNDED,
    ),
    Composite(
        "vander", [S(T((4,))), S(T((3,)), 5, True), S(T((3,)), 0)], [S(MATRIX), S(T((3,)), -1)], ulps=4
    ),
    Composite("linalg.vander", [S(T((2, 4))), S(T((3,)), N=5)], [S(T((1,))), S(MATRIX, N=1)], ulps=4),
    Composite("linalg.diagonal", [S(CUBE), S(CUBE, offset=1, dim1=0)], [S(T((3,)))], is_view=True),
]

COMPOSITE_PRODUCTS = [
    added("addmv", (5,), (5, 9), (9,), [((5,), (5, 9), (8,))]),
    added("baddbmm", (2, 5, 3), (2, 5, 9), (2, 9, 3), [((), (1, 5, 9), (2, 9, 3))]),
    added("addbmm", (5, 3), (2, 5, 9), (2, 9, 3), [((), (2, 5, 8), (2, 9, 3))]),
    added("addr", (5, 3), (5,), (3,), [((), (5, 1), (3,))]),
    Composite("Tensor.vdot", shapes(((9,), (9,)), ((1,), (1,))), shapes(((3,), (4,))), **ROUNDED),
    EINSUM,
    *TENSOR_PRODUCTS,
    *MATRICES,
]
