"""The names that this family adds to `lazyt`."""

from lazyt._ops.cumulative import *
from lazyt._ops.einsum import *
from lazyt._ops.products import *
from lazyt._ops.reductions import *
from lazyt._ops.statistics import *
