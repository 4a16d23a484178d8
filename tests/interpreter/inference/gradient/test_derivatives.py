"""Gradients against finite differences, and densities against sums worked out another way."""

import numpy as np
import pytest
from finite_differences import check_gradient, density_of
from scipy import integrate, special, stats

import lambeth
import lambeth.interpreter.graph
from lambeth.stdlib.registry import OPERATIONS, operation_of


def test_every_function_has_a_rule():
    assert [
        each.name
        for each in OPERATIONS.values()
        if operation_of(each.scalar) and not (each.derivative or each.loops)
    ] == ["floor", "round_half_up"]


PRIMITIVES = [
    "(- (* x y) (/ x p) (- y))", "(pow p x)", "(pow x 3)", "(pow (* x x) 1.5)", "(exp x)",
    "(log p)", "(sqrt p)", "(cbrt x)", "(abs x)", "(min x y)", "(max x y 0.1)", "(sin x)", "(cos x)",
    "(tan x)", "(atan x)", "(asin x)", "(acos x)", "(sinh x)", "(cosh x)", "(tanh x)", "(erf x)",
    "(log-gamma-fn p)", "(log-gamma-fn (* 30 p))", "(inv-logit x)", "(logit (/ p (+ p 1)))",
    "(log-sum-exp x y)", "(* x (floor y))", "(mod x 0.7)", "(Math/log1p p)", "(Math/expm1 x)",
    "(Math/atan2 x y)", "(Math/log10 p)", "(cdf (normal y p) x)", "(pdf (normal y p) x)",
    "(log-sum-exp x)", "(log-sum-exp x y p 2)", "(apply log-sum-exp (map #(* % x) (range 30)))",
    "(log-sum-exp x (* 2 x) 800)", "(log-sum-exp ##-Inf ##-Inf x)", "(Math/copySign x y)",
    "(Math/hypot x y)", "(Math/toDegrees x)",
    "(if (> x 0) (sqrt x) (log (- x)))", "(nth [x y (* p x)] (if (> x y) 2 (if (> y 0) 1 0)))",
]  # fmt: skip


@pytest.mark.parametrize("form", PRIMITIVES)
def test_primitives(form):
    choices = "x (sample (flat)) y (sample (flat)) p (sample (half-flat))"
    check_gradient(density_of(f"(let [{choices}] (factor {form}))"))


CONTINUOUS = [
    "(normal x p)", "(laplace x p)", "(cauchy x p)", "(student-t p)", "(student-t-loc-scale p x q)",
    "(exponential p)", "(gamma p q)", "(chi-squared p)", "(inverse-gamma p q)", "(log-normal x p)",
    "(half-normal p)", "(half-cauchy p)", "(beta p q)", "(uniform-continuous (- p) (+ 1 q))",
    "(triangular (- p) 0.2 (+ 1 q))", "(truncated (normal x p) (- q) nil)",
    "(truncated (normal x p) nil (+ 1 q))", "(truncated (cauchy x p) (- q) 3)",
    "(affine (gamma p q) (- q) p)", "(mixture [p q] [(normal x p) (laplace 0 q)])",
    "(pareto (/ 0.1 (+ 1 p)) q)",
]  # fmt: skip
PARETO = """
(defdist pareto [scale shape] [tail (exponential shape)]
  (sample* [this] (* scale (exp (sample* tail))))
  (observe* [this x] (if (< x scale) ##-Inf (- (observe* tail (log (/ x scale))) (log x)))))"""
PARAMETERS = "x (sample (flat)) p (sample (half-flat)) q (sample (half-flat))"


@pytest.mark.parametrize("law", CONTINUOUS)
def test_a_law_is_differentiated_and_its_transform_keeps_its_mass(law):
    density = density_of(f"(let [{PARAMETERS}] (observe {law} 0.4) (sample {law}))", PARETO)
    check_gradient(density)
    rest = density_of(f"(let [{PARAMETERS}] (observe {law} 0.4))", PARETO)([0.3, 0.5, 0.2])[0]

    def chance(free):
        return np.exp(density([0.3, 0.5, 0.2, free])[0] - rest)

    halves = (integrate.quad(chance, *ends, limit=200)[0] for ends in [(-np.inf, 0), (0, np.inf)])
    assert sum(halves) == pytest.approx(1, abs=1e-5)


def test_discrete_likelihoods():
    observed = """(observe (flip (inv-logit x)) true) (observe (bernoulli (inv-logit x)) 0)
      (observe (bernoulli-logit x) 1) (observe (binomial 9 (inv-logit x)) 4) (observe (poisson p) 3)
      (observe (poisson (* 100 p)) 120) (observe (geometric (inv-logit x)) 2)
      (observe (negative-binomial p (inv-logit x)) 5) (observe (discrete [p q 1]) 1)"""
    check_gradient(density_of(f"(let [{PARAMETERS}] {observed})"))


def test_a_logistic_likelihood_is_exact_far_in_the_tail():
    density = density_of("(observe (flip (inv-logit (sample (flat)))) false)")
    value, gradient = density([80.0])
    assert (value, gradient[0]) == pytest.approx((-80, -1))


FINITE_WITH_A_SINGULAR_STEP = [
    "(sqrt (* 2 p t))", "(pow (* p t) 0.5)", "(pow (* p t) q)", "(cbrt (* x t))", "(abs (* x t))",
    "(sqrt (+ (* x x t) (* p p t)))", "(exp (* q (log (* p t))))", "(exp (* q (log t)))",
    "(/ 1 (+ 1 (pow (/ p t) q)))", "(exp (- (/ p t)))", "(atan (/ p t))", "(tanh (/ x t))",
    "(erf (/ p (sqrt (* q t))))", "(cdf (log-normal x p) t)", "(cdf (normal x p) (log t))",
    "(/ 1 (+ 1 (exp (* 1000 (- t 0.5) (+ 2 p)))))", "(sqrt (max 0 (* x t)))", "(min 3 (/ p t))",
    "(if (> t 0) (/ (log (* p t)) t) x)", "(log-sum-exp x (log (* p t)))", "(asin (/ 1 (+ 1 (* p t))))",
    "(Math/hypot (* x t) (* p t))", "(cdf (cauchy (* x t) p) 0)", "(exp (* (+ t 1) (log (* p (first ts)))))",
]  # fmt: skip


@pytest.mark.parametrize("rows", [1, 10])
@pytest.mark.parametrize("form", FINITE_WITH_A_SINGULAR_STEP)
def test_a_finite_density_has_a_finite_gradient(form, rows):
    body = f"(let [{PARAMETERS}] (doseq [t ts] (observe (normal {form} 1) 0.3)))"
    check_gradient(density_of(body, ts=[0.0, 1.0, 2.5] * rows))


@pytest.mark.parametrize(
    "form",
    [
        "(log-survival (normal x p) 3)", "(log-cdf (laplace x p) q)", "(cdf (cauchy x p) 1)",
        "(log-survival (exponential p) q)", "(observe* (student-t p) x)",
    ],
)  # fmt: skip
def test_a_change_of_formula_is_no_jump(form):
    assert not density_of(f"(let [{PARAMETERS}] (factor {form}))")._target.joint.jumps.statements


def draws(count, law="(normal 0 1)"):
    return f"(vec (repeatedly {count} #(sample {law})))"


STRUCTURES = {
    "gather": f"""(let [s (sample (half-normal 1)) a {draws(30, "(gamma 2 s)")}]
      (doseq [[g y] (map vector many ys)] (observe (normal y (nth a g)) 0.1)))""",
    "crossed groups": f"""(let [a {draws(6)} b {draws(30)} s (sample (half-normal 1))]
      (doseq [[g h y] (map vector few many ys)]
        (when (> y -1) (observe (normal (+ (* s (nth a g)) (nth b h)) s) y))))""",
    "scan": """(let [a (sample (beta 2 2)) b (sample (normal 0 1))]
      (reduce (fn [[m v] y] (observe (normal m (sqrt v)) y)
                [(+ (* a (tanh m)) (* b y)) (+ (exp (* b y)) (* a v))]) [b 1.0] ys))""",
    "latent chain": """(let [s (sample (half-normal 1))]
      (reduce (fn [h y] (let [h (sample (normal (* 0.5 h) s))] (observe (normal 0 (exp h)) y) h))
              0.0 (take 25 ys)))""",
    "chain of bounds": """(reduce (fn [low y]
        (let [x (sample (uniform-continuous low (+ low 2)))] (observe (normal x 3) y) x))
      0.0 (take 25 ys))""",
    "long rows": f"""(let [s (sample (half-normal 1)) b (mapv #(* s %) {draws(20)})]
      (doseq [[row y] (map vector rows ys)]
        (let [m (reduce + (map * row b))] (observe (normal (* m m) s) y))))""",
    "row inside a sum": f"""(let [b {draws(20)} a (sample (normal 0 1))]
      (doseq [y ys] (observe (normal (reduce + (map #(tanh (* % (exp (* a y)))) b)) 5) y)))""",
    "running sum": f"""(let [walk (reductions + {draws(25)})]
      (doseq [[x y] (map vector walk ys)] (observe (normal x 1) y)))""",
    "centred": f"""(let [b {draws(20)} m (/ (reduce + b) 20)]
      (doseq [[x y] (map vector b ys)] (observe (normal (- x m) 1) y)))""",
    "simplex": """(let [a (sample (gamma 2 1)) w (sample (dirichlet (repeat 30 a)))]
      (doseq [g many] (observe (discrete w) g)))""",
    "simplexes": f"""(let [w {draws(6, "(dirichlet [1 2 3 1 2 3])")}]
      (doseq [[g h] (map vector few (rest few))] (observe (discrete (nth w g)) h)))""",
    "wishart": """(let [v (sample (wishart 5 [[1 0.2 0] [0.2 2 0] [0 0 1]]))
                        m (sample (mvn [0 0 0] v))]
      (doseq [row rows] (observe (mvn m v) (take 3 row))))""",
    "lkj": """(let [eta (sample (gamma 2 1)) r (sample (lkj 3 eta))]
      (observe (mvn [0 0 0] r) [0.1 0.5 -1]))""",
    **{
        f"gaussian process of {size}": f"""
      (let [p (sample (gamma 2 1)) q (sample (gamma 2 1)) m (sample (normal 0 1))
            xs (take {size} ys)
            k (cov (fn [a b] (+ (exp (- (* p (- a b) (- a b)))) (if (== a b) q 0))) xs xs)]
        (observe (mvn (repeat {size} m) k) (take {size} (first rows)))
        (sample (mvn (repeat {size} 0) k)))"""
        for size in (4, 18)
    },
    "cholesky factor": f"""(let [p (sample (gamma 2 1)) xs (take 12 ys)
        k (cov (fn [a b] (+ (exp (- (* p (- a b) (- a b)))) (if (== a b) 0.1 0))) xs xs)
        f (clojure.core.matrix/mmul (:L (clojure.core.matrix.linear/cholesky k)) {draws(12)})]
      (doseq [row rows] (observe (mvn f k) (take 12 row))))""",
    "many components": f"""(let [w (sample (dirichlet (repeat 20 1))) m {draws(20)}]
      (doseq [y ys] (observe (normal (nth m (sample (discrete w))) 1) y)))""",
    "mixture": f"""(let [w (sample (dirichlet [1 1 1])) m {draws(3)} s {draws(3, "(gamma 2 1)")}]
      (doseq [y ys] (let [z (sample (discrete w))] (observe (normal (nth m z) (nth s z)) y))))""",
}
RANDOM = np.random.default_rng(2)
DATA = {
    "ys": RANDOM.normal(size=101).tolist(),
    "few": RANDOM.integers(6, size=101).tolist(),
    "many": RANDOM.integers(30, size=101).tolist(),
    "rows": RANDOM.normal(size=(37, 20)).tolist(),
}


@pytest.mark.parametrize("name", STRUCTURES)
def test_structures(name):
    check_gradient(density_of(STRUCTURES[name], **DATA), points=2)


def test_sorting_rows_into_groups_keeps_the_density():
    density = density_of(STRUCTURES["crossed groups"], **DATA)
    point = RANDOM.normal(size=density.size)
    a, b, s = point[:6], point[6:36], np.exp(point[36])
    ys = np.array(DATA["ys"])
    rows = stats.norm.logpdf(ys, s * a[DATA["few"]] + b[DATA["many"]], s)[ys > -1].sum()
    priors = stats.norm.logpdf(point[:36]).sum() + stats.halfnorm.logpdf(s) + point[36]
    assert density(point)[0] == pytest.approx(rows + priors)


def test_a_long_normal_vector_has_the_right_density():
    density = density_of(STRUCTURES["gaussian process of 18"], **DATA)
    point, xs = RANDOM.normal(size=density.size), np.array(DATA["ys"][:18])
    (p, q), m = np.exp(point[:2]), point[2]
    normal = stats.multivariate_normal(cov=np.exp(-p * (xs[:, None] - xs) ** 2) + q * np.eye(18))
    priors = (stats.gamma.logpdf([p, q], 2) + point[:2]).sum() + stats.norm.logpdf(m)
    vectors = normal.logpdf([DATA["rows"][0][:18] - m, point[3:]]).sum()
    assert density(point)[0] == pytest.approx(priors + vectors)


def test_labels_drawn_in_one_loop_and_used_in_another_are_summed_out():
    body = f"""(let [m {draws(2)} zs {draws(101, "(discrete [1 3])")}]
      (doseq [[z y] (map vector zs ys)] (observe (normal (nth m z) 1) y)))"""
    parts = stats.norm.logpdf(np.c_[DATA["ys"]], [0.5, -1]) + np.log([0.25, 0.75])
    whole = special.logsumexp(parts, axis=1).sum() + stats.norm.logpdf([0.5, -1]).sum()
    assert density_of(body, **DATA)([0.5, -1])[0] == pytest.approx(whole)


@pytest.mark.parametrize(
    ("law", "free_entries", "log_pdf"),
    [
        ("(dirichlet [2 3 0.5])", lambda x: x[:2], stats.dirichlet([2, 3, 0.5]).logpdf),
        (
            "(wishart 4 [[1 0.3] [0.3 2]])",
            lambda x: x[np.tril_indices(2)],
            stats.wishart(4, [[1, 0.3], [0.3, 2]]).logpdf,
        ),
        ("(lkj 3 1)", lambda x: x[np.tril_indices(3, -1)], lambda x: -np.log(np.pi**2 / 2)),
    ],
)
def test_jacobians_of_vectors_and_matrices(law, free_entries, log_pdf):
    density = density_of(f"(sample {law})")
    point = RANDOM.normal(size=density.size)

    def entries(at):
        return free_entries(np.array(density.result(at)))

    steps = 1e-6 * np.eye(density.size)
    jacobian = [(entries(point + step) - entries(point - step)) / 2e-6 for step in steps]
    expected = log_pdf(np.array(density.result(point))) + np.linalg.slogdet(jacobian)[1]
    assert density(point)[0] == pytest.approx(expected, abs=1e-6)


def test_the_python_function_names_its_numbers_and_checks_its_argument():
    density = density_of(f"(let [s (sample (half-normal 1)) b {draws(2)}] (condition (< s 9)) s)")
    assert density.names[0] == "s"
    assert density.result([0, 1, 2]) == 1
    assert np.isfinite(density(density.start())[0])
    assert density([5, 0, 0])[0] == -np.inf
    with pytest.raises(lambeth.LambethError, match="shape"):
        density([1, 2])
