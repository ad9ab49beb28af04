"""The entry points for events. Their times are the interpreter's, which say nothing about a GPU."""

from ctypes import POINTER, c_float, c_uint
from dataclasses import dataclass
from time import perf_counter

from stand_in.abi import Handle, HandleOut, entry, require
from stand_in.state import Context, Stream


@dataclass(eq=False)
class Event:
    context: Context
    time: float | None = None


@entry(2000)
def cuEventCreate(stand_in, handle: HandleOut, flags: c_uint):
    require(flags == 0, "the stand-in has only events with a time")
    handle[0] = stand_in.register(Event(stand_in.current()))


@entry(2000)
def cuEventRecord(stand_in, handle: Handle, stream: Handle):
    event = stand_in.find(Event, handle)
    stand_in.find(Stream, stream).submit(lambda: setattr(event, "time", perf_counter()))


@entry(12080)
def cuEventElapsedTime(stand_in, milliseconds: POINTER(c_float), start: Handle, stop: Handle):
    times = [stand_in.find(Event, handle).time for handle in (start, stop)]
    require(None not in times, "the stream has not passed the events", "NOT_READY")
    milliseconds[0] = 1000 * (times[1] - times[0])


@entry(4000)
def cuEventDestroy(stand_in, handle: Handle):
    stand_in.find(Event, handle)
    del stand_in.objects[handle]
