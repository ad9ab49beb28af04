"""PyTorch's own operator samples (OpInfo), run through lazyt. See `python -m conformance --help`."""
