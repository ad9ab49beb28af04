"""Rows of the sample table."""

ARRANGING = []
