"""Code generation, the compile cache and the run time. All but PyTorch's switches is internal."""

from lazyt.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
__dir__ = __all__.copy  # not the modules of the back ends
