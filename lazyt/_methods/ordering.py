"""Methods that sort, search, count and draw random numbers."""


class Ordering:
    __slots__ = ()
