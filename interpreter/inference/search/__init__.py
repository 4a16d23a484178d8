"""Searches for the likeliest run."""
