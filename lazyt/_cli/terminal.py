"""All that the commands read from or write to a terminal. Entries and archives come from anywhere, so their
control characters are shown as escapes."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn, TextIO

from lazyt._core.sites import printable


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{self.prog}: error: {message}; see `{self.prog} --help`")
        sys.exit(2)

    def add_commands(self) -> Callable[[str, Callable[..., int] | str], Parser]:
        """Gives a function that declares a command, by the function that runs it or by the help of a group.

        A command's function takes the arguments by name, and its docstring is the help.
        """
        commands = self.add_subparsers(title="commands", metavar="COMMAND", required=True)

        def declare(name: str, run: Callable[..., int] | str) -> Parser:
            text = run if isinstance(run, str) else run.__doc__ or ""
            parser = commands.add_parser(name, help=text.partition("\n")[0], description=text)
            if callable(run):
                parser.set_defaults(run=run)
            return parser

        return declare


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(text: str) -> None:
    """Keeps line breaks and tabs."""
    for line in text.removesuffix("\n").split("\n"):
        _write(sys.stdout, "\t".join(map(printable, line.split("\t"))))


def complain(line: str) -> None:
    _write(sys.stderr, printable(line))


def table(rows: Iterable[Sequence[str]], headers: Sequence[str] = (), right: Sequence[str] = ()) -> None:
    """Plain columns, the same in a pipe as on a terminal. `right` names those that hold quantities."""
    from tabulate import tabulate

    cells = [[printable(cell) for cell in row] for row in rows]
    sides = ["right" if header in right else "left" for header in headers]
    # A key such as 123456789e01 must not be read as a number.
    say(tabulate(cells, headers, "plain", disable_numparse=True, colalign=sides or None))
