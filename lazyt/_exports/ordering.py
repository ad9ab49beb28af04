"""The names that this family adds to `lazyt`."""

from lazyt._ops.dropouts import *
from lazyt._ops.generators import *
from lazyt._ops.random import *
from lazyt._ops.sorting import *
