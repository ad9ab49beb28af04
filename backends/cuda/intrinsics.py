"""The GPU instructions that LLVM has no plain spelling for. Every thread of a warp must reach each one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from lazyt.backends.emit import BOOL, F16, F32, GLOBAL, I32, SHARED, U32, Function, Operand, Value
from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType

WARP = 32
_PREFIX = "llvm.nvvm."
_MMA = {
    dtypes.float16: "m16n8k16.row.col.f32.f32",
    dtypes.bfloat16: "m16n8k16.row.col.bf16",
    dtypes.float32: "m16n8k8.row.col.tf32",
}


def register(emit: Function, name: Literal["tid", "ntid", "ctaid", "nctaid"]) -> Value:
    return emit.call(f"{_PREFIX}read.ptx.sreg.{name}.x", I32, [])


def barrier(emit: Function) -> None:
    """Wait for the whole block, and see what it has written."""
    emit.call_void(f"{_PREFIX}barrier.cta.sync.aligned.all", [emit.constant(I32, 0)])


def barrier_any(condition: Value) -> Value:
    """A `barrier` that tells whether `condition` holds in any thread of the block."""
    emit = condition.emit
    return emit.call(f"{_PREFIX}barrier.cta.red.or.aligned.all", BOOL, [emit.constant(I32, 0), condition])


def warp_barrier(emit: Function) -> None:
    emit.call_void(f"{_PREFIX}bar.warp.sync", [_all_lanes(emit)])


def _all_lanes(emit: Function) -> Value:
    return emit.constant(I32, -1)


def shuffle(mode: Literal["bfly", "up", "idx"], value: Value, lane: Operand) -> Value:
    """Another lane's value: that whose number differs in the bits `lane`, is `lane` less, or is `lane`."""
    emit = value.emit
    if value.type.bits < 32:
        return shuffle(mode, value.to(I32), lane).to(value.type)
    source = lane.to(I32) if isinstance(lane, Value) else emit.constant(I32, lane)
    limit, words = emit.constant(I32, 0 if mode == "up" else WARP - 1), value.bitcast(I32)
    for n in range(words.type.lanes):
        word = emit.call(
            f"{_PREFIX}shfl.sync.{mode}.i32", I32, [_all_lanes(emit), words.lane(n), source, limit]
        )
        words = words.with_lane(n, word)
    return words.bitcast(value.type)


def ballot(condition: Value) -> Value:
    """A bit for each lane."""
    emit = condition.emit
    return emit.call(f"{_PREFIX}vote.ballot.sync", U32, [_all_lanes(emit), emit.coerce(condition, BOOL)])


def matching(key: Value) -> Value:
    """A bit for each lane that has the same int64."""
    return key.emit.call(f"{_PREFIX}match.any.sync.i64", U32, [_all_lanes(key.emit), key])


def count_bits(word: Value) -> Value:
    return word.emit.intrinsic("ctpop", word)


# The rest needs `GpuTarget.has_tensor_cores`.


def start_copy(shared: Value, source: Value, is_inside: Value) -> None:
    """Copy 16 bytes from global memory in the background. Unless `is_inside`, just write zeros."""
    emit = shared.emit
    nbytes = emit.select(is_inside, emit.constant(I32, 16), 0)
    emit.call_void(f"{_PREFIX}cp.async.cg.shared.global.16.s", [shared.to(SHARED), source.to(GLOBAL), nbytes])


def close_copies(emit: Function) -> None:
    """The copies started since the last call are a group."""
    emit.call_void(f"{_PREFIX}cp.async.commit.group", [])


def await_copies(emit: Function, newest_groups: int) -> None:
    """Wait for this thread's copies, except for the newest groups."""
    emit.call_void(f"{_PREFIX}cp.async.wait.group", [emit.constant(I32, newest_groups)])


def load_matrices(line: Value, transposes: bool) -> list[Value]:
    """Four 8x8 matrices of 16-bit elements, spread over the warp. Lanes 8n to 8n + 7 point at the nth."""
    name = f"{_PREFIX}ldmatrix.sync.aligned.m8n8.x4{'.trans' * transposes}.b16.p3"
    return line.emit.call_for_several(name, U32, 4, [line.to(SHARED)])


def round_to_tf32(word: Value) -> Value:
    return word.emit.call(f"{_PREFIX}f2tf32.rna", U32, [word.bitcast(F32)])


def multiply_add(dtype: DType, a: Sequence[Value], b: Sequence[Value], sums: Sequence[Value]) -> list[Value]:
    """16x8 float32 sums, plus the product of 16 rows and 8 columns that are 32 bytes deep."""
    factors = [word.bitcast(F16) if dtype is dtypes.float16 else word for word in (*a, *b)]
    return sums[0].emit.call_for_several(f"{_PREFIX}mma.{_MMA[dtype]}", F32, 4, [*factors, *sums])
