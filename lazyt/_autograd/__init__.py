"""Reverse-mode differentiation of what `lazyt._core.tape` records."""
