"""Checks of the collectives, which every rank runs in one launch. A failure on any rank ends the job."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import numpy as np
import pytest

import lazyt
import lazyt.distributed as dist
import stand_in
from lazyt.distributed import ReduceOp, _world
from lazyt.ir import dtypes

dist.init_process_group("mpi", timeout=timedelta(seconds=120))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
REFERENCES = {
    ReduceOp.SUM: np.add.reduce,
    ReduceOp.AVG: lambda rows: np.mean(rows, 0),
    ReduceOp.PRODUCT: np.multiply.reduce,
    ReduceOp.MIN: np.minimum.reduce,
    ReduceOp.MAX: np.maximum.reduce,
    ReduceOp.BAND: np.bitwise_and.reduce,
    ReduceOp.BOR: np.bitwise_or.reduce,
    ReduceOp.BXOR: np.bitwise_xor.reduce,
}


def check_ranks_share_the_cores():
    assert lazyt.get_num_threads() == max(1, len(os.sched_getaffinity(0)) // SIZE)


def check_every_dtype_and_operation():
    for dtype in dtypes.ALL:
        rows = np.array([[0, 3, 0, 5], [0, 0, 6, 3]]) * (1 + 2j if dtype.is_complex else 1)
        rows = rows != 0 if dtype is lazyt.bool else rows
        everyone = lazyt.tensor(rows, dtype=dtype)
        refused = set()
        for op, reference in REFERENCES.items():
            x = lazyt.tensor(rows[RANK], dtype=dtype)
            try:
                dist.all_reduce(x, op)
            except lazyt.DTypeError:
                refused.add(op.name)
            else:
                expected = reference(rows).astype(bool) if dtype is lazyt.bool else reference(rows)
                assert (x.dtype, x.tolist()) == (dtype, expected.tolist()), (dtype, op)
        bits = {"BAND", "BOR", "BXOR"}
        unordered = bits | {"MIN", "MAX", "PRODUCT"}
        assert refused == (unordered if dtype.is_complex else bits if dtype.is_floating_point else {"AVG"})

        gathered = lazyt.tensor(rows * 0, dtype=dtype)
        dist.all_gather_into_tensor(gathered, everyone[RANK])
        assert gathered.tolist() == rows.tolist()
        x = lazyt.tensor(rows[RANK], dtype=dtype)
        dist.broadcast(x, src=1)
        assert x.tolist() == rows[1].tolist()


def check_any_byte_but_zero_is_true():
    for op, expected in (ReduceOp.MIN, True), (ReduceOp.BAND, True), (ReduceOp.BXOR, False):
        x = lazyt.from_numpy(np.uint8([1 + RANK]).view(bool))
        dist.all_reduce(x, op)
        assert x.tolist() == [expected]


def check_halves_do_not_overflow_on_the_way_and_nan_wins():
    x = lazyt.full((4,), 60000, dtype=lazyt.float16)
    dist.all_reduce(x, ReduceOp.AVG)
    assert x.tolist() == [60000] * 4
    for op, last in (ReduceOp.MIN, 0), (ReduceOp.MAX, 1):
        x = lazyt.tensor([[np.nan, 1, 0], [1, np.nan, 1]][RANK])
        dist.all_reduce(x, op)
        np.testing.assert_equal(x.tolist(), [np.nan, np.nan, last])


def check_views_pending_work_and_shared_memory():
    base = lazyt.arange(12.0).view(3, 4) + RANK
    before = base * 1
    # The ranks' strides need not agree.
    view = base.t()[1::2] if RANK else base[:, 1::2].t().contiguous()
    assert dist.all_reduce(view, async_op=True).wait()
    expected = np.arange(12.0).reshape(3, 4) + RANK
    assert before.tolist() == expected.tolist()
    assert view.tolist() == [[3, 11, 19], [7, 15, 23]]
    if RANK:
        expected[:, 1::2] = expected[:, 1::2] * 2 - 1
    assert base.tolist() == expected.tolist()

    array = np.full(3, RANK + 1.0)
    dist.reduce(lazyt.from_numpy(array), dst=1)
    assert array.tolist() == [3 if RANK else 1] * 3

    selection = before[before > 9 + RANK]
    dist.all_reduce(selection)
    assert selection.tolist() == [21, 23]

    leaf = lazyt.tensor(RANK + 1.0, requires_grad=True)
    dist.all_reduce(leaf)
    assert (leaf.item(), leaf.is_leaf) == (3, True)


def check_gathering():
    parts = [lazyt.zeros(2, 3) for _ in range(SIZE)]
    dist.all_gather(parts, lazyt.tensor(RANK + 1.0).expand(2, 3))
    assert [part.tolist() for part in parts] == [[[1] * 3] * 2, [[2] * 3] * 2]
    whole = lazyt.full((4,), RANK + 5)
    dist.all_gather_into_tensor(whole, whole[2 * RANK : 2 * RANK + 2])
    assert whole.tolist() == [5, 5, 6, 6]
    dist.all_gather_into_tensor(whole[:2], lazyt.tensor(RANK))
    assert whole.tolist() == [0, 1, 6, 6]
    empty = lazyt.zeros(0, 3)
    dist.all_reduce(empty, ReduceOp.MAX)
    dist.broadcast(empty, 0)
    dist.all_gather([empty, empty], empty)


def check_large_tensors_go_in_pieces():
    with mock.patch.object(_world, "PIECE_BYTES", 16):
        x, gathered = lazyt.arange(11.0) + RANK, lazyt.zeros(2, 11)
        dist.all_gather_into_tensor(gathered, x)
        assert gathered.tolist() == [list(range(11)), list(range(1, 12))]
        dist.reduce(x, 0)
        dist.broadcast(x, 0)
        dist.all_reduce(x)
        assert x.tolist() == list(range(2, 46, 4))


def check_disagreement_is_an_error_on_every_rank():
    x = lazyt.ones(2, 3)
    calls = {
        r"rank 0 is at all_reduce\(float32 \(2, 3\), SUM\); rank 1 is at barrier": (
            lambda: dist.barrier() if RANK else dist.all_reduce(x)
        ),
        r"\(2, 3\).*\(3, 2\)": lambda: dist.all_reduce(x.t() if RANK else x),
        "float32.*int32": lambda: dist.broadcast(x.int() if RANK else x, 0),
        "SUM.*MAX": lambda: dist.all_reduce(x, ReduceOp.MAX if RANK else ReduceOp.SUM),
        "src=0.*src=1": lambda: dist.broadcast(x, RANK),
        "dst=0.*dst=1": lambda: dist.reduce(x, RANK),
    }
    for message, call in calls.items():
        with pytest.raises(dist.DistError, match=f"the ranks disagree: .*{message}"):
            call()
    dist.all_reduce(x)
    assert x.tolist() == [[2] * 3] * 2


def check_jit_never_skips_a_collective():
    total = lazyt.zeros(3)

    @lazyt.jit
    def add(x):
        total.add_(1)
        x.mul_(2)
        dist.all_reduce(x)
        total.add_(x)
        return x

    for turn in range(3):
        x = lazyt.full((3,), float(turn + RANK))
        assert add(x) is x and x.tolist() == [4 * turn + 2] * 3
    assert total.tolist() == [21] * 3


def check_a_gpu_and_a_cpu_can_talk():
    if RANK:
        stand_in.ensure()
    device = "cuda" if RANK else "cpu"
    x, gathered = lazyt.tensor([1.0 + RANK, 4.0], device=device), lazyt.zeros(4, device=device)
    dist.all_gather_into_tensor(gathered, x)
    dist.all_reduce(x)
    assert (x.device.type, x.tolist(), gathered.tolist()) == (device, [3, 8], [1, 4, 2, 4])


def check_threads_take_turns():
    with ThreadPoolExecutor(1) as other:
        other.submit(dist.barrier).result()
        with dist.group.WORLD._meeting("transfer"), pytest.raises(dist.DistError, match="another thread"):
            other.submit(dist.barrier).result()
    dist.barrier()


def check_a_forked_child_stays_away_from_mpi():
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        is_refused = False
        try:
            with pytest.raises(dist.DistError, match="forked"):
                dist.barrier()
            is_refused = True
            dist.group.WORLD._world._leave()  # as its exit would
            dist.group.WORLD._world._abort()  # and an uncaught exception
        finally:
            os._exit(not is_refused)
    assert os.waitpid(child, 0)[1] == 0
    dist.barrier()


def check_a_failed_transfer_is_never_mistaken_for_the_next():
    world = dist.group.WORLD._world
    with mock.patch.object(world, "_is_in_step", True):  # both ranks fail alike, so they may go on
        with (
            pytest.raises(dist.DistError, match="transfer: MPI failed"),
            world.collective("transfer", "", 60),
        ):
            world.broadcast(np.zeros(1), root=SIZE)
        with pytest.raises(dist.DistError, match="out of step"):
            dist.barrier()


def check_a_group_can_be_made_again():
    dist.destroy_process_group()
    dist.init_process_group(rank=RANK, world_size=SIZE, timeout=timedelta(seconds=120))
    dist.barrier()


def check_a_rank_that_exits_is_noticed():
    for _ in range(2 * RANK):
        with pytest.raises(dist.DistError, match="barrier: rank 0 has exited"):
            dist.barrier()


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
print("passed")
