"""The moves that rearrange a tree's nodes, against sums over all trees."""

from collections import Counter
from functools import cache
from itertools import product
from math import exp

import pytest
from cases import assert_within_error
from helpers import inferred
from listed_models import answer_of

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.structural import subtrees
from lambeth.interpreter.inference.structural.outline import outline_of
from lambeth.interpreter.runtime.pauses import CALLER

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

LABELS = {
    "integers": ("(sample (discrete (if (even? depth) [1 3] [2 1])))", (3 / 4, 1 / 3)),
    "booleans": ("(if (sample (flip (if (even? depth) 0.75 0.25))) 1 0)", (3 / 4, 1 / 4)),
    "floats": ("(if (< 0.5 (sample (beta (if (even? depth) 2 1) 1))) 1 0)", (3 / 4, 1 / 2)),
}
"""A node's label, and the chance that it is 1 at an even and an odd depth."""


def lopsided(label):
    """Its score counts labels, those on the left twice, so that every rearrangement changes it."""
    return f"""(let [grow (fn grow [depth]
                           (if (sample (flip (if (< depth 3) 0.8 0)))
                             (let [label {label} left (grow (inc depth)) right (grow (inc depth))]
                               (+ label (* 2 left) right))
                             0))
                     score (grow 0)]
                 (observe (normal score 3) 7)
                 score)"""


@cache
def scores(chances, depth=0):
    if depth == 3:
        return {0: 1}
    found, below, one = Counter({0: 0.2}), scores(chances, depth + 1), chances[depth % 2]
    for (label, chance), left, right in product([(0, 1 - one), (1, one)], below, below):
        found[label + 2 * left + right] += 0.8 * chance * below[left] * below[right]
    return found


@pytest.mark.parametrize("name", LABELS)
def test_rearranging_keeps_the_posterior(name):
    label, chances = LABELS[name]
    fit = inferred(lopsided(label), algorithm="rjmcmc", samples=20_000, chains=1, engine="native")
    listing = ((x, chance * exp(-((x - 7) ** 2) / 18)) for x, chance in scores(chances).items())
    assert_within_error(fit, answer_of(listing))


@pytest.mark.parametrize("move", ["_promote", "_transpose"])
@pytest.mark.parametrize("name", LABELS)
def test_a_rearrangement_is_often_taken(monkeypatch, name, move):
    kernel, taken = getattr(subtrees, move), []
    monkeypatch.setattr(subtrees, move, lambda *x: taken.append(kernel(*x)) or taken[-1])
    options = {"samples": 40, "burn": 0, "chains": 1, "engine": "trace"}
    inferred(lopsided(LABELS[name][0]), algorithm="rjmcmc", **options)
    assert any(taken)


def test_a_decision_tree_changes_its_first_question():
    """The data mark one corner of a square, which either order of two questions finds."""
    body = """(let [grow (fn grow [depth]
                           (if (sample (flip (/ 0.9 (+ 1 (* depth depth)))))
                             [(sample (uniform-discrete 0 2)) (sample (uniform-continuous 0 6))
                              (grow (inc depth)) (grow (inc depth))]
                             (sample (normal 0 2))))
                    fitted (fn [node x]
                             (if (vector? node) (recur (node (if (< (x (node 0)) (node 1)) 2 3)) x) node))
                    tree (grow 0)]
                (doseq [a (range 6) b (range 6)]
                  (observe (normal (fitted tree [a b]) 0.2) (if (and (< a 3) (< b 3)) 3 0)))
                (if (vector? tree) (first tree) 0.5))"""
    fit = inferred(body, algorithm="rjmcmc", samples=2000, chains=1, engine="native")
    assert fit.diagnostics["ess"] > 200
    assert_within_error(fit, {"mean": 0.5, "sd": 0.5, "log_evidence": None})


@pytest.mark.parametrize(
    "definitions",
    [
        "(defn grow [] (if (sample (flip 0.4)) [(grow) (grow)] 0))",
        "(defn grow [] (if (sample (flip 0.4)) (vec (repeatedly 2 grow)) 0))",
        "(declare grow) (defn pair [] [(grow) (grow)]) (defn grow [] (if (sample (flip 0.4)) (pair) 0))",
    ],
    ids=["direct", "repeated", "mutual"],
)
def test_inlining_hides_no_node(definitions):
    query = lambeth.Interpreter().eval(f"{definitions} (query [] [(grow)])")
    for run in outline_of(Model(query, None)).runs:
        assert len({id(pause[CALLER]) for pause in run.pauses}) == len(run.pauses)
