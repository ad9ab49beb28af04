"""The back end for NVIDIA GPUs. Only `matmul`, which holds PyTorch's switch of that name, is public."""

from dataclasses import dataclass

__all__ = ["matmul"]
__dir__ = __all__.copy  # not the imports, nor the modules of the back end


@dataclass(slots=True)
class _Matmul:
    # Whether float32 products may round their factors to 10 bits, and so run on tensor cores.
    allow_tf32: bool = False


matmul = _Matmul()
