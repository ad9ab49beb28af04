"""`lazyt.explain`: which kernels will run, from which lines, why they are apart, and what must compile."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from lazyt._core.retraces import Retrace
from lazyt._core.sites import SourceLine
from lazyt._core.watching import Snapshot
from lazyt._inspect import subjects
from lazyt._inspect.analysis import analyse, lines_of, reason_for, source_lines, title
from lazyt._inspect.subjects import Subject
from lazyt._inspect.units import counted, scaled, short_key
from lazyt.backends import cache
from lazyt.ir.device import Device

_LISTED_READERS = 6


@dataclass(frozen=True)
class ExplainedKernel:
    form: str  # such as "map", "rows" or "contraction"
    sizes: tuple[int, ...]  # of its loops
    operations: tuple[str, ...]
    device: Device
    lines: tuple[SourceLine, ...]
    bytes: int
    flops: int
    readers: tuple[int, ...]  # the later kernels that read what it stores
    reason: str  # why it is a kernel of its own
    key: str  # in the compile cache
    is_cached: bool
    cache_note: str  # where it is cached, or how it differs from the nearest kernel that is


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it. The wording may change from release to release, and the attributes stay."""

    kernels: tuple[ExplainedKernel, ...]
    traces: tuple[Retrace, ...]  # of a jitted function, the latest ones
    _heading: str

    def __repr__(self) -> str:
        paragraphs = [self._heading, *map("\n".join, _paragraphs(self.kernels))]
        return "\n\n".join(paragraphs)


def explain(*tensors: Subject) -> Explanation:
    """Describe the kernels that these tensors wait for, or one jitted function's traces and latest plan.

    Nothing runs or compiles.
    """
    kernels: list[ExplainedKernel] = []
    for snapshot in subjects.snapshots("explain", tensors):
        kernels += _explain(snapshot, len(kernels))
    heading = [_totals(kernels) if kernels else subjects.nothing(tensors)]
    if sum(not kernel.readers for kernel in kernels) > 1:
        heading[0] += (
            "\nKernels fuse along the flow of data, so results that do not read each other stay apart."
        )
    function = subjects.function_among(tensors)
    if function is None:
        return Explanation(tuple(kernels), (), heading[0])
    history = function.history
    heading[:0] = [
        f"{history.name} was traced {counted(history.count, 'time')} in {counted(function.calls, 'call')}",
        *[f"  call {each.call} at {each.line}: {each.reason}" for each in history.traces],
        *[f"  the last trace could not be kept: {history.loss}"] * bool(history.loss),
        "",
    ]
    return Explanation(tuple(kernels), tuple(history.traces), "\n".join(heading))


def _explain(snapshot: Snapshot, first_number: int) -> Iterator[ExplainedKernel]:
    values, _, target, kernels = analyse(snapshot)
    lines = source_lines(snapshot, values)
    standings = {text: cache.standing(text, target) for text in {facts.description for facts in kernels}}
    for facts in kernels:
        standing = standings[facts.description]
        yield ExplainedKernel(
            facts.form,
            facts.kernel.sizes,
            tuple(facts.operations),
            snapshot.device,
            lines_of(facts.kernel, lines),
            facts.bytes,
            facts.flops,
            tuple([first_number + reader for reader in facts.readers]),
            reason_for(facts, snapshot),
            facts.key,
            standing.state != "missing",
            _cache_note(standing),
        )


def _cache_note(standing: cache.Standing) -> str:
    if standing.state != "missing":
        return "loaded" if standing.state == "loaded" else "cached on disk"
    if standing.nearest is None:
        return "not cached"
    return f"not cached. The nearest is {short_key(standing.nearest)}, which differs in {standing.difference}"


def _totals(kernels: list[ExplainedKernel]) -> str:
    devices = " and ".join(dict.fromkeys(str(kernel.device) for kernel in kernels))
    nbytes, flops = sum(kernel.bytes for kernel in kernels), sum(kernel.flops for kernel in kernels)
    distinct, missing = (
        {each.key for each in kernels if every or not each.is_cached} for every in (True, False)
    )
    return (
        f"{counted(len(kernels), 'kernel')} on {devices}: {scaled(nbytes, 'B')}, {scaled(flops, 'FLOP')}; "
        f"{len(distinct)} distinct, {len(missing)} to compile"
    )


def _paragraphs(kernels: tuple[ExplainedKernel, ...]) -> Iterator[list[str]]:
    """Models repeat their layers, so a kernel that is just like an earlier one joins its paragraph."""
    twins: defaultdict[object, list[int]] = defaultdict(list)
    for number, kernel in enumerate(kernels):
        twins[kernel.key, kernel.sizes, kernel.lines, kernel.reason].append(number)
    for first, *others in twins.values():
        kernel = kernels[first]
        fate = f"not fused with {_numbers(kernel.readers)}" if kernel.readers else "ends here"
        yield [
            f"kernel {first}: {title(kernel.form, kernel.sizes, kernel.operations)}",
            *[f"    {line}  {line.text}".rstrip() for line in kernel.lines],
            f"  {scaled(kernel.bytes, 'B')}, {scaled(kernel.flops, 'FLOP')}",
            f"  {fate}: {kernel.reason}",
            f"  {short_key(kernel.key)}: {kernel.cache_note}",
            *[f"  runs again as {_numbers(tuple(others))}"] * bool(others),
        ]


def _numbers(kernels: tuple[int, ...]) -> str:
    more = f" and {len(kernels) - _LISTED_READERS} more" * (len(kernels) > _LISTED_READERS)
    return f"kernel{'s' * (len(kernels) > 1)} {', '.join(map(str, kernels[:_LISTED_READERS]))}{more}"
