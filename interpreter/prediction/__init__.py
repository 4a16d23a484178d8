"""Predictions and pointwise likelihoods, from the choices that a fit has kept."""
