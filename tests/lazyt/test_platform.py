import runpy
import sys
from types import SimpleNamespace

import pytest

from engine import run_python
from lazyt import _platform


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("implementation", SimpleNamespace(**vars(sys.implementation) | {"name": "pypy"}), "CPython.* pypy"),
        ("abiflags", "t", "the GIL.* free-threaded"),
        ("maxsize", 2**31 - 1, "64-bit.* 32-bit"),
    ],
)
def test_an_unsupported_python_is_refused(name, value, message, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ImportError, match=message):
        patch.setattr(sys, name, value)
        runpy.run_path(_platform.__file__)


def test_windows_is_refused_before_anything_misses_posix():
    script = """
        import os, sys
        del os.fork, os.register_at_fork, os.geteuid
        sys.platform = "win32"
        try:
            import lazyt
        except ImportError as error:
            print(error)
    """
    assert run_python(script).startswith("lazyt needs a POSIX system such as Linux, but this one is win32.")
