"""Rows of the sample table."""

SPATIAL = []
