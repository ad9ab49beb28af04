"""Presses Ctrl-C at a chosen moment. Python takes a signal when a function starts or a native one returns."""

import inspect
import signal
import sys


def interrupted(moment, action):
    """Run `action` with a SIGINT at its `moment`-th chance. Returns how many chances it came to."""
    chances = 0

    def watch(frame, event, _):
        nonlocal chances
        # A finaliser would swallow the exception, in any Python program.
        is_closing = event == "call" and frame.f_code.co_flags & inspect.CO_GENERATOR  # it may be
        if event in ("call", "c_return") and not is_closing and not _is_finalising(frame):
            chances += 1
            if chances == moment:
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        sys.setprofile(watch)
        action()
        sys.setprofile(None)
    except KeyboardInterrupt:
        assert chances == moment
    else:
        assert not 0 < moment <= chances, "the interrupt was lost"
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, before)
    return chances


def _is_finalising(frame):
    for _ in range(8):
        if frame is None or frame.f_code.co_name in ("__del__", "remove"):
            return frame is not None
        frame = frame.f_back
    return False
