"""The entry points for initialisation, devices, contexts and streams."""

import ctypes
import os
from ctypes import POINTER, c_int, c_size_t, c_uint, c_void_p

from cuda.bindings.driver import CUdevice_attribute

from stand_in.abi import Handle, HandleOut, IntOut, entry, require
from stand_in.state import Context, Stream


@entry(2020, needs_init=False)
def cuDriverGetVersion(stand_in, version: IntOut):
    version[0] = stand_in.driver_version


@entry(6000, needs_init=False)
def cuGetErrorString(stand_in, status: c_int, text: POINTER(c_void_p)):
    require(status in stand_in.thread.reasons, "no call has returned this status")
    text[0] = ctypes.addressof(stand_in.thread.reasons[status])


@entry(2000, needs_init=False)
def cuInit(stand_in, flags: c_uint):
    require(flags == 0, "the flags must be 0")
    require(stand_in.initialised_in in (None, os.getpid()), "initialization error", "NOT_INITIALIZED")
    require(not stand_in.init_error, "the stand-in was set to fail", stand_in.init_error)
    require(stand_in.device_count, "no CUDA-capable device is detected", "NO_DEVICE")
    stand_in.initialised_in = os.getpid()


def _check_device(stand_in, device):
    require(0 <= device < stand_in.device_count, "invalid device ordinal", "INVALID_DEVICE")


@entry(2000)
def cuDeviceGetCount(stand_in, count: IntOut):
    count[0] = stand_in.device_count


@entry(2000)
def cuDeviceGet(stand_in, device: IntOut, index: c_int):
    _check_device(stand_in, index)
    device[0] = index


@entry(2000)
def cuDeviceGetName(stand_in, buffer: c_void_p, capacity: c_int, device: c_int):
    _check_device(stand_in, device)
    write_text(buffer, capacity, "Stand-in GPU")


def write_text(buffer, capacity, text):
    data = text.encode()[: capacity - 1] + b"\0"
    ctypes.memmove(buffer, data, len(data))


@entry(3020)
def cuDeviceTotalMem(stand_in, total: POINTER(c_size_t), device: c_int):
    _check_device(stand_in, device)
    total[0] = stand_in.total_bytes


@entry(2000)
def cuDeviceGetAttribute(stand_in, value: IntOut, attribute: c_int, device: c_int):
    _check_device(stand_in, device)
    value[0] = {
        "COMPUTE_CAPABILITY_MAJOR": stand_in.capability[0],
        "COMPUTE_CAPABILITY_MINOR": stand_in.capability[1],
        "MEMORY_POOLS_SUPPORTED": stand_in.has_memory_pools,
    }[CUdevice_attribute(attribute).name.removeprefix("CU_DEVICE_ATTRIBUTE_")]


@entry(7000)
def cuDevicePrimaryCtxRetain(stand_in, context: HandleOut, device: c_int):
    _check_device(stand_in, device)
    if device not in stand_in.contexts:
        stand_in.contexts[device] = stand_in.register(Context(device))
    context[0] = stand_in.contexts[device]


@entry(4000)
def cuCtxPushCurrent(stand_in, context: Handle):
    require(context in stand_in.contexts.values(), "invalid device context", "INVALID_CONTEXT")
    stand_in.thread.stack.append(context)


@entry(4000)
def cuCtxPopCurrent(stand_in, context: HandleOut):
    require(stand_in.thread.stack, "this thread has no current context", "INVALID_CONTEXT")
    context[0] = stand_in.thread.stack.pop()


@entry(4000)
def cuCtxGetCurrent(stand_in, context: HandleOut):
    context[0] = stand_in.thread.stack[-1] if stand_in.thread.stack else 0


@entry(2000)
def cuStreamCreate(stand_in, handle: HandleOut, flags: c_uint):
    require(flags in (0, 1), "unknown flags")
    stream = Stream(stand_in.current())
    stream.context.streams.append(stream)
    handle[0] = stand_in.register(stream)


@entry(2000)
def cuStreamSynchronize(stand_in, handle: Handle):
    stream = stand_in.find(Stream, handle)
    stream.run()
    stream.context.check()
