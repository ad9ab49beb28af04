"""lazyt's public modules and classes, and their names."""

import importlib
import inspect
import pkgutil

import lazyt

# The rest of `backends`, and all of `ir`, is internal though no underscore says so.
SWITCHES = ("lazyt.backends", "lazyt.backends.cuda", "lazyt.backends.cudnn", "lazyt.backends.mps")


def _modules(package):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", ())):
        name = f"{package.__name__}.{found.name}"
        is_internal = name.startswith(("lazyt.backends", "lazyt.ir")) and name not in SWITCHES
        if not found.name.startswith("_") and not is_internal:
            yield from _modules(importlib.import_module(name))


MODULES = {module.__name__: module for module in _modules(lazyt)}


def names_of(owner):
    """What completion offers."""
    return sorted((name for name in dir(owner) if not name.startswith("_")), key=lambda n: (n.lower(), n))


def is_operation(owner, name):
    member = inspect.getattr_static(owner, name, None)
    return inspect.isfunction(member) or isinstance(member, property)
