"""The tensors that a module registers."""

from lazyt._nn.parameter import Buffer, Parameter

__all__ = ["Buffer", "Parameter"]
