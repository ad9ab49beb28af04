"""The names that this family adds to `lazyt`."""

from lazyt._ops.arithmetic import *
from lazyt._ops.complexes import *
from lazyt._ops.functions import *
from lazyt._ops.logic import *
