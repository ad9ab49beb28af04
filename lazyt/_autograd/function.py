"""`autograd.Function`: an operation whose backward pass the user writes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lazyt._autograd import shares
from lazyt._core import primitives, tape
from lazyt._core.steps import Edge, Saved, Step
from lazyt._core.tensor_base import TensorBase
from lazyt._ops.arguments import describe, type_name
from lazyt.ir import layout, ops
from lazyt.ir.device import Device
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.graph import Access

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


class FunctionCtx:
    """What `forward` leaves for `backward`. It takes any other attribute too."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: Sequence[Tensor | None] = ()
        self._saved: list[Saved | None] | None = []
        self._dirty: Sequence[Tensor] = ()
        self._constant: Sequence[Tensor] = ()
        self._makes_zeros = True

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these as they are when `forward` returns."""
        for each in tensors:
            if not isinstance(each, TensorBase | None):
                raise TypeError(f"save_for_backward: expected tensors or None, but got {type_name(each)}")
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Tensor | None, ...]:
        if self._saved is None:
            raise LazytError(
                "backward: Trying to backward through the graph a second time, but a Function has let go of "
                "what it saved. Pass retain_graph=True the first time."
            )
        return tuple([each and tape.restore(each) for each in self._saved])

    def mark_dirty(self, *tensors: Tensor) -> None:
        """These inputs were written to, and are returned."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """These outputs require no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, and not None, for an output without a gradient."""
        self._makes_zeros = value


class Joint(Step):
    """One call of a `Function`. Its edges' parameters are the numbers of the arguments."""

    __slots__ = ("context", "function", "outputs")

    function: type[Function]
    context: FunctionCtx
    outputs: list[tuple[Access, Device] | None]

    def name(self) -> str:
        return f"{self.function.__name__}Backward"

    def backward(self, arrived: dict[int, Tensor]) -> Iterator[tuple[Edge, Tensor | None]]:
        given = [
            shares.writable(arrived[number])
            if number in arrived
            else shares.zeros(*each)
            if each and self.context._makes_zeros
            else None
            for number, each in enumerate(self.outputs)
        ]
        returned = self.function.backward(self.context, *given)
        gradients, count = (
            returned if isinstance(returned, tuple) else (returned,),
            len(self.context.needs_input_grad),
        )
        if len(gradients) < count or any(each is not None for each in gradients[count:]):
            raise LazytError(f"{self.name()}: expected {count} gradients, but got {len(gradients)}")
        for edge in self.edges:
            yield edge, self._checked(gradients[int(edge.parameter)], edge)

    def _checked(self, gradient: Any, edge: Edge) -> Tensor | None:
        role, shape = f"{self.name()}: gradient {edge.parameter}", edge.access.layout.shape
        if not isinstance(gradient, TensorBase | None):
            raise TypeError(f"{role} must be a tensor or None, not {type_name(gradient)}")
        if gradient is not None and layout.broadcast_shapes(role, gradient.shape, shape) != gradient.shape:
            raise ShapeError(f"{role} must have the shape {shape}, but is {describe(gradient)}")
        return gradient  # type: ignore[return-value]

    def release(self) -> None:
        if self.context._saved:
            self.context._saved, self.is_spent = None, True


class Output(Step):
    __slots__ = ("number",)

    number: int

    def name(self) -> str:
        return self.edges[0].step.name()


class Function:
    """Subclass it with a static `forward` and `backward`, and call `apply`."""

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. The context comes first, unless the class has a `setup_context`."""
        raise NotImplementedError("Function: a subclass must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Fill in the context, for a `forward` that takes none."""

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From a gradient for each output, return one or None for each input."""
        raise NotImplementedError("Function: a subclass must define backward")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record the call if an argument requires a gradient."""
        sources = [tape.step_of(each) if isinstance(each, TensorBase) else None for each in args]
        edges = [Edge(step, args[n]._access, str(n)) for n, step in enumerate(sources) if step]
        context = FunctionCtx(tuple([step is not None for step in sources]))
        with tape.Recording(False):
            if cls.setup_context is Function.setup_context:
                returned = cls.forward(context, *args)
            else:
                returned = cls.forward(*args)
                cls.setup_context(context, args, returned)
        if not (edges and tape.mode.is_enabled):
            return returned
        joint = Joint(edges[0].access, edges[0].step.device, edges)
        joint.function, joint.context = cls, context
        outputs = returned if isinstance(returned, tuple) else (returned,)
        joint.outputs = [(x._access, x.device) if isinstance(x, TensorBase) else None for x in outputs]
        results = [_output(joint, number, each, args) for number, each in enumerate(outputs)]
        recorded = {
            id(old): new for old, new in zip(outputs, results, strict=True) if not _is_among(old, args)
        }
        saved = [recorded.get(id(each), each) for each in context._to_save]
        context._saved = [None if each is None else tape.save(each, tape.step_of(each)) for each in saved]
        context._to_save = context._dirty = context._constant = ()
        return tuple(results) if isinstance(returned, tuple) else results[0]


def _is_among(value: object, others: Sequence[object]) -> bool:
    return any(value is other for other in others)


def _output(joint: Joint, number: int, value: Any, args: Sequence[Any]) -> Any:
    if not isinstance(value, TensorBase) or value.dtype.category not in ops.FIELDS:
        return value
    if _is_among(value, joint.context._constant):
        return tape.alias(value)
    with tape.Recording(False):  # in a storage of its own, since a gradient is addressed by its places there
        result = primitives.copy(value)  # type: ignore[arg-type]
    step = Output(result._access, result.device, [Edge(joint, joint.access)])
    step.number = number
    tape.adopt(result, step)
    return value.copy_(result) if _is_among(value, joint.context._dirty) else result  # type: ignore[attr-defined]


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that cannot be differentiated, so that trying to is an error."""

    class Refusal(Function):
        @staticmethod
        def forward(ctx: Any, results: Any, *gradients: Any) -> Any:
            return results

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> Any:
            raise LazytError(f"{fn.__qualname__} is marked once_differentiable, but is differentiated twice")

    @functools.wraps(fn)
    def backward(ctx: FunctionCtx, *gradients: Any) -> Any:
        with tape.Recording(False):
            results = fn(ctx, *gradients)
        return Refusal.apply(results, *gradients, *ctx.saved_tensors) if tape.mode.is_enabled else results

    return backward
