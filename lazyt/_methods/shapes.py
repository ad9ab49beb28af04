"""Methods that make views and copies, or pick and place elements."""

from lazyt._ops import (
    attributes,
    copies,
    creation,
    data,
    diagonals,
    flat_positions,
    gathers,
    indexing,
    joining,
    masks,
    repeating,
    reshaping,
    scatter_reductions,
    splitting,
    view_copies,
    views,
)
from lazyt._ops.forms import in_place
from lazyt._ops.reshaping import becoming
from lazyt.ir import dtypes


class Shapes:
    __slots__ = ()

    reshape = views.reshape
    flatten = views.flatten
    ravel = views.ravel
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
    swapdims = transpose
    swapdims_ = transpose_
    adjoint = views.adjoint
    t = views.t
    t_ = becoming(views.t)
    movedim = moveaxis = views.movedim
    broadcast_to = views.broadcast_to
    narrow = views.narrow
    select = views.select
    unbind = splitting.unbind
    chunk = splitting.chunk
    diagonal = views.diagonal
    as_strided = views.as_strided
    as_strided_ = becoming(views.as_strided)
    view = views.view
    view_as = views.view_as
    reshape_as = views.reshape_as
    expand = views.expand
    expand_as = views.expand_as
    unfold = views.unfold
    split = splitting.split_method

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
    nonzero_static = masks.nonzero_static
    argwhere = masks.argwhere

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

    clone = copies.clone
    pin_memory = copies.clone  # pinning is a speed hint, which is ignored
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
    new_empty_strided = creation.new_empty_strided
    new_full = creation.new_full

    new_tensor = data.new_tensor

    narrow_copy = view_copies.narrow_copy
    slice_scatter = view_copies.slice_scatter
    select_scatter = view_copies.select_scatter
    diagonal_scatter = view_copies.diagonal_scatter
    as_strided_scatter = view_copies.as_strided_scatter

    split_with_sizes = splitting.split_with_sizes
    tensor_split = splitting.tensor_split
    hsplit = splitting.hsplit
    vsplit = splitting.vsplit
    dsplit = splitting.dsplit
    unsafe_chunk = splitting.unsafe_chunk
    unsafe_split = splitting.unsafe_split
    unsafe_split_with_sizes = splitting.unsafe_split_with_sizes

    tile = repeating.tile
    roll = repeating.roll
    rot90 = repeating.rot90
    fliplr = repeating.fliplr
    flipud = repeating.flipud
    repeat_interleave = repeating.repeat_interleave

    scatter_reduce = scatter_reductions.scatter_reduce
    scatter_reduce_ = scatter_reductions.scatter_reduce_
    index_reduce = scatter_reductions.index_reduce
    index_reduce_ = scatter_reductions.index_reduce_

    diag = diagonals.diag
    diag_embed = diagonals.diag_embed
    diagflat = diagonals.diagflat
    fill_diagonal_ = diagonals.fill_diagonal_

    take = flat_positions.take
    take_along_dim = flat_positions.take_along_dim
    put = flat_positions.put
    put_ = flat_positions.put_

    is_nonzero = attributes.is_nonzero
    is_same_size = attributes.is_same_size
    is_signed = attributes.is_signed
