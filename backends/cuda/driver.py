"""A GPU as the back end sees it: memory, copies, kernels and graphs, all in the order of one stream."""

from __future__ import annotations

import contextlib
import ctypes
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any

from lazyt.backends.cuda.bindings import FORKED, Gpu, c_string, checked, failure, initialise, process
from lazyt.backends.cuda.commands import Command, entry, issue
from lazyt.backends.cuda.staging import Staging
from lazyt.ir.errors import DeviceError, OutOfMemoryError

WORD_BYTES = 8
LOG_BYTES = 8192

_contexts: dict[int, Context] = {}


def device_count() -> int:
    """The number of GPUs, or 0 if lazyt can use none of them."""
    if process.is_forked:
        return 0
    try:
        cuda = initialise()
        count: int = checked(cuda.cuDeviceGetCount)
        return count if any(Gpu(cuda, index).defect() is None for index in range(count)) else 0
    except DeviceError:
        return 0


def context(index: int) -> Context:
    """The one context of a GPU."""
    if process.is_forked:
        raise _unavailable(index, FORKED)
    if index not in _contexts:
        try:
            _contexts.setdefault(index, Context(initialise(), index))  # racing threads agree on the first
        except DeviceError as error:
            raise _unavailable(index, error) from error.__cause__
    return _contexts[index]


def _unavailable(index: int, cause: object) -> DeviceError:
    return DeviceError(f"device 'cuda:{index}' is not available: {cause}")


class Context(Gpu):
    """A GPU's primary context, which other libraries share, with a stream and a memory pool of its own.

    Inside `with context:` it is the thread's current context; afterwards the previous one is again.
    """

    def __init__(self, cuda: ModuleType, index: int) -> None:
        super().__init__(cuda, index)
        if defect := self.defect():
            raise DeviceError(defect)
        self._handle = checked(cuda.cuDevicePrimaryCtxRetain, self._device)
        self._dead_modules: list[object] = []
        with self:
            self._stream = int(checked(cuda.cuStreamCreate, int(cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)))
            self._pool, self._staging = self._create_pool(), Staging(cuda, self._stream)

    def _create_pool(self) -> object:
        cuda = self._cuda
        properties = cuda.CUmemPoolProps()
        properties.allocType = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.index
        pool = checked(cuda.cuMemPoolCreate, properties)
        # By default a pool unmaps its idle memory at every synchronisation, and mapping it again is slow.
        threshold = cuda.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        checked(cuda.cuMemPoolSetAttribute, pool, threshold, cuda.cuuint64_t(2**64 - 1))
        return pool

    def __enter__(self) -> ModuleType:
        if process.is_forked:
            raise _unavailable(self.index, FORKED)
        (status,) = self._cuda.cuCtxPushCurrent(self._handle)
        if status:
            raise failure("cuCtxPushCurrent", status)
        return self._cuda

    def __exit__(self, *exception: object) -> None:
        self._cuda.cuCtxPopCurrent()

    def _release(self, function: Callable[..., object], *arguments: object) -> None:
        """A driver call for a finaliser, which has nobody to report to. A broken context says so later."""
        if not process.is_forked and not self._cuda.cuCtxPushCurrent(self._handle)[0]:
            function(*arguments)
            self._cuda.cuCtxPopCurrent()

    def allocate(self, nbytes: int) -> Allocation:
        """Uninitialised memory for the work that is queued from now on."""
        with self as cuda:
            for _ in range(2):
                if (pointer := self._take(nbytes)) is not None:
                    break
                self.trim()  # idle blocks may be too scattered to use, and a failed attempt may leave more
            else:
                raise OutOfMemoryError(
                    f"cuda:{self.index} is out of memory: {nbytes:,} bytes were asked for, "
                    f"and {checked(cuda.cuMemGetInfo):,} of {self.total_bytes:,} are free"
                )
        allocation = Allocation(int(pointer))
        _at_death(allocation, self._release, cuda.cuMemFreeAsync, pointer, self._stream)
        return allocation

    def _take(self, nbytes: int) -> Any:
        """A pointer from the pool, or None if there is no room."""
        if nbytes > self.total_bytes:  # it may not even fit a size_t
            return None
        status, pointer = self._cuda.cuMemAllocFromPoolAsync(nbytes or 1, self._pool, self._stream)
        if status and status != self._cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise failure("cuMemAllocFromPoolAsync", status)
        return None if status else pointer

    def trim(self) -> None:
        """Gives the pool's idle memory back to the driver."""
        self.synchronize()  # a block is idle only once the host has seen the stream pass its release
        with self as cuda:
            checked(cuda.cuMemPoolTrimTo, self._pool, 0)

    def upload(self, address: int, host_address: int, nbytes: int) -> None:
        """Queues a copy of the host's bytes as they are now."""
        with self:
            self._staging.upload(address, host_address, nbytes)

    def download(self, host_address: int, address: int, nbytes: int) -> None:
        """Copies to the host once the queued work is done, and waits for that."""
        # Ctrl-C must not free the host's memory between the copy and the wait.
        self._wait((entry("cuMemcpyDtoHAsync"), host_address, address, nbytes, self._stream))

    def synchronize(self) -> None:
        self._wait()

    def _wait(self, *last: Command) -> None:
        """Waits for the queued work, and unloads the dead kernels that may have been part of it."""
        with self as cuda:
            modules = _take_all(self._dead_modules)  # one that dies during the wait may be queued behind it
            issue([*last, (entry("cuStreamSynchronize"), self._stream)], [])
            for module in modules:
                checked(cuda.cuModuleUnload, module)

    def load(self, ptx: bytes, name: str, shared_bytes: int) -> Function:
        """Has the driver compile a kernel, whose calls may then ask for that much dynamic shared memory."""
        with self as cuda:
            log, option = bytearray(LOG_BYTES), cuda.CUjit_option
            options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
            status, module = cuda.cuModuleLoadDataEx(ptx + b"\0", len(options), options, [log, len(log)])
            if status:
                error = failure(f"cuModuleLoadDataEx of {name}", status)
                raise type(error)(f"{error}\n{c_string(log)}".strip())
            function = Function(name)
            _at_death(function, self._dead_modules.append, module)
            function.handle = int(checked(cuda.cuModuleGetFunction, module, name.encode()))
            if shared_bytes:  # however few: the default limit of 48 KB counts static shared memory too
                limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                checked(cuda.cuFuncSetAttribute, function.handle, limit, shared_bytes)
        return function

    def launch(self, calls: Sequence[Call], receipt: list[int]) -> None:
        """Queues the calls with their words as they are now. `receipt` becomes `DONE` if all are queued."""
        with self:
            issue([call.on(self._stream) for call in calls], receipt, calls)

    def time(self, kernels: Sequence[Sequence[Call]], receipt: list[int]) -> list[float]:
        """As `launch` for all the calls, but it waits, and gives the seconds that each list of them took."""
        with self as cuda, contextlib.ExitStack() as cleanup:
            events, commands = [], []
            for calls in [(), *kernels]:
                events.append(int(checked(cuda.cuEventCreate, 0)))
                cleanup.callback(cuda.cuEventDestroy, events[-1])
                commands += [call.on(self._stream) for call in calls]
                commands.append((entry("cuEventRecord"), events[-1], self._stream))
            issue(commands, receipt)
            self.synchronize()
            return [_seconds_between(*pair) for pair in pairwise(events)]


class Allocation:
    """Device memory, which is freed behind the work that is queued when this object dies."""

    __slots__ = ("__weakref__", "address")

    def __init__(self, address: int) -> None:
        self.address = address


class Function:
    """A kernel, which stays loaded while this object lives or a call of it is queued."""

    handle: int

    def __init__(self, name: str) -> None:
        self.name = name


class Call:
    """A kernel on a one-dimensional grid. Its arguments are the 8-byte `words`, which the owner fills."""

    __slots__ = ("_pointers", "configuration", "function", "parameters", "words")

    def __init__(
        self, function: Function, blocks: int, threads: int, shared_bytes: int, word_count: int
    ) -> None:
        self.function = function
        self.configuration = function.handle, blocks, 1, 1, threads, 1, 1, shared_bytes
        storage = (ctypes.c_uint64 * word_count)()
        self.words = memoryview(storage).cast("B") if word_count else memoryview(bytearray())
        # The driver takes the address of an array that points to each argument.
        first = ctypes.addressof(storage)
        self._pointers = (ctypes.c_void_p * word_count)(*range(first, first + len(self.words), WORD_BYTES))
        self.parameters = ctypes.addressof(self._pointers)

    def __str__(self) -> str:
        return self.function.name

    def on(self, stream: int) -> Command:
        return entry("cuLaunchKernel"), *self.configuration, stream, self.parameters, None


class Graph:
    """A chain of calls that the driver launches as one, with their words as they are now."""

    def __init__(self, context: Context, calls: Sequence[Call]) -> None:
        self._context, self._calls = context, tuple(calls)  # the nodes point into the calls
        self._nodes: list[object] = []
        with context as cuda:
            self._parameters = [_node_parameters(cuda, call) for call in calls]
            graph = checked(cuda.cuGraphCreate, 0)
            _at_death(self, context._release, cuda.cuGraphDestroy, graph)  # updates name its nodes
            for parameters in self._parameters:
                before = self._nodes[-1:]
                self._nodes.append(checked(cuda.cuGraphAddKernelNode, graph, before, len(before), parameters))
            self._handle = checked(cuda.cuGraphInstantiate, graph, 0)
            _at_death(self, context._release, cuda.cuGraphExecDestroy, self._handle)  # safe while it runs

    def launch(self, changed: Iterable[int], receipt: list[int]) -> None:
        """Reads the words of the calls at the `changed` positions again, and does as `Context.launch`."""
        with self._context as cuda:
            update = cuda.cuGraphExecKernelNodeSetParams
            for position in changed:
                checked(update, self._handle, self._nodes[position], self._parameters[position])
            issue([(entry("cuGraphLaunch"), int(self._handle), self._context._stream)], receipt)


def _seconds_between(start: int, stop: int) -> float:
    milliseconds = ctypes.c_float()
    issue([(entry("cuEventElapsedTime"), ctypes.byref(milliseconds), start, stop)], [])
    return milliseconds.value / 1000


def _node_parameters(cuda: ModuleType, call: Call) -> object:
    node = cuda.CUDA_KERNEL_NODE_PARAMS()
    node.func, *grid, node.blockDimX, node.blockDimY, node.blockDimZ, node.sharedMemBytes = call.configuration
    node.gridDimX, node.gridDimY, node.gridDimZ = grid
    node.kernelParams = call.parameters
    return node


def _at_death(owner: object, action: Callable[..., object], *arguments: object) -> None:
    # At exit the driver takes everything back at once, and may have shut down already.
    weakref.finalize(owner, action, *arguments).atexit = False


def _take_all(items: list[object]) -> list[object]:
    """Empties a list that other threads and finalisers add to and take from meanwhile."""
    taken = []
    try:
        while True:
            taken.append(items.pop())
    except IndexError:
        return taken
