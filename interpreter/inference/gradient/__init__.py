"""Inference by gradients: `nuts`, `advi`, and the posterior `mode`.

A graph becomes a `joint` density of free numbers, with its `discrete` choices summed out. That is
arranged in `loops`, run in `reverse` for its gradient, and compiled as a `target`.
"""
