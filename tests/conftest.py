import os
import shutil
import tempfile

import pytest

import lazyt


def pytest_configure(config):
    """Keep out of the user's cache. Parallel workers inherit the folder, and so share their kernels."""
    if "LAZYT_CACHE_DIR" not in os.environ:
        folder = os.environ["LAZYT_CACHE_DIR"] = tempfile.mkdtemp(prefix="lazyt-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder))


@pytest.fixture(autouse=True)
def verified_plans(monkeypatch):
    """Every plan that any test makes goes through the verifier."""
    from lazyt._core import plans
    from lazyt.ir import pipeline, program, verify
    from lazyt.ir.simplify import simplify

    make_plan = plans.make_plan

    def checked(specs, wiring, roles, *rest):
        values = program.from_graph(specs, wiring, roles)
        verify.verify_program(values)
        verify.verify_program(simplify(values))
        verify.verify_schedule(values, pipeline.schedule(values))
        return make_plan(specs, wiring, roles, *rest)

    monkeypatch.setattr(plans, "make_plan", checked)


@pytest.fixture
def thread_count():
    """Gives `set_num_threads`, and restores the count afterwards."""
    before = lazyt.get_num_threads()
    yield lazyt.set_num_threads
    lazyt.set_num_threads(before)
