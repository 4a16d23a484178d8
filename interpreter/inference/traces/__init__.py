"""Algorithms over paused runs, which work on any program."""
