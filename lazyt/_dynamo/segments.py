"""A stretch of a graph that lazyt runs as one plan, directly on the memory of PyTorch's tensors.

It is traced once for each signature. A replay needs only addresses, so nothing is copied or wrapped, and
nothing that derives from a weight outlives the call.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import accumulate
from operator import attrgetter, getitem
from typing import Any, NamedTuple

import torch
from torch import fx

import lazyt
from lazyt._core import evaluation, recording
from lazyt._core.recipes import Part, Recipe
from lazyt._core.tensor_base import Storage
from lazyt._core.trace import Trace
from lazyt._dynamo.examples import DTYPES, Placement, example, is_tensor
from lazyt._dynamo.places import Place
from lazyt._dynamo.table import Call
from lazyt._ops.generators import default_generator
from lazyt._tensor import Tensor
from lazyt.backends.cpu import cores, runtime
from lazyt.backends.devices import choices
from lazyt.backends.memory import Memory
from lazyt.ir import ops
from lazyt.ir.device import CPU
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Access, Node, spec
from lazyt.ir.layout import Layout

MAX_REPLAYS = 256  # for each segment

_dtype = attrgetter("dtype")
_allocate = partial(torch.empty_strided, device="cpu")


class Misplaced(Exception):
    """A node cannot run where it was put, as only its arguments could show."""

    def __init__(self, node: fx.Node, place: Place) -> None:
        self.node, self.place = node.args[0] if node.target is getitem else node, place


class _Output(NamedTuple):
    layout: Layout
    dtype: Any  # PyTorch's
    place: int | None  # in the plan's table of buffers, if it has elements
    overwrites: int | None  # the input whose memory the plan puts it in


class _Replay(NamedTuple):
    recipe: Recipe
    outputs: list[Any]  # an `_Output`, or a number that follows from the signature
    extents: list[int]  # of the inputs, in bytes
    spent: set[int]  # the inputs that it may overwrite


class Segment:
    """`updates` gives, for each output that is an input's new value, that input. The caller copies it."""

    def __init__(
        self,
        inputs: Sequence[fx.Node],
        nodes: Sequence[fx.Node],
        outputs: Sequence[fx.Node],
        updates: Mapping[fx.Node, fx.Node],
    ) -> None:
        self.tensors = [node for node in inputs if is_tensor(node)]
        self.numbers = [node for node in inputs if not is_tensor(node)]
        self._calls = list(map(Call, nodes))
        self._outputs = {node: Placement(example(node)) if is_tensor(node) else None for node in outputs}
        self._updates = {node: self.tensors.index(target) for node, target in updates.items()}
        self._is_random = any(map(is_random, nodes))
        self._has_flags = any(example(node).is_conj() or example(node).is_neg() for node in self.tensors)
        self._replays = lru_cache(MAX_REPLAYS)(lambda *signature: dict[bool, _Replay]())

    def run(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        if self._has_flags:
            tensors = [tensor.resolve_conj().resolve_neg() for tensor in tensors]
        if self._is_random:
            tensors = [*tensors, torch.empty((), dtype=torch.int64, device="cpu").random_()]
        addresses = list(map(torch.Tensor.data_ptr, tensors))
        if 0 in addresses and any(each.numel() and not each.data_ptr() for each in tensors):
            raise LazytError("torch.compile: an input has elements, but its storage has no memory")
        # Dynamo's guards cover most of this, but a kernel's safety must not rest on them.
        layouts = *map(torch.Tensor.size, tensors), *map(torch.Tensor.stride, tensors), *map(_dtype, tensors)
        with pytorch_settings():
            replays = self._replays(layouts, repr(numbers), runtime.threads.count)
            replay = replays.get(True) or replays.setdefault(True, self._trace(tensors, numbers, True))
            if self._updates and _any_overlap(addresses, replay):
                replay = replays.get(False) or replays.setdefault(False, self._trace(tensors, numbers, False))
            return _launch(replay, tensors, addresses)

    def _trace(self, tensors: Sequence[Any], numbers: Sequence[Any], may_overwrite: bool) -> _Replay:
        outer, recording.thread.trace = recording.thread.trace, Trace()
        try:
            inputs = [_placeholder(tuple(each.shape), each.stride(), DTYPES[each.dtype]) for each in tensors]
            placeholders = {each._storage.node: number for number, each in enumerate(inputs)}
            if self._is_random:
                default_generator._tensors().position.copy_(inputs[-1])  # a trace keeps this write aside
            values = dict(zip(self.tensors, inputs, strict=False)) | dict(
                zip(self.numbers, numbers, strict=True)
            )
            for call in self._calls:
                values[call.node] = _lowered(call, values)
            results = [self._stored(node, values[node], inputs) for node in self._outputs]
            for storage, placeholder in recording.thread.trace.placeholders.items():
                placeholder.data = storage.node.data  # a table of constants that an operation keeps
        finally:
            recording.thread.trace = outer
        roots = [each._storage.node for each in results if isinstance(each, Tensor)]
        part = Part(CPU, roots, evaluation.checks_behind(roots), placeholders)
        targets = [self._updates.get(node) for node, placement in self._outputs.items() if placement]
        spent = {
            n for n in targets if may_overwrite and n is not None and inputs[n]._access.layout.is_dense()
        }
        recipe = _recipe(part, targets, spent)
        places, sources = {number: place for place, number, _ in recipe.outputs}, dict(recipe.inputs)
        stored = [number for number, each in enumerate(results) if isinstance(each, Tensor)]
        for root, number in enumerate(stored):
            view, dtype = results[number]._access
            place = places.get(root)
            results[number] = _Output(view, getattr(torch, dtype.name), place, sources.get(place))  # type: ignore[arg-type]
        return _Replay(recipe, results, [node.spec.nbytes for node in placeholders], spent)

    def _stored(self, node: fx.Node, value: Any, inputs: Sequence[Tensor]) -> Any:
        if node in self._updates:  # as a write, which leaves the old values if a check fails
            target = inputs[self._updates[node]]
            return value if _is_written(target, value) else target.clone().copy_(value)
        placement = self._outputs[node]
        return value if placement is None else placement.stored(value)


class Immediate:
    """An operator whose result's size depends on data. It cannot be traced, so lazyt runs it at each call."""

    def __init__(self, node: fx.Node) -> None:
        self._call = Call(node)

    def run(self, *operands: Any) -> Any:
        node = self._call.node
        with pytorch_settings():
            values = dict(zip(node.all_input_nodes, map(_shared, operands), strict=True))
            return _handed_over(_lowered(self._call, values), example(node))


def is_random(node: fx.Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) and (
        "attention" not in str(node.target)  # tagged for its dropout, which the CPU's kernel does not have
    )


@contextmanager
def pytorch_settings() -> Iterator[None]:
    """Take lazyt's lock, and meanwhile follow PyTorch's number of threads and default dtype."""
    with evaluation.lock:
        threads, dtype, device = runtime.threads.count, lazyt.get_default_dtype(), choices.default
        try:
            runtime.threads.count, choices.default = min(torch.get_num_threads(), cores.MAX_THREADS), CPU
            lazyt.set_default_dtype(DTYPES[torch.get_default_dtype()])
            yield
        finally:
            runtime.threads.count, choices.default = threads, device
            lazyt.set_default_dtype(dtype)


def _lowered(call: Call, values: Mapping[fx.Node, Any]) -> Any:
    try:
        return call(values)
    except NotImplementedError as error:
        raise Misplaced(call.node, Place.MISSING) from error
    except LazytError as error:
        if str(error).startswith("jit:") and not is_random(call.node):  # it reads a value, which no trace may
            raise Misplaced(call.node, Place.IMMEDIATE) from error
        raise


def _placeholder(shape: tuple[int, ...], strides: tuple[int, ...], dtype: DType) -> Tensor:
    access, stored = _described(shape, strides, dtype)
    return recording.new_tensor(Storage(Node(stored)), access)


@lru_cache(maxsize=1 << 10)
def _described(shape: tuple[int, ...], strides: tuple[int, ...], dtype: DType) -> tuple[Access, Any]:
    view = Layout(shape, strides)
    whole = view.permute(view.memory_order()).shape if view.is_dense() else (view.extent()[1] + 1,)
    return Access(view, dtype), spec(ops.BUFFER, dtype, whole)


def _is_written(old: Tensor, new: Tensor) -> bool:
    """Whether `new` is `old` after some writes, which then cost only the elements that they reach."""
    node = new._storage.node
    while node.spec.op.kind is ops.Kind.WRITE:
        node = node.inputs[0]
    return node is old._storage.node and new._access == old._access and old._access.layout.is_dense()


def _recipe(part: Part, targets: Sequence[int | None], spent: set[int]) -> Recipe:
    """A plan that overwrites a spent input with its own new value or not at all."""
    for _ in range(2):
        recipe = part.recipe(spent)
        sources = dict(recipe.inputs)
        misused = {
            sources[place]
            for place, number, _ in recipe.outputs
            if place in sources and sources[place] != targets[number]
        }
        misused |= {sources[place] for _, places in recipe.checks for place in places if place in sources}
        if not misused:
            return recipe
        spent = spent - misused
    return part.recipe(())


def _any_overlap(addresses: Sequence[int], replay: _Replay) -> bool:
    """Whether an input that the plan may overwrite shares bytes with another."""
    spans = sorted(zip(addresses, replay.extents, range(len(addresses)), strict=True))
    reach = [0, *accumulate([start + extent for start, extent, _ in spans], max)]
    following = [*[start for start, _, _ in spans[1:]], 1 << 64]
    return any(
        number in replay.spent and (start < reach[place] or following[place] < start + extent)
        for place, (start, extent, number) in enumerate(spans)
    )


def _launch(replay: _Replay, tensors: Sequence[Any], addresses: Sequence[int]) -> list[Any]:
    recipe, results = replay.recipe, replay.outputs.copy()
    buffers = recipe.buffers.copy()
    for place, number in recipe.inputs:
        buffers[place] = Memory(addresses[number], None)
    twins = []  # equal values are computed once, but each result needs memory of its own
    for number, output in enumerate(results):
        if type(output) is not _Output:
            continue
        if output.overwrites is not None:
            results[number] = tensors[output.overwrites]
            continue
        shape, strides, _ = output.layout
        result = results[number] = _allocate(shape, strides, dtype=output.dtype)
        if output.place is not None and buffers[output.place] is None:
            buffers[output.place] = Memory(result.data_ptr(), result)
        elif output.place is not None:
            twins.append((result, buffers[output.place]))
    evaluation.run(
        recipe.bound.launch(buffers, [node.data for node in recipe.scalars], True),
        lambda: None,
        recipe.snapshot,
    )
    for check, facts in recipe.doubts(buffers).items():
        raise check.about(facts).exception()
    for result, memory in twins:
        recipe.backend.upload(result.data_ptr(), memory.address, result.nbytes)
    return results


def _shared(operand: Any) -> Any:
    if not isinstance(operand, torch.Tensor):
        return operand
    return lazyt.from_dlpack(operand.detach().resolve_conj().resolve_neg())


def _handed_over(result: Any, expected: Any) -> Any:
    if isinstance(expected, list | tuple):
        return [_handed_over(*pair) for pair in zip(result, expected, strict=True)]
    if not isinstance(expected, torch.Tensor):
        return result
    return torch.from_dlpack(Placement(expected).stored(result.to(DTYPES[expected.dtype])))
