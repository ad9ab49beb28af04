"""Rows of the sample table."""

SPECIAL = []
