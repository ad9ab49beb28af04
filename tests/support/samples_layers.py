"""Rows of the sample table."""

LAYERS = []
