"""The stand-in's settings, its record of what happened, and the objects behind its handles."""

import itertools
import threading
import traceback
from collections import Counter, deque
from dataclasses import dataclass, field

from ptx import Fault, Kind, Memory, Unsupported
from stand_in.abi import Refusal, require


@dataclass(eq=False)
class Context:
    """The primary context of a device."""

    index: int
    fault: Refusal | None = None  # once a kernel has failed, every call in the context fails alike
    allocations: dict = field(default_factory=dict)  # by address, until the stream has passed their release
    pinned: dict = field(default_factory=dict)  # host memory, by address
    pools: list = field(default_factory=list)
    streams: list = field(default_factory=list)

    def check(self):
        if self.fault:
            raise Refusal(self.fault.name, self.fault.reason)


@dataclass(eq=False)
class Stream:
    context: Context
    queue: deque = field(default_factory=deque)  # functions of no arguments

    def submit(self, work):
        """Queues a kernel or a copy. A failure breaks the context, and later work is dropped."""
        self.queue.append(lambda: self.context.fault or self._attempt(work))

    def _attempt(self, work):
        try:
            work()
        except Refusal as refusal:
            self.context.fault = Refusal(refusal.name, refusal.reason)
        except Fault as fault:
            name = "MISALIGNED_ADDRESS" if fault.kind is Kind.MISALIGNED else "ILLEGAL_ADDRESS"
            self.context.fault = Refusal(name, str(fault))
        except Unsupported as error:
            self.context.fault = Refusal("ILLEGAL_INSTRUCTION", str(error))
        except BaseException:  # left sound, the stream would later copy to host memory that is gone
            self.context.fault = Refusal("UNKNOWN", traceback.format_exc())

    def run(self):
        while self.queue:
            self.queue.popleft()()
        for pool in self.context.pools:
            pool.trim(pool.release_threshold)


class Thread(threading.local):
    def __init__(self):
        self.stack = []  # of context handles, the current one last
        self.reasons = {}  # the latest for each status


@dataclass(eq=False)
class StandIn:
    """The settings may change at any time, but lazyt reads those of a GPU only when it first uses it."""

    device_count: int = 2
    capability: tuple[int, int] = (8, 0)
    total_bytes: int = 4 << 30
    overhead_bytes: int = 0  # that must be free for a module or a graph to load
    has_memory_pools: bool = True
    driver_version: int = 13000
    init_error: str | None = None  # what cuInit fails with, as in "SYSTEM_DRIVER_MISMATCH"
    profile: bool = False  # whether to profile the launches that are queued from now on

    def __post_init__(self):
        self.calls = Counter()  # by the name of the driver's function
        self.texts = []  # the PTX that was loaded
        self.reports = deque(maxlen=1000)  # the kernel's name and the report of the latest launches that ran
        self.memory = Memory()  # one address space for all devices, as with unified addressing
        self.thread = Thread()
        self.initialised_in = None  # a process id
        self.contexts = {}  # handles by device index
        self.objects = {}  # by handle
        self._handles = itertools.count(0x5000_0000_0000, 0x100)

    def recover(self):
        """Runs the queued work and, as no hardware can, forgets any fault. Returns its message or None."""
        reasons = []
        for handle in self.contexts.values():
            context = self.objects[handle]
            for stream in context.streams:
                stream.run()
            if context.fault:
                reasons.append(context.fault.reason)
            context.fault = None
        return "\n".join(reasons) or None

    def register(self, thing):
        handle = next(self._handles)
        self.objects[handle] = thing
        return handle

    def current(self):
        """The calling thread's context, which must be sound."""
        require(self.thread.stack, "this thread has no current context", "INVALID_CONTEXT")
        context = self.objects[self.thread.stack[-1]]
        context.check()
        return context

    def find(self, kind, handle):
        """The object behind a handle, which must belong to the current context."""
        context, thing, name = self.current(), self.objects.get(handle), kind.__name__.lower()
        require(isinstance(thing, kind), f"{handle:#x} is not a live {name}", "INVALID_HANDLE")
        require(thing.context is context, f"the {name} belongs to another context", "INVALID_HANDLE")
        return thing
