"""`backward` and `grad`: the checks of their arguments."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from lazyt._autograd import engine, shares
from lazyt._core import primitives, tape
from lazyt._core.checks import outstanding
from lazyt._core.recording import read
from lazyt._core.steps import Edge, Step, reachable
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments
from lazyt._ops.arguments import describe
from lazyt._ops.forms import ONE
from lazyt.ir import layout
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

Tensors: TypeAlias = "Tensor | Iterable[Tensor]"
Gradients: TypeAlias = "Tensor | Iterable[Tensor | None] | None"


def _sequence(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, TensorBase) else [given]


def _listed(name: str, role: str, given: Tensors) -> list[Tensor]:
    tensors = _sequence(given)
    arguments.tensors(name, *tensors)
    if not tensors:
        raise LazytError(f"{name}: {role} cannot be empty")
    return tensors


def _steps(name: str, role: str, tensors: list[Tensor]) -> list[Step]:
    steps = []
    for number, tensor in enumerate(tensors):
        if (step := tape.step_of(tensor)) is None:
            raise LazytError(
                f"{name}: element {number} of {role}, {describe(tensor)}, "
                "does not require grad and does not have a grad_fn"
            )
        steps.append(step)
    return steps


def _seeds(name: str, role: str, outputs: Tensors, given: Gradients) -> list[tuple[Edge, Tensor]]:
    tensors = _listed(name, role, outputs)
    gradients = [None] * len(tensors) if given is None else _sequence(given)
    if len(gradients) != len(tensors):
        raise LazytError(f"{name}: got {len(gradients)} gradients for {len(tensors)} {role}")
    pairs = zip(_steps(name, role, tensors), tensors, gradients, strict=True)
    return [
        (Edge(step, tensor._access), _failing_with(tensor, _seed(name, tensor, gradient)))
        for step, tensor, gradient in pairs
    ]


def _failing_with(output: Tensor, seed: Tensor) -> Tensor:
    """No derivative need read the output, yet a data error that spoils it must spoil the gradients too."""
    checks = [check for check in outstanding(read(output).checks) if not check.raises_once]
    if not checks or not seed.numel():
        return seed
    seed = seed * ONE  # in a node of its own
    read(seed).checks |= frozenset(checks)
    return seed


def _seed(name: str, output: Tensor, gradient: Tensor | None) -> Tensor:
    if gradient is None:
        if output.numel() != 1 or output.is_complex():
            raise ShapeError(
                f"{name}: grad can be implicitly created only for real scalar outputs, not {describe(output)}"
            )
        return primitives.full(
            layout.contiguous(output._access.layout.shape), ONE, output.dtype, output.device
        )
    arguments.tensors(name, gradient)
    if gradient.shape != output.shape:
        raise ShapeError(
            f"{name}: an output and its gradient differ in shape: got {describe(output, gradient)}"
        )
    if gradient.is_complex() != output.is_complex():
        raise DTypeError(
            f"{name}: an output and its gradient differ in kind: got {describe(output, gradient)}"
        )
    if gradient.ndim:
        arguments.same_device(name, output, gradient)
    return gradient


def _check_flags(name: str, **flags: object) -> None:
    for role, value in flags.items():
        arguments.truth(name, role, value)


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of every leaf behind them, or only of `inputs`."""
    _check_flags("backward", retain_graph=retain_graph, create_graph=create_graph)
    seeds = _seeds("backward", "tensors", tensors, grad_tensors)
    targets = (
        None if inputs is None else set(_steps("backward", "inputs", _listed("backward", "inputs", inputs)))
    )
    for step in targets or ():
        step.keeps_grad = True
    engine.propagate(
        seeds, targets, True, create_graph if retain_graph is None else retain_graph, create_graph
    )


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to `inputs`. No `.grad` changes."""
    _check_flags("grad", retain_graph=retain_graph, create_graph=create_graph, only_inputs=only_inputs)
    _check_flags(
        "grad",
        allow_unused=allow_unused,
        is_grads_batched=is_grads_batched,
        materialize_grads=materialize_grads,
    )
    if is_grads_batched or not only_inputs:
        raise NotImplementedError("grad: is_grads_batched=True and only_inputs=False are not supported")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True needs allow_unused to be True or None")
    seeds, wanted = _seeds("grad", "outputs", outputs, grad_outputs), _listed("grad", "inputs", inputs)
    steps = _steps("grad", "inputs", wanted)
    if not (allow_unused or materialize_grads):  # before the pass lets go of anything
        used = set(reachable(edge.step for edge, _ in seeds))
        for number in (number for number, step in enumerate(steps) if step not in used):
            raise LazytError(
                f"grad: element {number} of inputs appears to not have been used in the graph. "
                "Pass allow_unused=True to get None for it."
            )
    retains = create_graph if retain_graph is None else retain_graph
    found = engine.propagate(seeds, set(steps), False, retains, create_graph)
    with tape.Recording(create_graph):  # copies, since two gradients may be one tensor, or a broadcast view
        return tuple(
            primitives.copy(found[step])  # type: ignore[misc]
            if step in found
            else shares.zeros(x._access, x.device).requires_grad_(create_graph)
            if materialize_grads or not allow_unused
            else None
            for step, x in zip(steps, wanted, strict=True)
        )
