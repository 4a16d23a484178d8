"""The flat list of factors, and the one explanation of a run that has no weight."""

import math

import numpy as np
import pytest
from helpers import inferred
from scipy import stats
from staged import Staged

from lambeth import LambethError
from lambeth.interpreter.graph.evaluation import values_of
from lambeth.interpreter.graph.factors import (
    count_operations,
    flatten,
    program_order,
    reader_index,
    scored,
)
from lambeth.interpreter.graph.faults import assignment, explain
from lambeth.interpreter.graph.rewrite import NodeArray

YS = [0.1 * at for at in range(40)]
MODEL = """(let [mu (sample (normal 0 1))]
  (doseq [y ys] (let [x (sample (normal mu 2))]
    (observe (uniform-continuous -9 9) x)
    (observe (normal 0 x) y))) mu)"""


@pytest.fixture(scope="module")
def graph():
    return Staged(MODEL, patient=True, ys=YS).graph


def contents(graph, changes):
    mu, x = graph.choices
    return {mu: np.array(0.5), x: np.array([changes.get(at, 1.5) for at in range(len(YS))])}


def test_the_terms_add_up_to_the_prior_and_the_likelihood(graph):
    totals, run = {False: 0.0, True: 0.0}, contents(graph, {})
    for each in flatten(graph.body):
        totals[each.is_likelihood] += values_of(NodeArray(each.term, each.axes), run).sum()
    assert totals[False] == pytest.approx(stats.norm.logpdf(0.5) + 40 * stats.norm.logpdf(1, 0, 2))
    assert totals[True] == pytest.approx(stats.norm.logpdf(YS, 0, 1.5).sum() - 40 * math.log(18))


def test_the_index_lists_the_factors_that_read_a_variable(graph):
    readers = reader_index(scored(flatten(graph.body)))
    lines = [[each.statement.site.position.line for each in readers[x]] for x in graph.choices]
    assert lines == [[1, 2], [2, 3, 4]]


def test_passes_are_numbered_as_a_run_meets_them(graph):
    first, *inside = (times for _, times in program_order(flatten(graph.body)))
    assert [first, *np.stack(inside, 1).ravel()] == [*range(1 + 40 * len(inside))]


def test_a_fault_counts_only_before_the_first_zero(graph):
    factors = flatten(graph.body)
    assert explain(factors, assignment(contents(graph, {}))) is None
    assert explain(factors, assignment(contents(graph, {3: 10.0, 7: -2.0}))).position.line == 3
    with pytest.raises(LambethError, match=r"\(normal 0 -2.0\) is not a distribution"):
        explain(factors, assignment(contents(graph, {7: 10.0, 3: -2.0})))


def test_an_impossible_model_is_explained_when_its_rows_share_a_large_covariance():
    body = """(let [s (sample (gamma 2 2))
                    k (vec (for [i (range 12)] (vec (for [j (range 12)] (if (= i j) (+ 1 s) s)))))]
      (doseq [y (range 30)] (observe (mvn (vec (repeat 12 y)) k) (vec (repeat 12 0.5))))
      (observe (uniform-continuous -2 -1) s) s)"""
    with pytest.raises(LambethError, match="starting points") as caught:
        inferred(body, algorithm="nuts")
    assert caught.value.line == 4


def test_the_log_of_a_triangular_sum_takes_one_pass_over_its_terms():
    times = np.random.default_rng(0).exponential(size=100).cumsum()
    rate = "(reduce + 1 (map #(exp (* decay (- % t))) (take-while #(< % t) times)))"
    body = f"(let [decay (sample (gamma 2 1))] (doseq [t times] (factor (log {rate}))))"
    staged = Staged(body, times=times.tolist())
    assert not staged.check(2)
    assert count_operations(flatten(staged.graph.body)) < 20 * len(times) ** 2
