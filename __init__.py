"""Lambeth: a Lisp for probabilistic programming."""
