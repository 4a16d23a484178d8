"""Point masses, blow-ups and initial values on the native engine."""

from math import log

import pytest
from helpers import inferred
from scipy.stats import norm

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


@pytest.mark.parametrize("algorithm", ["importance", "smc", "rmh"])
def test_a_censored_observation(algorithm):
    body = """(let [high (sample (flip 0.5)) d (censored (normal (if high 1 -1) 1) nil 1)]
      (observe d 1) (observe (normal 0 1) (sample (dirac 0))) (observe d 1) (if high 1 0))"""
    fit = inferred(body, algorithm=algorithm, engine="native", samples=4000)
    low, high = norm.sf(2) ** 2, 0.25
    assert fit.mean() == pytest.approx(high / (low + high), abs=0.006)
    if algorithm != "rmh":
        expected = log((low + high) / 2) + norm.logpdf(0)
        assert fit.log_evidence == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("algorithm", ["importance", "lmh"])
def test_a_run_whose_solution_blows_up_has_no_weight(algorithm):
    body = """(let [start (sample (categorical {0.1 1, 0.2 1, 5.0 2}))]
      (solve-ode (fn [t [y]] [(* y y)]) [start] 0 [1]) start)"""
    fit = inferred(body, algorithm=algorithm, engine="native", samples=40, burn=0, chains=1)
    assert set(fit.values) == {0.1, 0.2}


def test_a_function_that_has_been_to_python_is_still_itself():
    body = """(let [x (sample (normal 0 1)) make #(fn [] (+ x %)) f (make 1) held (atom {f 1})]
      [(= f (ffirst @held)) (@held f) (@held (make 1)) (= (->Box f) (->Box f))])"""
    fit = inferred(body, "(defrecord Box [f])", algorithm="lmh", engine="native", samples=8)
    assert [*fit.values[0]] == [True, 1, None, True]
