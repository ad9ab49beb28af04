"""The entry points for events. Their times are the interpreter's, which say nothing about a GPU."""

from ctypes import POINTER, c_float, c_uint
from dataclasses import dataclass, field
from time import perf_counter

from stand_in.abi import Handle, HandleOut, entry, require
from stand_in.state import Context, Stream

DISABLE_TIMING = 2


@dataclass(eq=False)
class Event:
    context: Context
    is_timed: bool
    stream: Stream | None = None  # of the latest record
    times: list = field(default_factory=list)  # gets one when that stream passes it


@entry(2000)
def cuEventCreate(stand_in, handle: HandleOut, flags: c_uint):
    require(flags in (0, DISABLE_TIMING), "the stand-in lacks these flags")
    handle[0] = stand_in.register(Event(stand_in.current(), not flags))


@entry(2000)
def cuEventRecord(stand_in, handle: Handle, stream: Handle):
    event = stand_in.find(Event, handle)
    event.stream, event.times = stand_in.find(Stream, stream), (times := [])
    event.stream.queue.append(lambda: times.append(perf_counter()))


@entry(2000)
def cuEventSynchronize(stand_in, handle: Handle):
    event = stand_in.find(Event, handle)
    while event.stream and not event.times:
        event.stream.queue.popleft()()
    event.context.check()


@entry(2000)
def cuEventElapsedTime(stand_in, milliseconds: POINTER(c_float), start: Handle, stop: Handle):
    first, last = events = [stand_in.find(Event, handle) for handle in (start, stop)]
    require(all(each.is_timed and each.stream for each in events), "an event has no time", "INVALID_HANDLE")
    require(first.times and last.times, "the stream has not passed the events", "NOT_READY")
    milliseconds[0] = 1000 * (last.times[0] - first.times[0])


@entry(4000)
def cuEventDestroy(stand_in, handle: Handle):
    stand_in.find(Event, handle)
    del stand_in.objects[handle]
