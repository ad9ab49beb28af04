"""The table of operator samples: one row for each operation. `samples_kit.Row` explains a row."""

from samples_arranging import ARRANGING
from samples_contractions import CONTRACTIONS
from samples_elementwise import ACTIVATIONS, ARITHMETIC, COMPLEX, FUNCTIONS, LOGIC
from samples_folds import NORMALIZATION, PRODUCTS, REDUCTIONS
from samples_indexing import INDEXING
from samples_layers import LAYERS
from samples_ordering import ORDERING
from samples_shapes import COPIES, CREATION, QUESTIONS, VIEWS
from samples_spatial import SPATIAL
from samples_special import SPECIAL
from samples_statistics import STATISTICS
from samples_writes import CUMULATIVE, INDEXED_WRITES, MASKS

TABLE = [
    *ARITHMETIC,
    *FUNCTIONS,
    *LOGIC,
    *COMPLEX,
    *ACTIVATIONS,
    *REDUCTIONS,
    *NORMALIZATION,
    *PRODUCTS,
    *VIEWS,
    *INDEXING,
    *COPIES,
    *INDEXED_WRITES,
    *MASKS,
    *CUMULATIVE,
    *CREATION,
    *QUESTIONS,
    *SPECIAL,
    *STATISTICS,
    *ARRANGING,
    *LAYERS,
    *SPATIAL,
    *ORDERING,
    *CONTRACTIONS,
]
