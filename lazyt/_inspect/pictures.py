"""DOT text that can draw itself, in a notebook or into a file."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lazyt._core.watching import Snapshot
from lazyt._inspect import dot
from lazyt._inspect.flow import flow_of
from lazyt.ir.errors import LazytError

_FULL_ARROWS = 300  # beyond which nobody can follow a picture of every operation
_FULL_SECONDS, _OVERVIEW_SECONDS = 5, 20  # limits: most layouts take a fraction of a second
_FORMATS = (".svg", ".png", ".pdf")
_INSTALL = "drawing needs Graphviz: pip install 'pygraphviz>=2'"

# Graphviz cannot be interrupted, and aborts on some graphs, so it gets a process of its own.
_DRAW = """
import sys, pygraphviz
graph = pygraphviz.AGraph().from_string(sys.stdin.buffer.read())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""


class Picture(str):
    """A graph in the DOT language. A notebook draws it, and so does `save`.

    The text has every operation. A drawing of a large graph has one box for each kernel.
    """

    _drawable: list[str]  # the DOT texts to try, the most detailed first
    _excuse = ""  # why the notebook got no picture

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw into a file whose name ends in .svg, .png or .pdf."""
        suffix = Path(path).suffix.lower()
        if suffix not in _FORMATS:
            raise ValueError(f"save: {os.fspath(path)!r} must end in one of {', '.join(_FORMATS)}")
        Path(path).write_bytes(self._draw(suffix[1:]))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        self._excuse = ""
        try:
            return {"image/svg+xml": self._draw("svg").decode()}
        except (ImportError, LazytError) as error:
            self._excuse = f"// {error}\n"
            return {}

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """IPython asks for this next. From a subclass of str it takes no plain text in the bundle."""
        printer.text(self._excuse + self._drawable[0])

    def _draw(self, format: str) -> bytes:
        if importlib.util.find_spec("pygraphviz") is None:
            raise ModuleNotFoundError(_INSTALL, name="pygraphviz")
        *detailed, overview = self._drawable
        for text in detailed:
            with suppress(LazytError):
                return _graphviz(text, format, _FULL_SECONDS)
        return _graphviz(overview, format, _OVERVIEW_SECONDS)


def picture_of(snapshots: Sequence[Snapshot], caption: str = "") -> Picture:
    flow = flow_of(snapshots)
    text = dot.in_full(flow, caption)
    picture = Picture(text)
    picture._drawable = [text] * (len(flow.arrows) <= _FULL_ARROWS) + [dot.overview(flow)]
    return picture


def _graphviz(text: str, format: str, seconds: float) -> bytes:
    command = [sys.executable, "-P", "-c", _DRAW, format]  # -P: no module comes from the current folder
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise LazytError(f"Graphviz found no layout in {seconds} s: dump less work at a time") from None
    if done.returncode != 0:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise LazytError(f"Graphviz failed with status {done.returncode}: {last_words}")
    return done.stdout
