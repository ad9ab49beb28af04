"""Lets the profiler and the debug log see what is planned and run. Without them it costs one test."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from lazyt._core.sites import Site
from lazyt.backends.counters import Load, load_listeners
from lazyt.backends.interface import Launch
from lazyt.ir.device import Device
from lazyt.ir.graph import Graph, Node, Spec


class Snapshot(NamedTuple):
    """A graph that is ready to be planned, without its nodes. So it holds no memory, and never changes."""

    device: Device
    specs: tuple[Spec, ...]
    wiring: tuple[int, ...]
    roles: bytes
    sites: tuple[Site | None, ...]
    numbers: tuple[Any, ...]  # the scalars' values, by position
    facts: frozenset[int]  # the positions that are wanted for data checks

    @staticmethod
    def of(graph: Graph, roles: Sequence[int], device: Device, facts: Iterable[Node] = ()) -> Snapshot:
        nodes = graph.nodes
        specs, sites = tuple([node.spec for node in nodes]), tuple([node.site for node in nodes])
        numbers = tuple([node.data if isinstance(node.data, int | float) else None for node in nodes])
        checked = frozenset([graph.positions[fact] for fact in facts if fact in graph.positions])
        return Snapshot(device, specs, tuple(graph.wiring), bytes(roles), sites, numbers, checked)


class Watcher:
    """Times are `perf_counter`'s. Each method is called with the evaluation lock held."""

    def planning(self, snapshot: Snapshot) -> None:
        """A graph of a new structure is about to go through the passes."""

    def prepared(self, start: float, stop: float) -> None:
        """A plan was made or bound to new sizes, which includes any kernels that were `loaded`."""

    def loaded(self, load: Load) -> None:
        """A kernel was compiled, or read from the cache."""

    def ran(self, snapshot: Snapshot, start: float, durations: Sequence[float]) -> None:
        """A plan's kernels ran one after another, and each took so many seconds."""


watchers: list[Watcher] = []


def attach(watcher: Watcher) -> None:
    watchers.append(watcher)
    load_listeners.append(watcher.loaded)


def detach(watcher: Watcher) -> None:
    watchers.remove(watcher)
    load_listeners.remove(watcher.loaded)


def run(launch: Launch, snapshot: Snapshot) -> None:
    durations = launch.run_timed()
    start = perf_counter() - sum(durations)
    for watcher in watchers:
        watcher.ran(snapshot, start, durations)
