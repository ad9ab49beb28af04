"""Divergence, warp operations, atomics and asynchronous copies, against loops over single threads."""

import numpy as np
import pytest

from ptx import Memory, Module

POISON = 0x7FFA7FFA
LOAD = "mad.wide.u32 %d0, %index, 4, %base0; ld.global.u32 %r0, [%d0];"
STORE = "st.global.u32 [%d0], %r0;"


@pytest.fixture
def transform(wrap, launch):
    """Runs lines that change %r0, which holds each thread's element of an array."""

    def run(body, values, *others, threads=64, declarations=""):
        values = np.array(values, np.uint32)
        text = wrap(LOAD + body + STORE, 1 + len(others), declarations=declarations)
        run.report = launch(text, values, *others, blocks=len(values) // threads, threads=threads)
        return values.tolist()

    return run


def collatz_steps(number):
    return 0 if number == 1 else 1 + collatz_steps(3 * number + 1 if number % 2 else number // 2)


def test_threads_meet_again_whatever_the_order_of_blocks(transform):
    body = """
        mov.u32 %r1, 0; bra test;
    done:  xor.b32 %r1, %r1, 0; shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bra end;
    latch: add.u32 %r1, %r1, 1;
    test:  setp.eq.u32 %p0, %r0, 1; @%p0 bra done;
        and.b32 %r2, %r0, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra odd;
        shr.u32 %r0, %r0, 1; bra latch;
    odd:   mad.lo.s32 %r0, %r0, 3, 1; bra latch;
    end:
    """
    steps = [collatz_steps(number) for number in range(1, 129)]
    assert transform(body, range(1, 129)) == [steps[place ^ 1] for place in range(128)]
    # They meet at the end of every turn, and leave the loop together.
    assert transform.report.count("add.u32") == np.reshape(steps, (4, 32)).max(axis=1).sum()
    assert transform.report.count("xor") == 4


def test_a_barrier_holds_threads_that_come_a_turn_early(transform):
    body = """
        mov.u32 %r1, tile; mad.lo.u32 %r2, %thread, 4, %r1;
        xor.b32 %r3, %thread, 63; mad.lo.u32 %r3, %r3, 4, %r1;
        mov.u32 %r4, 0; setp.lt.u32 %p0, %thread, 5;
    turn: bar.sync 0; st.shared.u32 [%r2], %r0; bar.sync 0; ld.shared.u32 %r0, [%r3];
        add.u32 %r4, %r4, 1; setp.eq.u32 %p1, %r4, 3; @%p1 bra end; @%p0 bra turn;
        add.u32 %r0, %r0, 1000; bra turn;
    end:
    """
    expected = np.arange(128).reshape(2, 64)
    for _ in range(2):
        expected = expected[:, ::-1] + 1000 * (np.arange(64) >= 5)
    actual = transform(body, range(128), declarations=".shared .b32 tile[64];")
    assert actual == expected[:, ::-1].ravel().tolist()


def test_blocks_pass_different_numbers_of_barriers(transform):
    body = """
        mov.u32 %r1, 0;
    turn: setp.gt.u32 %p0, %r0, %r1; bar.red.popc.u32 %r2, 0, %p0; add.u32 %r1, %r1, 1;
        setp.gt.u32 %p1, %r2, 0; @%p1 bra turn; mov.u32 %r0, %r1;
    """
    assert transform(body, [3] * 63 + [5] + [1] * 64) == [6] * 64 + [2] * 64


def test_an_unwritten_register_holds_poison(transform):
    assert transform("setp.eq.u32 %p0, %r0, 1; @%p0 mov.u32 %r1, 7; mov.u32 %r0, %r1;", [0, 1] * 32) == (
        [POISON, 7] * 32
    )


def test_every_thread_of_a_grid_knows_its_place(wrap):
    grid, block = (5, 7, 9), (10, 3, 2)  # more threads than run at once
    lines = ["mov.u32 %r0, 0;"]
    for name in (f"{stem}.{axis}" for stem in ("ctaid", "tid") for axis in "zyx"):
        lines.append(f"mov.u32 %r1, %n{name}; mov.u32 %r2, %{name}; mad.lo.u32 %r0, %r0, %r1, %r2;")
    lines.append("mad.wide.u32 %d0, %r0, 4, %base0; mov.u32 %r0, %laneid;" + STORE)
    memory, count = Memory(), np.prod(grid + block)
    address = memory.allocate(4 * count)
    Module(wrap("\n".join(lines), 1), memory).launch(
        "kernel", grid, block, 0, [address.to_bytes(8, "little")]
    )
    np.testing.assert_array_equal(
        np.frombuffer(memory.read(address, 4 * count), "u4"), np.arange(count) % 60 % 32
    )


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_shuffles_keep_to_their_segment(transform, mode, width):
    control = (32 - width) << 8 | (0 if mode == "up" else 31)  # as CUDA's __shfl_sync family sets it
    body = f"shfl.sync.{mode}.b32 %r0|%p0, %r0, 3, {control}, -1; @!%p0 add.u32 %r0, %r0, 1000;"
    expected = []
    for thread in range(64):
        start, lane = thread - thread % width, thread % width
        partner = {"up": lane - 3, "down": lane + 3, "bfly": lane ^ 3, "idx": 3}[mode]
        expected.append(start + partner if 0 <= partner < width else thread + 1000)
    assert transform(body, range(64)) == expected


def test_a_shuffle_from_an_absent_lane_gives_poison(transform):
    actual = transform("shfl.sync.down.b32 %r0, %r0, 4, 31, -1;", range(40), threads=40)
    assert actual[32:] == [36, 37, 38, 39] + [POISON] * 4


EXCHANGES = {
    "vote.sync.ballot.b32 %r0, %p0": lambda own, peers: sum((value > 0) << lane for lane, value in peers),
    "vote.sync.any.pred %p1, !%p0": lambda own, peers: any(value == 0 for _, value in peers),
    "vote.sync.all.pred %p1, %p0": lambda own, peers: all(value for _, value in peers),
    "vote.sync.uni.pred %p1, %p0": lambda own, peers: len({value > 0 for _, value in peers}) == 1,
    "match.any.sync.b32 %r0, %r0": lambda own, peers: sum((value == own) << lane for lane, value in peers),
    "match.any.sync.b64 %r0, %d1": lambda own, peers: sum((value == own) << lane for lane, value in peers),
    "redux.sync.add.s32 %r0, %r0": lambda own, peers: sum(value for _, value in peers),
    "redux.sync.min.u32 %r0, %r0": lambda own, peers: min(value for _, value in peers),
}


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize("exchange", EXCHANGES)
def test_exchanges_among_members(transform, exchange, width):
    values = np.random.default_rng(0).integers(0, 9, 64).tolist() + [0] * 32 + [2] * 24
    body = (
        f"""
        mov.u32 %r1, %laneid; and.b32 %r1, %r1, {-width}; shl.b32 %r1, {2**width - 1}, %r1;
        setp.ne.u32 %p0, %r0, 0; mov.b64 %d1, {{%block, %r0}}; {exchange}, %r1;
    """
        + "selp.u32 %r0, 1, 0, %p1;" * ("%p1" in exchange)
    )
    expected = []
    for thread, own in enumerate(values):
        peers = [(peer % 32, value) for peer, value in enumerate(values) if peer // width == thread // width]
        expected.append(EXCHANGES[exchange](own, peers))
    assert transform(body, values, threads=120) == expected


@pytest.mark.parametrize(
    ("operation", "update"),
    [
        ("add.u32 %r0, [%d1], %r0", lambda old, new: (old + new) % 2**32),
        ("max.s32 %r0, [%d1], %r0", lambda old, new: max(old, new, key=lambda bits: bits ^ 2**31)),
        ("min.u32 %r0, [%d1], %r0", min),
        ("or.b32 %r0, [%d1], %r0", lambda old, new: old | new),
        ("exch.b32 %r0, [%d1], %r0", lambda old, new: new),
        ("cas.b32 %r0, [%d1], 1000, %r0", lambda old, new: new if old == 1000 else old),
    ],
)
def test_atomics_take_turns(transform, operation, update):
    values = np.random.default_rng(0).integers(0, 2**32, 128).tolist()
    cells, expected_cells, expected = np.full(4, 1000, np.uint32), [1000] * 4, []
    for value in values:
        expected.append(expected_cells[value % 4])
        expected_cells[value % 4] = update(expected[-1], value)
    body = f"and.b32 %r1, %r0, 3; mad.wide.u32 %d1, %r1, 4, %base1; atom.global.{operation};"
    assert (transform(body, values, cells), cells.tolist()) == (expected, expected_cells)


def test_a_short_copy_reads_no_further_and_fills_with_zeros(transform):
    body = """
        mov.u32 %r1, tile; mad.lo.u32 %r1, %thread, 4, %r1; mad.wide.u32 %d1, %thread, 4, %base1;
        cp.async.ca.shared.global [%r1], [%d1], 4, %r0; cp.async.wait_all; ld.shared.u32 %r0, [%r1];
    """
    source = np.full(11, 0x11, np.uint8)
    actual = transform(body, [4, 1, 3, 0], source, threads=4, declarations=".shared .b32 tile[4];")
    assert actual == [0x11111111, 0x11, 0x111111, 0]


@pytest.mark.parametrize("suffix", ["", ".trans"])
def test_ldmatrix_ignores_the_addresses_of_spare_lanes(transform, suffix):
    body = f"""
        mov.u32 %r1, tile; mad.lo.u32 %r2, %thread, 4, %r1; st.shared.u32 [%r2], %r0; bar.warp.sync -1;
        mad.lo.u32 %r2, %thread, 16, %r1; ldmatrix.sync.aligned.m8n8.x1{suffix}.shared.b16 {{%r0}}, [%r2];
    """
    tile = np.arange(64, dtype=np.uint16).reshape(8, 8)
    actual = transform(
        body, tile.view(np.uint32).ravel(), threads=32, declarations=".shared .align 16 .b8 tile[128];"
    )
    assert actual == (tile.T.copy() if suffix else tile).view(np.uint32).ravel().tolist()


@pytest.mark.parametrize("seed", range(10))
def test_any_control_flow_gives_what_each_thread_would_get_alone(transform, seed):
    rng, count = np.random.default_rng(seed), 8
    # Each block changes a register, spends some of %r4, and picks one of two blocks by a bit of the result.
    blocks = [
        (*rng.integers(4, size=3).tolist(), *rng.integers(count, size=2).tolist()) for _ in range(count)
    ]
    body = "mov.u32 %r1, 1; mov.u32 %r2, 2; mov.u32 %r3, 3; and.b32 %r4, %r0, 31;"
    for number, (target, a, b, taken, following) in enumerate(blocks):
        body += f"""
        at{number}: setp.eq.u32 %p0, %r4, 0; @%p0 bra end; sub.u32 %r4, %r4, 1;
            mad.lo.u32 %r5, %r{a}, 40503, %r{b}; add.u32 %r{target}, %r5, %r4;
            and.b32 %r5, %r{target}, 64; setp.eq.u32 %p1, %r5, 0; @!%p1 bra at{taken}; bra at{following};
        """
    body += "end: xor.b32 %r0, %r0, %r1; xor.b32 %r0, %r0, %r2; xor.b32 %r0, %r0, %r3;"

    def alone(value):
        registers, number = [value, 1, 2, 3], 0
        for fuel in reversed(range(value & 31)):
            target, a, b, taken, following = blocks[number]
            registers[target] = (registers[a] * 40503 + registers[b] + fuel) % 2**32
            number = taken if registers[target] & 64 else following
        return registers[0] ^ registers[1] ^ registers[2] ^ registers[3]

    values = rng.integers(2**32, size=128).tolist()
    assert transform(body, values) == [alone(value) for value in values]
