"""The methods of `Tensor`, as one base class for each family of operations."""
