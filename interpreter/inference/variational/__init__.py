"""Variational inference by stochastic gradients."""
