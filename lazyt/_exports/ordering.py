"""The names that this family adds to `lazyt`."""

from lazyt._ops.random import *
