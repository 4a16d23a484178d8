"""Proposals that a network learns from a query's own simulations (Le, Baydin and Wood, 2017).

Only `training.py` imports JAX. Everything that uses a trained proposal needs NumPy alone.
"""
