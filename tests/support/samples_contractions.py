"""Rows of the sample table."""

CONTRACTIONS = []
