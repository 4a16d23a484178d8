"""Bit blasting: exact inference on continuous choices that are cut into ever finer cells."""
