"""The sample table's rows for views, copies and new tensors."""

import math

import numpy as np

from samples_families import (
    BOOL,
    CHANNELS_LAST,
    CUBE,
    FLOAT64,
    IMAGE,
    INT32,
    MATRIX,
    NOT_A_TENSOR,
    POINT,
    SPECIAL,
    laid_out,
    refused,
    shaped,
)
from samples_kit import LAYOUTS, WIDTHS, Named, Row, Sample, T

S = Sample


def view(name, samples, errors=(), numpy=None):
    return Row(name, shaped(*samples), refused(*errors), numpy, is_view=True)


def like(name, *args, **options):
    samples = [*laid_out((5, 17), *args), S(IMAGE, *args), S(POINT, *args), S(T((0, 3)), *args)]
    formats = [
        S(IMAGE, *args, memory_format=Named("contiguous_format")),
        S(MATRIX, *args, memory_format=CHANNELS_LAST),
    ]
    return Row(
        name, [*samples, *formats, *([S(MATRIX, *args, dtype=INT32)] if "like" in name else [])], **options
    )


def sized(name, *first, numpy=None, **options):
    shapes = [
        ((3, 4),),
        ((),),
        ((0, 2),),
        ([np.int64(2)],),
        (3, np.int32(4)),
        *[(width,) for width in WIDTHS],
    ]
    samples = [
        *[S(*first, *shape) for shape in shapes],
        S(*first, size=(2,), dtype=BOOL),
        S(*first, 2, device="cpu"),
    ]
    errors = [
        S(*first, (2, -1)),
        S(*first, 2.0),
        S(*first),
        S(*first, 2, dtype="float"),
        S(*first, 2**40, 2**40),
    ]
    return Row(name, samples, errors, numpy, **options)


def caster(name):
    return Row(
        f"Tensor.{name}", [S(T((33,), values=[0, 1, 2.75, 100, 0.3])), *laid_out((5, 17))[:2], S(POINT)]
    )


RESHAPES = [
    ((3, 4, 5), (12, 5)),
    ((3, 4, 5), (3, -1)),
    ((3, 4, 5), (3, 2, 2, 1, 5)),
    ((), (1, 1)),
    ((1, 1), ()),
    ((0, 3), (3, 0, 2)),
    ((0, 3), (-1,)),
]
BAD_RESHAPES = [
    ((3, 4), (5, -1)),
    ((3, 4), (-1, -1)),
    ((3, 4), (-2, -6)),
    ((3, 4), (13,)),
    ((0, 3), (0, -1)),
    ((3, 4), (3.0, 4)),
    ((3, 4),),
]
EXPANSIONS = [((3, 1), (2, 3, 4)), ((3, 1), (1, 1, -1, 0)), ((), (2, 1)), ((3, 1), (3, 1))]
BAD_EXPANSIONS = [((3, 2), (3, 4)), ((3, 2), (2,)), ((3,), (-1, 3)), ((3, 1), (3, -2))]
SWAPS = [((3, 4, 5), 0, -1), ((3, 4, 5), 1, 1), ((), 0, -1), ((0, 3), np.int64(0), 1)]
SPLITS = [((7, 4), 3), ((7, 4), [1, 0, 3], -1), ((7, 4), 9), ((0, 4), 2), ((0, 4), 0)]
BAD_SPLITS = [((7,), 0), ((7,), -1), ((7,), [3, 3]), ((7,), [8, -1]), ((), 1), ((7,), 2, 1)]

VIEWS = [
    view("reshape", RESHAPES, BAD_RESHAPES, np.reshape),
    view(
        "Tensor.view",
        [*RESHAPES, ((3, 4), 2, 6), ((3, 8), INT32), ((3, 8), FLOAT64), ((), INT32)],
        BAD_RESHAPES,
    ),
    view("Tensor.view_as", [((3, 4), T((2, 6)))], [((3, 4), T((5,))), ((3, 4), (12,))]),
    view("Tensor.reshape_as", [((3, 4), T((2, 6)))], [((3, 4), T((5,)))]),
    view(
        "flatten",
        [((3, 4, 5),), ((3, 4, 5), 1), ((3, 4, 5), 0, 1), ((3, 4, 5), 1, 1), ((),), ((2, 0, 3), 1)],
        [((3, 4), 1, 0), ((3, 4), 2)],
    ),
    view(
        "unflatten",
        [((3, 12), 1, (3, -1)), ((12, 0), 0, (-1, 2))],
        [((3, 12), 1, (5, -1)), ((3, 12), 1, ()), ((3, 12), 2, (1,))],
    ),
    view(
        "squeeze",
        [((1, 3, 1),), ((1, 3, 1), -1), ((1, 3, 1), 1), ((1, 3, 1), (0, 2)), ((1, 3), ()), ((), 0)],
        [((1, 3), 2), ((1, 3), (0, 0))],
        np.squeeze,
    ),
    view(
        "unsqueeze",
        [((3, 4), 0), ((3, 4), 1), ((3, 4), -1), ((), 0), ((0, 3), 0)],
        [((3,), 2), ((), -2)],
        np.expand_dims,
    ),
    view(
        "permute",
        [((3, 4, 5), (2, 0, -2)), ((), ())],
        [((3, 4), (0, 0)), ((3, 4), (0,)), ((3, 4), (0, 2))],
        np.transpose,
    ),
    view("transpose", SWAPS, [((3, 4), 0, 2), ((3, 4), 0, None)], np.swapaxes),
    view("swapaxes", SWAPS, [((3, 4), 0, 2)], np.swapaxes),
    view("t", [((3, 4),), ((3,),), ((),)], [((3, 4, 5),)], np.transpose),
    view("Tensor.T", [((3, 4),), ((3, 4, 5),), ((),)], numpy=np.transpose),
    view("Tensor.mT", [((3, 4),), ((3, 4, 5),)], [((3,),)], np.matrix_transpose),
    view(
        "movedim",
        [((3, 4, 5), 0, -1), ((2, 3, 4, 5), (3, 0), (1, 2)), ((), 0, 0)],
        [((3, 4), (0, 1), (0,)), ((3, 4), (0, 0), (0, 1)), ((3, 4), 2, 0)],
        np.moveaxis,
    ),
    view("Tensor.expand", [*EXPANSIONS, ((3, 1), -1, 4)], BAD_EXPANSIONS),
    view("broadcast_to", EXPANSIONS, BAD_EXPANSIONS, np.broadcast_to),
    view("Tensor.expand_as", [((3, 1), T((2, 3, 4)))], [((3, 2), T((3, 4)))]),
    view(
        "narrow",
        [((5, 4), 0, 1, 3), ((5, 4), -1, -3, 2), ((5, 4), 0, 5, 0)],
        [((5,), 0, 3, 3), ((5,), 0, 6, 0), ((5,), 0, -6, 1), ((5,), 0, 1, -1), ((), 0, 0, 1)],
    ),
    view(
        "select",
        [((5, 4), 0, 2), ((5, 4), 1, -1), ((5,), 0, 0)],
        [((5,), 0, 5), ((5,), 0, -6), ((), 0, 0), ((0,), 0, 0)],
    ),
    view("unbind", [((3, 4),), ((3, 4), -1), ((0, 4),)], [((),), ((3,), 1)]),
    view("split", SPLITS, BAD_SPLITS),
    view("chunk", [((7, 4), 3), ((7, 4), 3, 1), ((2, 4), 5), ((0, 4), 3)], [((7,), 0), ((), 1)]),
    view(
        "diagonal",
        [((4, 5),), ((4, 5), 2), ((4, 5), -1), ((4, 5), 9), ((3, 4, 5), 1, 2, 0)],
        [((4,),), ((4, 5), 0, 1, 1), ((),)],
        np.diagonal,
    ),
    view(
        "Tensor.unfold",
        [((7, 4), 0, 3, 2), ((7, 4), -1, 4, 9), ((7,), 0, 0, 1), ((), 0, 1, 1)],
        [((7,), 0, 8, 1), ((7,), 0, 2, 0), ((7,), 0, -1, 1), ((7,), 1, 1, 1)],
    ),
    view(
        "as_strided",
        [((4, 5), (2, 2), (1, 2)), ((4, 5), (3,), (0,), 4), ((4, 5), (0,), (99,), 99)],
        [
            ((4,), (5,), (1,)),
            ((4,), (2,), (-1,), 3),
            ((4,), (2,), (1, 1)),
            ((4,), (), (), 4),
            ((4,), (1,), (1,), -1),
            ((4,), (-1,), (1,)),
        ],
    ),
    view("detach", [((3, 4),)]),
]

COPIES = [
    Row(
        "cat",
        [
            S([MATRIX, T((2, 17))]),
            S([T((5, 3), layout) for layout in LAYOUTS], -1),
            S((MATRIX, T((5, 1), dtype="int16")), axis=1),
            S([T((0,)), MATRIX, T((0, 17))]),
            S([T((0,))] * 2),
            S([IMAGE, IMAGE], 1),
            S([MATRIX]),
            S([T((width,)) for width in WIDTHS]),
        ],
        [
            S([]),
            S([MATRIX, CUBE]),
            S([MATRIX, T((5, 3))]),
            S([POINT, POINT]),
            S([MATRIX], 2),
            S(MATRIX),
            S([MATRIX, 1]),
        ],
        np.concatenate,
    ),
    Row(
        "stack",
        [
            S([MATRIX, MATRIX]),
            S([T((5, 3), layout) for layout in LAYOUTS], -1),
            S([POINT, T((), dtype="int16")]),
            S([T((0,))] * 2, 1),
            S([T((0,))] * 2),
            S([IMAGE, IMAGE], 1),
        ],
        [S([]), S([MATRIX, CUBE]), S([MATRIX], 3)],
        np.stack,
    ),
    Row(
        "flip",
        shaped(((5, 17), (1,)), ((3, 4, 5), (0, -1)), ((), (0,)), ((0, 3), (0,)))
        + [S(T((width,)), [0]) for width in WIDTHS],
        refused(((3,), (1,)), ((3, 4), (0, 0))),
        np.flip,
    ),
    Row(
        "Tensor.repeat",
        shaped(((5, 3), (2, 3)), ((3,), 2, 1, 2), ((), (3,)), ((3,), (0,))),
        refused(((3, 4), 2), ((3,), -1)),
        np.tile,
    ),
    *[
        Row(
            name,
            [*laid_out((5, 17)), S(CUBE, 1), S(CUBE, -2), S(T((0, 3)))],
            refused(((3,),)),
            getattr(np, name),
        )
        for name in ("tril", "triu")
    ],
    like("clone"),
    Row(
        "Tensor.contiguous",
        [*laid_out((5, 17)), S(IMAGE), S(T((2, 3, 4, 5)), memory_format=CHANNELS_LAST)],
        [S(MATRIX, memory_format=CHANNELS_LAST)],
    ),
    Row(
        "Tensor.is_contiguous",
        [
            *shaped(((5, 17),), ((1, 3),), ((0, 3),)),
            S(IMAGE),
            *[S(x, memory_format=CHANNELS_LAST) for x in (IMAGE, MATRIX)],
        ],
    ),
    Row(
        "Tensor.to",
        [
            S(SPECIAL, Named("float16")),
            *laid_out((5, 17), FLOAT64),
            S(MATRIX, T((), dtype="int32")),
            S(MATRIX, "cpu", INT32),
            S(MATRIX, dtype=BOOL, device="cpu", non_blocking=True),
            *laid_out((5, 17), copy=True),
            *laid_out((2, 3, 4, 5), memory_format=CHANNELS_LAST),
            S(IMAGE, memory_format=Named("contiguous_format")),
        ],
        [S(MATRIX, "nowhere"), S(MATRIX, [1]), S(MATRIX, colour="red")],
    ),
    *map(
        caster,
        (
            "bool",
            "byte",
            "char",
            "short",
            "int",
            "long",
            "half",
            "bfloat16",
            "float",
            "double",
            "cpu",
            "cfloat",
            "cdouble",
        ),
    ),
    Row("Tensor.type", [S(MATRIX, FLOAT64), S(MATRIX, "torch.IntTensor")], [S(MATRIX, "Tensor")]),
    Row("Tensor.type_as", [S(MATRIX, T((), dtype="float64"))], [S(MATRIX, 1)]),
    Row(
        "Tensor.copy_",
        [
            S(MATRIX, T((17,), values="few", dtype="float64")),
            *laid_out((5, 17), T((5, 17), "transposed")),
            S(MATRIX, 2),
        ],
        [S(T((17,)), MATRIX), S(MATRIX, "text")],
    ),
    Row(
        "Tensor.fill_",
        [
            *laid_out((5, 17), 2.5),
            S(MATRIX, T((), values=[3], dtype="int8")),
            S(MATRIX, 300),
            S(MATRIX, -1),
            S(MATRIX, math.nan),
            S(MATRIX, 1e6),
        ],
        [S(MATRIX, T((1,))), S(MATRIX, None)],
    ),
    Row("Tensor.zero_", [*laid_out((5, 17)), S(POINT), S(T((0,)))]),
]

DATA = [
    1,
    2.5,
    True,
    [],
    [[], []],
    [[1, 2], [3, 4]],
    [1, 2.5],
    2j,
    [[1, 0.5 - 1j]],
    [np.complex128(1j), 1],
    np.array([1j, 2], np.complex64),
    (True, 2),
    range(3),
    [1e50, math.nan],
    [2**62 + 1],
    np.float64(1.5),
    [np.int8(1), True],
    [np.float16(1), 1],
    [np.arange(3), np.arange(3)],
    np.arange(6, dtype=np.int16).reshape(2, 3).T,
    np.arange(24.0).reshape(4, 6)[::2, 1::2],
    np.array(True),
    np.zeros((0, 3)),
    [POINT, POINT],
    T((5, 17), "transposed"),
]
BAD_DATA = [[[1], [2, 3]], [[1], 2], [1, [2]], "text", None, [2**63], np.array(["text"]), [MATRIX]]

CREATION = [
    *[
        Row(
            name,
            [
                *[S(*first, data) for data in DATA],
                *[
                    S(*first, [0, 1.7, -1], dtype=Named(dtype))
                    for dtype in ("bool", "int8", "float16", "bfloat16")
                ],
                S(*first, np.arange(3), dtype=FLOAT64),
            ],
            [
                *[S(*first, data) for data in BAD_DATA],
                S(*first, [300], dtype=Named("int8")),
                S(*first, [math.nan], dtype=INT32),
            ],
        )
        for name, *first in (("tensor",), ("as_tensor",))
    ],
    Row("Tensor.new_tensor", [S(POINT, [[1, 2], [0, 4]]), S(POINT, [1], dtype=INT32)]),
    sized("zeros", numpy=lambda *size: np.zeros(np.hstack(size).astype(int))),
    sized("ones", numpy=lambda *size: np.ones(np.hstack(size).astype(int))),
    sized("empty", has_values=False),
    sized("Tensor.new_zeros", POINT),
    sized("Tensor.new_ones", POINT),
    sized("Tensor.new_empty", POINT, has_values=False),
    Row(
        "full",
        [
            *[S((2, 17), value) for value in (2.5, 3, 1 - 2j, True, -0.0, math.inf, np.float32(2))],
            S((), 2.7, dtype=INT32),
            S((0,), 1),
        ],
        [S((-1,), 1), S((2,), "text"), S((2,), 300, dtype=Named("int8"))],
        np.full,
    ),
    Row("Tensor.new_full", [S(POINT, (2, 17), 2.5), S(POINT, (2,), 300)]),
    like("zeros_like", numpy=np.zeros_like),
    like("ones_like", numpy=np.ones_like),
    like("empty_like", has_values=False),
    like("full_like", 2.5),
    Row(
        "arange",
        [
            *[S(width) for width in (0, *WIDTHS)],
            S(-9, 9),
            S(9, -9, -4),
            S(0, 1, 0.1),
            S(2.5),
            S(1, 1),
            S(2**60, 2**60 + 3),
            S(end=7, step=2, start=0),
            S(0, 5, 1.5, dtype=Named("int64")),
            S(0.5, 3, dtype=INT32),
            S(9, dtype=Named("float16")),
        ],
        [S(3, 1), S(0, 3, 0), S(0, math.inf), S(math.nan), S("text"), S(), S(3, dtype=BOOL), S(1e30)],
        np.arange,
        ulps=1,
    ),
    Row(
        "linspace",
        [
            *[S(-1, 2.5, width) for width in (0, 2, *WIDTHS)],
            S(0.7, 9.9, 4, dtype=INT32),
            S(5, 0, 9, dtype=FLOAT64),
        ],
        [S(0, 1, -1), S(0, 1, 2.5)],
        np.linspace,
        ulps=2,
        floor=2,
    ),
    Row("eye", [S(17), S(3, 9), S(1), S(0), S(2, dtype=BOOL)], [S(-1), S(2, -1), S(2.0)], np.eye),
]

QUESTIONS = [
    Row(
        "result_type",
        [
            S(x, y)
            for x in (MATRIX, POINT, 1, 2.5)
            for y in (
                True,
                1,
                2.5,
                *[
                    T(shape, dtype=dtype)
                    for shape in ((), (1,))
                    for dtype in ("uint8", "int64", "bfloat16", "float64")
                ],
            )
        ],
        [S(MATRIX, "text")],
    ),
    Row(
        "promote_types",
        [S(Named(a), Named(b)) for a in ("int8", "float16", "bool") for b in ("uint8", "bfloat16", "int64")],
        [S(INT32, "float")],
    ),
    Row("is_tensor", [S(MATRIX), S(1), S(np.ones(2))]),
    Row("numel", [S(MATRIX), S(POINT), S(T((0, 3)))], NOT_A_TENSOR),
    Row("is_floating_point", [S(MATRIX)], NOT_A_TENSOR),
    Row("Tensor.item", [S(POINT), S(T((1, 1), "stepped"))], [S(MATRIX), S(T((0,)))]),
    Row("Tensor.tolist", [*laid_out((3, 4)), S(POINT), S(T((2, 0)))]),
]
