"""What a module may declare, what is refused, the host's view of memory, and a launch's report."""

import numpy as np
import pytest

from ptx import Fault, Kind, Memory, Module, Unsupported


@pytest.mark.parametrize(
    ("line", "target", "reason"),
    [
        ("frobnicate.b32 %r0, %r1;", 80, "unknown instruction"),
        ("add.sat.s32 %r0, %r1, %r2;", 80, "unknown instruction"),
        ("add.rn.ftz.f32 %r0, %r1, %r2;", 80, "unknown instruction"),
        ("atom.global.add.f32 %r0, [%d0], %r1;", 80, "unknown instruction"),
        ("ld.global.v4.b64 {%d0, %d1, %d2, %d3}, [%d0];", 90, "unknown instruction"),
        ("mul.f32 %r0, %r1, %r2;", 80, "does not fix the bits"),
        ("ex2.approx.f32 %r0, %r1;", 80, "does not fix the bits"),
        ("div.full.f32 %r0, %r1, %r2;", 80, "does not fix the bits"),
        ("cp.async.wait_all;", 75, "needs sm_80"),
        ("max.NaN.f32 %r0, %r1, %r2;", 75, "needs sm_80"),
        ("cvt.rn.bf16.f32 %h0, %r0;", 75, "needs sm_80"),
        ("add.rn.bf16 %h0, %h1, %h2;", 80, "needs sm_90"),
        ("add.s32 %r0, %r1;", 80, "unknown operands"),
        ("bar.sync 1, 64;", 80, "unknown operands"),
        ("mov.u32 %r0, %clock;", 80, "unknown operand %clock"),
        ("mov.u32 %r99, 0;", 80, "unknown operand %r99"),
        ("{ .reg .b32 inner; } mov.u32 inner, 0;", 80, "unknown operand inner"),
        ("bra nowhere;", 80, "unknown label"),
        (".branchtargets a, b;", 80, "unknown statement"),
    ],
)
def test_the_unknown_is_refused_even_where_it_cannot_run(wrap, line, target, reason):
    with pytest.raises(Unsupported, match=reason):
        Module(wrap(f"ret; {line}", target=target), Memory())


@pytest.mark.parametrize(
    "declaration", [".extern .func malloc();", ".global .texref image;", ".extern .global .b32 elsewhere;"]
)
def test_unknown_declarations_are_refused(wrap, declaration):
    with pytest.raises(Unsupported):
        Module(wrap("", declarations=declaration), Memory())


def test_inner_scopes_hide_registers(wrap, launch):
    body = """
        mov.u32 %r0, 1;
        { .reg .b32 %r0; .reg .pred p; mov.u32 %r0, 2; setp.eq.u32 p, %r0, 2; @p mov.u32 %r1, %r0; }
        st.global.v2.u32 [%base0], {%r0, %r1};
    """
    result = np.zeros(2, np.uint32)
    launch(wrap(body, 1), result)
    assert result.tolist() == [1, 2]


def test_every_state_space_as_llvm_declares_it(compile_for_gpu, launch):
    text = compile_for_gpu("""
        @squares = internal addrspace(1) constant [4 x i32] [i32 0, i32 1, i32 4, i32 0]
        @halves = internal addrspace(4) constant [4 x float] [float 0.5, float 1.5, float 2.5, float -3.5]
        @fixed = internal addrspace(3) global [4 x i32] undef
        @dynamic = external addrspace(3) global [0 x i32], align 16

        define ptx_kernel void @kernel(ptr %out, ptr byval([4 x i32]) align 4 %list, { i8, i64 } %pair) {
          %own = alloca [4 x i32]
          %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %at.square = getelementptr i32, ptr addrspace(1) @squares, i32 %t
          %square = load i32, ptr addrspace(1) %at.square
          %at.half = getelementptr float, ptr addrspace(4) @halves, i32 %t
          %half = load float, ptr addrspace(4) %at.half
          %whole = fptosi float %half to i32
          %at.item = getelementptr i32, ptr %list, i32 %t
          %item = load i32, ptr %at.item
          %byte = extractvalue { i8, i64 } %pair, 0
          %small = sext i8 %byte to i32

          ; One generic pointer that reaches a different variable in each thread.
          %is.odd = trunc i32 %t to i1
          %is.low = icmp ult i32 %t, 2
          %shared = select i1 %is.odd, ptr addrspacecast (ptr addrspace(3) @fixed to ptr),
                                       ptr addrspacecast (ptr addrspace(3) @dynamic to ptr)
          %other = select i1 %is.odd, ptr %own, ptr %out
          %base = select i1 %is.low, ptr %shared, ptr %other
          %at.any = getelementptr [4 x i32], ptr %base, i32 0, i32 %t
          store volatile i32 %item, ptr %at.any
          %again = load volatile i32, ptr %at.any

          %a = add i32 %square, %whole
          %b = add i32 %again, %small
          %sum = add i32 %a, %b
          %at.out = getelementptr i32, ptr %out, i32 %t
          store i32 %sum, ptr %at.out
          ret void
        }
    """)
    result = np.zeros(4, np.int32)
    launch(text, result, np.int32([100, 200, 300, 400]).tobytes(), b"\xff" * 16, threads=4, shared=4)
    assert result.tolist() == [99, 201, 305, 396]


def test_the_host_sees_poison_where_nothing_was_written():
    memory = Memory()
    source, target = memory.allocate(6), memory.allocate(6)
    assert source % 256 == 0 and source > 2**32
    memory.write(target, b"123456")
    memory.write(source + 1, b"ab")
    memory.copy(target, source, 5)
    assert memory.read(target, 6) == b"\xfaab\x7f\xfa6"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda memory, address: memory.read(address + 1, 8),
        lambda memory, address: memory.write(address - 1, b"a"),
        lambda memory, address: memory.copy(address, memory.allocate(9), 9),
        lambda memory, address: memory.free(address + 4),
        lambda memory, address: memory.read(0, 1),
    ],
)
def test_the_host_is_kept_in_bounds(mistake):
    memory = Memory()
    with pytest.raises(Fault) as caught:
        mistake(memory, memory.allocate(8))
    assert caught.value.kind is Kind.OUT_OF_BOUNDS


def test_a_huge_allocation_costs_only_what_is_touched(wrap):
    body = """
        mad.wide.u32 %d0, %index, 0xF0000000, %base0;
        st.global.u32 [%d0], %index; ld.global.u8 %r0, [%d0]; st.global.u8 [%d0+4], %r0;
    """
    memory = Memory()
    address = memory.allocate(64 << 30)
    Module(wrap(body, 1), memory).launch("kernel", (1, 1, 1), (16, 1, 1), 0, [address.to_bytes(8, "little")])
    assert memory.read(address + 15 * 0xF0000000, 5) == bytes([15, 0, 0, 0, 15])


@pytest.mark.parametrize(
    ("stride", "offset", "sectors"), [(4, 0, 4), (4, 4, 5), (8, 0, 8), (64, 0, 32), (0, 0, 1)]
)
def test_the_report_counts_sectors(wrap, launch, stride, offset, sectors):
    text = wrap(f"mad.wide.u32 %d0, %index, {stride}, %base0; ld.global.u32 %r0, [%d0+{offset}];", 1)
    traffic = launch(text, np.zeros(4096, np.uint8), profile=True).global_loads
    assert (traffic.bytes, traffic.sectors) == (2 * 128, 2 * sectors)
    assert launch(text, np.zeros(4096, np.uint8)).global_loads is None


@pytest.mark.parametrize(
    ("store", "stride", "wavefronts", "ideal"),
    [
        ("u32 [%r0], 0", 4, 1, 1),
        ("u32 [%r0], 0", 0, 1, 1),
        ("u8 [%r0], 0", 1, 1, 1),
        ("u32 [%r0], 0", 8, 2, 1),
        ("u32 [%r0], 0", 128, 32, 1),
        ("u32 [%r0], 0", 132, 1, 1),
        ("u64 [%r0], 0", 8, 2, 2),
        ("v2.u64 [%r0], {0, 0}", 16, 4, 4),
        ("v2.u64 [%r0], {0, 0}", 64, 16, 4),
        ("v2.u64 [%r0], {0, 0}", 80, 4, 4),
    ],
)
def test_the_report_counts_bank_conflicts(wrap, launch, store, stride, wavefronts, ideal):
    body = f"mov.u32 %r0, tile; mad.lo.u32 %r0, %thread, {stride}, %r0; st.shared.{store};"
    report = launch(wrap(body, 0, declarations=".shared .align 16 .b8 tile[9000];"), blocks=2, profile=True)
    assert (report.shared_stores.wavefronts, report.shared_stores.ideal) == (4 * wavefronts, 4 * ideal)
    assert report.count("st.shared") == 4
