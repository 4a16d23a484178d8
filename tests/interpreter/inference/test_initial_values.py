"""Every chain starts where `initial` says, and goes on to the right answer."""

import numpy as np
import pytest
from helpers import inferred

import lambeth

CHAINS = [
    *[(name, "trace") for name in ("lmh", "rmh", "mh", "almh", "plmh", "palmh", "rdb")],
    *[(name, "trace") for name in ("pimh", "pgibbs", "pgas", "ipmcmc")],
    *[("parallel-tempering", engine) for engine in ("trace", "graph")],
    *[(name, "native") for name in ("lmh", "rmh")],
    ("auto", None),
    *[("rjmcmc", engine) for engine in ("trace", "native")],
    *[(name, "graph") for name in ("lmh", "rmh", "gibbs", "nuts")],
]
NEEDLE = """(let [m (sample (normal 0 1))
                  wide (sample :wide? (flip 0.5))
                  xs (vec (repeatedly 5 #(sample :x (exponential 1))))]
              (observe (uniform-continuous (- m 0.01) (+ m 0.01)) 9.0)
              (doseq [x xs] (observe (uniform-continuous 0 x) 30.0))
              {:m m :xs xs})"""
START = {"m": 9, "x": [31, 32, 33, 34, 35], "wide?": True}


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(("algorithm", "engine"), CHAINS)
def test_a_chain_starts_where_no_search_would_find(algorithm, engine):
    fit = inferred(NEEDLE, algorithm=algorithm, engine=engine, initial=START, samples=40, chains=1)
    assert fit.mean("m") == pytest.approx(9, abs=0.01)
    assert (np.array(fit.mean("xs")) > 30).all()


@pytest.mark.parametrize(("algorithm", "engine"), [CHAINS[1], *CHAINS[7:11], *CHAINS[-4:]])
def test_the_start_is_forgotten(algorithm, engine):
    body = """(let [on (sample (flip 0.5)) m (if on (sample :m (normal 0 1)) 0.0)]
                (observe (normal m 1) 1.0) (observe (normal (sample (normal 0 1)) 1) 0.0) m)"""
    initial = {"on": True, "m": -2}
    fit = inferred(body, algorithm=algorithm, engine=engine, initial=initial, samples=4000)
    odds = np.exp(0.25) / np.sqrt(2)
    error = 4.5 * fit.sd() / fit.diagnostics["ess"] ** 0.5
    assert fit.mean() == pytest.approx(0.5 * odds / (1 + odds), abs=error)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_nuts_inverts_the_bijectors_of_vectors():
    body = """(let [p (sample (dirichlet [1 1 1])) cuts (sample (ordered (normal 0 1) 2))]
                (condition (and (< 0.01 (first p) 0.0101) (< 7 (first cuts) 7.001))) (first p))"""
    initial = {"p": [0.01005, 0.5, 0.48995], "cuts": [7.0005, 8]}
    fit = inferred(body, algorithm="nuts", initial=initial, samples=20, chains=1)
    assert fit.mean() == pytest.approx(0.01005, abs=5e-5)


@pytest.mark.parametrize(("algorithm", "engine"), [CHAINS[1], CHAINS[8], *CHAINS[-2:]])
@pytest.mark.parametrize(
    ("initial", "message"),
    [
        ({"scael": 1}, "no choice has that name; did you mean scale"),
        ({"scale": -1}, "no run with the initial values"),
        ([1], "initial is a map"),
    ],
)
def test_mistakes(initial, message, algorithm, engine):
    with pytest.raises(lambeth.LambethError, match=message):
        body = "(let [scale (sample (exponential 1))] (observe (normal 0 scale) 1.0))"
        inferred(body, algorithm=algorithm, engine=engine, initial=initial, samples=10)
