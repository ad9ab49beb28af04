"""The `lazyt` command. It exits with 0, with 1 after a failure, and with 2 if it was used wrongly."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

import lazyt
from lazyt._cli import cache_commands, demo, report, script
from lazyt._cli.terminal import Parser, complain


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="lazyt", description="A lazy, graph-compiled tensor engine.")
    parser.add_argument("--version", action="version", version=f"lazyt {lazyt.__version__}")
    commands = parser.add_commands()
    commands("demo", demo.run)
    commands("info", report.run)
    script.declare(commands("run", script.run))
    cache_commands.declare(commands("cache", "Inspect and manage the compile cache."))
    return parser


def _run(argv: Sequence[str] | None) -> int:
    try:
        arguments = vars(_parser().parse_args(argv))
        status: int = arguments.pop("run")(**arguments)
    finally:
        sys.stdout.flush()  # now, while a closed pipe can still be caught
    return status


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(argv)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python flushes stdout again at exit, so send that nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (lazyt.LazytError, OSError, ValueError) as error:
        complain(f"lazyt: error: {error}")
        return 2 if isinstance(error, ValueError) else 1
    except KeyboardInterrupt:
        return 130
