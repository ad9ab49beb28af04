"""The samples that whole families of operations share."""

from samples_kit import LAYOUTS, WIDTHS, Named, Sample, T

FLOAT64, INT32, BOOL = Named("float64"), Named("int32"), Named("bool")
CHANNELS_LAST = Named("channels_last")
CUBE, MATRIX, POINT = T((3, 4, 5)), T((5, 17)), T(())
IMAGE = T((2, 3, 4, 5), "channels_last")
SPECIAL = T((33,), values="special")
MASK = T((5, 17), dtype="bool")


def laid_out(shape, *args, values="random", **kwargs):
    """One call for each layout of the first argument."""
    return [Sample(T(shape, layout, values), *args, **kwargs) for layout in LAYOUTS]


def unary(*args, **kwargs):
    tensors = [SPECIAL, *[T((width,)) for width in WIDTHS], POINT, T((0, 3)), IMAGE]
    return [Sample(x, *args, **kwargs) for x in tensors] + laid_out((5, 17), *args, **kwargs)


def binary(second="random", numbers=(), **kwargs):
    """Pairs of tensors, the first with every pair of special values, and tensors with numbers."""
    special = "special nonzero" if second == "nonzero" else "special"
    pairs = [
        (T((16, 1), values="special"), T((17,), values=special)),
        *[(T((width,)), T((width,), values=second)) for width in WIDTHS],
        (T((5, 17), "transposed"), T((5, 17), "stepped", second)),
        (T((5, 17), "expanded"), T((5, 17), "transposed", second)),
        (POINT, T((), values=second)),
        (T((0, 3)), T((3,), values=second)),
        (MATRIX, T((5, 1), values=second, dtype="int16")),
        (MATRIX, T((), values=[3], dtype="float64")),
        *[(SPECIAL, number) for number in numbers],
    ]
    return [Sample(*pair, **kwargs) for pair in pairs]


NOT_A_TENSOR = [Sample("text"), Sample([1.0])]
MISMATCHED = [Sample(T((3, 4)), T((5,))), Sample(MATRIX, "text"), Sample(MATRIX, None)]


def reduction(*, values="random", several=True):
    """Folds over each dimension and, if the operation can, over `several` at once."""
    return [
        Sample(T((5, 33), values=values), 1),
        *[Sample(T((3, width), values=values), -1) for width in WIDTHS],
        *[Sample(T((width, 17), values=values), 0) for width in WIDTHS],
        *laid_out((3, 4, 17), values=values)[:3],
        *laid_out((3, 4, 17), 1, values=values, keepdim=True)[1:],
        Sample(POINT),
        Sample(POINT, -1),
        Sample(T((0, 3))),
        Sample(T((0, 3)), 0),
        Sample(T((0, 3)), 1),
        Sample(T((5, 33), values=values), axis=1, keepdims=True),
        *[Sample(T((3, 4, 17), values=values), dims) for dims in ((0, 2), ()) if several],
    ]


def folds_no_dims(sample):
    """PyTorch takes `dim=()` for all dimensions, and NumPy for none."""
    return sample.args[1:] == ((),)


BAD_DIMS = [Sample(MATRIX, 2), Sample(MATRIX, -3), Sample(POINT, 1), Sample(MATRIX, 1.5), Sample([1.0], 0)]
REPEATED_DIMS = [*BAD_DIMS, Sample(CUBE, (0, -3))]


def rows(*args, **kwargs):
    """For operations along one dimension, which is the second argument."""
    return [
        *[Sample(T((3, width)), -1, *args, **kwargs) for width in WIDTHS[::-1]],
        *laid_out((3, 4, 17), 1, *args, **kwargs),
        Sample(T((9, 17), values="sprinkled"), 1, *args, **kwargs),
        *[Sample(x, 0, *args, **kwargs) for x in (POINT, T((0, 3)), T((3, 0)))],
    ]


def shaped(*calls):
    """Each `(shape, *arguments)` in every layout."""
    return [sample for shape, *args in calls for sample in laid_out(shape, *args)]


def refused(*calls):
    """Each `(shape, *arguments)` once."""
    return [Sample(T(shape), *args) for shape, *args in calls]


def positions(shape, values, dtype="int64", layout="contiguous"):
    return T(shape, layout, values, dtype)
