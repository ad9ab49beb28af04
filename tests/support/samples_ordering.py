"""Rows of the sample table."""

ORDERING = []

# These have statistical tests in place of a row.
RANDOM_NAMES = set()
