"""The target-independent half of the compiler: graph, passes and kernel schemas. Internal."""
