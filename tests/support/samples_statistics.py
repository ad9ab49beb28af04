"""Rows of the sample table."""

STATISTICS = []
