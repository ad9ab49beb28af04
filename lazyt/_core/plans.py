"""Finds the plan for a graph. There are two levels, so that a new size costs no planning.

The first is keyed by the graph exactly. The second leaves out sizes, strides and offsets, and holds a few
plans for each structure; a plan's guards say whether its decisions hold for the numbers at hand.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from time import perf_counter

from lazyt._core.watching import Snapshot, watchers
from lazyt.backends.counters import counters
from lazyt.backends.devices import backends
from lazyt.backends.interface import Backend, Bound, Plan
from lazyt.ir import pipeline, program
from lazyt.ir.device import CPU
from lazyt.ir.errors import InternalError
from lazyt.ir.graph import Graph, Spec
from lazyt.ir.symbolic import Tape

MAX_VARIANTS = 16
# Plans keep their kernels loaded, at two memory maps each, and a process may have some 65,000 maps.
MAX_KERNELS = 1 << 13
NODES_PER_KERNEL = 16  # take as much memory as one

_spec, _structure, _variables = attrgetter("spec"), attrgetter("structure"), attrgetter("variables")
_kernels_held = 0


def bind(graph: Graph, roles: Sequence[int], backend: Backend, snapshot: Snapshot | None) -> Bound:
    """`snapshot` is for the watchers, if there are any."""
    key = tuple(map(_spec, graph.nodes)), graph.wiring, bytes(roles), backend, backend.setting
    found = _bound(*key)
    if not found:
        start = perf_counter()
        found.append(_bind(*key, snapshot))
        for watcher in watchers:
            watcher.prepared(start, perf_counter())
    return found[0]


@lru_cache(maxsize=512)
def _bound(*key: object) -> list[Bound]:
    return []


def _bind(
    specs: tuple[Spec, ...],
    wiring: tuple[int, ...],
    roles: bytes,
    backend: Backend,
    setting: int,
    snapshot: Snapshot | None,
) -> Bound:
    variants = _variants(tuple(map(_structure, specs)), wiring, roles, backend, setting)
    numbers = tuple(chain.from_iterable(map(_variables, specs)))
    for plan in variants:
        if bound := plan.bind(numbers):
            return bound
    if snapshot:
        for watcher in watchers:
            watcher.planning(snapshot)
    plan = make_plan(specs, wiring, roles, Tape(numbers), backend)
    variants[:] = [plan, *variants[: MAX_VARIANTS - 1]]
    if bound := plan.bind(numbers):
        return bound
    raise InternalError("a plan refuses the sizes for which it was made")


def make_plan(
    specs: Sequence[Spec], wiring: Sequence[int], roles: Sequence[int], tape: Tape, backend: Backend
) -> Plan:
    counters.plans_built += 1
    values = program.from_graph(specs, wiring, roles, tape.symbol)
    schedule = pipeline.schedule(values, backend is backends[CPU])
    _make_room(len({kernel.schema for kernel in schedule.kernels}) + len(specs) // NODES_PER_KERNEL)
    return backend.plan(schedule, tape)


def _make_room(kernels: int) -> None:
    """Forget all plans once they may hold too much. Those still in use are soon made again."""
    global _kernels_held
    _kernels_held += kernels
    if _kernels_held > MAX_KERNELS:
        _bound.cache_clear()
        _variants.cache_clear()
        _kernels_held = kernels


@lru_cache(maxsize=1024)
def _variants(*structure: object) -> list[Plan]:
    return []
