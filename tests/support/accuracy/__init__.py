"""Measures the error of every math function. docs/accuracy.md describes the method."""
