"""The names that this family adds to `lazyt`."""

from lazyt._ops.calculus import *
from lazyt._ops.covariance import *
from lazyt._ops.cumulative import *
from lazyt._ops.distances import *
from lazyt._ops.einsum import *
from lazyt._ops.matrices import *
from lazyt._ops.nn.pairs import *
from lazyt._ops.products import *
from lazyt._ops.reductions import *
from lazyt._ops.statistics import *
from lazyt._ops.tensor_products import *
