"""Rigid bodies in two dimensions. Worlds are immutable, and simulating one is a pure function."""
