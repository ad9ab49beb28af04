"""Makes `torch` another name for lazyt. Python imports this at start-up in every process under `lazyt run`.

That reaches the workers of `multiprocessing` before they import the script. It imports no part of lazyt, so a
process that never asks for `torch` pays nothing.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

ENVIRONMENT = "LAZYT_RUN_PREFIX"  # the variable that names the Python environment of `lazyt run`
_FOLDER = os.path.dirname(__file__)


class TorchAsLazyt(Loader):
    """Answers every import of `torch` and its submodules, so that none reaches an installed PyTorch."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "lazyt":  # the one that ran the command, even if it is not installed
            return PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(_FOLDER))])
        if name.partition(".")[0] != "torch":
            return None
        if "._" in name or find_spec(_counterpart(name)) is None:  # private names agree only by chance
            message = f"No module named {name!r}: under `lazyt run` torch is lazyt, which lacks this module"
            raise ModuleNotFoundError(message, name=name)
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        # An import returns what it finds here afterwards, and leaves that module's name and spec alone.
        sys.modules[module.__name__] = importlib.import_module(_counterpart(module.__name__))


def _counterpart(name: str) -> str:
    return "lazyt" + name.removeprefix("torch")


def _install() -> None:
    if "torch" in sys.modules:
        print("lazyt: error: a .pth file has already imported PyTorch", file=sys.stderr, flush=True)
        os._exit(1)  # after an exception here, Python would go on to run the script
    sys.meta_path.insert(0, TorchAsLazyt())


def _step_aside() -> None:
    """Leave `sys.path` as it would have been, and run the sitecustomize that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden is not None and hidden.loader is not None:
        sys.modules["sitecustomize"] = module = module_from_spec(hidden)
        hidden.loader.exec_module(module)


if __name__ == "sitecustomize":
    if os.environ.get(ENVIRONMENT) == sys.prefix:  # another environment has its own packages
        _install()
    _step_aside()
