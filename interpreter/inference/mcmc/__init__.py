"""Markov chain Monte Carlo: Metropolis-Hastings, Gibbs sampling and NUTS."""
