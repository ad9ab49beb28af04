"""Generates the native code that runs a plan's kernels, and the worker threads that help it.

The caller publishes a phase by setting `REMAINING`. Any thread claims a task by counting that down; the phase
cannot end before a claimed task does, so its description is stable for whoever holds one. The caller works
too, so a plan finishes even if no worker ever wakes. A worker spins briefly after its last task, and then
sleeps on a lock. The atomic operations also finish any stores that went past the cache.
"""

from __future__ import annotations

from enum import IntEnum

from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import I32, I64, POINTER, Function, Module, Value, Variable

SPINS = 1 << 12  # a few hundred microseconds


class Shared(IntEnum):
    """Positions of int64 fields. Those that threads fight over have a cache line each."""

    ACQUIRE = 0  # function pointers
    RELEASE = 1
    YIELD = 2
    SCRATCH = 3  # the caller's
    HELPERS = 4  # workers that may take part
    WORKERS = 5  # the address of an array of their records' addresses
    KERNEL = 8
    WORDS = 9
    TABLE = 10
    PHASE = 11
    TASKS = 12
    REMAINING = 16
    FINISHED = 32
    SIZE = 48


class Worker(IntEnum):
    SHARED = 0
    NUMBER = 1
    SCRATCH = 2
    LOCK = 3
    ASLEEP = 4
    SIZE = 16


class Step(IntEnum):
    """A script is a count of steps, and for each this header and its kernel's words."""

    LENGTH = 0
    KERNEL = 1
    PHASES = 2
    TASKS = 3
    WORDS = 4


def source(target: CpuTarget) -> str:
    module = Module(target.features)
    _run(module.function("run", shared=POINTER, script=POINTER, table=POINTER, has_finished=POINTER), target)
    _work(module.function("work", worker=POINTER), target)
    return str(module)


def _get(record: Value, field: int) -> Value:
    return record.at(I64, field).load(I64)


def _pointer(record: Value, field: Value | int) -> Value:
    return record.at(I64, field).load(POINTER)


def _pause(emit: Function, target: CpuTarget) -> None:
    if target.is_x86:
        emit.call_void("llvm.x86.sse2.pause", [])
    else:  # Arm's `yield` takes no time
        emit.call_void("llvm.aarch64.isb", [emit.constant(I32, 15)])


def _claim_tasks(emit: Function, target: CpuTarget, shared: Value, scratch: Value) -> None:
    with emit.forever() as leave:
        remaining = shared.at(I64, Shared.REMAINING).atomic("add", -1)
        leave.unless(remaining > 0)
        if not target.is_x86:  # another thread may just have linked the kernel: this drops stale instructions
            _pause(emit, target)
        task = _get(shared, Shared.TASKS) - remaining
        call = [_pointer(shared, Shared.WORDS), _pointer(shared, Shared.TABLE), _get(shared, Shared.PHASE)]
        emit.call_void(_pointer(shared, Shared.KERNEL), [*call, task, scratch])
        shared.at(I64, Shared.FINISHED).atomic("add", 1)


def _run(emit: Function, target: CpuTarget) -> None:
    shared, script, table, has_finished = emit.parameters
    scratch, helpers = _pointer(shared, Shared.SCRATCH), _get(shared, Shared.HELPERS)
    position = Variable(script.at(I64, 1))
    with emit.loop(0, script.load(I64)):
        step = position.get()
        position.set(step.at(I64, _get(step, Step.LENGTH)))
        kernel, tasks, words = _pointer(step, Step.KERNEL), _get(step, Step.TASKS), step.at(I64, Step.WORDS)
        is_shared = (tasks > 1) & (helpers > 0)
        with emit.loop(0, _get(step, Step.PHASES)) as phase:
            with emit.when(~is_shared), emit.loop(0, tasks) as task:
                emit.call_void(kernel, [words, table, phase, task, scratch])
            with emit.when(is_shared):
                for number, value in enumerate([kernel, words, table, phase, tasks]):
                    shared.at(I64, Shared.KERNEL + number).store(value)
                shared.at(I64, Shared.FINISHED).atomic("xchg", 0)
                shared.at(I64, Shared.REMAINING).atomic("xchg", tasks)
                _wake(emit, shared, emit.min(helpers, tasks - 1))
                _claim_tasks(emit, target, shared, scratch)
                _await_tasks(emit, target, shared, tasks)
    has_finished.store(emit.constant(I64, 1))


def _wake(emit: Function, shared: Value, count: Value) -> None:
    with emit.loop(0, count) as number:
        worker = _pointer(_pointer(shared, Shared.WORKERS), number)
        asleep = worker.at(I64, Worker.ASLEEP)
        with emit.when(asleep.atomic_load().ne(0)), emit.when(asleep.atomic("xchg", 0).ne(0)):
            emit.call_void(_pointer(shared, Shared.RELEASE), [_pointer(worker, Worker.LOCK)])


def _await_tasks(emit: Function, target: CpuTarget, shared: Value, tasks: Value) -> None:
    spins = Variable(emit.constant(I64, 0))
    with emit.forever() as leave:
        leave.unless(shared.at(I64, Shared.FINISHED).atomic_load() < tasks)
        _pause(emit, target)
        spins.set(spins.get() + 1)
        with emit.when(spins.get() > SPINS):  # the worker may be waiting for this very core
            emit.call(_pointer(shared, Shared.YIELD), I32, [])


def _work(emit: Function, target: CpuTarget) -> None:
    (worker,) = emit.parameters
    shared, asleep = _pointer(worker, Worker.SHARED), worker.at(I64, Worker.ASLEEP)
    spins = Variable(emit.constant(I64, 0))
    with emit.forever():
        is_allowed = _get(worker, Worker.NUMBER) < shared.at(I64, Shared.HELPERS).atomic_load()
        with emit.when(is_allowed & (shared.at(I64, Shared.REMAINING).atomic_load() > 0)):
            _claim_tasks(emit, target, shared, _pointer(worker, Worker.SCRATCH))
            spins.set(0)
        _pause(emit, target)
        spins.set(spins.get() + 1)
        with emit.when(spins.get() > SPINS):
            # A phase published just now misses this worker, which costs time but never a task.
            asleep.atomic("xchg", 1)
            emit.call(
                _pointer(shared, Shared.ACQUIRE), I32, [_pointer(worker, Worker.LOCK), emit.constant(I32, 1)]
            )
            spins.set(0)
