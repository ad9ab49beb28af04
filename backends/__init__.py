"""Code generation, the compile cache and the run time. Internal."""
