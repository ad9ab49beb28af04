"""`lazyt.jit`: trace a function once for each signature, and from then on replay its plan."""

from __future__ import annotations

import functools
import gc
import weakref
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from lazyt._core import recording, switches, writes
from lazyt._core.foreign import refuse_pytorch
from lazyt._core.nesting import Outline, plain_values, put_together, take_apart
from lazyt._core.promotion import default_float
from lazyt._core.replay import Call, Replay, Result, writes_behind_alias
from lazyt._core.retraces import History
from lazyt._core.sites import line_of
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt._core.trace import Trace
from lazyt.backends import cudnn
from lazyt.backends.cuda import matmul
from lazyt.backends.devices import choices
from lazyt.ir.device import CPU
from lazyt.ir.errors import LazytError

MAX_SIGNATURES = 1024  # for each function
MAX_PLACEMENTS = 64  # for each signature
FULL_COLLECTIONS = 3  # for each function
_ATTRIBUTE = "_lazyt_jitted"
_SETTINGS = ("overlap('copy')", "allow_tf32", "the default device", "the current GPU", "the default dtype")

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


class Jitted:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._replays = functools.lru_cache(MAX_SIGNATURES)(lambda *signature: list[tuple[Replay, Outline]]())
        self._collections = 0
        self.calls, self.history = 0, History(function)
        self.latest: Replay | None = None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = Call([], [], [])
        outline = take_apart((args, kwargs), call.tensors)
        may_round = matmul.allow_tf32 and ("products and convolutions" if cudnn.allow_tf32 else True)
        settings = writes.overlap_copies(), may_round, choices.default, choices.gpu, default_float()
        self.calls += 1
        try:
            replays = self._replays(outline, settings, *_describe(call))
        except TypeError as error:
            raise TypeError(
                f"jit: an argument has an {error}. "
                "Pass tensors, hashable values, and tuples, lists or dicts of them."
            ) from None
        for found in replays:
            if found[0].suits(call):
                break
        else:
            for value in plain_values(outline):
                refuse_pytorch("jit", value)  # it would be frozen, as any object is
            self.latest = None
            self.history.note(self.calls, outline, call.tensors, dict(zip(_SETTINGS, settings, strict=True)))
            traced, returned = self._trace(call, outline)
            if traced is None:
                return returned
            found = traced
            replays[:] = [found, *replays[: MAX_PLACEMENTS - 1]]
        replay, returned_outline = found
        self.latest = replay
        results = replay.run(call)
        return (
            self._function(*args, **kwargs)
            if results is None
            else put_together(returned_outline, iter(results))
        )

    def _trace(self, call: Call, outline: Outline) -> tuple[tuple[Replay, Outline] | None, Any]:
        """A replay and its results' outline; or, if the trace cannot be kept, the results themselves."""
        trace = Trace()
        try:
            returned_outline, results, objects = self._run_traced(trace, call, outline)
        except BaseException as error:
            self.history.loss = f"it raised {type(error).__name__}"
            trace.dissolve()  # writes before the error count, as they would without jit
            raise
        if trace.survivors() and self._collections < FULL_COLLECTIONS:
            self._collections += 1
            gc.collect()  # they may be garbage in a cycle
        # A replay would not renew a tensor that the function keeps, or an array that it makes itself.
        exposed = {*trace.written, *[result.storage for result in results]}
        if not trace.survivors() and not trace.borrowed & exposed:
            return (Replay(trace, call, results), returned_outline), None
        self.history.loss = _loss(trace)
        if writes_behind_alias(trace.written, trace.placeholders):
            args, kwargs = put_together(outline, iter(call.tensors))
            return None, self._function(*args, **kwargs)
        trace.dissolve()
        tensors = [_revive(call, result, known()) for result, known in zip(results, objects, strict=True)]
        return None, put_together(returned_outline, iter(tensors))

    def _run_traced(
        self, trace: Trace, call: Call, outline: Outline
    ) -> tuple[Outline, list[Result], list[weakref.ref[TensorBase]]]:
        """Returns no tensor, so that any that stay alive are the function's doing."""
        stand_ins = {storage: trace.stand_in(storage) for storage in call.storages}
        recording.thread.trace = trace
        try:
            twins = {
                id(each): recording.new_tensor(stand_ins[each._storage], each._access)
                for each in call.tensors
            }
            passed = [twins[id(tensor)] for tensor in call.tensors]
            args, kwargs = put_together(outline, iter(passed))
            tensors: list[TensorBase] = []
            returned_outline = take_apart(self._function(*args, **kwargs), tensors)
        finally:
            recording.thread.trace = None
        after: list[TensorBase] = []
        if take_apart((args, kwargs), after) != outline or list(map(id, after)) != list(map(id, passed)):
            raise LazytError(
                "jit: the function changes a list or dict that it was given. Return the change instead."
            )
        given: dict[int, int | TensorBase] = {id(each): each for each in tensors}
        for made in trace.survivors():
            given.pop(id(made), None)
        given |= {id(twin): number for number, twin in enumerate(passed)}
        results = [
            Result(trace.resolve(each._storage), each._access, given.get(id(each))) for each in tensors
        ]
        return returned_outline, results, list(map(weakref.ref, tensors))


def _loss(trace: Trace) -> str:
    for tensor in trace.survivors():
        site = tensor._storage.node.site
        return f"a tensor{f' from {line_of(site)}' if site else ''} stayed alive outside the results"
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
    return parts


def _revive(call: Call, result: Result, survivor: TensorBase | None) -> TensorBase:
    if isinstance(result.given, int):
        return call.tensors[result.given]
    return recording.new_tensor(result.storage, result.access) if survivor is None else survivor
