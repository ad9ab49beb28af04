"""The classes of `lazyt.nn`."""
