"""The names that this family adds to `lazyt`."""

from lazyt._ops.dropouts import *
from lazyt._ops.generators import *
from lazyt._ops.histograms import *
from lazyt._ops.order_statistics import *
from lazyt._ops.random import *
from lazyt._ops.sampling import *
from lazyt._ops.searching import *
from lazyt._ops.sorting import *
from lazyt._ops.uniques import *
