"""Importance sampling, sequential Monte Carlo and particle MCMC."""
