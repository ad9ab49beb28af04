"""A pytest plugin that refuses the stand-in driver, which the tests take wherever they find no GPU."""

import pytest

import stand_in


def pytest_sessionstart() -> None:
    if stand_in.ensure() is not None:
        raise pytest.UsageError("the tests found no GPU, and would have run on the stand-in driver")
