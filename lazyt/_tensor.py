"""The tensor class: its properties and operators, and the methods of every family."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt._core import dlpack, tensor_base
from lazyt._core.counted import Counted
from lazyt._core.primitives import Operand
from lazyt._core.tensor_base import TensorBase
from lazyt._methods.gradients import Gradients
from lazyt._methods.layers import Layers
from lazyt._methods.ordering import Ordering
from lazyt._methods.pointwise import Pointwise
from lazyt._methods.reductions import Reductions
from lazyt._methods.shapes import Shapes
from lazyt._missing import missing
from lazyt._ops import (
    arithmetic,
    attributes,
    complexes,
    division,
    indexing,
    logic,
    powers,
    printing,
    products,
    surface,
    tensor_types,
    views,
)
from lazyt._ops.forms import operator, reflected
from lazyt.ir import ops
from lazyt.ir.errors import ShapeError


class Tensor(TensorBase, Pointwise, Reductions, Shapes, Layers, Ordering, Gradients):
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
    def H(self) -> Tensor:
        """The `adjoint` of a matrix."""
        if self.ndim > 2:
            raise ShapeError(f"H: expected a matrix, but got shape {tuple(self.shape)}: use mH for a batch")
        return views.transpose_matrices(self, "H").conj()

    @property
    def mH(self) -> Tensor:
        """The `adjoint` of each matrix."""
        return views.transpose_matrices(self, "mH").conj()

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

    new = tensor_types.new
    type = tensor_types.type

    ndimension = TensorBase.dim
    nelement = TensorBase.numel
    itemsize = property(TensorBase.element_size)
    nbytes = property(attributes.nbytes)
    layout = property(attributes.arrangement)
    is_sparse = is_sparse_csr = is_quantized = is_nested = is_mkldnn = property(attributes.never)
    is_meta = is_mps = is_xpu = is_sparse

    get_device = surface.get_device
    item = surface.item
    tolist = surface.tolist
    numpy = surface.numpy
    realize = surface.realized
    storage_offset = surface.storage_offset

    __add__ = operator(arithmetic.add, op=ops.ADD)
    __radd__ = reflected(arithmetic.add)
    __iadd__ = operator(Pointwise.add_)
    __sub__ = operator(arithmetic.sub, op=ops.SUB)
    __rsub__ = reflected(arithmetic.sub)
    __isub__ = operator(Pointwise.sub_)
    __mul__ = operator(arithmetic.mul, op=ops.MUL)
    __rmul__ = __mul__  # keeps the number second, where it is not rounded to half precision
    __imul__ = operator(Pointwise.mul_)
    __truediv__ = operator(division.div, op=ops.DIV)
    __rtruediv__ = operator(division.divide_into, "div")
    __itruediv__ = operator(Pointwise.div_)
    __floordiv__ = operator(division.floor_divide)
    __rfloordiv__ = reflected(division.floor_divide)
    __ifloordiv__ = operator(Pointwise.floor_divide_)
    __mod__ = operator(division.remainder)
    __rmod__ = reflected(division.remainder)
    __imod__ = operator(Pointwise.remainder_)
    __pow__ = operator(powers.pow)
    __rpow__ = reflected(powers.pow)
    __ipow__ = operator(Pointwise.pow_)
    __and__ = operator(logic.bitwise_and)
    __rand__ = reflected(logic.bitwise_and)
    __iand__ = operator(Pointwise.bitwise_and_)
    __or__ = operator(logic.bitwise_or)
    __ror__ = reflected(logic.bitwise_or)
    __ior__ = operator(Pointwise.bitwise_or_)
    __xor__ = operator(logic.bitwise_xor)
    __rxor__ = reflected(logic.bitwise_xor)
    __ixor__ = operator(Pointwise.bitwise_xor_)
    __lshift__ = operator(logic.bitwise_left_shift)
    __rlshift__ = reflected(logic.bitwise_left_shift)
    __ilshift__ = operator(Pointwise.bitwise_left_shift_)
    __rshift__ = operator(logic.bitwise_right_shift)
    __rrshift__ = reflected(logic.bitwise_right_shift)
    __irshift__ = operator(Pointwise.bitwise_right_shift_)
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


tensor_base.tensor_type, tensor_base.counted_type = Tensor, CountedTensor
