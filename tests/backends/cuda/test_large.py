"""Tensors whose counters nearly fill 32 bits, or pass them. The interpreter runs only the last blocks."""

import pytest

import lazyt
from engine import normal, same
from lazyt._core import primitives
from lazyt.ir import layout
from ptx.launch import Launch, Wave
from ptx.memory import Region

pytestmark = pytest.mark.usefixtures("on_gpu")

PROGRAMS = {
    "transposition": lambda x: x.mT.contiguous(),
    "resident rows": lambda x: x - x.amax(2, keepdim=True),
    "columns": lambda x: x.sum(1),
    "scan": lambda x: x.cumsum(2),
    "product": lambda x: x @ x[-1],
}


@pytest.fixture(autouse=True)
def last_blocks_only(monkeypatch):
    monkeypatch.setattr(Launch, "waves", lambda launch: [Wave(launch, range(launch.grid[0])[-4:])])
    monkeypatch.setattr(Region, "is_all_written", property(lambda _: True, lambda *_: None), raising=False)
    yield
    lazyt.cuda.empty_cache()


@pytest.mark.parametrize("count", [1 << 20, (1 << 21) + 1], ids=["2^30", "past 2^31"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_last_elements_of_a_large_tensor(name, count):
    last = lazyt.tensor(normal(1, 32, 32).round(), device="cpu").half()
    x = primitives.uninitialised(layout.contiguous((count, 32, 32)), lazyt.half, lazyt.get_default_device())
    x[-1:] = last
    same(PROGRAMS[name](x.realize()).realize()[-1:], PROGRAMS[name](last).numpy())
