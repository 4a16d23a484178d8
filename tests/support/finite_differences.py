"""A query's log density, and its gradient against finite differences."""

import numpy as np
import pytest

import lambeth


def density_of(body, definitions="", **data):
    lisp = lambeth.Interpreter(seed=1)
    for name, value in data.items():
        lisp.define(name, value)
    lisp.eval(f"{definitions} (defquery model [] {body})")
    return lisp.log_density("model")


def check_gradient(density, points=3, reach=1.0):
    random = np.random.default_rng(1)
    for point in random.uniform(-reach, reach, (points, density.size)):
        value, gradient = density(point)
        assert np.isfinite(value)
        steps = 1e-5 * np.eye(density.size)
        slopes = [(density(point + step)[0] - density(point - step)[0]) / 2e-5 for step in steps]
        assert gradient == pytest.approx(slopes, rel=1e-5, abs=1e-6 + 1e-9 * abs(value))
