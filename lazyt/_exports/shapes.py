"""The names that this family adds to `lazyt`."""

from lazyt._ops.attributes import *
from lazyt._ops.copies import *
from lazyt._ops.creation import *
from lazyt._ops.data import *
from lazyt._ops.diagonals import *
from lazyt._ops.flat_positions import *
from lazyt._ops.gathers import *
from lazyt._ops.indexing import *
from lazyt._ops.joining import *
from lazyt._ops.masks import *
from lazyt._ops.nn.padding import constant_pad_nd as constant_pad_nd
from lazyt._ops.nn.shuffles import channel_shuffle as channel_shuffle
from lazyt._ops.nn.shuffles import pixel_shuffle as pixel_shuffle
from lazyt._ops.nn.shuffles import pixel_unshuffle as pixel_unshuffle
from lazyt._ops.repeating import *
from lazyt._ops.scatter_reductions import *
from lazyt._ops.splitting import *
from lazyt._ops.stacking import *
from lazyt._ops.view_copies import *
from lazyt._ops.views import *
from lazyt._ops.windows import *
