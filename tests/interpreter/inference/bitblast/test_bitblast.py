import json
import math
import pickle
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from helpers import inferred
from hybrid_programs import KNOWN, E, N, U, generated
from scipy import stats

import lambeth
from lambeth.interpreter.graph.evaluation import computer
from lambeth.interpreter.graph.factors import GraphFactor
from lambeth.interpreter.graph.nodes import TRUE
from lambeth.interpreter.graph.statements import Choice, Law
from lambeth.interpreter.inference.bitblast.bit_encoding import blast
from lambeth.interpreter.inference.bitblast.extrapolation import limit
from lambeth.interpreter.inference.bitblast.grids import Grid, Scale
from lambeth.interpreter.inference.exact.counting_problem import Problem
from lambeth.interpreter.syntax.core_tree import Site
from lambeth.stdlib.distributions.continuous import Laplace, UniformContinuous
from lambeth.stdlib.distributions.positive import Exponential, Gamma
from lambeth.stdlib.random import Source

ROOT = Path(__file__).parents[4]
BENCHMARKS = json.loads((ROOT / "benchmarks" / "workloads" / "hybrid.json").read_text())
SMALL = 600_000


def blasted(body, **options):
    with warnings.catch_warnings(action="ignore", category=lambeth.LambethWarning):
        return inferred(body, algorithm="bitblast", **{"max_edges": SMALL} | options)


def check_honest(posterior, truth, within):
    error = abs(posterior.mean() - truth)
    assert error <= posterior.diagnostics["estimated_error"]
    assert error <= within


@pytest.mark.parametrize("name", KNOWN)
def test_known_means_are_within_the_estimated_error(name):
    body, truth = KNOWN[name]
    rough = {"quotient": 0.02, "weighted sum": 2e-3}
    check_honest(blasted(body, max_edges=2 * SMALL), truth, rough.get(name, 1e-4))


@pytest.mark.parametrize(
    "seeds", [range(26), pytest.param(range(26, 800), marks=pytest.mark.slow)], ids=str
)
def test_the_error_is_honest_wherever_boundaries_fall(seeds):
    for seed in seeds:
        body, truth = generated(seed)
        posterior = blasted(body, bits=7 + seed % 5, max_edges=200_000)
        assert abs(posterior.mean() - truth) <= posterior.diagnostics["estimated_error"], body


@cache
def benchmark(program, max_edges):
    lisp = lambeth.Interpreter()
    lisp.load(ROOT / "programs" / "hybrid" / f"{program}.clj")
    with warnings.catch_warnings(action="ignore", category=lambeth.LambethWarning):
        return lisp.infer(program, algorithm="bitblast", max_edges=max_edges, seconds=600)


@pytest.mark.parametrize("name", BENCHMARKS)
@pytest.mark.parametrize("max_edges", [2_000_000, pytest.param(48_000_000, marks=pytest.mark.slow)])
def test_benchmarks(name, max_edges):
    facts = BENCHMARKS[name]
    posterior = benchmark(facts["program"], max_edges)
    error = abs(posterior.mean(facts["key"]) - facts["truth"])
    assert error <= posterior.diagnostics["estimated_error"]
    assert error <= (max(facts["hybit_error"] / 2, 1e-14) if max_edges > 2e6 else 1e-3)


@pytest.mark.parametrize(
    ("ours", "theirs", "window", "coins"),
    [
        (UniformContinuous(1, 3), stats.uniform(1, 2), (1, 3), 4),
        (Exponential(1.5), stats.expon(0, 1 / 1.5), (0, 4), 4),
        (Laplace(1, 2), stats.laplace(1, 2), (-3, 5), 4),
        (Gamma(2, 1.5), stats.gamma(2, 0, 1 / 1.5), (0, 4), 9),
        (Gamma(3, 0.5), stats.gamma(3, 0, 2), (0, 8), 13),
    ],
)
def test_coins_give_each_cell_its_exact_mass(ours, theirs, window, coins):
    problem, choice = Problem(), Choice(Site("sample", None), TRUE, Law(), float)
    number = blast(problem, GraphFactor(choice), ours, Grid(Scale(), *window, 16), 4, 1)
    assert sum(len(values) > 1 for values in problem.domains.values()) == coins
    rows = map(np.array, zip(*product(*problem.domains.values()), strict=True))
    compute = computer({}, {}, dict(zip(problem.domains, rows, strict=True)))
    values = compute(number.start) + sum(value * compute(coin) for value, coin in number.digits)
    masses = np.exp(sum(compute(term.log) for term in problem.terms))
    edges = np.linspace(*window, 17)
    found = np.histogram(values, edges, weights=masses)[0]
    assert found == pytest.approx(np.diff(theirs.cdf(edges)), rel=1e-11)


def test_comparing_sums_of_coins_takes_a_diagram_linear_in_the_bits():
    body = f"(< (+ {E} (sample (gamma 2 1))) (+ 1.3 {U}))"
    few, many = (blasted(body, bits=bits) for bits in (16, 32))
    assert many.diagnostics["bits"] == 32
    assert many.diagnostics["edges"] < 3 * few.diagnostics["edges"]
    check_honest(many, stats.uniform(1.3).expect(stats.gamma(3).cdf), 1e-12)


def test_pieces_stand_for_any_other_density_and_count_in_the_error():
    body, truth = f"(< {N} (+ {E} 0.3))", stats.expon(0.3).expect(stats.norm.cdf)
    few, many = (blasted(body, bits=16, pieces=pieces) for pieces in (16, 256))
    assert many.diagnostics["bits"] == 16
    check_honest(few, truth, 1e-3)
    check_honest(many, truth, 1e-6)


def test_a_continuous_part_has_moments_quantiles_a_density_and_draws():
    posterior = blasted(f"(let [x {N}] (observe (normal x 1) 2) {{:x x :same x :big (> x 1)}})")
    exact = stats.norm(1, math.sqrt(0.5))
    assert posterior.sd("x") == pytest.approx(exact.std(), abs=1e-9)
    assert posterior.log_evidence == pytest.approx(stats.norm.logpdf(2, 0, math.sqrt(2)), abs=1e-9)
    levels = [0.001, 0.3, 0.975]
    assert posterior.quantile(levels, "x") == pytest.approx(exact.ppf(levels), abs=1e-3)
    assert posterior.marginal("x").log_density(1.234) == pytest.approx(
        exact.logpdf(1.234), abs=0.01
    )
    assert "x" in str(posterior)
    assert posterior.plot() is not None
    draws = posterior.values
    assert stats.kstest([each["x"] for each in draws], exact.cdf).pvalue > 0.001
    assert all(each["x"] == each["same"] and each["big"] == (each["x"] > 1) for each in draws)
    assert pickle.loads(pickle.dumps(posterior)).sample(Source(1)) == posterior.sample(Source(1))


def test_point_masses_stay_apart_from_the_density():
    posterior = blasted(f"(if (sample (flip 0.25)) 2.0 (* {U} {U}))")
    assert posterior.probability(2.0) == pytest.approx(0.25)
    assert posterior.probability(0.5) == 0
    assert posterior.marginal().cdf(0.5) == pytest.approx(0.75 * (1 + math.log(2)) / 2, abs=1e-3)
    assert posterior.quantile(0.9) == 2


def test_a_tolerance_stops_it_early_and_one_that_is_missed_is_warned_of():
    loose = blasted(f"(> {N} 0.3)", tolerance=1e-4)
    assert loose.diagnostics["bits"] <= 12
    assert not loose.diagnostics["warnings"]
    with pytest.warns(lambeth.LambethWarning, match="has not settled"):
        inferred(f"(< (* {N} {N}) 0.3)", algorithm="bitblast", tolerance=1e-12, max_edges=SMALL)


@pytest.mark.parametrize(
    "body", ["(sample (cauchy 0 1))", "(sample (gamma 0.001 1))", f"(/ 1 {U})"]
)
def test_what_no_grid_can_hold_is_warned_of(body):
    assert blasted(body).diagnostics["warnings"]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (f"(sample (normal 0 {N}))", {}, "positive sd"),
        (f"(factor (sqrt {N}))", {}, "NaN"),
        (f"(log {N})", {}, "infinite or NaN"),
        (f"(condition (> {U} 2))", {}, "impossible"),
        ("(sample (dirichlet [1 1 1]))", {}, "random vector"),
        (f"(when (sample (flip 0.5)) {N})", {}, "same place"),
        (N, {"bits": 2}, "bits must be"),
        (N, {"tolerance": -1}, "tolerance must be"),
        (
            f"(let [xs (repeatedly 9 (fn [] {N}))] (dotimes [i 9] "
            "(factor (sin (reduce + (map #(sin (* % (inc i))) xs))))))",
            {},
            "max-edges",
        ),
    ],
)
def test_what_it_refuses(body, options, message):
    with pytest.raises(lambeth.LambethError, match=message):
        blasted(body, **options)


def test_a_density_narrower_than_its_cells_is_warned_of():
    body = f"(let [x {N}] (- (sample (laplace x 1e-6)) x))"
    assert blasted(body).diagnostics["estimated_error"] == math.inf


def test_equal_midpoints_are_no_fault():
    assert blasted(f"(pos? (/ 1 (- {N} {N})))").mean() == pytest.approx(0.5, abs=0.01)


def test_extrapolation_needs_the_order_to_be_borne_out():
    smooth = [1 + 4.0**-bits + 16.0**-bits for bits in range(2, 8)]
    assert abs(limit(smooth).value - 1) <= limit(smooth).error < 1e-9
    lucky = [1.3, 0.9, 1.064, 1.016, 1.004]
    assert limit(lucky).error > 0.004
    assert limit([1.0, 1.0]).error == math.inf


def test_errors_that_fall_faster_than_any_power_need_no_further_bit():
    value, error = limit([1 + 1e-3 ** (2**bits) for bits in range(4)])
    assert abs(value - 1) <= error < 1e-7


@pytest.mark.parametrize(
    ("body", "mode"),
    [
        ("(sample (gamma 3 2))", 1),
        ("(sample (log-normal 0 1))", math.exp(-1)),
        (
            """(let [x (sample (normal 0 1)) a (sample (exponential 1)) b (sample (exponential 2))]
                 (condition (< a b)) (observe (normal x 1) 3) x)""",
            1.5,
        ),
        (
            """(let [sharp (sample (flip 0.2)) x (sample (normal 0 1))]
                 (sample (normal x (if sharp 0.001 0.01))) (if sharp 1 0))""",
            1,
        ),
    ],
)
def test_the_best_run(body, mode):
    assert blasted(body).best == pytest.approx(mode, abs=0.2)
