"""The names that this family adds to `lazyt.nn.functional`."""
