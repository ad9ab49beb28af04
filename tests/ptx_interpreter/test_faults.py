"""Each kind of fault, beside the nearest correct kernel."""

from itertools import combinations

import numpy as np
import pytest

from ptx import Fault, Kind, Memory, Module, races

TILE = ".shared .align 1024 .b8 tile[1024]; .shared .align 4 .b8 words[64];"
# A thread's own word, and its own 16 bytes, of global and of shared memory.
PLACES = """
mad.wide.u32 %d0, %index, 4, %base0;  mad.wide.u32 %d1, %index, 16, %base1;
mov.u32 %r0, tile;  mad.lo.u32 %r1, %thread, 16, %r0;  mad.lo.u32 %r0, %thread, 4, %r0;
"""
BARRIER, WARP_BARRIER = "bar.sync 0;", "bar.warp.sync -1;"
WRITE = "st.shared.u32 [%r0], %thread;"
READ_NEXT_LANE = "xor.b32 %r2, %r0, 4; ld.shared.u32 %r3, [%r2];"
READ_NEXT_WARP = "xor.b32 %r2, %r0, 128; ld.shared.u32 %r3, [%r2];"
COPY = "cp.async.cg.shared.global [%r1], [%d1], 16; cp.async.commit_group;"
READ_COPY, READ_NEXT_COPY = "ld.shared.u32 %r3, [%r1+12];", "xor.b32 %r2, %r1, 16; ld.shared.u32 %r3, [%r2];"
WAIT = "cp.async.wait_group 0;"
GLOBAL_WRITE = "st.global.u32 [%d0], %index;"
GLOBAL_READ_NEXT = "xor.b64 %d2, %d0, 4; ld.global.u32 %r3, [%d2];"
IF_LOW = "setp.lt.u32 %p0, %thread, 16; @%p0"

# What happens, a kernel with the fault, and one without.
CASES = [
    (Kind.OUT_OF_BOUNDS, "ld.global.u32 %r3, [%d0+4];", "ld.global.u32 %r3, [%d0];"),
    (Kind.OUT_OF_BOUNDS, "st.u8 [%d0+-1], 1;", "st.u8 [%d0+3], 1;"),
    (Kind.OUT_OF_BOUNDS, "ld.global.u8 %r3, [%d5];", "mov.b64 %d6, %d5;"),
    (Kind.OUT_OF_BOUNDS, "st.shared.u32 [%r1+16], 1;", "st.shared.u32 [%r1+12], 1;"),
    (Kind.OUT_OF_BOUNDS, "st.shared.u32 [words+-4], 1;", "st.shared.u32 [words+60], 1;"),
    (Kind.OUT_OF_BOUNDS, "ld.param.u32 %r3, [pointer0+8];", "ld.param.u32 %r3, [pointer0+4];"),
    (
        Kind.OUT_OF_BOUNDS,
        "cvt.u64.u32 %d2, %r0; st.u32 [%d2], 1;",
        "cvt.u64.u32 %d2, %r0; cvta.shared.u64 %d2, %d2; st.u32 [%d2], 1; ld.shared.u32 %r3, [%r0];",
    ),
    (Kind.MISALIGNED, "ld.global.v2.u32 {%r3, %r4}, [%d1+4];", "ld.global.v2.u32 {%r3, %r4}, [%d1+8];"),
    (Kind.MISALIGNED, "st.shared.u16 [%r0+1], 1;", "st.shared.u16 [%r0+2], 1;"),
    (
        Kind.MISALIGNED,
        "cp.async.cg.shared.global [%r1], [%d1+8], 16, 0;",
        "cp.async.cg.shared.global [%r1], [%d1+65536], 16, 0;",
    ),
    (Kind.MISALIGNED, "st.shared.u64 [words], 1;", "st.shared.u64 [tile], 1;"),
    (
        Kind.UNINITIALISED,
        "st.shared.u16 [%r0], 1; st.shared.u8 [%r0+3], 1; ld.shared.u32 %r3, [%r0];",
        "st.shared.u16 [%r0], 1; st.shared.u16 [%r0+2], 1; ld.shared.u32 %r3, [%r0];",
    ),
    (Kind.UNINITIALISED, "red.shared.add.u32 [%r0], 1;", f"{WRITE} red.shared.add.u32 [%r0], 1;"),
    (Kind.SHARED_RACE, WRITE + READ_NEXT_LANE, WRITE + WARP_BARRIER + READ_NEXT_LANE),
    (Kind.SHARED_RACE, WRITE + WARP_BARRIER + READ_NEXT_WARP, WRITE + BARRIER + READ_NEXT_WARP),
    (
        Kind.SHARED_RACE,
        WRITE + BARRIER + READ_NEXT_WARP + WRITE,
        WRITE + BARRIER + READ_NEXT_WARP + BARRIER + WRITE,
    ),
    (Kind.SHARED_RACE, "st.shared.u32 [tile], %thread;", "st.shared.u32 [tile], %block;"),
    (
        Kind.SHARED_RACE,
        f"{WRITE} shfl.sync.idx.b32 %r3, 0, 0, 31, -1; {READ_NEXT_LANE}",
        f"{WRITE} bar.red.or.pred %p0, 0, %p1; {READ_NEXT_LANE}",
    ),
    (
        Kind.SHARED_RACE,
        f"{WRITE} red.shared.add.u32 [tile], 1;",
        f"{WRITE} {BARRIER} red.shared.add.u32 [tile], 1;",
    ),
    (Kind.COPY_IN_FLIGHT, COPY + BARRIER + READ_COPY, COPY + WAIT + READ_COPY),
    (Kind.COPY_IN_FLIGHT, COPY + COPY, COPY + WAIT + COPY),
    (
        Kind.COPY_IN_FLIGHT,
        f"{COPY} cp.async.wait_group 1; {READ_COPY}",
        f"{COPY} cp.async.commit_group; cp.async.wait_group 1; {READ_COPY}",
    ),
    (
        Kind.COPY_IN_FLIGHT,
        f"cp.async.ca.shared.global [%r1+12], [%d1], 4; {WAIT} {READ_COPY}",
        f"cp.async.ca.shared.global [%r1+12], [%d1], 4; cp.async.wait_all; {READ_COPY}",
    ),
    (Kind.COPY_IN_FLIGHT, f"{COPY} {IF_LOW} {WAIT} {READ_COPY}", f"{COPY} {IF_LOW} {WAIT} @%p0 {READ_COPY}"),
    (Kind.SHARED_RACE, COPY + BARRIER + WAIT + READ_NEXT_COPY, COPY + WAIT + BARRIER + READ_NEXT_COPY),
    (
        Kind.SHARED_RACE,
        COPY + WAIT + BARRIER + READ_NEXT_COPY + COPY + BARRIER + WAIT,
        COPY + WAIT + BARRIER + READ_NEXT_COPY + BARRIER + COPY + WAIT,
    ),
    (Kind.GLOBAL_RACE, GLOBAL_WRITE + GLOBAL_READ_NEXT, GLOBAL_WRITE + WARP_BARRIER + GLOBAL_READ_NEXT),
    (Kind.GLOBAL_RACE, GLOBAL_READ_NEXT + GLOBAL_WRITE, GLOBAL_READ_NEXT + BARRIER + GLOBAL_WRITE),
    (Kind.GLOBAL_RACE, "st.global.u32 [%base0], %block;", "st.global.u32 [%base0], 7;"),
    (
        Kind.GLOBAL_RACE,
        f"{GLOBAL_WRITE} {BARRIER} ld.global.u8 %r3, [%base0+3];",
        f"{GLOBAL_WRITE} {BARRIER} ld.global.u8 %r3, [%d0+3];",
    ),
    (
        Kind.GLOBAL_RACE,
        "red.global.add.u32 [%base0], 1; ld.global.u32 %r3, [%base0];",
        "red.global.add.u32 [%base0], 1; atom.global.or.b32 %r3, [%base0], 0;",
    ),
    (
        Kind.READ_ONLY,
        f"ld.global.nc.u32 %r3, [%d0]; {GLOBAL_WRITE}",
        f"ld.global.u32 %r3, [%d0]; {GLOBAL_WRITE}",
    ),
    (
        Kind.READ_ONLY,
        "st.global.u8 [%d0+1], 1; ld.global.nc.u16 %r3, [%d0];",
        "st.global.u8 [%d0+1], 1; ld.global.nc.u16 %r3, [%d0+2];",
    ),
    (Kind.DIVERGENCE, f"{IF_LOW} {BARRIER}", f"setp.eq.u32 %p0, %block, 1; @%p0 {BARRIER}"),
    (Kind.DIVERGENCE, f"{IF_LOW} ret; {BARRIER}", f"{BARRIER} {IF_LOW} ret;"),
    (Kind.DIVERGENCE, f"{IF_LOW} {BARRIER} @!%p0 {BARRIER}", f"{IF_LOW} mov.u32 %r3, 1; {BARRIER}"),
    (
        Kind.DIVERGENCE,
        f"{IF_LOW} vote.sync.any.pred %p1, %p0, -1;",
        f"{IF_LOW} vote.sync.any.pred %p1, %p0, 0xffff;",
    ),
    (Kind.DIVERGENCE, "shfl.sync.idx.b32 %r3, 0, 0, 31, 0xffff;", "shfl.sync.idx.b32 %r3, 0, 0, 31, -1;"),
    (
        Kind.DIVERGENCE,
        f"{COPY} {WAIT} {BARRIER} {IF_LOW} ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r3}}, [%r1];",
        f"{COPY} {WAIT} {BARRIER} ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r3}}, [%r1];",
    ),
    (Kind.STEP_LIMIT, f"again: {IF_LOW} bra again;", f"{IF_LOW} bra on; on:"),
    (Kind.TRAP, f"{IF_LOW} trap;", "setp.gt.u32 %p0, %thread, 99; @%p0 trap;"),
]


@pytest.mark.parametrize(("kind", "wrong", "right"), CASES, ids=[kind.name for kind, *_ in CASES])
def test_a_fault_is_told_from_its_correct_neighbour(wrap, launch, kind, wrong, right):
    def run(body):
        arrays = np.zeros(128, np.uint32), np.zeros(512, np.uint32)
        launch(wrap(PLACES + body, declarations=TILE), *arrays, blocks=2, step_limit=1000)

    run(right)
    with pytest.raises(Fault) as caught:
        run(wrong)
    assert caught.value.kind is kind


def test_a_fault_names_its_threads_and_lines(wrap, launch):
    text = wrap(f"{PLACES}{WRITE}\n{READ_NEXT_WARP}", declarations=TILE)
    with pytest.raises(Fault) as caught:
        launch(text, np.zeros(1), np.zeros(1))
    line = text.split("\n").index(WRITE) + 1
    assert (caught.value.line, caught.value.thread) == (line + 1, 32)
    assert str(caught.value) == (
        "shared-memory race: thread 32 of block 0 reads bytes that thread 0 of block 0 writes, "
        "with no barrier between\n"
        f"  kernel, line {line}: {WRITE}\n"
        f"  kernel, line {line + 1}: {READ_NEXT_WARP}"
    )


def test_blocks_that_never_run_together_still_race(wrap, launch):
    text = wrap("shr.u32 %r0, %block, 5; st.global.u32 [%base0], %r0;", 1)
    launch(text, np.zeros(1, np.uint32), blocks=32, threads=1024)
    with pytest.raises(Fault, match="global-memory race"):
        launch(text, np.zeros(1, np.uint32), blocks=33, threads=1024)


def test_global_memory_is_unwritten_at_first_and_gone_when_freed(wrap):
    memory = Memory()
    module, address = Module(wrap("ld.global.u32 %r0, [%base0];", 1), memory), memory.allocate(4)

    def run():
        module.launch("kernel", (1, 1, 1), (1, 1, 1), 0, [address.to_bytes(8, "little")])

    memory.write(address, b"abc")
    with pytest.raises(Fault, match=r"uninitialised read: thread 0 of block 0 reads 4 bytes at offset 0"):
        run()
    memory.write(address + 3, b"d")
    run()
    memory.free(address)
    with pytest.raises(Fault, match="use after free"):
        run()


@pytest.mark.parametrize(
    ("limits", "grid", "block", "shared", "parameters"),
    [
        ("", (0, 1, 1), (32, 1, 1), 0, [8]),
        ("", (1, 65536, 1), (32, 1, 1), 0, [8]),
        ("", (1, 1, 1), (32, 33, 1), 0, [8]),
        ("", (1, 1, 1), (1, 1, 65), 0, [8]),
        (".maxntid 128, 1, 1 .minnctapersm 2", (1, 1, 1), (129, 1, 1), 0, [8]),
        (".reqntid 128", (1, 1, 1), (64, 2, 1), 0, [8]),
        ("", (1, 1, 1), (32, 1, 1), 164 * 1024, [8]),
        ("", (1, 1, 1), (32, 1, 1), 0, [4]),
        ("", (1, 1, 1), (32, 1, 1), 0, [8, 8]),
    ],
)
def test_launch_limits(wrap, limits, grid, block, shared, parameters):
    module = Module(wrap("", 1, limits=limits), Memory())
    module.launch("kernel", (1, 1, 1), (128, 1, 1), 0, [bytes(8)])
    with pytest.raises(Fault, match="invalid launch"):
        module.launch("kernel", grid, block, shared, [bytes(size) for size in parameters])


def race_by_definition(one, other):
    (a,), (b,) = one.threads, other.threads
    first = max(one.offsets[0], other.offsets[0])
    end = min(one.offsets[0] + one.width, other.offsets[0] + other.width)
    if first >= end or a == b:
        return False
    if one.mode == other.mode:
        stored = [each.data[0, first - each.offsets[0] : end - each.offsets[0]] for each in (one, other)]
        if one.mode != races.Mode.WRITE or (stored[0] == stored[1]).all():
            return False
    if a // 32 == b // 32:
        return one.clocks[0] == other.clocks[0]
    return a // 1024 != b // 1024 or one.clocks[0] // races.BLOCK_TICK == other.clocks[0] // races.BLOCK_TICK


def test_the_race_finder_agrees_with_a_look_at_every_pair():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(1000):
        log = []
        for line in range(5):
            mode, width = races.Mode(rng.choice([0, 0, 2, 2, 3])), 1 << int(rng.integers(5))
            offsets, threads = (
                rng.integers(32 // width, size=1) * width,
                rng.choice([0, 0, 1, 1, 32, 1024], 1),
            )
            clocks = rng.choice([0, races.WARP_TICK, races.BLOCK_TICK], 1)
            data = ((rng.random((1, width)) < 0.1) & (mode == races.Mode.WRITE)).view(np.uint8)
            log.append(races.Access(mode, offsets, width, threads, clocks, line, data))
        verdicts.append(any(race_by_definition(*pair) for pair in combinations(log, 2)))
        if verdicts[-1]:
            with pytest.raises(Fault) as caught:
                races.check(log, Kind.GLOBAL_RACE)
            assert race_by_definition(log[caught.value.line], log[caught.value.other_line])
        else:
            races.check(log, Kind.GLOBAL_RACE)
    assert 0.2 < np.mean(verdicts) < 0.8
