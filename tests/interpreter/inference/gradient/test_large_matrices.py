"""Linear algebra past the size that is written out: LAPACK and the loops, against NumPy."""

import numpy as np
import pytest
from finite_differences import check_gradient, density_of
from scipy import stats
from staged import Staged

import lambeth

SIZE = 10
RANDOM = np.random.default_rng(0)
DATA = {"a": RANDOM.normal(size=(SIZE, SIZE)), "ys": RANDOM.normal(size=SIZE).tolist()}
REQUIRE = "(require '[clojure.core.matrix :as m] '[clojure.core.matrix.linear :as lin])"
MATRICES = f"""x (sample (normal 0 1))
    general (m/add a (m/mul x (m/transpose a)) (m/mul x x (m/identity-matrix {SIZE})))
    definite (m/add (m/mmul a (m/transpose a)) (m/mul (exp x) (m/identity-matrix {SIZE})))"""


def general(x):
    return DATA["a"] + x * DATA["a"].T + x * x * np.eye(SIZE)


def definite(x):
    return DATA["a"] @ DATA["a"].T + np.exp(x) * np.eye(SIZE)


FORMS = {
    "(log (abs (m/det general)))": lambda x: np.linalg.slogdet(general(x))[1],
    "(* 1e-3 (m/det general))": lambda x: 1e-3 * np.linalg.det(general(x)),
    "(m/mget (m/inverse general) 2 7)": lambda x: np.linalg.inv(general(x))[2, 7],
    "(nth (lin/solve general ys) 3)": lambda x: np.linalg.solve(general(x), DATA["ys"])[3],
    "(m/esum (m/mmul (:L (lin/cholesky definite)) ys))": lambda x: (
        np.linalg.cholesky(definite(x)) @ DATA["ys"]
    ).sum(),
    "(observe* (multivariate-t 3 ys definite) (reverse ys))": lambda x: stats.multivariate_t(
        DATA["ys"], definite(x), 3
    ).logpdf(DATA["ys"][::-1]),
    "(log (nth (m/softmax (mapv #(* x %) (range 0 1000 10))) 1))": lambda x: (
        10 * x - np.logaddexp.reduce(x * np.arange(0, 1000, 10))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_operation_has_the_right_value_and_gradient(form):
    body = f"(let [{MATRICES}] (factor {form}))"
    density = density_of(body, REQUIRE, **DATA)
    assert density([0.3])[0] == pytest.approx(FORMS[form](0.3) + stats.norm.logpdf(0.3))
    check_gradient(density, reach=0.4)
    assert not Staged(f"{REQUIRE} (defquery model [] {body})", **DATA).check(1)


def test_each_pass_of_a_plate_has_its_own_factor():
    scaled = "(m/add definite (m/mul k (m/identity-matrix 10)))"
    body = f"(let [{MATRICES}] (doseq [k [1.0 2.0 4.0]] (observe (mvn (repeat 10 x) {scaled}) ys)))"
    density = density_of(body, REQUIRE, **DATA)
    laws = (
        stats.multivariate_normal([0.3] * SIZE, definite(0.3) + k * np.eye(SIZE)) for k in (1, 2, 4)
    )
    expected = sum(law.logpdf(DATA["ys"]) for law in laws) + stats.norm.logpdf(0.3)
    assert density([0.3])[0] == pytest.approx(expected)
    check_gradient(density)


def draws_of(law, count):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"{REQUIRE} (defquery model [] (sample {law}))")
    return np.array(
        lisp.infer("model", algorithm="importance", engine="graph", samples=count).values
    )


def test_a_large_correlation_matrix_has_the_right_marginals():
    draws = draws_of("(lkj 20 1.5)", 1000)
    assert (np.linalg.eigvalsh(draws) > 0).all()
    assert (draws[:, range(20), range(20)] == 1).all()
    for row, column in (1, 0), (19, 18), (7, 12):
        assert stats.kstest(draws[:, row, column], stats.beta(10.5, 10.5, -1, 2).cdf).pvalue > 0.001
    check_gradient(
        density_of("(observe (mvn (repeat 17 0) (sample (lkj 17 2))) (range 0 1.65 0.1))"), 1, 0.3
    )


def test_a_large_wishart_matrix_has_the_right_moments():
    draws = draws_of("(wishart 25 (m/add 1.0 (m/identity-matrix 18)))", 1000)
    law = stats.wishart(25, 1 + np.eye(18))
    assert (abs(draws.mean(0) - law.mean()) < 4.5 * np.sqrt(law.var() / 1000)).all()
    assert draws.var(0) == pytest.approx(law.var(), rel=0.25)
