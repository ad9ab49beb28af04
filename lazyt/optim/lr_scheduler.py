"""Schedules for learning rates."""
