import pytest

import lazyt
from lazyt._core import plans
from lazyt.backends.cuda import kernels


@pytest.fixture
def replanning():
    """For a test that changes how designs are chosen."""
    plans._bound.cache_clear()
    yield
    plans._bound.cache_clear()


@pytest.fixture
def designs(gpu, monkeypatch, replanning):
    """The designs that the test's kernels get."""
    found, choose = [], kernels.choose

    def recording(*arguments):
        found.append(choose(*arguments)[0].design)
        return choose(*arguments)

    monkeypatch.setattr(kernels, "choose", recording)
    return found


@pytest.fixture(params=["float32", "float64", "float16", "bfloat16", "tf32"])
def precision(request, monkeypatch):
    monkeypatch.setattr(lazyt.backends.cuda.matmul, "allow_tf32", request.param == "tf32")
    return request.param
