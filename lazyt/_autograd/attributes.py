"""What a tensor tells of its history, and the ways to change that."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lazyt._autograd import gradients, shares
from lazyt._core import primitives, state, tape
from lazyt._core.recording import thread
from lazyt._core.sites import user_frame
from lazyt._core.steps import Leaf, Step
from lazyt._ops import arguments
from lazyt._ops.arguments import describe
from lazyt.ir import layout, ops
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


class RemovableHandle:
    """Removes a hook, when told to or at the end of a `with` block."""

    def __init__(self, hooks: dict[Any, Any], hook: Callable[..., Any]) -> None:
        if not callable(hook):
            raise TypeError(f"a hook must be callable, but got {arguments.type_name(hook)}")
        self._hooks, self._key = hooks, object()
        hooks[self._key] = hook

    def remove(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def _history(input: Tensor) -> Step | None:
    return tape.step_of(input._parts[0])


def _required(name: str, input: Tensor) -> Step:
    if (step := tape.step_of(input)) is None:
        raise LazytError(f"{name}: the tensor, {describe(input)}, does not require grad")
    return step


def _own_step(input: Tensor) -> Step:
    """Where the tensor keeps its `.grad`."""
    if (step := tape.step_of(input) or input._step) is None:
        if _is_foreign(input):
            state.give_up("it sets the .grad of a tensor from outside that never required one")
        step = Leaf(input._access, input.device, False)
        _adopt(input, step)
    return step


def _adopt(input: Tensor, leaf: Leaf) -> None:
    tape.adopt(input, leaf)
    state.rebound(input)


def _is_foreign(input: Tensor) -> bool:
    return thread.trace is not None and not thread.trace.has_made(input)


def requires_grad(input: Tensor) -> bool:
    """Whether operations on the tensor are recorded."""
    return _history(input) is not None


def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Start or stop recording the operations on a leaf, and return it."""
    step = tape.step_of(input)
    if arguments.flag("requires_grad_", "requires_grad", requires_grad) == (step is not None):
        return input
    if step is not None and not isinstance(step, Leaf):
        raise LazytError(
            "requires_grad_: you can only change requires_grad flags of leaf variables: use detach()"
        )
    if input.dtype.category not in ops.FIELDS:
        raise DTypeError(
            f"requires_grad_: only floating-point and complex tensors can, not {describe(input)}"
        )
    if _is_foreign(input):
        assert thread.trace is not None
        is_argument = thread.trace.is_stand_in(input._storage)
        if not is_argument and input._step is None:
            state.give_up("it makes a captured tensor require a gradient")
        elif is_argument and isinstance(input._step, Leaf) and not thread.trace.is_younger(input._step):
            state.give_up("it freezes or thaws an argument")
    if not isinstance(leaf := input._step, Leaf):
        _separate_elements(input)
        _adopt(input, Leaf(input._access, input.device, requires_grad))
    elif thread.trace is None or thread.trace.is_younger(leaf):
        leaf.requires_grad = requires_grad
    else:
        thread.trace.resolve(input._storage)  # it may be an argument as well
        state.change(input._history, lambda: setattr(leaf, "requires_grad", requires_grad))
    return input


def _separate_elements(input: Tensor) -> None:
    """A gradient is addressed by places in memory, so each element of a leaf needs its own."""
    places = input._access.layout
    if places.size and shares.may_share(places):
        _become(input, primitives.copy(tape.alias(input), layout.contiguous(places.shape)))


def _become(input: Tensor, other: Tensor) -> None:
    input._storage.resizes += 1  # for the replays that captured it
    input._storage, input._access, input._base = other._storage, other._access, None


def is_leaf(input: Tensor) -> bool:
    """Whether the tensor has no history."""
    return grad_fn(input) is None


def grad_fn(input: Tensor) -> Step | None:
    """What made the tensor, if that was recorded."""
    step = _history(input)
    return None if isinstance(step, Leaf) else step


def retains_grad(input: Tensor) -> bool:
    """Whether `retain_grad` was called."""
    step = grad_fn(input)
    return step is not None and step.keeps_grad


def retain_grad(input: Tensor) -> None:
    """Fill in `.grad` although the tensor is no leaf."""
    _required("retain_grad", input).keeps_grad = True


def grad(input: Tensor) -> Tensor | None:
    """The sum of the gradients that backward passes have found."""
    if thread.trace is not None:
        thread.trace.resolve(input._storage)
        if (twin := thread.trace.twins.get(id(input))) is not None and thread.trace.has_new_leaf(twin):
            state.give_up("it makes an argument require a gradient, and reads that through a captured name")
    step = tape.step_of(input) or input._step
    if step is None:
        return None
    gradient = state.gradient_of(step)
    if gradient is None and not step.keeps_grad:
        message = (
            "The .grad attribute of a Tensor that is not a leaf Tensor is None, unless you call retain_grad()"
        )
        warnings.warn(message, stacklevel=user_frame()[1])
    return gradient


def set_grad(input: Tensor, value: Tensor | None = None) -> None:
    if value is not None:
        arguments.alike("grad", input, value)
        if value.shape != input.shape or value is input:
            raise ShapeError(
                f"grad: expected another tensor of the same shape, but got {describe(input, value)}"
            )
    if thread.trace is not None:
        thread.trace.resolve(input._storage)
    if value is not None or input._step is not None:
        state.set_gradient(_own_step(input), value)


def set_data(input: Tensor, value: Tensor) -> None:
    """Give the tensor other memory, and keep its `requires_grad`, its `.grad` and its hooks."""
    arguments.tensors("data", value)
    if (value._storage, value._access) == (input._storage, input._access):
        return
    step = tape.step_of(input)
    if step is not None and value.dtype.category not in ops.FIELDS:
        raise DTypeError(f"data: a tensor that requires grad cannot take {describe(value)}")
    has_history = step is not None and not isinstance(step, Leaf)
    if has_history and value.shape != input.shape:
        raise ShapeError(f"data: a tensor with a history keeps its shape, but got {describe(input, value)}")
    if thread.trace is not None and not thread.trace.is_own(input._storage):
        state.give_up("it assigns to the .data of a tensor from outside")
    earlier, source = input._step, tape.alias(input)
    _become(input, value)
    if earlier is not None:
        _separate_elements(input)
    if isinstance(earlier, Leaf):
        tape.adopt(input, earlier.following(input._access, input.device))
    elif has_history:  # which is addressed in the old storage
        tape.adopt(source, step)
        with tape.Recording(True):
            tape.taped(input, ops.COPY, source)
    state.rebound(input)


def detach_(input: Tensor) -> Tensor:
    """Forget the tensor's history, and return it."""
    if is_leaf(input):
        return requires_grad_(input, False)
    _adopt(input, Leaf(input._access, input.device, False))
    return input


def register_hook(input: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook` with the tensor's gradient, which it may return a replacement for."""
    step = _required("register_hook", input)
    if step.hooks is None:
        step.hooks = {}
    return RemovableHandle(step.hooks, hook)


def register_post_accumulate_grad_hook(input: Tensor, hook: Callable[[Tensor], None]) -> RemovableHandle:
    """Call `hook` with a leaf once a backward pass has changed its `.grad`."""
    step, known = _required("register_post_accumulate_grad_hook", input), weakref.ref(input)
    if not isinstance(step, Leaf):
        raise LazytError("register_post_accumulate_grad_hook: the tensor is not a leaf")
    return RemovableHandle(step.afterwards, lambda: None if (leaf := known()) is None else hook(leaf))


def backward(
    input: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: gradients.Tensors | None = None,
) -> None:
    """Add the tensor's gradients to the `.grad` of every leaf behind it, or only of `inputs`."""
    gradients.backward(input, gradient, retain_graph, create_graph, inputs=inputs)
