"""The operations, one family a file. Each checks its arguments and is a short function over primitives."""
