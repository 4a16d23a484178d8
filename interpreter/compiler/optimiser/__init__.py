"""Rewrites of the core tree that keep its meaning and make it quicker."""
