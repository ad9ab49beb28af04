"""The sample table's rows for the products that are made of matrix products."""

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

COMPOSITE_PRODUCTS = [
    added("addmv", (5,), (5, 9), (9,), [((5,), (5, 9), (8,))]),
    added("baddbmm", (2, 5, 3), (2, 5, 9), (2, 9, 3), [((), (1, 5, 9), (2, 9, 3))]),
    added("addbmm", (5, 3), (2, 5, 9), (2, 9, 3), [((), (2, 5, 8), (2, 9, 3))]),
    added("addr", (5, 3), (5,), (3,), [((), (5, 1), (3,))]),
    Composite("Tensor.vdot", shapes(((9,), (9,)), ((1,), (1,))), shapes(((3,), (4,))), **ROUNDED),
    EINSUM,
]
