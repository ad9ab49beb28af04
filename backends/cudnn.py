"""The switches of `torch.backends.cudnn`, with its defaults. lazyt uses no cuDNN, and none has an effect.

Its kernels are always deterministic, and are chosen without timing them.
"""

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available"]

allow_tf32: bool = True
benchmark: bool = False
deterministic: bool = False
enabled: bool = True


def is_available() -> bool:
    """False: lazyt generates all of its kernels."""
    return False
