"""tempered-smc and abc."""

from math import log, pi

import numpy as np
import pytest
from cases import loaded
from helpers import inferred

import lambeth
from lambeth.interpreter.driver.workers.scheduler import Scheduler
from lambeth.interpreter.driver.workers.serialisation import SharedParts

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

PEAKS = """
(defquery peaks []
  (let [x (sample (uniform-continuous -10 10))
        y (sample (uniform-continuous -10 10))]
    (observe (mixture [0.25 0.75] [(mvn [-5 -5] [[0.01 0] [0 0.01]]) (mvn [5 5] [[0.01 0] [0 0.01]])]) [x y])
    (> x 0)))
"""


def test_far_modes_get_their_shares():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(PEAKS)
    posterior = lisp.infer("peaks", algorithm="tempered-smc", samples=4000)
    assert posterior.mean() == pytest.approx(0.75, abs=0.08)
    assert posterior.log_evidence == pytest.approx(-log(400), abs=0.3)


def test_a_narrow_ridge():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery ridge []
                   (let [a (sample (normal 0 1)) b (sample (normal 0 1))]
                     (observe (normal (+ a b) 0.001) 2.0)
                     a))""")
    posterior = lisp.infer("ridge", algorithm="tempered-smc", samples=4000)
    assert (posterior.mean(), posterior.sd()) == pytest.approx((1, 0.5**0.5), abs=0.1)
    assert posterior.log_evidence == pytest.approx(-1 - log(4 * pi) / 2, abs=0.3)


@pytest.mark.parametrize("name", ["mem-per-particle", "hidden-draw"])
def test_pieces_can_travel_and_be_done_in_any_order(name, monkeypatch):
    def sent(value):
        return SharedParts([]).unpack(SharedParts([]).pack(value))

    def elsewhere(work, pieces):
        yield [sent(sent(work)(sent(piece))) for piece in reversed(pieces)][::-1]

    def draws():
        return loaded(name).infer(name, algorithm="tempered-smc", samples=200, seed=5).values

    here = draws()
    monkeypatch.setattr(Scheduler, "map", staticmethod(elsewhere))
    assert draws() == here


def test_an_interrupted_tempering_gives_its_population():
    lisp, calls = lambeth.Interpreter(seed=1), iter(range(500))

    def simulate(x):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return x

    lisp.define("simulate", simulate)
    lisp.eval(
        "(defquery q [] (let [x (sample (normal 0 1))] (observe (normal (simulate x) 1e-6) 1) x))"
    )
    posterior = lisp.infer("q", algorithm="tempered-smc", samples=200)
    assert posterior.partial
    assert len(posterior.values) == 200
    assert posterior.log_evidence is None
    assert any("not yet the posterior" in each for each in posterior.diagnostics["warnings"])


def test_abc_keeps_to_its_budget_and_fits_a_simulator():
    lisp, rng, calls = lambeth.Interpreter(seed=1), np.random.default_rng(1), []
    lisp.define("simulate", lambda mu: calls.append(mu) or rng.normal(mu, 0.5))
    lisp.eval("""(defquery q []
                   (let [mu (sample (normal 0 10))]
                     {:mu mu :distance (abs (- (simulate mu) 3))}))""")
    posterior = lisp.infer("q", algorithm="abc", budget=30_000)
    assert posterior.diagnostics["simulations"] == len(calls) <= 30_000
    assert posterior.diagnostics["tolerance"] < 0.2
    assert (posterior.mean("mu"), posterior.sd("mu")) == pytest.approx((2.99, 0.5), abs=0.08)
    assert posterior.log_evidence is None
    posterior = lisp.infer("q", algorithm="abc", budget=1000, tolerance=1e-9)
    assert any("fell only to" in each for each in posterior.diagnostics["warnings"])


def test_abc_is_exact_once_counts_match():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery q []
                   (let [p (sample (beta 1 1))]
                     (observe (flip p) true)
                     [p (sample* (binomial 10 p))]))""")
    posterior = lisp.infer("q", algorithm="abc", samples=4000, distance=lambda r: abs(r[1] - 2))
    assert posterior.diagnostics["tolerance"] == 0
    assert posterior.mean(0) == pytest.approx(4 / 13, abs=0.02)


def test_abc_refuses_a_query_with_no_distance():
    with pytest.raises(lambeth.Unsupported, match="tempered-smc"):
        loaded("locked-pair").infer("locked-pair", algorithm="abc")


def test_a_prior_over_many_orders_of_magnitude_is_crossed():
    body = """(let [tau (sample (gamma 0.001 0.001))]
                (doseq [y [0.5 1.2 0.3 -0.8 -1.1 0.2 1.9 2.2]] (observe (normal 0 (pow tau -0.5)) y))
                tau)"""
    posterior = inferred(body, algorithm="tempered-smc", samples=1000, workers=1)
    assert posterior.mean() == pytest.approx(4.001 / 6.061, abs=4 * 0.33 / 10)
