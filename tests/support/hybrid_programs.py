"""Hybrid programs whose means are known in closed form or by quadrature."""

from math import e, erfc, exp, log, pi, sqrt
from random import Random

from scipy import integrate, special, stats

U, N, E = "(sample (uniform-continuous 0 1))", "(sample (normal 0 1))", "(sample (exponential 1))"


def above(z):
    return erfc(z / sqrt(2)) / 2


def mean_under(density, low, high, of=lambda x: x, points=None):
    top, bottom = (
        integrate.quad(each, low, high, epsabs=0, epsrel=1e-13, points=points, limit=200)[0]
        for each in (lambda x: of(x) * density(x), density)
    )
    return top / bottom


bell = stats.norm.pdf

KNOWN = {
    "threshold": (f"(> {N} 1.96)", above(1.96)),
    "rare": (f"(> {N} 6.3)", above(6.3)),
    "far tail": (f"(let [x {N}] (condition (> x 20)) x)", bell(20) / above(20)),
    "far data": (
        f"(let [x {N}] (observe (normal x 1) 80) (observe (normal x 1) 90) x)", 170 / 3
    ),
    "vague prior": (
        "(let [x (sample (normal 0 1e4))] (observe (normal x 1e-3) 12.345) x)",
        12.345 / (1 + 1e-14),
    ),
    "two narrow modes": (
        "(let [x (sample (normal 0.3 1))] (observe (normal (* x x) 0.002) 2) (pos? x))",
        mean_under(
            lambda y: (bell(sqrt(y), 0.3) + bell(-sqrt(y), 0.3)) * bell(y, 2, 0.002) / sqrt(y),
            1.98, 2.02, lambda y: special.expit(0.6 * sqrt(y)),
        ),
    ),
    "narrow interval": (f"(let [x {U}] (condition (< 0.3 x 0.3001)) x)", 0.30005),
    "nearly equal": (f"(< (abs (- {U} {U})) 0.001)", 1 - 0.999**2),
    "never equal": (f"(= {U} {U})", 0),
    "repeated test": (f"(let [x {N} y {N}] (= (< x y) (> (* 2 y) (* 2 x))))", 1),
    "order of three": (f"(< {N} {N} {N})", 1 / 6),
    "disc": (f"(let [x {U} y {U}] (< (+ (* x x) (* y y)) 1))", pi / 4),
    "product": (f"(< (* {U} {U}) 0.3)", 0.3 - 0.3 * log(0.3)),
    "quotient": (f"(< (/ {E} {E}) 0.7)", 0.7 / 1.7),
    "least": (f"(min {E} (sample (exponential 2)))", 1 / 3),
    "distance": (f"(abs (- {N} {N}))", 2 / sqrt(pi)),
    "floor": (f"(floor (* 0.7 {E}))", 1 / (exp(1 / 0.7) - 1)),
    "towards zero": ("(int (sample (uniform-continuous -2.5 1.3)))", (-1 - 1 + 0.3) / 3.8),
    "remainder": (f"(mod {E} 0.3)", 1 - 0.3 / (exp(0.3) - 1)),
    "point mass": (f"(<= (max {N} 0.0) 0)", 0.5),
    "heavy moment": (f"(exp (* 2 {N}))", e**2),
    "root in a branch": (f"(let [x {U}] (if (> x 0.3) (sqrt (- x 0.3)) 0))", 0.7**1.5 / 1.5),
    "log-normal": ("(sample (log-normal 0 1))", sqrt(e)),
    "cauchy": ("(< (sample (cauchy 0 1)) 1)", 0.75),
    "student": ("(abs (sample (student-t 3)))", 2 * sqrt(3) / pi),
    "arcsine": ("(let [p (sample (beta 0.5 0.5))] (observe (flip p) true) p)", 0.75),
    "vague gamma": (
        "(let [r (sample (gamma 0.01 0.01))] (observe (poisson r) 4) r)", 4.01 / 1.01
    ),
    "flat": ("(let [x (sample (flat))] (observe (normal x 2) 300) x)", 300),
    "random bound": ("(sample (uniform-continuous 0 (sample (uniform-continuous 1 2))))", 0.75),
    "random bound observed": (
        f"(let [top (* 3 {U})] (observe (uniform-continuous 0 top) 1.1) top)", 1.9 / log(3 / 1.1)
    ),
    "random scale": (f"(abs (sample (normal 0 (+ 0.5 {U}))))", sqrt(2 / pi)),
    "narrow step": (f"(let [x {N}] (abs (- (sample (normal x 0.001)) x)))", 0.001 * sqrt(2 / pi)),
    "random count": (f"(sample (binomial (int (* 5 {U})) 0.5))", 1),
    "random coin": (f"(let [p {U}] (condition (sample (flip p))) (sample (flip p)))", 2 / 3),
    "sampled mixture": ("(sample (mixture [1 3] [(normal -5 0.5) (uniform-continuous 0 2)]))", -0.5),
    "poisson": ("(let [n (sample (poisson 3))] (observe (binomial n 0.5) 0) n)", 1.5),
    "gamma and poisson": ("(zero? (sample (poisson (sample (gamma 2 1)))))", 0.25),
    "sum of uniforms": (f"(< (+ {U} {U} {U}) 1.2)", (1.2**3 - 3 * 0.2**3) / 6),
    "race": (f"(< {E} (sample (exponential 3)))", 0.25),
    "gamma race": (f"(< (sample (gamma 3 2)) {E})", (2 / 3) ** 3),
    "laplace": ("(> (sample (laplace 1 2)) 2.7)", exp(-0.85) / 2),
    "far exponential": (f"(let [x {E}] (condition (> x 100)) (> x 101))", 1 / e),
    "guarded coins": (
        f"(let [b (sample (flip 0.5))] (when b (condition (> {E} 1))) b)", 1 / (1 + e)
    ),
    "sum of twelve": (f"(< (reduce + (repeatedly 12 (fn [] {N}))) 1)", above(-1 / sqrt(12))),
    "weighted sum": (
        f"(< (reduce (fn [x _] (+ (* 0.9 x) {N})) 0 (range 10)) 1)",
        above(-sqrt(0.19 / (1 - 0.81**10))),
    ),
    "random walk": (
        "(let [x (reduce (fn [x _] (sample (normal x 1))) 0 (range 20))]"
        "  (observe (normal x 1) 3) x)",
        60 / 21,
    ),
    "regression": (
        "(let [a (sample (normal 0 10)) b (sample (normal 0 10))]"
        "  (doseq [x (range 20)] (observe (normal (+ a (* b x)) 0.5) (+ 1 (* 2 x)))) b)",
        (80.01 * 20520 - 760 * 1600) / (80.01 * 9880.01 - 760**2),
    ),
}  # fmt: skip


def generated(seed):
    """A program with boundaries at random places, and its mean."""
    random = Random(seed)
    a, b, c = (round(random.uniform(0.1, 0.9), random.choice([1, 2, 3, 6])) for _ in range(3))
    programs = [
        (f"(> (sample (normal {a} {b})) {c})", above((c - a) / b)),
        (f"(> (sample (laplace {a} {b})) {a + c})", exp(-c / b) / 2),
        (f"(abs (- {U} {a}))", (a * a + (1 - a) ** 2) / 2),
        (f"(max {N} {a})", a * above(-a) + bell(a)),
        (f"(< (+ (* {a} {N}) (* {b} {N})) {c})", above(-c / sqrt(a * a + b * b))),
        (f"(< (sample (exponential {a})) (* {b} {E}))", a * b / (1 + a * b)),
        (f"(let [x {U} y {U}] (< (+ (* x x) (* y y)) {a}))", pi * a / 4),
        (f"(let [x {E}] (condition (> x {a})) x)", 1 + a),
        (
            f"(let [x {N}] (observe (laplace x {b}) {a}) x)",
            mean_under(lambda x: exp(-x * x / 2 - abs(x - a) / b), -12, 12, points=[a]),
        ),
        (
            f"(let [p (sample (beta {5 * a} {5 * b}))] (observe (flip p) true) p)",
            (5 * a + 1) / (5 * a + 5 * b + 1),
        ),
        (
            f"(let [x (sample (gamma {4 * a} {b}))] (observe (poisson x) 1) x)",
            (4 * a + 1) / (b + 1),
        ),
        (f"(sample (triangular 0 {a} 1))", (1 + a) / 3),
        (f"(if (< {U} {a}) (sample (uniform-continuous 0 {b})) {c})", a * b / 2 + (1 - a) * c),
    ]
    return programs[seed % len(programs)]
