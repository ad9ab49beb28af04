"""The entry points for memory pools and copies."""

import ctypes
import mmap
from ctypes import POINTER, c_char, c_int, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass

from stand_in.abi import Handle, HandleOut, Refusal, entry, require
from stand_in.state import Context, Stream

ALLOCATION_TYPE_PINNED, LOCATION_TYPE_DEVICE, RELEASE_THRESHOLD = 1, 1, 4


class PoolProperties(ctypes.Structure):
    _fields_ = (
        ("allocation_type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location_id", c_int),
        ("rest", c_char * 72),
    )


@dataclass(eq=False)
class Pool:
    """At its least helpful: it reuses no block until the stream has passed the block's release."""

    context: Context
    release_threshold: int = 0
    used_bytes: int = 0
    reserved_bytes: int = 0

    def trim(self, kept_bytes):
        self.reserved_bytes = max(self.used_bytes, min(self.reserved_bytes, kept_bytes))


@dataclass(eq=False)
class Allocation:
    pool: Pool
    address: int
    nbytes: int
    is_freed: bool = False

    def holds(self, address, nbytes):
        return self.address <= address and address + nbytes <= self.address + self.nbytes


def require_room(stand_in):
    """For what the driver keeps on a GPU beside the pools."""
    require(_free_bytes(stand_in) >= stand_in.overhead_bytes, "out of memory", "OUT_OF_MEMORY")


def _free_bytes(stand_in):
    return stand_in.total_bytes - sum(pool.reserved_bytes for pool in stand_in.current().pools)


@entry(3020)
def cuMemGetInfo(stand_in, free: POINTER(c_size_t), total: POINTER(c_size_t)):
    free[0], total[0] = _free_bytes(stand_in), stand_in.total_bytes


@entry(11020)
def cuMemPoolCreate(stand_in, handle: HandleOut, pointer: POINTER(PoolProperties)):
    pool, properties = Pool(stand_in.current()), pointer[0]
    require(stand_in.has_memory_pools, "operation not supported", "NOT_SUPPORTED")
    expected = PoolProperties(ALLOCATION_TYPE_PINNED, 0, LOCATION_TYPE_DEVICE, pool.context.index)
    require(bytes(properties) == bytes(expected), "the pool is not plain memory of the current device")
    pool.context.pools.append(pool)
    handle[0] = stand_in.register(pool)


@entry(11020)
def cuMemPoolSetAttribute(stand_in, pool: Handle, attribute: c_int, value: POINTER(c_uint64)):
    require(attribute == RELEASE_THRESHOLD, f"the stand-in lacks the pool attribute {attribute}")
    stand_in.find(Pool, pool).release_threshold = value[0]


@entry(11020)
def cuMemPoolTrimTo(stand_in, pool: Handle, kept_bytes: c_size_t):
    stand_in.find(Pool, pool).trim(kept_bytes)


@entry(11020)
def cuMemAllocFromPoolAsync(stand_in, address: HandleOut, nbytes: c_size_t, pool: Handle, stream: Handle):
    pool = stand_in.find(Pool, pool)
    stand_in.find(Stream, stream)
    require(nbytes, "the size is 0")
    growth = max(0, pool.used_bytes + nbytes - pool.reserved_bytes)
    require(growth <= _free_bytes(stand_in), "out of memory", "OUT_OF_MEMORY")
    address[0] = stand_in.memory.allocate(nbytes)
    pool.context.allocations[address[0]] = Allocation(pool, address[0], nbytes)
    pool.used_bytes += nbytes
    pool.reserved_bytes += growth


@entry(11020)
def cuMemFreeAsync(stand_in, address: Handle, stream: Handle):
    stream = stand_in.find(Stream, stream)
    allocation = stream.context.allocations.get(address)
    require(allocation and not allocation.is_freed, f"{address:#x} is not a live allocation of this device")
    allocation.is_freed = True

    def free():
        stand_in.memory.free(address)
        del stream.context.allocations[address]
        allocation.pool.used_bytes -= allocation.nbytes

    stream.queue.append(free)


@entry(2020)
def cuMemHostAlloc(stand_in, address: HandleOut, nbytes: c_size_t, flags: c_uint):
    require(nbytes and not flags, "the stand-in has only plain pinned memory, of some size")
    memory = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE)
    address[0] = ctypes.addressof(c_char.from_buffer(memory))
    stand_in.current().pinned[address[0]] = memory


@entry(3020)
def cuMemcpyHtoDAsync(stand_in, address: Handle, source: c_void_p, nbytes: c_size_t, stream: Handle):
    pinned = stand_in.current().pinned
    is_pinned = any(start <= source <= start + len(memory) - nbytes for start, memory in pinned.items())
    require(is_pinned, "the driver does not say when it reads pageable memory")
    data = (c_char * nbytes).from_address(source)  # read only when the stream gets there
    _queue_copy(stand_in, stream, address, nbytes, lambda: stand_in.memory.write(address, data))


@entry(3020)
def cuMemcpyDtoHAsync(stand_in, target: c_void_p, address: Handle, nbytes: c_size_t, stream: Handle):
    def copy():
        ctypes.memmove(target, stand_in.memory.read(address, nbytes), nbytes)

    _queue_copy(stand_in, stream, address, nbytes, copy)


def _queue_copy(stand_in, stream, address, nbytes, copy):
    stream = stand_in.find(Stream, stream)
    if not nbytes:
        return
    allocations = stream.context.allocations
    candidates = [allocations[address]] if address in allocations else list(allocations.values())
    if not any(each.holds(address, nbytes) and not each.is_freed for each in candidates):
        raise Refusal("INVALID_VALUE", f"{nbytes} bytes at {address:#x} are in no allocation of this device")
    stream.submit(copy)
