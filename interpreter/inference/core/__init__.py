"""What every algorithm shares: the sampler protocol, weights and pacing."""
