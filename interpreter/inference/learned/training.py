"""Fitting a network's weights by AdamW, under JAX."""

from __future__ import annotations

from collections.abc import Callable
from math import cos, pi, prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .network import Layers
from .training_set import TrainingBatch, TrainingSet, mean_gain

_RATE, _WARM_UP, _DECAY = 3e-3, 30, 0.1
_EPOCHS, _FEWEST_STEPS = 4, 300
_CHECKS = 4
_HELD_OUT, _MOST_HELD_OUT = 0.15, 3072


class Trainer:
    """It keeps in the proposal the weights that have done best on runs that they never saw."""

    def __init__(self, runs: TrainingSet) -> None:
        self.runs, self.proposal = runs, runs.proposal
        self.seen = 0
        network, first = self.proposal.network, runs.batch(np.zeros(runs.batch_runs, int))
        with np.errstate(all="ignore"):
            mean_gain(np, network, Layers(self.proposal.weights, runs.random), first)
        # The optimiser compiles several times sooner for one vector than for many arrays.
        self.shapes = {name: each.shape for name, each in self.proposal.weights.items()}
        self.best = np.concatenate([each.ravel() for each in self.proposal.weights.values()])
        optimiser = optax.chain(
            optax.zero_nans(), optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99)
        )

        def gain(vector: Any, batch: TrainingBatch) -> Any:
            return mean_gain(jnp, network, self.as_layers(jnp, vector), batch)

        def step(vector: Any, moments: Any, batch: TrainingBatch, rate: float) -> Any:
            change, moments = optimiser.update(jax.grad(gain)(vector, batch), moments)
            return vector + rate * (change - _DECAY * vector), moments

        self.step = jax.jit(step, donate_argnums=(0, 1))
        shaped = jax.eval_shape(optimiser.init, self.best)
        self.moments = jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), shaped)

    def as_layers(self, xp: Any, vector: Any) -> Layers:
        parts = xp.split(vector, np.cumsum([*map(prod, self.shapes.values())])[:-1])
        pairs = zip(self.shapes.items(), parts, strict=True)
        return Layers({name: part.reshape(shape) for (name, shape), part in pairs})

    def fit(self, share_of_time: Callable[[], float], *, fills_time: bool) -> float:
        """Train on the runs so far, and give the improvement in nats on some of the newest.

        The rate falls to 0 over a few passes, or sooner if the share of the time used reaches 1.
        """
        runs, proposal, size = self.runs, self.proposal, self.runs.batch_runs
        held = max(int(min(_HELD_OUT * runs.count, _MOST_HELD_OUT, runs.count - self.seen)), 1)
        self.seen = proposal.runs = runs.count
        usable = max(runs.count - held, 1)
        rows = np.resize(np.arange(runs.count - held, runs.count), (-(-held // size), size))
        tests = [*map(runs.batch, rows)]

        def test(vector: Any) -> float:
            network, layers = proposal.network, self.as_layers(np, vector)
            with np.errstate(all="ignore"):
                return float(np.mean([mean_gain(np, network, layers, each) for each in tests]))

        weights, self.moments = jax.device_put((self.best.copy(), self.moments))
        before = proposal.gain = test(self.best)
        steps = max(_EPOCHS * usable // size, _FEWEST_STEPS) * (3 if fills_time else 1)
        taken = checked = 0
        while checked < _CHECKS:
            taken += 1
            # While there is time to spare, the clock must not change what a seed gives.
            hurry = share_of_time() if fills_time else 2 * share_of_time() - 1
            done = min(max(taken / steps, hurry), 1.0)
            rate = _RATE * min(taken / _WARM_UP, 1) * (1 + cos(pi * done)) / 2
            batch = runs.batch(runs.random.integers(usable, size=size))
            weights.block_until_ready()  # Steps that queued up would hide the time.
            weights, self.moments = self.step(weights, self.moments, batch, rate)
            if done * _CHECKS >= checked + 1:
                checked = int(done * _CHECKS)
                if (gain := test(vector := np.array(weights))) > proposal.gain:
                    proposal.weights, proposal.gain = self.as_layers(np, vector).arrays, gain
                    self.best = vector
        return proposal.gain - before
