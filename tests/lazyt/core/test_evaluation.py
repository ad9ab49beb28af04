"""Laziness, data errors, interrupts and the budget of pending work."""

import inspect

import numpy as np
import pytest

import lazyt
from engine import counting, kernels, run_python
from lazyt._core import budget, recording
from lazyt.backends.cpu.runtime import Runtime


def test_nothing_runs_until_a_value_is_needed():
    with counting() as grown:
        result = (lazyt.arange(6.0).view(2, 3).exp() @ lazyt.ones(3, 2)).softmax(0)
        assert (result.shape, result.dtype, result.is_realized) == ((2, 2), lazyt.float32, False)
    assert grown.kernels_launched == 0
    assert result.realize() is result
    assert result.is_realized
    assert kernels(result) == 0


def test_an_ordinary_realize_imports_neither_networkx_nor_torch():
    script = """
        import sys, lazyt
        lazyt.ones(3).softmax(0).tolist()
        print({"networkx", "torch"} & set(sys.modules))
    """
    assert run_python(script) == "set()"


def test_a_data_error_names_the_line_and_raises_at_every_read():
    picked, line = lazyt.arange(5)[lazyt.tensor([1, 7])], inspect.currentframe().f_lineno
    first = picked[0] + 1  # the check covers the whole operation
    for _ in range(2):
        with pytest.raises(IndexError, match=rf"7.*test_evaluation\.py:{line}\)"):
            first.item()


def test_the_first_error_in_program_order_is_raised_and_other_results_survive():
    x = lazyt.arange(5)
    quotient, picked, fine = x // x, x[x + 9], x * 2
    with pytest.raises(RuntimeError, match=r"(?i)zero"):
        lazyt.realize(fine, picked, quotient)
    assert fine.is_realized
    assert fine.tolist() == [0, 2, 4, 6, 8]


@pytest.mark.parametrize("region", [slice(None), slice(1, 3)], ids=["whole", "part"])
def test_each_failed_write_raises_once_and_leaves_the_old_values(region):
    x, y, bad = lazyt.arange(4), lazyt.arange(4), lazyt.arange(9)[lazyt.tensor([99])]
    x[region] = y[region] = bad
    for each in (x, y):
        each[0] += 10
        with pytest.raises(IndexError):
            each.tolist()
        assert each.tolist() == [10, 1, 2, 3]


def test_a_failed_write_to_shared_memory_raises_at_the_call():
    array = np.arange(4)
    x = lazyt.from_numpy(array)
    with pytest.raises(IndexError):
        x[lazyt.tensor([0, 9])] = 7
    with pytest.raises(IndexError):
        x[1:] = lazyt.arange(9)[lazyt.tensor([99])]
    assert x.tolist() == array.tolist() == [0, 1, 2, 3]


def test_a_loop_of_failing_writes_keeps_only_its_first_failures():
    x, bad = lazyt.zeros(3), lazyt.tensor([7])
    for _ in range(3 * recording.MAX_CHECKS):
        x[bad] = 1
    assert len(recording.read(x).checks) <= recording.MAX_CHECKS
    with pytest.raises(IndexError):
        x.realize()


def test_a_loop_of_checked_operations_that_never_reads_still_reports_its_first_error():
    table, total = lazyt.arange(100), lazyt.zeros(1, dtype=lazyt.int64)
    for index in range(600):
        total = total + table[lazyt.tensor([index])]
    with pytest.raises(IndexError, match="index 100 "):
        total.item()


@pytest.mark.parametrize("has_run", [False, True])
def test_an_interrupt_around_the_native_call_applies_a_write_exactly_once(monkeypatch, has_run):
    x, run = lazyt.zeros(100).realize(), Runtime.run

    def interrupted(*arguments):
        if has_run:
            run(*arguments)
        raise KeyboardInterrupt

    x[3:5] += 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runtime, "run", interrupted)
        x.realize()
    assert x.sum().item() == 2


def test_pending_nodes_are_bounded():
    x = lazyt.zeros(3)
    for _ in range(20_000):
        x = x + 1
    assert lazyt.dump(x).count("\n") <= 2 * budget.MAX_NODES
    assert x.tolist() == [20_000] * 3


def test_bytes_held_by_pending_work_are_bounded():
    batch, total = np.ones(1 << 22, np.float32), lazyt.zeros(())
    with counting() as grown:
        for _ in range(60):  # a gigabyte in all
            total = total + lazyt.tensor(batch).mean()
    assert grown.peak_bytes <= 512 << 20
    assert total.item() == 60


def test_results_that_nothing_reads_do_not_pin_their_inputs_without_bound():
    batch = np.ones(1 << 22, np.float32)
    with counting() as grown:
        losses = [(lazyt.tensor(batch) * 2).mean() + step for step in range(60)]
    assert grown.peak_bytes <= 512 << 20
    assert [loss.item() for loss in losses] == list(range(2, 62))


def test_combining_many_old_pending_values_takes_few_walks(monkeypatch):
    walked, postpone = [], budget._postpone
    monkeypatch.setattr(budget, "_postpone", lambda node: walked.append(postpone(node)) or walked[-1])
    x = lazyt.ones(3, dtype=lazyt.int64).realize()
    total = sum([(x * n + 1) * 2 for n in range(3000)])
    assert sum(walked) < 20 * 3000 * 7
    assert total.tolist() == [3000 * 3001] * 3
