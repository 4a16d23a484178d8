"""Real functions, matrices, and statistics of samples, called by their names in the language."""

import importlib
import math
import tracemalloc

import numpy as np
import pytest

from lambeth.stdlib.distributions.continuous import Normal
from lambeth.stdlib.errors import LambethError
from lambeth.stdlib.random import Source
from lambeth.stdlib.registry import NAMESPACES
from lambeth.stdlib.run_state import RUN, Run
from lambeth.stdlib.values import Keyword, Vector, keyword_map, lazily, map_of, ratio, show

importlib.import_module("lambeth.stdlib.stats")

INF = math.inf
ALIASES = {
    "r": "anglican.runtime",
    "stat": "anglican.stat",
    "state": "anglican.state",
    "inference": "anglican.inference",
    "m": "clojure.core.matrix",
    "linear": "clojure.core.matrix.linear",
    "op": "clojure.core.matrix.operators",
    "ms": "clojure.core.matrix.stats",
}
GRID = [[1, 2, 3], [4, 5, 6]]
ALL = Keyword("all")


def value_of(item):
    return Vector(tuple(map(value_of, item))) if isinstance(item, list) else item


def named(name):
    alias, _, short = name.partition("/")
    return NAMESPACES[ALIASES[alias]][short].value


def call(name, *arguments):
    return named(name)(*map(value_of, arguments))


def sample(result, weight):
    log_weight = math.log(weight) if weight else -INF
    return keyword_map(log_weight=log_weight, result=result, predicts=Vector())


@pytest.mark.parametrize(
    ("form", "printed"),
    [
        (("r/log", 0), "##-Inf"),
        (("r/sqrt", -1), "##NaN"),
        (("r/exp", 1000), "##Inf"),
        (("r/round", -2.5), "-2"),
        (("r/round", 0.49999999999999994), "0"),
        (("r/rint", 2.5), "2.0"),
        (("r/floor", ratio(-1, 2)), "-1.0"),
        (("r/ceil", 2), "2.0"),
        (("r/pow", 2, 3), "8.0"),
        (("r/asin", 2), "##NaN"),
        (("r/log-sum-exp", -INF, -INF), "##-Inf"),
        (("r/log-sum-exp", -INF, 1000), "1000.0"),
        (("r/inv-logit", -1000), "0.0"),
        (("r/logit", 1), "##Inf"),
        (("r/sum", []), "0"),
        (("r/sum", None), "0"),
        (("r/sum", [10**30, 1]), str(10**30 + 1)),
        (("r/sum", GRID, 1), "[6 15]"),
        (("r/mean", [1, 2]), "3/2"),
        (("r/mean", [1, 2.0]), "1.5"),
        (("r/mean", [True, False]), "1/2"),
        (("r/mean", Normal(1, 2)), "1.0"),
        (("r/std", Normal(1, 2)), "2.0"),
        (("r/mean", GRID), "[5/2 7/2 9/2]"),
        (("r/variance", [1, 2]), "1/4"),
        (("r/variance", [1e9 + 1, 1e9 + 2]), "0.25"),
        (("r/std", GRID), "[1.5 1.5 1.5]"),
        (("r/covariance", [[0, 0], [2, 4]]), "[[1 2] [2 4]]"),
        (("r/covariance", [0.0, 2.0]), "1.0"),
        (("r/skew", [1, 2, 3]), "0.0"),
        (("r/kurtosis", [1, 3]), "1.0"),
        (("r/power", ratio(1, 2), 3), "1/8"),
        (("r/l2-norm", [1, 2], [3, 5]), "13"),
        (("r/cov", max, [1, 3], [2]), "((2) (3))"),
        (("r/gen-matrix", max, 1, 2), "[[0.0 1.0]]"),
        (("m/add", GRID, [1, 1, 0], 1), "[[3 4 4] [6 7 7]]"),
        (("m/add", 1, 2), "3"),
        (("m/sub", [1, 2.5]), "[-1 -2.5]"),
        (("m/mul", np.ones(2), ratio(1, 2)), "[0.5 0.5]"),
        (("m/div", [1, 2, 1.0], 2), "[1/2 1 0.5]"),
        (("m/div", [1.0], 0), "[##Inf]"),
        (("op//", 1, 3), "1/3"),
        (("m/pow", [2, 3], 2), "[4.0 9.0]"),
        (("m/sqrt", [4, -1]), "[2.0 ##NaN]"),
        (("m/mmul", GRID, [1, 0, 1]), "[4.0 10.0]"),
        (("m/dot", [1, 2], [3, 4]), "11.0"),
        (("m/outer-product", [1, 2], [3]), "[[3] [6]]"),
        (("m/esum", GRID), "21"),
        (("m/emap", max, GRID, [0, 9, 0]), "[[1 9 3] [4 9 6]]"),
        (("m/shape", GRID), "[2 3]"),
        (("m/shape", 1), "nil"),
        (("m/transpose", [["a", None]]), '[["a"] [nil]]'),
        (("m/reshape", GRID, [2, 2]), "[[1 2] [3 4]]"),
        (("m/select", GRID, [1, 0], [0, 2]), "[[4 6] [1 3]]"),
        (("m/select", GRID, ALL, 1), "[2 5]"),
        (("m/select", GRID, 1, 1), "5"),
        (("m/slice", GRID, 1, 0), "[1 4]"),
        (("m/columns", GRID), "([1 4] [2 5] [3 6])"),
        (("m/submatrix", GRID, 0, 1, 1, 2), "[[2 3]]"),
        (("m/submatrix", GRID, 1, [2, 1]), "[[3] [6]]"),
        (("m/mget", np.eye(2), 1, 1), "1.0"),
        (("m/mset", GRID, 0, 1, 9), "[[1 9 3] [4 5 6]]"),
        (("m/set-column", GRID, 0, [7, 8]), "[[7 2 3] [8 5 6]]"),
        (("m/join", GRID, [7, 8, 9]), "[[1 2 3] [4 5 6] [7 8 9]]"),
        (("m/diagonal", GRID), "[1 5]"),
        (("m/det", [[1, 2], [3, 4]]), "-2.0"),
        (("m/inverse", [[1, 2], [2, 4]]), "nil"),
        (("m/equals", np.ones(2), [1, 1]), "true"),
        (("linear/solve", [[2, 0], [0, 4]], [1, 1]), "[0.5 0.25]"),
        (("linear/rank", GRID), "2"),
        (("linear/norm", [3, -4], INF), "4.0"),
        (("ms/variance", [1, 2]), "0.5"),
        (("stat/empirical-distribution", [[1, 0], [True, 0], [1, -INF]]), "{1 0.5, true 0.5}"),
        (("stat/empirical-mean", [[None, -INF], [True, -900], [False, -900]]), "0.5"),
        (("stat/empirical-expectation", abs, map_of([(-2, 0), (4, 0)])), "3.0"),
    ],
    ids=lambda each: each[0] if isinstance(each, tuple) else each,
)
def test_results_print_as_expected_and_hold_nothing_foreign(form, printed):
    result = call(*form)
    assert show(result) == printed
    assert not isinstance(result, np.generic | list | tuple)
    if isinstance(result, np.ndarray):
        assert result.dtype == float
        assert not result.flags.writeable


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (("m/add", [1, 2], [1, 2, 3]), r"add cannot take an array of shape \[2\] and .* \[3\]"),
        (("m/add", [[1], [2]], [1, 2]), "add cannot take"),
        (("m/mmul", GRID, GRID), "mmul cannot take"),
        (("m/matrix", [[1, 2], [3]]), "differ in shape"),
        (("m/matrix", [1, None]), "nil is not a number"),
        (("m/matrix", ["1"]), "is not a number"),
        (("m/mget", GRID, -1, 0), "whole number from 0"),
        (("m/get-row", GRID, 2), "cannot take"),
        (("r/mean", []), "at least one value"),
        (("r/round", INF), "no nearest integer"),
        (("stat/empirical-mean", [1, 2]), "not a pair"),
        (("stat/empirical-mean", [[1, -INF]]), "nothing to average"),
        (("state/get-result", 3), "not a sample"),
    ],
)
def test_bad_input_is_a_clear_error(form, message):
    with pytest.raises(LambethError, match=message):
        call(*form)


def test_decompositions_multiply_back():
    matrix = call("m/matrix", [[4, 1], [1, 3]])

    def parts(name, *keys):
        return [call(f"linear/{name}", matrix).lookup(Keyword(key)) for key in keys]

    u, s, v = parts("svd", "U", "S", "V*")
    q, a = parts("eigen", "Q", "A")
    products = [parts("cholesky", "L", "L*"), parts("qr", "Q", "R"), parts("lu", "P", "L", "U")]
    for factors in *products, [u, np.diag(s), v], [q, a, q.T]:
        assert call("m/mmul", *factors) == pytest.approx(matrix)


def test_samples_collect_by_value():
    samples = [sample(1, 1), sample(True, 2), sample(1, 3), sample(2, 0)]
    collected = call("stat/collect-results", samples)
    assert [collected(1), collected(True), collected(2)] == pytest.approx([0, math.log(0.5), -INF])
    assert call("inference/log-marginal", samples) == pytest.approx(math.log(1.5))
    assert len(list(call("inference/drop-invalid", samples))) == 3
    predicted = call("state/add-predict", call("state/add-predict", samples[0], "x", 1), "x", 2)
    assert show(call("stat/collect-predicts", "x", [predicted])) == "{2 0.0}"


def test_empirical_moments_pool_across_batches_far_from_zero():
    generator = np.random.default_rng(1)
    values, logs = generator.gamma(2, size=(2500, 2)), generator.normal(size=2500)
    weighted = value_of([[x, w - 2000] for x, w in zip(values + 1e8, logs.tolist(), strict=True)])
    weights = np.exp(logs) / np.exp(logs).sum()
    offsets = values - weights @ values
    variance = weights @ offsets**2
    for name, expected in {
        "mean": weights @ values + 1e8,
        "variance": variance,
        "std": variance**0.5,
        "skew": weights @ offsets**3 / variance**1.5,
        "kurtosis": weights @ offsets**4 / variance**2,
        "covariance": offsets.T * weights @ offsets,
    }.items():
        found = call("m/matrix", call(f"stat/empirical-{name}", weighted))
        assert found == pytest.approx(expected, abs=1e-5)


def test_equalize_follows_the_weights():
    values = np.random.default_rng(1).integers(3, size=20_000).tolist()
    token = RUN.set(Run(Source(1)))
    chain = call("inference/equalize", [sample(value, [0, 1, 3][value]) for value in values])
    RUN.reset(token)
    counts = np.bincount([call("state/get-result", each) for each in chain])
    assert counts / counts.sum() == pytest.approx([0, 0.25, 0.75], abs=0.02)


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("stat/collect-results", lambda n: sample(n % 2, 1)),
        ("inference/log-marginal", lambda n: sample(n, 1)),
        ("stat/empirical-variance", lambda n: Vector((n, 0.0))),
    ],
)
def test_long_streams_are_read_in_constant_memory(name, item):
    function = named(name)
    tracemalloc.start()
    function(lazily(map(item, range(30_000))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
