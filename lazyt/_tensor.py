"""The tensor class: every operation under its names as a method and an operator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._core import dlpack
from lazyt._core.counted import Counted
from lazyt._core.primitives import Operand
from lazyt._core.tensor_base import TensorBase
from lazyt._missing import missing
from lazyt._ops import (
    activations,
    arithmetic,
    complexes,
    copies,
    creation,
    cumulative,
    data,
    functions,
    gathers,
    indexing,
    joining,
    logic,
    masks,
    normalization,
    printing,
    products,
    reductions,
    reshaping,
    statistics,
    surface,
    tensor_types,
    views,
)
from lazyt._ops.forms import in_place, operator, reflected
from lazyt._ops.reshaping import becoming
from lazyt.ir import dtypes


class Tensor(TensorBase):
    """An array whose operations are checked at the call, and run when a value is needed."""

    __slots__ = ()
    __module__ = "lazyt"
    __array_priority__ = 1000  # makes NumPy's operators defer to the reflected ones here

    def __new__(cls, *args: Any, **options: Any) -> Tensor:
        """`Tensor(2, 3)` has that shape, and `Tensor([2, 3])` those values, in the default dtype."""
        if cls is not Tensor:
            raise NotImplementedError(f"{cls.__name__}: subclasses of Tensor are not supported")
        return tensor_types.construct(args, options)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise missing("lazyt.Tensor", name)

    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
        return views.reverse_dimensions(self)

    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
        return views.transpose_matrices(self)

    @property
    def real(self) -> Tensor:
        """A view of the real parts. A real tensor is its own."""
        return complexes.real(self)

    @real.setter
    def real(self, value: Operand) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Tensor:
        """A view of the imaginary parts."""
        return complexes.imag(self)

    @imag.setter
    def imag(self, value: Operand) -> None:
        self.imag[...] = value

    add = arithmetic.add
    add_ = in_place(arithmetic.add)
    sub = arithmetic.sub
    sub_ = in_place(arithmetic.sub)
    mul = arithmetic.mul
    mul_ = in_place(arithmetic.mul)
    div = arithmetic.div
    div_ = in_place(arithmetic.div)
    true_divide = arithmetic.true_divide
    true_divide_ = in_place(arithmetic.true_divide)
    floor_divide = arithmetic.floor_divide
    floor_divide_ = in_place(arithmetic.floor_divide)
    remainder = arithmetic.remainder
    remainder_ = in_place(arithmetic.remainder)
    fmod = arithmetic.fmod
    fmod_ = in_place(arithmetic.fmod)
    pow = arithmetic.pow
    pow_ = in_place(arithmetic.pow)
    neg = arithmetic.neg
    neg_ = in_place(arithmetic.neg)
    abs = arithmetic.abs
    abs_ = in_place(arithmetic.abs)
    sign = arithmetic.sign
    sign_ = in_place(arithmetic.sign)
    copysign = arithmetic.copysign
    copysign_ = in_place(arithmetic.copysign)
    square = arithmetic.square
    square_ = in_place(arithmetic.square)
    reciprocal = arithmetic.reciprocal
    reciprocal_ = in_place(arithmetic.reciprocal)
    rsqrt = arithmetic.rsqrt
    rsqrt_ = in_place(arithmetic.rsqrt)
    clamp = arithmetic.clamp
    clamp_ = in_place(arithmetic.clamp)
    clamp_min = arithmetic.clamp_min
    clamp_min_ = in_place(arithmetic.clamp_min)
    clamp_max = arithmetic.clamp_max
    clamp_max_ = in_place(arithmetic.clamp_max)
    lerp = arithmetic.lerp
    lerp_ = in_place(arithmetic.lerp)
    addcmul = arithmetic.addcmul
    addcmul_ = in_place(arithmetic.addcmul)
    addcdiv = arithmetic.addcdiv
    addcdiv_ = in_place(arithmetic.addcdiv)
    positive = arithmetic.positive
    minimum = arithmetic.minimum
    maximum = arithmetic.maximum
    clip = clamp
    clip_ = clamp_

    sqrt = functions.sqrt
    sqrt_ = in_place(functions.sqrt)
    exp = functions.exp
    exp_ = in_place(functions.exp)
    exp2 = functions.exp2
    exp2_ = in_place(functions.exp2)
    expm1 = functions.expm1
    expm1_ = in_place(functions.expm1)
    log = functions.log
    log_ = in_place(functions.log)
    log2 = functions.log2
    log2_ = in_place(functions.log2)
    log10 = functions.log10
    log10_ = in_place(functions.log10)
    log1p = functions.log1p
    log1p_ = in_place(functions.log1p)
    sin = functions.sin
    sin_ = in_place(functions.sin)
    cos = functions.cos
    cos_ = in_place(functions.cos)
    tan = functions.tan
    tan_ = in_place(functions.tan)
    asin = functions.asin
    asin_ = in_place(functions.asin)
    acos = functions.acos
    acos_ = in_place(functions.acos)
    atan = functions.atan
    atan_ = in_place(functions.atan)
    atan2 = functions.atan2
    atan2_ = in_place(functions.atan2)
    sinh = functions.sinh
    sinh_ = in_place(functions.sinh)
    cosh = functions.cosh
    cosh_ = in_place(functions.cosh)
    tanh = functions.tanh
    tanh_ = in_place(functions.tanh)
    asinh = functions.asinh
    asinh_ = in_place(functions.asinh)
    acosh = functions.acosh
    acosh_ = in_place(functions.acosh)
    atanh = functions.atanh
    atanh_ = in_place(functions.atanh)
    erf = functions.erf
    erf_ = in_place(functions.erf)
    erfc = functions.erfc
    erfc_ = in_place(functions.erfc)
    hypot = functions.hypot
    hypot_ = in_place(functions.hypot)
    sigmoid = functions.sigmoid
    sigmoid_ = in_place(functions.sigmoid)
    floor = functions.floor
    floor_ = in_place(functions.floor)
    ceil = functions.ceil
    ceil_ = in_place(functions.ceil)
    trunc = functions.trunc
    trunc_ = in_place(functions.trunc)
    round = functions.round
    round_ = in_place(functions.round)
    nan_to_num = functions.nan_to_num
    nan_to_num_ = in_place(functions.nan_to_num)

    eq = logic.eq
    eq_ = in_place(logic.eq)
    ne = logic.ne
    ne_ = in_place(logic.ne)
    lt = logic.lt
    lt_ = in_place(logic.lt)
    le = logic.le
    le_ = in_place(logic.le)
    gt = logic.gt
    gt_ = in_place(logic.gt)
    ge = logic.ge
    ge_ = in_place(logic.ge)
    logical_not = logic.logical_not
    logical_not_ = in_place(logic.logical_not)
    logical_and = logic.logical_and
    logical_and_ = in_place(logic.logical_and)
    logical_or = logic.logical_or
    logical_or_ = in_place(logic.logical_or)
    logical_xor = logic.logical_xor
    logical_xor_ = in_place(logic.logical_xor)
    bitwise_not = logic.bitwise_not
    bitwise_not_ = in_place(logic.bitwise_not)
    bitwise_and = logic.bitwise_and
    bitwise_and_ = in_place(logic.bitwise_and)
    bitwise_or = logic.bitwise_or
    bitwise_or_ = in_place(logic.bitwise_or)
    bitwise_xor = logic.bitwise_xor
    bitwise_xor_ = in_place(logic.bitwise_xor)
    bitwise_left_shift = logic.bitwise_left_shift
    bitwise_left_shift_ = in_place(logic.bitwise_left_shift)
    bitwise_right_shift = logic.bitwise_right_shift
    bitwise_right_shift_ = in_place(logic.bitwise_right_shift)
    isnan = logic.isnan
    isinf = logic.isinf
    isfinite = logic.isfinite
    isclose = logic.isclose
    allclose = logic.allclose
    equal = logic.equal
    where = logic.keep_where

    angle = complexes.angle
    conj = complexes.conj

    relu = activations.relu
    relu_ = in_place(activations.relu)

    sum = reductions.sum
    prod = reductions.prod
    mean = reductions.mean
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    max = reductions.max
    min = reductions.min
    any = reductions.any
    all = reductions.all
    count_nonzero = reductions.count_nonzero

    var = statistics.var
    std = statistics.std
    logsumexp = statistics.logsumexp
    norm = statistics.norm

    softmax = normalization.softmax
    log_softmax = normalization.log_softmax

    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    addmm = products.addmm

    reshape = views.reshape
    flatten = views.flatten
    unflatten = views.unflatten
    squeeze = views.squeeze
    squeeze_ = becoming(views.squeeze)
    unsqueeze = views.unsqueeze
    unsqueeze_ = becoming(views.unsqueeze)
    permute = views.permute
    transpose = views.transpose
    transpose_ = becoming(views.transpose)
    swapaxes = views.swapaxes
    swapaxes_ = becoming(views.swapaxes)
    t = views.t
    t_ = becoming(views.t)
    movedim = views.movedim
    broadcast_to = views.broadcast_to
    narrow = views.narrow
    select = views.select
    unbind = views.unbind
    chunk = views.chunk
    diagonal = views.diagonal
    as_strided = views.as_strided
    as_strided_ = becoming(views.as_strided)
    view = views.view
    view_as = views.view_as
    reshape_as = views.reshape_as
    expand = views.expand
    expand_as = views.expand_as
    unfold = views.unfold
    split = views.split_method

    resize_ = reshaping.resize_
    resize_as_ = reshaping.resize_as_

    tril = joining.tril
    tril_ = in_place(joining.tril)
    triu = joining.triu
    triu_ = in_place(joining.triu)
    flip = joining.flip
    repeat = joining.repeat

    masked_fill = masks.masked_fill
    masked_fill_ = masks.masked_fill_
    masked_scatter = masks.masked_scatter
    masked_scatter_ = masks.masked_scatter_
    masked_select = masks.masked_select
    nonzero = masks.nonzero

    index_put = indexing.index_put
    index_put_ = indexing.index_put_

    index_select = gathers.index_select
    gather = gathers.gather
    scatter = gathers.scatter
    scatter_ = gathers.scatter_
    scatter_add = gathers.scatter_add
    scatter_add_ = gathers.scatter_add_
    index_add = gathers.index_add
    index_add_ = gathers.index_add_
    index_copy = gathers.index_copy
    index_copy_ = gathers.index_copy_
    index_fill = gathers.index_fill
    index_fill_ = gathers.index_fill_

    cumsum = cumulative.cumsum
    cumsum_ = cumulative.cumsum_
    cumprod = cumulative.cumprod
    cumprod_ = cumulative.cumprod_

    clone = copies.clone
    detach = copies.detach
    contiguous = copies.contiguous
    is_contiguous = copies.is_contiguous
    to = copies.to
    cpu = copies.cpu
    cuda = copies.cuda
    type_as = copies.type_as
    copy_ = copies.copy_
    fill_ = copies.fill_
    zero_ = copies.zero_
    bool = copies.caster("bool", dtypes.bool)
    byte = copies.caster("byte", dtypes.uint8)
    char = copies.caster("char", dtypes.int8)
    short = copies.caster("short", dtypes.int16)
    int = copies.caster("int", dtypes.int32)
    long = copies.caster("long", dtypes.int64)
    half = copies.caster("half", dtypes.float16)
    bfloat16 = copies.caster("bfloat16", dtypes.bfloat16)
    float = copies.caster("float", dtypes.float32)
    double = copies.caster("double", dtypes.float64)
    cfloat = copies.caster("cfloat", dtypes.complex64)
    cdouble = copies.caster("cdouble", dtypes.complex128)

    new_zeros = creation.new_zeros
    new_ones = creation.new_ones
    new_empty = creation.new_empty
    new_full = creation.new_full

    new_tensor = data.new_tensor

    new = tensor_types.new
    type = tensor_types.type

    get_device = surface.get_device
    item = surface.item
    tolist = surface.tolist
    numpy = surface.numpy
    realize = surface.realized
    storage_offset = surface.storage_offset

    __add__ = operator(arithmetic.add)
    __radd__ = reflected(arithmetic.add)
    __iadd__ = operator(add_)
    __sub__ = operator(arithmetic.sub)
    __rsub__ = reflected(arithmetic.sub)
    __isub__ = operator(sub_)
    __mul__ = operator(arithmetic.mul)
    __rmul__ = __mul__  # keeps the number second, where it is not rounded to half precision
    __imul__ = operator(mul_)
    __truediv__ = operator(arithmetic.div)
    __rtruediv__ = operator(arithmetic.divide_into, "div")
    __itruediv__ = operator(div_)
    __floordiv__ = operator(arithmetic.floor_divide)
    __rfloordiv__ = reflected(arithmetic.floor_divide)
    __ifloordiv__ = operator(floor_divide_)
    __mod__ = operator(arithmetic.remainder)
    __rmod__ = reflected(arithmetic.remainder)
    __imod__ = operator(remainder_)
    __pow__ = operator(arithmetic.pow)
    __rpow__ = reflected(arithmetic.pow)
    __ipow__ = operator(pow_)
    __and__ = operator(logic.bitwise_and)
    __rand__ = reflected(logic.bitwise_and)
    __iand__ = operator(bitwise_and_)
    __or__ = operator(logic.bitwise_or)
    __ror__ = reflected(logic.bitwise_or)
    __ior__ = operator(bitwise_or_)
    __xor__ = operator(logic.bitwise_xor)
    __rxor__ = reflected(logic.bitwise_xor)
    __ixor__ = operator(bitwise_xor_)
    __lshift__ = operator(logic.bitwise_left_shift)
    __rlshift__ = reflected(logic.bitwise_left_shift)
    __ilshift__ = operator(bitwise_left_shift_)
    __rshift__ = operator(logic.bitwise_right_shift)
    __rrshift__ = reflected(logic.bitwise_right_shift)
    __irshift__ = operator(bitwise_right_shift_)
    __matmul__ = operator(products.matmul_operator, "matmul")
    __rmatmul__ = reflected(products.matmul)
    __eq__ = operator(logic.eq)  # type: ignore[assignment]
    __ne__ = operator(logic.ne)  # type: ignore[assignment]
    __lt__ = operator(logic.lt)
    __le__ = operator(logic.le)
    __gt__ = operator(logic.gt)
    __ge__ = operator(logic.ge)
    __hash__ = TensorBase.__hash__
    __neg__ = arithmetic.neg
    __pos__ = arithmetic.positive
    __abs__ = arithmetic.abs
    __invert__ = logic.invert

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem
    __delitem__ = surface.refuse_deletion
    __len__ = surface.length
    __iter__ = surface.iterate
    __reversed__ = surface.reverse
    __contains__ = surface.contains
    __bool__ = surface.to_bool
    __int__ = surface.to_int
    __float__ = surface.to_float
    __complex__ = surface.to_complex
    __index__ = surface.to_index
    __array__ = surface.to_array
    __dlpack__ = dlpack.to_dlpack
    __dlpack_device__ = dlpack.dlpack_device
    __torch_function__ = staticmethod(surface.refuse_pytorch_call)
    __copy__ = surface.shallow_copy
    __deepcopy__ = surface.deep_copy
    __reduce__ = surface.pickled
    __repr__ = printing.text
    __format__ = printing.formatted


class CountedTensor(Counted, Tensor):
    """A `Tensor` until one of its sizes is needed: see `lazyt._core.counted`."""

    __slots__ = ()
