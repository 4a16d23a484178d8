"""Choosing an algorithm and an engine, and running their jobs."""
