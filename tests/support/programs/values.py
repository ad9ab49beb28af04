"""The twelve dtypes, and the numbers that a program's first tensors hold."""

import numpy as np
import torch

INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]
FLOATS = ["float32", "float64", "float16", "bfloat16"]
COMPLEX_PARTS = {"complex64": "float32", "complex128": "float64"}
BY_KIND = {"f": FLOATS, "i": INTEGERS, "b": ["bool"], "c": list(COMPLEX_PARTS)}
KINDS = {dtype: kind for kind, dtypes in BY_KIND.items() for dtype in dtypes}
# Sums of whole numbers are exact in any order, so they show the least misplaced element.
PALETTES = {"whole": 6, "real": 3, "special": 2, "extreme": 1}


def name_of(dtype):
    return str(dtype).rpartition(".")[2]


def array(shape, dtype, seed, palette):
    """NumPy has no bfloat16, so its values come as float32."""
    if dtype in COMPLEX_PARTS:
        return array((*shape, 2), COMPLEX_PARTS[dtype], seed, palette).view(dtype)[..., 0]
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if palette == "real":
        values = rng.normal(0, 2, shape) if dtype in FLOATS else rng.integers(-100, 100, shape)
    else:
        values = rng.integers(-4, 5, shape) + 4 * (dtype == "uint8")
    values = np.array(values, float if dtype in FLOATS else int)
    if palette in ("special", "extreme"):
        # One NaN spoils a whole sum, so half of the arrays have only a few.
        is_odd = rng.random(shape) < (0.3 if seed % 2 else min(0.3, 3 / max(1, values.size)))
        values = np.where(is_odd, rng.choice(_oddities(dtype, palette), shape), values)
    if dtype == "bfloat16":
        return torch.from_numpy(values).bfloat16().float().numpy()
    return values.astype(dtype)


def _oddities(dtype, palette):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, limits.max - 1, limits.max, -1, 0])
    limits = torch.finfo(getattr(torch, dtype))
    sizes = [0.0, np.inf, np.nan, limits.tiny / 4, limits.tiny * limits.eps]
    if palette == "extreme":
        sizes += [limits.max, limits.max**0.5, limits.tiny, 1 / limits.eps, 1 + limits.eps, 255.9]
    return np.array([sign * size for size in sizes for sign in (1, -1)])
