"""The errors that users see, and the one that means a fault in lazyt itself."""


class LazytError(RuntimeError):
    """Base class of the errors that lazyt raises where PyTorch raises `RuntimeError`."""


class ShapeError(LazytError):
    """Shapes do not fit the operation or each other."""


class DTypeError(LazytError):
    """The operation does not accept or cannot produce a dtype."""


class OverlapError(LazytError):
    """A write's destination shares memory with itself or with an input."""


class DeviceError(LazytError):
    """A device is unknown, unavailable, or differs between operands."""


class OutOfMemoryError(LazytError, MemoryError):
    """A device has no room for a buffer."""


class InternalError(LazytError):
    """The compiler broke one of its own invariants."""


for _error in (LazytError, ShapeError, DTypeError, OverlapError, DeviceError, OutOfMemoryError):
    _error.__module__ = "lazyt"  # tracebacks show the name that users import
