"""Ordinary differential equations. Importing this defines `solve-ode` in the language."""

from . import library

__all__ = ["library"]
