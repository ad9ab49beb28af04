"""The operations of `lazyt.nn.functional`."""
