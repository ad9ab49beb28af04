"""Turns Python functions into the driver's C entry points, which return a `CUresult`."""

import ctypes
import inspect
import os
import threading
import traceback
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint64, c_void_p

from cuda.bindings.driver import CUdriverProcAddressQueryResult, CUresult

Handle = c_uint64  # a pointer to an opaque struct, or a device address
HandleOut, IntOut = POINTER(Handle), POINTER(c_int)


class Refusal(Exception):
    """Makes a call return `CUDA_ERROR_<name>`, for which `cuGetErrorString` then gives the reason."""

    def __init__(self, name, reason):
        super().__init__(reason)
        self.name, self.reason = name, reason


def require(condition, reason, name="INVALID_VALUE"):
    if not condition:
        raise Refusal(name, reason)


def entry(version, needs_init=True):
    """Marks an entry point, with the version of its signature in cudaTypedefs.h. Annotations are C types."""

    def mark(function):
        function.version, function.needs_init = version, needs_init
        return function

    return mark


class Resolver:
    """`cuGetProcAddress_v2` over the entry points of some modules. It is all that the bindings look up."""

    def __init__(self, stand_in, modules):
        self.stand_in = stand_in
        self._lock = threading.RLock()  # the garbage collector may run a finaliser inside a call
        self._entries = {
            name: (function.version, self._callback(function))
            for module in modules
            for name, function in vars(module).items()
            if name.startswith("cu") and hasattr(function, "version")
        }
        resolve = CFUNCTYPE(c_int, c_char_p, POINTER(c_void_p), c_int, c_uint64, IntOut)(self._resolve)
        self._entries["cuGetProcAddress"] = 12000, resolve  # older bindings ask it for itself
        self.address = ctypes.cast(resolve, c_void_p).value
        os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.RLock()))

    def _resolve(self, name, pointer, asked_version, flags, outcome):
        version, callback = self._entries.get(name.decode(), (None, None))
        # Another version may have another signature, so none but the one that is written here will do.
        is_found = version == asked_version <= self.stand_in.driver_version
        pointer[0] = ctypes.cast(callback, c_void_p).value if is_found else None
        if outcome:
            missing = CUdriverProcAddressQueryResult.CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
            outcome[0] = 0 if is_found else int(missing)
        return int(CUresult.CUDA_ERROR_INVALID_VALUE) if asked_version > self.stand_in.driver_version else 0

    def _callback(self, function):
        _, *parameters = inspect.signature(function).parameters.values()
        signature = CFUNCTYPE(c_int, *[parameter.annotation for parameter in parameters])
        return signature(lambda *arguments: self._run(function, arguments))

    def _run(self, function, arguments):
        stand_in = self.stand_in
        try:
            with self._lock:
                stand_in.calls[function.__name__] += 1
                if function.needs_init:
                    is_ready = stand_in.initialised_in == os.getpid()
                    require(is_ready, "initialization error", "NOT_INITIALIZED")
                function(stand_in, *arguments)
            return 0
        except Refusal as refusal:
            name, reason = refusal.name, refusal.reason
        except BaseException:  # ctypes would print it and return an arbitrary code
            name, reason = "UNKNOWN", traceback.format_exc()
        status = int(getattr(CUresult, f"CUDA_ERROR_{name}"))
        stand_in.thread.reasons[status] = ctypes.create_string_buffer(reason.encode())
        return status
