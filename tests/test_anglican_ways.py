"""Habits of Anglican's programs, each against its exact answer."""

import math

import pytest
from helpers import fault, printed

import lambeth

DICE = """(defquery dice []
            (let [a (sample (uniform-discrete 1 7))
                  _ (observe (flip (if (> a 3) 1.0 0.0)) true)
                  b (sample (uniform-discrete 1 7))]
              (observe (flip (if (= b 6) 0.5 0.0)) true)
              (predict :b b)
              [a b]))"""


@pytest.fixture
def lisp():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(DICE)
    return lisp


def test_an_invalid_run_goes_on_to_its_end(lisp):
    rows = lisp.eval("""(for [s (take 500 (doquery :importance dice [] :drop-invalid false))]
                          (conj (:result s) (:b (get-predicts s)) (:log-weight s)))""")
    for a, b, predicted, log_weight in rows:
        assert predicted == b
        assert log_weight == (math.log(0.5) if a > 3 and b == 6 else -math.inf)


@pytest.mark.parametrize(
    "algorithm",
    [":importance", ":smc", ":smc :number-of-particles 4", ":smc :number-of-particles 50"],
)
def test_invalid_samples_count_towards_the_evidence(lisp, algorithm):
    name, _, options = algorithm.partition(" ")
    lisp.eval(f"(def all (take 20000 (doquery {name} dice [] {options} :drop-invalid false)))")
    assert math.exp(lisp.eval("(log-marginal all)")) == pytest.approx(1 / 24, abs=0.003)
    assert lisp.eval("(empirical-mean (collect-by (comp first :result) all))") == pytest.approx(
        5, abs=0.15
    )


@pytest.mark.parametrize("algorithm", [":importance", ":smc", ":pcascade"])
def test_impossible_evidence_gives_invalid_samples_when_asked(algorithm):
    text = f"""(defquery never [] (let [x (sample (dirac 3))] (condition (= x 4)) (factor 1) x))
               (map (juxt :result :log-weight)
                    (take 2 (doquery {algorithm} never [] :drop-invalid false)))"""
    assert printed(text) == "([3 ##-Inf] [3 ##-Inf])"


def test_a_weight_of_nan_is_an_error_even_among_invalid_samples():
    text = "(first (doquery :importance (query [] (factor ##NaN)) [] :drop-invalid false))"
    assert "NaN" in fault(text).message


def test_setting_the_generators_seed_repeats_the_draws(lisp):
    draws = "(do (.setSeed RNG {}) [(sample* (normal 0 1)) (take 9 (doquery :lmh dice []))])"
    first, again, other = (printed(draws.format(seed), lisp) for seed in (7, 7, 8))
    assert first == again != other


def test_print_method_leaves_built_in_classes_alone():
    assert "defrecord" in fault('(defmethod print-method Double [x w] (.write w "x"))').message
