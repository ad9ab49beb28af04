"""Everything that needs a real GPU, in one run with one report. Run it with `make gpu-check`."""
