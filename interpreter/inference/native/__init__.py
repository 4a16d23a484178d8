"""Chains and populations of open-ended programs, in machine code. See `interpreter/native`."""
