"""The `lazyt` command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

import lazyt
from lazyt import _demo


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lazyt", description="A lazy, graph-compiled tensor engine.")
    parser.add_argument("--version", action="version", version=f"lazyt {lazyt.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    demo = commands.add_parser("demo", help="follow a small computation from graph to machine code")
    demo.set_defaults(run=_demo.run)
    status: int = parser.parse_args(argv).run()
    return status
