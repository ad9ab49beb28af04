"""`lazyt.jit`: trace a function once for each signature, and from then on replay its plan."""

from __future__ import annotations

import functools
import gc
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

from lazyt._core import recording, state, switches, tape, tensor_base, writes
from lazyt._core.foreign import refuse_pytorch
from lazyt._core.nesting import Outline, plain_values, put_together, take_apart
from lazyt._core.promotion import default_float
from lazyt._core.replay import Call, Replay, Result
from lazyt._core.retraces import History
from lazyt._core.shortcuts import DECLINED, Guards, Shortcut, is_plain
from lazyt._core.sites import line_of
from lazyt._core.steps import Leaf, Step, reachable
from lazyt._core.tensor_base import Storage, TensorBase, owner_of
from lazyt._core.trace import Trace, writes_behind_alias
from lazyt.backends import cudnn
from lazyt.backends.cpu.runtime import threads
from lazyt.backends.cuda import matmul
from lazyt.backends.devices import choices
from lazyt.ir.device import CPU
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Access

MAX_SIGNATURES = 1024  # for each function
MAX_PLACEMENTS = 64  # for each signature
MAX_SHORTCUTS = 64  # for each function
FULL_COLLECTIONS = 3  # for each function
_ATTRIBUTE = "_lazyt_jitted"
_SETTINGS = (
    "overlap('copy')",
    "allow_tf32",
    "the default device",
    "the current GPU",
    "the default dtype",
    "the grad mode",
)

P = ParamSpec("P")
R = TypeVar("R")


def jit(fn: Callable[P, R]) -> Callable[P, R]:
    """Trace `fn` once for each signature, and replay its kernels on later calls without running it.

    The signature is each tensor's shape, strides, dtype, device and aliasing, and the other arguments.
    Captured tensors are read afresh and writes are replayed. Other Python state is read only at the trace.
    """
    if not callable(fn):
        raise TypeError(f"jit: expected a function, but got {type(fn).__name__}")
    jitted = Jitted(fn)

    @functools.wraps(fn, updated=())
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if recording.thread.trace is not None or switches.is_eager:
            return fn(*args, **kwargs)
        return jitted.call(args, kwargs)  # type: ignore[no-any-return]

    vars(call)[_ATTRIBUTE] = jitted
    return call


def jitted_behind(function: object) -> Jitted | None:
    """The state of what `jit` returned, or of a method, wrapper or callable object made from that."""
    while isinstance(function, functools.partial):
        function = function.func
    if not callable(function):
        return None
    found = getattr(function, _ATTRIBUTE, None) or getattr(type(function).__call__, _ATTRIBUTE, None)
    return found if isinstance(found, Jitted) else None


class _Kept(NamedTuple):
    """A replay, and what it takes for granted. A tensor's step goes by its number if it is an argument."""

    replay: Replay
    outline: Outline  # of the results, after which come the gradients left
    guards: Guards
    found: list[int | Step]  # whose gradients the function reads. Those are further arguments.
    gradients: list[object]  # their part of the signature
    left: list[tuple[int | Step, bool]]  # whose gradients it sets, and whether to a tensor

    def completed(self, call: Call) -> Call | None:
        """The call with its further arguments, or None if this replay does not fit it."""
        for probe, answer in self.guards:
            if probe() != answer:
                return None
        if self.found:
            call, signature = _with_gradients(call, [_step(call, each).grad for each in self.found])
            if signature != self.gradients:
                return None
        return call if self.replay.suits(call) else None


def _step(call: Call, owner: int | Step) -> Step:
    return call.tensors[owner]._step if isinstance(owner, int) else owner  # type: ignore[return-value]


def _with_gradients(call: Call, gradients: Sequence[TensorBase | None]) -> tuple[Call, list[object]]:
    call = Call(call.tensors + [each for each in gradients if each is not None], [], [])
    return call, [each is None for each in gradients] + _describe(call)


class Jitted:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # None in place of a replay means that the function runs as it is.
        self._replays = functools.lru_cache(MAX_SIGNATURES)(lambda *signature: list[_Kept | None]())
        self._shortcuts: dict[object, Shortcut] = {}
        self._collections = 0
        self.calls, self.history = 0, History(function)
        self.latest: Replay | None = None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        may_round = matmul.allow_tf32 and ("products and convolutions" if cudnn.allow_tf32 else True)
        settings = (
            writes.overlap_copies(),
            may_round,
            choices.default,
            choices.gpu,
            default_float(),
            tape.mode.is_enabled,
        )
        self.calls += 1
        accesses = [each._access for each in args if type(each) is tensor_base.tensor_type]
        key = (settings, threads.count, *accesses) if len(accesses) == len(args) and not kwargs else None
        if (shortcut := self._shortcuts.get(key)) and (results := shortcut.run(args)) is not DECLINED:
            self.latest = shortcut.replay
            return results
        call = Call([], [], [])
        outline = take_apart((args, kwargs), call.tensors)
        try:
            replays = self._replays(outline, settings, *_describe(call))
        except TypeError as error:
            raise TypeError(
                f"jit: an argument has an {error}. "
                "Pass tensors, hashable values, and tuples, lists or dicts of them."
            ) from None
        for kept in replays:
            if kept is None:
                return self._function(*args, **kwargs)
            if whole := kept.completed(call):
                break
        else:
            for value in plain_values(outline):
                refuse_pytorch("jit", value)  # it would be frozen, as any object is
            self.latest = None
            self.history.note(self.calls, outline, call.tensors, dict(zip(_SETTINGS, settings, strict=True)))
            kept, whole = self._trace(call, outline, replays)
            if kept is None:
                return whole
            replays[:] = [kept, *replays[: MAX_PLACEMENTS - 1]]
        self.latest = kept.replay
        results = kept.replay.run(whole)
        if results is None:
            return self._function(*args, **kwargs)
        if key and not kept.found and not kept.left and is_plain(kept.replay, call):
            if len(self._shortcuts) == MAX_SHORTCUTS:
                self._shortcuts.clear()
            self._shortcuts[key] = Shortcut(kept.replay, call, kept.outline, kept.guards)
        remaining: Iterator[Any] = iter(results)
        returned = put_together(kept.outline, remaining)
        for owner, is_tensor in kept.left:
            _step(call, owner).grad = next(remaining) if is_tensor else None
        return returned

    def _trace(self, call: Call, outline: Outline, replays: list[_Kept | None]) -> tuple[_Kept | None, Any]:
        """What to keep and the completed call; or, if the trace cannot be kept, None and the results."""
        trace = Trace()
        try:
            returned_outline, tensors = self._run_traced(trace, call, outline)
        except BaseException as error:
            self.history.loss = f"it raised {type(error).__name__}"
            if not trace.refusal:
                trace.dissolve()  # writes before the error count, as they would without jit
            raise
        if trace.refusal:
            self.history.loss = f"{trace.refusal}, so it runs without a replay"
            replays.append(None)
            originals = {id(trace.twins[id(each)]): each for each in call.tensors}
            return None, put_together(
                returned_outline, iter([originals.get(id(each), each) for each in tensors])
            )

        whole, signature = _with_gradients(call, list(trace.found.values()))
        numbers = {each._step: number for number, each in enumerate(call.tensors)}
        found = [numbers.get(step, step) for step in trace.found]
        left = {step: each is not None for step, each in trace.gradients.items()}
        tensors += [each for each in trace.gradients.values() if each is not None]
        results, objects = _results(trace, whole, tensors), list(map(weakref.ref, tensors))
        del tensors[:]  # so that any tensor that stays alive is the function's doing
        trace.gradients.clear()
        trace.twins.clear()
        if trace.survivors() and self._collections < FULL_COLLECTIONS:
            self._collections += 1
            gc.collect()  # they may be garbage in a cycle
        # A replay would not renew a tensor that the function keeps, or an array that it makes itself.
        exposed = {*trace.written, *[result.storage for result in results]}
        if not trace.survivors() and not trace.borrowed & exposed and trace.is_as_found():
            owners = [(numbers.get(step, step), is_tensor) for step, is_tensor in left.items()]
            guards = list(trace.guards.items())
            return _Kept(
                Replay(trace, whole, results), returned_outline, guards, found, signature, owners
            ), whole
        self.history.loss = _loss(trace)
        if writes_behind_alias(trace.written, trace.placeholders):
            args, kwargs = put_together(outline, iter(call.tensors))
            return None, self._function(*args, **kwargs)
        trace.dissolve()
        revived = (_revive(whole, result, known()) for result, known in zip(results, objects, strict=True))
        returned = put_together(returned_outline, revived)
        for step, is_tensor in left.items():
            step.grad = next(revived) if is_tensor else None
        return None, returned

    def _run_traced(self, trace: Trace, call: Call, outline: Outline) -> tuple[Outline, list[TensorBase]]:
        recording.thread.trace, outer = trace, recording.thread.abandoned
        try:
            passed = list(map(trace.twin, call.tensors))
            args, kwargs = put_together(outline, iter(passed))
            tensors: list[TensorBase] = []
            returned_outline = take_apart(self._function(*args, **kwargs), tensors)
            made = [
                each
                for each in (*tensors, *trace.gradients.values())
                if each is not None and trace.has_made(each)
            ]
            if _await_backward(made):
                state.give_up("a result is not detached, and a backward pass outside may go through it")
        finally:
            recording.thread.trace, recording.thread.abandoned = None, outer
        after: list[TensorBase] = []
        if take_apart((args, kwargs), after) != outline or list(map(id, after)) != list(map(id, passed)):
            raise LazytError(
                "jit: the function changes a list or dict that it was given. Return the change instead."
            )
        return returned_outline, tensors


def _await_backward(tensors: list[TensorBase]) -> bool:
    """Whether one has a history that no backward pass has used up. A replay could not give it that."""
    histories = [step for each in tensors if (step := tape.step_of(each))]
    return any(not any(each.is_spent for each in reachable([step])) for step in histories)


def _results(trace: Trace, call: Call, tensors: list[TensorBase]) -> list[Result]:
    given: dict[int, int | TensorBase] = {id(each): each for each in tensors if not trace.has_made(each)}
    given |= {id(trace.twins[id(each)]): number for number, each in enumerate(call.tensors)}
    arguments = {id(owner_of(each)): n for n, each in enumerate(call.tensors)}
    counts = Counter(each._storage for each in tensors)

    def base(tensor: TensorBase) -> int | TensorBase | Access | None:
        owner = owner_of(tensor)
        if not trace.has_made(owner):
            return arguments.get(id(owner), owner)
        return owner._access if counts[tensor._storage] > 1 and trace.is_own(tensor._storage) else None

    return [
        Result(trace.resolve(each._storage), each._access, given.get(id(each)), base(each))
        for each in tensors
    ]


def _loss(trace: Trace) -> str:
    for tensor in trace.survivors():
        site = tensor._storage.node.site
        return f"a tensor{f' from {line_of(site)}' if site else ''} stayed alive outside the results"
    if not trace.is_as_found():
        return "it changed a module, a hook, a history or a number that an optimiser reads"
    return "it writes to or returns a tensor that it made with from_numpy"


def _describe(call: Call) -> list[object]:
    """Fill in the call's storages, and return its tensors' part of the signature."""
    numbers: dict[Storage, int] = {}
    parts: list[object] = []
    twins: dict[int, int] = {}
    for tensor in call.tensors:
        (shape, strides, offset), dtype = tensor._access
        number = numbers.setdefault(tensor._storage, len(numbers))
        if number == len(call.storages):
            call.storages.append(tensor._storage)
            call.starts.append(offset * dtype.itemsize)
        twin = twins.setdefault(id(tensor), len(twins))
        parts += shape, strides, dtype, twin, number, offset * dtype.itemsize - call.starts[number]
        if tensor._storage.device is not CPU:  # a GPU's kernels are chosen for their operands' alignment
            parts += tensor._storage.device, offset * dtype.itemsize % 16
        if tensor._storage.is_tracked:
            step = tape.step_of(tensor) or tensor._step
            parts.append(step and (type(step) is Leaf, step.requires_grad, *step.hook_keys()))
    return parts


def _revive(call: Call, result: Result, survivor: TensorBase | None) -> TensorBase:
    if isinstance(result.given, int):
        return call.tensors[result.given]
    if survivor is not None:
        return survivor
    return recording.new_tensor(result.storage, result.access)
