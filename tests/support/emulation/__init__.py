"""Runs lazyt under qemu-user on CPUs that this machine lacks. docs/testing.md describes the command."""
