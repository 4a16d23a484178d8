"""Inference algorithms. None sees syntax; each stands on paused runs or on the graph."""
