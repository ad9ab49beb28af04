"""lazyt against PyTorch eager, torch.compile and JAX. Run it with `make bench` or `python -m benchmarks`."""
