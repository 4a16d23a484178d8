"""The default on queries whose runs, staging or sweeps are costly."""

from math import exp, sqrt

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

import lambeth
from lambeth.interpreter.graph.rewrite import REWRITTEN
from lambeth.interpreter.staging import stage


def assert_mean(posterior, mean, key=None):
    assert posterior.diagnostics["warnings"] == []
    error = posterior.sd(key) / sqrt(posterior.diagnostics["ess"])
    assert posterior.mean(key) == pytest.approx(mean, abs=4.5 * error)


def test_the_default_makes_few_runs_of_a_slow_simulator(monkeypatch):
    monkeypatch.setattr(
        "lambeth.interpreter.driver.auto.model_features.ModelFeatures.has_quick_simulator", False
    )
    lisp, calls = lambeth.Interpreter(seed=1), []
    lisp.define("simulate", lambda a, b: calls.append(a) or [a + b, a - b])
    lisp.eval("""(defquery q []
                   (let [a (sample (normal 0 1)) [u v] (simulate a (sample (normal 0 1)))]
                     (observe (normal u 0.05) 1.5)
                     (observe (normal v 0.05) 0.5)
                     a))""")
    posterior = lisp.infer("q", workers=1)
    assert posterior.algorithm == "adaptive-importance"
    assert_mean(posterior, 800 / 801)
    assert len(calls) < 3000


def test_staging_gives_up_on_sweeps_over_a_map():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(def cells (vec (range 30)))
                 (def places (mapv vector cells))
                 (defn sweep [b v]
                   (zipmap places
                           (for [s places]
                             (let [qs (map #(v (mapv (fn [i] (mod (+ i %) 30)) s)) [1 2 7 11])]
                               (log (reduce + (first s) (map #(exp (* b %)) qs)))))))
                 (defquery q []
                   (let [b (sample (uniform-continuous 0 1))]
                     ((nth (iterate (partial sweep b) (zipmap places (repeat 0.0))) 15) [0])))""")
    before = REWRITTEN.nodes
    with pytest.raises(lambeth.Unsupported, match="too large"):
        stage(lisp.eval("q"), None)
    assert REWRITTEN.nodes - before < 400_000


def test_gibbs_slices_a_long_series_of_wide_binomials():
    size, seen = 200, {8: 12, 16: 17, 24: 16, 32: 24, 40: 27}
    body = f"""(let [s (sample (uniform-continuous -0.1 0.2))]
                 (reduce (fn [k generation]
                           (let [w (* k (exp s))
                                 k (sample (binomial {size} (/ w (+ w (- {size} k)))))]
                             (when-let [c ({{{" ".join(f"{t} {c}" for t, c in seen.items())}}} generation)]
                               (observe (binomial 50 (/ k {size})) c))
                             k))
                         40 (range 1 41)))"""
    counts, masses = np.arange(size + 1), 0
    for s in np.linspace(-0.1, 0.2, 25):
        chances = counts * exp(s) / (counts * exp(s) + size - counts)
        step, forward = stats.binom.pmf(counts, size, chances.clip(0, 1)[:, None]), counts == 40
        for generation in range(1, 41):
            forward = forward @ step
            if generation in seen:
                forward *= stats.binom.pmf(seen[generation], 50, counts / size)
        masses += forward
    exact = masses @ counts / masses.sum()
    assert_mean(inferred(body, algorithm="gibbs", samples=12_000, workers=1), exact)
