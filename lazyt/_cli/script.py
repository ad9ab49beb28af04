"""`lazyt run`. This process becomes `python script.py`, so arguments, exits and signals are Python's own."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from lazyt._cli.sitecustomize import ENVIRONMENT


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] SCRIPT [ARGUMENT ...]"
    # One argument for both, or argparse would swallow a "--" that follows the script.
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a Python file, and its own arguments"
    )


def run(command: list[str]) -> int:
    """Run an unedited PyTorch script, with torch standing for lazyt."""
    if command in ([], ["--"]):
        raise ValueError("a script is required, as in `lazyt run train.py`")
    folder = str(Path(__file__).parent)
    if os.pathsep in folder:
        raise OSError(f"lazyt's folder, {folder}, cannot go on PYTHONPATH because of its {os.pathsep!r}")
    # Python then imports the sitecustomize.py beside this file, and so does each Python that it starts.
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": path, ENVIRONMENT: sys.prefix}
    os.execve(sys.executable, [sys.executable, *command], variables)
