"""Writes a flow in Graphviz's DOT language, in full or as an overview with one box for each kernel."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from lazyt._core.sites import SourceLine, printable
from lazyt._inspect.flow import Arrow, Cluster, Flow, Step
from lazyt._inspect.units import counted, scaled
from lazyt.ir.device import CPU

_OVERVIEW_KERNELS = 400
_LONGEST_ARROW = 16  # in kernels passed. Graphviz routes an arrow past each, which could take quadratic time.
_LABEL_LINES, _TOOLTIP_LINES = 4, 16
_LABEL_WIDTH, _TOOLTIP_WIDTH = 48, 120  # characters of source code

_STYLE = [
    'graph [fontname="Helvetica" fontsize=10 labeljust=l labelloc=t nodesep=0.3 ranksep=0.25 tooltip=" "]',
    'node [fontname="Helvetica" fontsize=11 shape=box style="rounded,filled" color="#8a94a0" fillcolor=white'
    " height=0.3 width=0.5]",
    'edge [fontname="Helvetica" fontsize=9 color="#8a94a0" fontcolor="#39424e" arrowsize=0.6]',
]
_KERNEL = 'style="rounded,filled" color="#b4bfcc" fillcolor="#f1f4f8"'
_INPUT = 'style=filled color="#3b73b9" fillcolor="#d9e8fb"'
_RESULT = 'style=filled peripheries=2 color="#2f855a" fillcolor="#d5f2df"'
_CHECK = 'style=filled fontsize=9 fillcolor="#e8e8e8"'
_NOTES = 'shape=note style=filled fontsize=9 color="#d6cfa8" fillcolor="#fffbe6"'
_MEMORY = 'color="#39424e" penwidth=1.6'
_VIEW = 'style=dashed fontcolor="#a8500a"'


def in_full(flow: Flow, caption: str = "") -> str:
    statements = [f"{step.name} [{_label(step.text)} {_about(step)} {_INPUT}]" for step in flow.inputs]
    for cluster in flow.clusters:
        statements += _cluster(cluster)
    statements += map(_arrow, flow.arrows)
    for step in flow.results:
        statements += _outlet(step.name, step, "result", _RESULT)
    for step in flow.checks:
        statements += _outlet(step.name, step, "data check", _CHECK)
    return _digraph(statements, caption)


def overview(flow: Flow) -> str:
    """Of bounded size, however large the flow is."""
    shown = flow.clusters[:_OVERVIEW_KERNELS]
    reads: defaultdict[int | None, dict[Step, None]] = defaultdict(dict)
    for arrow in flow.arrows:
        if arrow.source.kernel != arrow.reader.kernel:
            reads[arrow.reader.kernel][arrow.source] = None
    statements = []
    for cluster in shown:
        operations = _shortened(", ".join(cluster.facts.operations), _LABEL_WIDTH)
        label = _label(_title(cluster), operations, *_notes(cluster))
        statements.append(f"k{cluster.number} [{label} {_details(cluster)} fontsize=10 {_KERNEL}]")
        statements += _reads(cluster.number, reads[cluster.number])
    for step in flow.results:
        if step.kernel in range(len(shown)):
            statements += _outlet(f"k{step.kernel}", step, "result", _RESULT)
    part = f"the first {len(shown)} of " * (len(shown) < len(flow.clusters))
    caption = (
        f"An overview of {part}{counted(len(flow.clusters), 'kernel')}. The DOT text has every operation."
    )
    return _digraph(statements, caption)


def _digraph(statements: list[str], caption: str) -> str:
    statements = [*_STYLE, *statements, *[_label(printable(caption))] * bool(caption)]
    return "\n  ".join(["digraph lazyt {", *statements]) + "\n}\n"


def _cluster(cluster: Cluster) -> list[str]:
    # The notes are a node, since arrows go round nodes but through a cluster's label.
    notes, details = f"notes{cluster.number}", _details(cluster)
    return [
        f"subgraph cluster_{cluster.number} {{",
        f"  graph [{_label(_title(cluster))} {details} {_KERNEL}]",
        *[f"  {step.name} [{_label(step.text)} {_about(step)}]" for step in cluster.steps],
        f"  {notes} [{_label(*_notes(cluster))} {details} {_NOTES}]",
        f"  {notes} -> {cluster.steps[0].name} [style=invis]",  # with minlen=0, Graphviz 14 can abort
        "}",
    ]


def _title(cluster: Cluster) -> str:
    device = f" on {cluster.device}" * (cluster.device is not CPU)
    return f"kernel {cluster.number}{device}: {cluster.facts.form}"


def _notes(cluster: Cluster) -> list[str]:
    lines = _listed([_cited(line, _LABEL_WIDTH) for line in cluster.lines], _LABEL_LINES)
    return [*lines, *textwrap.wrap(f"ends here: {cluster.reason}", _LABEL_WIDTH)]


def _details(cluster: Cluster) -> str:
    facts = cluster.facts
    lines = _listed([_cited(line, _TOOLTIP_WIDTH) for line in cluster.lines], _TOOLTIP_LINES)
    return _tooltip(facts.title, *lines, f"{scaled(facts.bytes, 'B')}, {scaled(facts.flops, 'FLOP')}")


def _about(step: Step) -> str:
    cited = [_cited(step.line, _TOOLTIP_WIDTH)] if step.line else []
    return _tooltip(f"%{step.position}: {step.type}", *cited)


def _arrow(arrow: Arrow) -> str:
    source, reader, view, details = arrow
    attributes = [
        _label(f" {source.type}", *[f" {view}"] * bool(view)),
        _tooltip(details),
    ]
    attributes += [_MEMORY] * (source.kernel != reader.kernel) + [_VIEW] * bool(view)
    if source.kernel not in (None, reader.kernel):
        attributes.append("minlen=2")  # room for the reader's notes, so that kernels stack up
    return f"{source.name} -> {reader.name} [{' '.join(attributes)}]"


def _outlet(source: str, step: Step, kind: str, style: str) -> Iterator[str]:
    yield f"out_{step.name} [{_label(f'{kind} %{step.position}')} {_about(step)} {style}]"
    yield f"{source} -> out_{step.name} [{_label(f' {step.type}')} {_MEMORY}]"


def _reads(number: int, sources: Iterable[Step]) -> Iterator[str]:
    """Arrows from the kernels nearby, and one box that lists all else that a kernel reads."""
    others = []
    for step in sources:
        if step.kernel is not None and number - step.kernel <= _LONGEST_ARROW:
            yield f"k{step.kernel} -> k{number} [{_label(f' {step.type}')} {_MEMORY}]"
        else:
            others.append(f"{'input' if step.kernel is None else f'from kernel {step.kernel}'}: {step.type}")
    if others:
        lines = [text + f" ({count} of them)" * (count > 1) for text, count in Counter(others).items()]
        yield f"in{number} [{_label(*_listed(lines, _LABEL_LINES))} fontsize=9 {_INPUT}]"
        yield f"in{number} -> k{number} [{_MEMORY}]"


def _cited(line: SourceLine, width: int) -> str:
    return f"{line} {_shortened(line.text, width)}".rstrip()


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _listed(lines: list[str], limit: int) -> list[str]:
    return lines if len(lines) <= limit else [*lines[: limit - 1], f"and {len(lines) - limit + 1} more"]


def _label(*lines: str) -> str:
    text = r"\l".join(map(_escaped, lines)) + r"\l" * (len(lines) > 1)  # \l ends a line that is flush left
    return f'label="{text}"'


def _tooltip(*lines: str) -> str:
    # Graphviz takes a tooltip's backslashes as escapes twice over.
    text = r"\n".join(_escaped(line.replace("\\", r"\\")) for line in lines)
    return f'tooltip="{text}"'


def _escaped(text: str) -> str:
    """In a quoted string, Graphviz expands HTML's entities as well as its own escapes, such as \\N."""
    return text.replace("&", "&amp;").replace("\\", r"\\").replace('"', r"\"")
