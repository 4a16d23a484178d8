"""Continuous parameters of a discrete recursion, against conjugate and integrated answers."""

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

import lambeth

PHRASES = """
(def corpus (map #(vec (interpose "of" (repeat % "dog"))) [1 2 6 1 3]))
(defn phrase [p] (if (sample (flip p)) (concat (phrase p) ["of"] (phrase p)) ["dog"]))
(defn expand [rules x]
  (if (string? x) [x] (mapcat #(expand rules %) (sample (categorical (rules x))))))
(defn weighted [p] {:N [[[:N "of" :N] p] [["dog"] (- 1 p)]]})
(defn pick [pairs] (first (nth pairs (sample (discrete (map second pairs))))))
(defn derived [rules x] (if (string? x) [x] (mapcat #(derived rules %) (pick (rules x)))))
(defn fit [make] (doseq [words corpus] (condition (= (make) words))))
"""
# The corpus has 8 branchings and 13 leaves, however it is parsed.
SPELLINGS = [
    "(let [p (sample (beta 1 3))] (fit #(derived (weighted p) :N)) (predict :twice (* 2 p)) p)",
    "(let [p (sample (beta 1 3))] (doseq [s corpus] (condition (= (phrase p) s))) p)",
    """(let [p (sample (beta 1 3)) rules {:N {[:N "of" :N] p ["dog"] (- 1 p)}}]
         (fit #(expand rules :N)) p)""",
    """(let [w (sample (dirichlet [1 3])) rules {:N (zipmap [[:N "of" :N] ["dog"]] w)}]
         (fit #(expand rules :N)) (first w))""",
    """(let [[p q] (repeatedly 2 #(sample (beta 1 3)))
             made (fn made [] (if (= 0 (sample (discrete [p (- 1 p)]))) (str (made) "+" (made)) "x"))]
         (doseq [n [1 2 6 1 3]] (observe (dirac (made)) (clojure.string/join "+" (repeat n "x"))))
         p)""",
]


def assert_close(found, mean, sd):
    assert "summed out exactly" in found.answer.statistics["reason"]
    assert found.mean() == pytest.approx(mean, abs=0.1 * sd)
    assert found.sd() == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("body", SPELLINGS)
def test_a_rule_weight_is_fitted(body):
    exact = stats.beta(9, 16)
    assert_close(inferred(body, PHRASES, algorithm="nuts"), exact.mean(), exact.std())


def test_parses_that_use_different_rules_and_a_discrete_result():
    words = """(defn words [p] (if (sample (flip 0.5)) []
                 (concat (if (sample (flip p)) ["a" "a"] ["a"]) (words p))))"""
    body = """(let [p (sample (beta 2 2)) more? (sample (flip 0.5))]
                (condition (= (words p) (repeat (if more? 4 3) "a")))
                (if more? p (- p)))"""
    p = np.linspace(0, 1, 2001)
    one, two = (1 - p) / 2, p / 2
    logs = np.concatenate([one**4 + 3 * one**2 * two + two**2, one**3 + 2 * one * two])
    weights, values = logs * np.tile(p * (1 - p), 2), np.concatenate([p, -p])
    mean = np.average(values, weights=weights)
    sd = np.average((values - mean) ** 2, weights=weights) ** 0.5
    assert_close(inferred(body, words), mean, sd)


@pytest.mark.parametrize(
    "choice",
    ["(sample (flip (if (> p 0.5) 0.2 0.1)))", "(sample (categorical (odds p)))"],
)
def test_a_parameter_that_decides_a_branch_or_a_support(choice):
    definitions = f"""(defn odds [p] (if (> p 0.5) {{true 1 false 4}} {{:yes 1 false 9}}))
                      (defn ones [p] (if {choice} (cons 1 (ones p)) []))"""
    body = "(let [p (sample (beta 1 1))] (condition (= (ones p) [1])) (> p 0.5))"
    assert inferred(body, definitions).mean() == pytest.approx(0.16 / 0.25, abs=0.04)


def test_an_error_says_why_exact_was_dropped(monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.inference.core.initial_search.SEARCH_RUNS", 200)
    monkeypatch.setattr(
        "lambeth.interpreter.inference.structural.rjmcmc.RJMCMC.most_seeking_runs", 200
    )
    walk = "(defn walk [] (if (sample (flip 0.5)) 0 (+ (sample (normal 0 1)) (walk))))"
    with pytest.raises(lambeth.LambethError, match=r"exact was tried first.*normal"):
        inferred("(condition (> (walk) 1000))", walk)
