"""The commonest call of a jitted function, with all but the addresses decided beforehand.

It passes only CPU tensors that are in memory, do not alias and have no history, and each write goes into the
buffer that it replaces. Nothing is left to commit after such a run, so it costs a few microseconds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import starmap
from sys import getrefcount
from typing import Any

from lazyt._core import evaluation
from lazyt._core.nesting import Outline, put_together
from lazyt._core.recording import BEING_WRITTEN, new_tensor
from lazyt._core.replay import Call, Replay
from lazyt._core.tensor_base import Storage, owner_of
from lazyt._core.watching import watchers
from lazyt.backends.cpu.memory import pool
from lazyt.backends.cpu.program import Rerun
from lazyt.backends.memory import Buffer
from lazyt.ir import ops
from lazyt.ir.device import CPU
from lazyt.ir.graph import NO_CHECKS, Node, next_serial

DECLINED = object()
Guards = list[tuple[Callable[[], object], object]]


def is_plain(replay: Replay, call: Call) -> bool:
    """Whether the run that has just been made for `call` can be repeated by a `Shortcut`."""
    storages = call.storages + replay.captured
    if len(replay.latest) != 1 or replay.effects or replay.uploads or call.starts != replay.starts:
        return False
    (recipe,) = replay.latest
    inputs, outputs = dict(recipe.inputs), {number: place for place, number, _ in recipe.outputs}
    expected = replay.written + [None] * len(replay.write_refusals)
    return (
        recipe.device is CPU
        and not any(replay.identities)
        and len(set(storages)) == len(call.tensors) + len(replay.captured)
        and not any(storage.is_tracked for storage in call.storages)
        and not any(storages[number].is_shared for number in replay.written)
        and len(set(outputs.values())) == len(expected)
        and all(inputs.get(outputs[number]) == source for number, source in enumerate(expected))
        and all(
            recipe.buffers[place] and place not in inputs for _, facts in recipe.checks for place in facts
        )
        and all(
            given is not None or base is None or type(base) is int for _, _, given, base in replay.results
        )
    )


class Shortcut:
    def __init__(self, replay: Replay, call: Call, outline: Outline, guards: Guards) -> None:
        (recipe,) = self._recipes = replay.latest
        self.replay, self._outline, self._guards = replay, outline, guards
        self._rerun = Rerun(recipe.bound, recipe.buffers, [node.data for node in recipe.scalars])
        places = {number: place for place, number in recipe.inputs}
        self._inputs = [
            (places.get(number), storage.node.spec.nbytes, storage.is_tracked)
            for number, storage in enumerate(call.storages + replay.captured)
        ]
        made = sorted(recipe.outputs, key=lambda output: output[1])[len(replay.written) :]
        self._made = [
            (place, dict(recipe.fresh)[place], spec, refusal)
            for (place, _, spec), refusal in zip(made, replay.write_refusals, strict=True)
        ]

    def run(self, tensors: Sequence[Any]) -> Any:
        """The function's results, or DECLINED. The tensors have the layouts and dtypes of the first call."""
        replay, storages = self.replay, [each._storage for each in tensors]
        for probe, answer in self._guards:
            if probe() != answer:
                return DECLINED
        for storage, resizes, _ in replay.standings:
            if storage.resizes != resizes:
                return DECLINED
        storages += replay.captured
        if watchers or len(set(storages)) != len(storages):
            return DECLINED
        with evaluation.lock:
            evaluation.finish_commit()
            addresses = self._rerun.entries.copy()
            for storage, (place, nbytes, is_tracked) in zip(storages, self._inputs):  # noqa: B905 (slow)
                node = storage.node
                if node.spec.op is not ops.BUFFER or node.spec.nbytes != nbytes or node.checks:
                    return DECLINED
                if storage.is_tracked is not is_tracked or storage.device is not CPU:
                    return DECLINED
                if place is not None:
                    addresses[place] = node.data.address
            for place, nbytes, spec, refusal in self._made:
                storage = Storage(Node(spec, (), Buffer(pool, nbytes)))
                addresses[place], storage.write_refusal = storage.node.data.address, refusal
                storages.append(storage)
            node = BEING_WRITTEN  # so that no input is counted as held
            if not self._write(storages, addresses):
                return DECLINED
            replay.latest = self._recipes
            recipe = self._recipes[0]
            if recipe.checks and (doubts := recipe.doubts(recipe.buffers)):
                replay.report(doubts, NO_CHECKS, [])
        results: list[Any] = []
        for number, access, given, base in replay.results:
            if given is None:
                owner = owner_of(tensors[base]) if type(base) is int else None
                results.append(new_tensor(storages[number], access, owner))
            else:
                results.append(tensors[given] if type(given) is int else given)
        return results[0] if self._outline is None else put_together(self._outline, iter(results))

    def _write(self, storages: list[Storage], addresses: list[float]) -> bool:
        """Run, unless something else holds a written value. Then its node can stand for the new one."""
        claimed: list[tuple[Storage, str, Node]] = []
        restoring = starmap(setattr, claimed)
        try:
            for number in self.replay.written:
                storage = storages[number]
                claimed.append((storage, "node", storage.node))
                storage.node = BEING_WRITTEN
                if (storage.outside and storage.is_shared) or getrefcount(claimed[-1][2]) > 2:
                    return False
                claimed[-1][2].serial = next_serial()
            self._rerun.run(addresses)
        finally:
            list(restoring)  # Ctrl-C could split a loop, but not this
        return True
