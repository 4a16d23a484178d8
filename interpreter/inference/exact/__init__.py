"""Exact inference and bit blasting, by weighted counting on decision diagrams."""
