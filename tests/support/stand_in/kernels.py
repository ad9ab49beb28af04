"""The entry points that load PTX and launch its kernels."""

import ctypes
import math
import re
from ctypes import POINTER, c_char_p, c_int, c_uint, c_void_p
from dataclasses import dataclass

import ptx
from stand_in.abi import Handle, HandleOut, IntOut, Refusal, entry, require
from stand_in.contexts import write_text
from stand_in.memory import require_room
from stand_in.state import Context, Stream

ERROR_LOG_BUFFER, ERROR_LOG_BUFFER_SIZE_BYTES, MAX_DYNAMIC_SHARED_SIZE_BYTES = 5, 6, 8
MAX_GRID, MAX_BLOCK, MAX_THREADS = (2**31 - 1, 65535, 65535), (1024, 1024, 64), 1024
DEFAULT_SHARED_BYTES = 48 << 10
SHARED_KILOBYTES = {(7, 5): 64, (8, 0): 163, (8, 7): 163, (9, 0): 227, (10, 0): 227}  # a block's; else 99


@dataclass(eq=False)
class Module:
    context: Context
    code: ptx.Module
    is_loaded: bool = True


@dataclass(eq=False)
class Function:
    context: Context
    module: Module
    name: str
    dynamic_shared_limit: int

    @property
    def kernel(self):
        return self.module.code.kernels[self.name]


def _newest_isa(driver_version):
    major, minor = driver_version // 1000, driver_version % 1000 // 10
    return major - 4, minor - (major == 12 and minor >= 6)  # CUDA 12.6 brought no new ISA


def _compile(stand_in, text):
    version = re.search(r"^\s*\.version (\d+)\.(\d+)", text, re.MULTILINE)
    target = re.search(r"^\s*\.target sm_(\d+)(\d)(a?)", text, re.MULTILINE)
    require(version and target, "missing .version or .target directive", "INVALID_PTX")
    newest = _newest_isa(stand_in.driver_version)
    reason = "unsupported .version {}.{}; current version is '{}.{}'".format(*version.groups(), *newest)
    require((int(version[1]), int(version[2])) <= newest, reason, "UNSUPPORTED_PTX_VERSION")
    needed = int(target[1]), int(target[2])
    fits = needed == stand_in.capability if target[3] else needed <= stand_in.capability
    require(fits, f"{target[0].strip()} does not run on capability {stand_in.capability}", "INVALID_PTX")
    try:
        return ptx.Module(text, stand_in.memory)
    except (ptx.Unsupported, ptx.Fault) as error:
        raise Refusal("INVALID_PTX", str(error)) from error


@entry(2010)
def cuModuleLoadDataEx(
    stand_in, handle: HandleOut, image: c_char_p, count: c_uint, options: IntOut, values: POINTER(c_void_p)
):
    context, settings = stand_in.current(), {options[i]: values[i] for i in range(count)}
    require_room(stand_in)
    try:
        handle[0] = stand_in.register(Module(context, _compile(stand_in, image.decode())))
    except Refusal as refusal:
        if ERROR_LOG_BUFFER in settings:
            write_text(settings[ERROR_LOG_BUFFER], settings[ERROR_LOG_BUFFER_SIZE_BYTES], refusal.reason)
        raise Refusal(refusal.name, "a PTX JIT compilation failed") from refusal
    stand_in.texts.append(image.decode())


@entry(2000)
def cuModuleUnload(stand_in, handle: Handle):
    module = stand_in.find(Module, handle)
    module.is_loaded, module.code = False, None
    del stand_in.objects[handle]


@entry(2000)
def cuModuleGetFunction(stand_in, handle: HandleOut, module: Handle, name: c_char_p):
    module, name = stand_in.find(Module, module), name.decode()
    require(name in module.code.kernels, "named symbol not found", "NOT_FOUND")
    limit = DEFAULT_SHARED_BYTES - module.code.kernels[name].static_shared_bytes
    handle[0] = stand_in.register(Function(module.context, module, name, limit))


def _find_function(stand_in, handle):
    function = stand_in.find(Function, handle)
    require(function.module.is_loaded, f"the module of {function.name} was unloaded", "INVALID_HANDLE")
    return function


@entry(9000)
def cuFuncSetAttribute(stand_in, function: Handle, attribute: c_int, value: c_int):
    function = _find_function(stand_in, function)
    require(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES, f"the stand-in lacks the attribute {attribute}")
    limit = (SHARED_KILOBYTES.get(stand_in.capability, 99) << 10) - function.kernel.static_shared_bytes
    require(0 <= value <= limit, f"{value} bytes of dynamic shared memory exceed the device's {limit}")
    function.dynamic_shared_limit = value


class Launch:
    """A checked launch with a copy of its arguments, which runs each time that it is submitted."""

    def __init__(self, stand_in, function, grid, block, shared_bytes, parameters, extra):
        self.function = function = _find_function(stand_in, function)
        self.grid, self.block, self.shared_bytes = grid, block, shared_bytes
        fits = all(0 < size <= most for size, most in zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True))
        require(fits and math.prod(block) <= MAX_THREADS, f"no device runs a grid {grid} of blocks {block}")
        most = math.prod(function.kernel.limits.get("maxntid", MAX_BLOCK))
        require(math.prod(block) <= most, f"{function.name} takes at most {most} threads, not {block}")
        limit = function.dynamic_shared_limit
        require(shared_bytes <= limit, f"{shared_bytes} bytes of shared memory exceed the kernel's {limit}")
        sizes = function.kernel.parameter_sizes
        require(not extra and (parameters or not sizes), "the stand-in takes arguments only in kernelParams")
        self.arguments = [ctypes.string_at(parameters[i], size) for i, size in enumerate(sizes)]

    def submit(self, stand_in, stream):
        profile = stand_in.profile
        stream.submit(lambda: self._run(stand_in, profile))

    def _run(self, stand_in, profile):
        name, module = self.function.name, self.function.module
        require(module.is_loaded, f"{name} was unloaded before it ran", "ILLEGAL_ADDRESS")
        self._check_devices(stand_in)
        sizes = self.grid, self.block, self.shared_bytes
        stand_in.reports.append((name, module.code.launch(name, *sizes, self.arguments, profile=profile)))

    def _check_devices(self, stand_in):
        """The interpreter's memory spans the devices, so it would let a kernel reach into another's."""
        words = [int.from_bytes(argument, "little") for argument in self.arguments]
        others = {stand_in.objects[handle] for handle in stand_in.contexts.values()} - {self.function.context}
        for other in others:
            for allocation in list(other.allocations.values()):
                if any(allocation.holds(word, 1) for word in words):
                    reason = f"{self.function.name} was given an address on device {other.index}"
                    raise Refusal("ILLEGAL_ADDRESS", reason)


@entry(4000)
def cuLaunchKernel(
    stand_in,
    function: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    parameters: POINTER(c_void_p),
    extra: c_void_p,
):
    grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
    launch = Launch(stand_in, function, grid, block, shared_bytes, parameters, extra)
    launch.submit(stand_in, stand_in.find(Stream, stream))
