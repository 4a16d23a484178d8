"""Fitting a network's weights by Adam, under JAX."""

from __future__ import annotations

from collections.abc import Callable
from math import cos, pi
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .network import Layers
from .training_set import TrainingBatch, TrainingSet, mean_gain

_RATE, _WARM_UP = 3e-3, 30
_EPOCHS, _FEWEST_STEPS = 6, 300
_CHECKS = 6
_HELD_OUT, _MOST_HELD_OUT = 0.15, 4096


class Trainer:
    """It keeps in the proposal the weights that have done best on runs that they never saw."""

    def __init__(self, runs: TrainingSet) -> None:
        self.runs, self.proposal = runs, runs.proposal
        self.seen = 0
        network, first = self.proposal.network, runs.batch(np.zeros(runs.batch_runs, int))
        with np.errstate(all="ignore"):
            mean_gain(np, network, Layers(self.proposal.weights, runs.random), first)
        self.optimiser = optax.chain(
            optax.zero_nans(), optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99)
        )

        def gain(weights: Any, batch: TrainingBatch) -> Any:
            return mean_gain(jnp, network, Layers(weights), batch)

        def step(weights: Any, moments: Any, batch: TrainingBatch, rate: float) -> Any:
            changes, moments = self.optimiser.update(jax.grad(gain)(weights, batch), moments)
            return jax.tree.map(lambda old, new: old + rate * new, weights, changes), moments

        self.gain, self.step = jax.jit(gain), jax.jit(step, donate_argnums=(0, 1))
        self.moments = jax.jit(self.optimiser.init)(self.proposal.weights)

    def fit(self, share_of_time: Callable[[], float], *, fills_time: bool) -> float:
        """Train on the runs so far, and give the improvement in nats on some of the newest.

        The rate falls to 0 over a few passes, or sooner if the share of the time used reaches 1.
        """
        runs, proposal, size = self.runs, self.proposal, self.runs.batch_runs
        held = max(int(min(_HELD_OUT * runs.count, _MOST_HELD_OUT, runs.count - self.seen)), 1)
        self.seen = runs.count
        usable = max(runs.count - held, 1)
        rows = np.resize(np.arange(runs.count - held, runs.count), (-(-held // size), size))
        tests = [*map(runs.batch, rows)]

        def test(weights: Any) -> float:
            return float(np.mean([self.gain(weights, each) for each in tests]))

        weights = jax.tree.map(jnp.array, proposal.weights)
        before = proposal.gain = test(weights)
        steps = max(_EPOCHS * usable // size, _FEWEST_STEPS) * (3 if fills_time else 1)
        taken = checked = 0
        while checked < _CHECKS:
            taken += 1
            done = min(max(taken / steps, share_of_time()), 1.0)
            rate = _RATE * min(taken / _WARM_UP, 1) * (1 + cos(pi * done)) / 2
            batch = runs.batch(runs.random.integers(usable, size=size))
            weights["out"].block_until_ready()  # Steps that queued up would hide the time.
            weights, self.moments = self.step(weights, self.moments, batch, rate)
            if done * _CHECKS >= checked + 1:
                checked = int(done * _CHECKS)
                if (gain := test(weights)) > proposal.gain:
                    proposal.weights, proposal.gain = jax.tree.map(np.array, weights), gain
        return proposal.gain - before
