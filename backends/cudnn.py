"""The switches of `torch.backends.cudnn`, with its defaults. lazyt uses no cuDNN.

Convolutions use TF32 only if `allow_tf32` is set both here and for matrix products. The other switches have
no effect: kernels are always deterministic, and are chosen without timing them.
"""

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available"]

allow_tf32: bool = True
benchmark: bool = False
deterministic: bool = False
enabled: bool = True


def is_available() -> bool:
    """False: lazyt generates all of its kernels."""
    return False
