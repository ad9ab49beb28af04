"""Apple's GPUs, by the names of `torch.backends.mps`. Programs ask for them when they choose a device."""

__all__ = ["is_available", "is_built"]


def is_available() -> bool:
    """False: lazyt has no back end for Metal."""
    return False


def is_built() -> bool:
    """False: lazyt has no back end for Metal."""
    return False
