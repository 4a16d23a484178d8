"""The scalar families by their textbook formulas in mpmath, and points over 30 orders of magnitude."""

import math
from collections import namedtuple

import mpmath
import numpy as np

mp = mpmath.MPContext()
mp.dps = 70
log, lgamma = mp.log, mp.loggamma

Law = namedtuple("Law", "density tails point")
"""`point` draws a value and parameters. `tails` may give None for the one that is nearer 1."""


def size(random):
    return 10 ** random.uniform(-15, 15)


def deviate(random):
    """A number of sds: a few, tens, or very many."""
    return random.normal() * random.choice([1, 30, size(random)])


def chance(random):
    small = 10 ** random.uniform(-15, -0.3)
    return random.choice([small, 1 - small, random.uniform()])


def count(random):
    return float(math.floor(10 ** random.uniform(0, 15)))


def near(random, mean, sd, high=math.inf):
    """A positive value below `high`, in the bulk or in a tail."""
    x = mean + sd * deviate(random)
    return x if 0 < x < high else size(random) if high == math.inf else high * chance(random)


def located(random):
    scale = size(random)
    centre = scale * random.normal()
    return centre + scale * deviate(random), centre, scale


def scaled(random):
    scale = size(random)
    return scale * abs(deviate(random)), scale


def gamma_point(random, rate=None):
    shape, rate = size(random), rate or size(random)
    return near(random, shape, shape**0.5) / rate, shape, rate


def beta_point(random):
    a, b = size(random), size(random)
    return near(random, a / (a + b), (a * b / (a + b + 1)) ** 0.5 / (a + b), 1.0), a, b


def binomial_point(random):
    n, p = count(random), chance(random)
    return near(random, n * p, (n * p * (1 - p)) ** 0.5, n) // 1, n, p


def poisson_point(random):
    rate = size(random)
    return min(near(random, rate, rate**0.5), 1e15) // 1, rate


def waiting_point(random, n=None):
    n, p = n or size(random), chance(random)
    return min(near(random, n * (1 - p) / p, (n * (1 - p)) ** 0.5 / p), 1e15) // 1, n, p


def interval_point(random, corners):
    scale = size(random)
    ends = np.sort(scale * random.normal(size=corners))
    return ends[0] + (ends[-1] - ends[0]) * min(max(chance(random), 1e-9), 1 - 1e-9), *ends


def outer_tail(log_height, start, peak, width):
    """The lesser tail of a log-concave density on the line, by Gauss-Legendre panels."""
    side = 1 if start > peak else -1
    top, total, at, step = log_height(start), 0, start, min(width, mp.mpf(1))
    while top - log_height(start + side * step) > 2:
        step /= 2
    while top - log_height(at) < 40:
        heights = (mp.exp(log_height(at + side * step * u) - top) for u in NODES)
        total += step * mp.fdot(WEIGHTS, heights)
        at, step = at + side * step, step * 1.6
    tail = mp.exp(top) * total
    return (None, tail) if side > 0 else (tail, None)


NODES, WEIGHTS = (
    (each + 1 - at) / 2 for at, each in enumerate(np.polynomial.legendre.leggauss(12))
)
NODES, WEIGHTS = NODES.tolist(), WEIGHTS.tolist()


def gamma_tails(a, x):
    if a < 100:
        if x < a + 1:
            return mp.gammainc(a, 0, x, regularized=True), None
        return None, mp.gammainc(a, x, mp.inf, regularized=True)
    scale = lgamma(a)
    return outer_tail(lambda t: a * t - mp.exp(t) - scale, log(x), log(a), a**-0.5)


def beta_tails(a, b, x):
    scale = lgamma(a) + lgamma(b) - lgamma(a + b)
    if x > 0.5:
        return beta_tails(b, a, 1 - x)[::-1]
    if (a + b) * x < 200 or (a + b) * x < a / 2:
        term, total, k = mp.mpf(1), 0, 0
        while term > total * mp.eps:
            total, term, k = total + term, term * (a + b + k) * x / (a + 1 + k), k + 1
        lower = mp.exp(a * log(x) + b * mp.log1p(-x) - scale) * total / a
        if 1 - lower > 1e-35:
            return lower, None

    def log_height(t):
        return a * t - (a + b) * log(1 + mp.exp(t)) - scale

    return outer_tail(log_height, log(x / (1 - x)), log(a / b), mp.sqrt(1 / a + 1 / b))


def symmetric(z, far):
    return (far, None) if z < 0 else (None, far)


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - log(sd * mp.sqrt(2 * mp.pi))


def normal_tails(x, mean, sd):
    return symmetric(x - mean, mp.ncdf(-abs(x - mean) / sd))


def student(x, nu, centre=0, scale=1):
    constant = lgamma((nu + 1) / 2) - lgamma(nu / 2) - log(mp.pi * nu) / 2 - log(scale)
    return constant - (nu + 1) / 2 * mp.log1p(((x - centre) / scale) ** 2 / nu)


def student_tails(x, nu, centre=0, scale=1):
    square = ((x - centre) / scale) ** 2
    inner, outer = beta_tails(mp.mpf(0.5), nu / 2, square / (nu + square))
    return symmetric(x - centre, (outer or 1 - inner) / 2)


def student_point(random):
    x, centre, scale = located(random)
    return x, size(random), centre, scale


def gamma(x, a, b):
    return (a - 1) * log(x) - b * x + a * log(b) - lgamma(a)


def beta(x, a, b):
    return (a - 1) * log(x) + (b - 1) * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)


def waiting(x, n, p):
    return lgamma(x + n) - lgamma(n) - lgamma(x + 1) + n * log(p) + x * log(1 - p)


def triangle(x, low, mode, high):
    """The height at x, and the area from there to the nearer corner."""
    corner = low if x < mode else high
    height = 2 * (x - corner) / (mode - corner) / (high - low)
    return height, height * abs(x - corner) / 2


def inverse_gamma_point(random):
    x, shape, scale = gamma_point(random)
    return 1 / x, shape, scale


def chi_squared_point(random):
    x, shape, _ = gamma_point(random, 0.5)
    return x, 2 * shape


def skew_normal(x, m, s, a):
    return log(2) + normal(x, m, s) + log(mp.ncdf(a * (x - m) / s))


def falling_tail(log_height, start, side, step):
    """The integral of a density outwards from a point, in panels that start `step` wide."""
    top, total, at = log_height(start), 0, start
    while top - log_height(at) < 40:
        heights = (mp.exp(log_height(at + side * step * u) - top) for u in NODES)
        total, at, step = total + step * mp.fdot(WEIGHTS, heights), at + side * step, step * 1.5
    return mp.exp(top) * total


def skew_normal_tails(x, m, s, a):
    z = (x - m) / s
    side, step = 1 if z > a / (1 + abs(a)) else -1, 1 / (1 + abs(z)) / (1 + a * a)
    return symmetric(side, falling_tail(lambda t: skew_normal(t, 0, 1, a), z, side, step))


def von_mises(x, m, k):
    return k * mp.cos(x - m) - log(2 * mp.pi * mp.besseli(0, k))


def von_mises_tails(x, m, k):
    """By the Fourier series, which has enough digits for a concentration of up to about 30."""
    waves = (
        mp.besseli(j, k) / j * (mp.sin(j * (x - m)) + mp.sin(j * (mp.pi + m))) for j in range(1, 90)
    )
    return (x + mp.pi + 2 * sum(waves) / mp.besseli(0, k)) / (2 * mp.pi), None


def beta_binomial(x, n, a, b):
    ways = lgamma(n + 1) - lgamma(x + 1) - lgamma(n - x + 1)
    before = lgamma(a) + lgamma(b) - lgamma(a + b)
    return ways + lgamma(a + x) + lgamma(b + n - x) - lgamma(a + b + n) - before


def beta_binomial_tails(x, n, a, b):
    masses = [mp.exp(beta_binomial(k, n, a, b)) for k in range(int(n) + 1)]
    lower, upper = sum(masses[: int(x) + 1]), sum(masses[int(x) + 1 :])
    return (lower, None) if lower < upper else (None, upper)


def beta_binomial_point(random):
    n = float(random.integers(1, 20))
    return float(random.integers(n)), n, size(random), size(random)


def pareto_point(random):
    least = size(random)
    return least * (1 + 1e-6 + size(random)), least, size(random)


def gumbel_point(random):
    x, centre, scale = located(random)
    return max(x, centre - 20 * scale), centre, scale


def mean_waiting_point(random):
    mean, shape = size(random), size(random)
    return min(near(random, mean, (mean + mean * mean / shape) ** 0.5), 1e15) // 1, mean, shape


def binomial_logit_point(random):
    n, logit = (
        float(math.floor(10 ** random.uniform(0, 9))),
        random.normal() * random.choice([1, 30]),
    )
    p = 1 / (1 + math.exp(-logit))
    return min(near(random, n * p, (n * p * (1 - p)) ** 0.5, n) // 1, n - 1), n, logit


def poisson_log_point(random):
    log_mean = random.choice([random.uniform(-60, 20), -1000])
    return min(near(random, math.exp(log_mean), math.exp(log_mean / 2)), 1e15) // 1, log_mean


def expit(t):
    return 1 / (1 + mp.exp(-t))


def binomial_logit(x, n, t):
    return lgamma(n + 1) - lgamma(x + 1) - lgamma(n - x + 1) + x * t - n * mp.log1p(mp.exp(t))


ONE = mp.mpf(1)
LAWS = {
    "normal": Law(normal, normal_tails, located),
    "laplace": Law(
        lambda x, m, s: -abs(x - m) / s - log(2 * s),
        lambda x, m, s: symmetric(x - m, mp.exp(-abs(x - m) / s) / 2),
        located,
    ),
    "cauchy": Law(
        lambda x, m, s: student(x, ONE, m, s),
        lambda x, m, s: symmetric(x - m, mp.atan(s / abs(x - m)) / mp.pi),
        located,
    ),
    "student-t": Law(student, student_tails, lambda r: (deviate(r), size(r))),
    "student-t-loc-scale": Law(student, student_tails, student_point),
    "uniform-continuous": Law(
        lambda x, a, b: -log(b - a),
        lambda x, a, b: ((x - a) / (b - a), None),
        lambda r: interval_point(r, 2),
    ),
    "triangular": Law(
        lambda *at: log(triangle(*at)[0]),
        lambda x, a, m, b: symmetric(x - m, triangle(x, a, m, b)[1]),
        lambda r: interval_point(r, 3),
    ),
    "beta": Law(beta, lambda x, a, b: beta_tails(a, b, x), beta_point),
    "exponential": Law(
        lambda x, b: log(b) - b * x, lambda x, b: (None, mp.exp(-b * x)), lambda r: (size(r), size(r))
    ),
    "gamma": Law(gamma, lambda x, a, b: gamma_tails(a, b * x), gamma_point),
    "chi-squared": Law(
        lambda x, nu: gamma(x, nu / 2, 0.5), lambda x, nu: gamma_tails(nu / 2, x / 2), chi_squared_point
    ),
    "inverse-gamma": Law(
        lambda x, a, b: gamma(1 / x, a, b) - 2 * log(x),
        lambda x, a, b: gamma_tails(a, b / x)[::-1],
        inverse_gamma_point,
    ),
    "log-normal": Law(
        lambda x, m, s: normal(log(x), m, s) - log(x),
        lambda x, m, s: normal_tails(log(x), m, s),
        lambda r: (size(r), 10 * r.normal(), size(r)),
    ),
    "weibull": Law(
        lambda x, k, s: log(k / x) + k * log(x / s) - (x / s) ** k,
        lambda x, k, s: (-mp.expm1(-((x / s) ** k)), mp.exp(-((x / s) ** k))),
        lambda r: (size(r), 10 ** r.uniform(-3, 0.5), size(r)),
    ),
    "half-normal": Law(
        lambda x, s: log(2) + normal(x, 0, s), lambda x, s: (None, 2 * mp.ncdf(-x / s)), scaled
    ),
    "half-cauchy": Law(
        lambda x, s: log(2) + student(x, ONE, 0, s),
        lambda x, s: (2 * mp.atan(x / s) / mp.pi, None),
        scaled,
    ),
    "bernoulli": Law(
        lambda x, p: log(1 - p), lambda x, p: (None, p), lambda r: (0.0, chance(r))
    ),
    "bernoulli-logit": Law(
        lambda x, t: -mp.log1p(mp.exp(t)),
        lambda x, t: symmetric(-t, 1 / (1 + mp.exp(abs(t)))),
        lambda r: (0.0, deviate(r)),
    ),
    "binomial": Law(
        lambda x, n, p: beta(p, x + 1, n - x + 1) - log(n + 1),
        lambda x, n, p: beta_tails(x + 1, n - x, p)[::-1],
        binomial_point,
    ),
    "poisson": Law(
        lambda x, rate: x * log(rate) - rate - lgamma(x + 1),
        lambda x, rate: gamma_tails(x + 1, rate)[::-1],
        poisson_point,
    ),
    "geometric": Law(
        lambda x, p: waiting(x, 1, p),
        lambda x, p: (None, (1 - p) ** (x + 1)),
        lambda r: waiting_point(r, 1)[::2],
    ),
    "negative-binomial": Law(waiting, lambda x, n, p: beta_tails(n, x + 1, p), waiting_point),
    "uniform-discrete": Law(
        lambda x, a, b: -log(b - a),
        lambda x, a, b: ((x + 1 - a) / (b - a), None),
        lambda r: (0.0, -count(r), count(r) + 1),
    ),
    "logistic": Law(
        lambda x, m, s: -2 * log(2 * mp.cosh((x - m) / s / 2)) - log(s),
        lambda x, m, s: symmetric(x - m, expit(-abs(x - m) / s)),
        located,
    ),
    "gumbel": Law(
        lambda x, m, s: (m - x) / s - mp.exp((m - x) / s) - log(s),
        lambda x, m, s: symmetric(
            x - m, mp.exp(-mp.exp((m - x) / s)) if x < m else -mp.expm1(-mp.exp((m - x) / s))
        ),
        gumbel_point,
    ),
    "pareto": Law(
        lambda x, m, a: log(a / x) - a * log(x / m), lambda x, m, a: (None, (m / x) ** a), pareto_point
    ),
    "skew-normal": Law(
        skew_normal, skew_normal_tails, lambda r: (*located(r), r.normal() * r.choice([0.01, 1, 5]))
    ),
    "von-mises": Law(
        von_mises,
        von_mises_tails,
        lambda r: (r.uniform(-3.14, 3.14), 5 * r.normal(), r.choice([chance(r), r.uniform(0, 30)])),
    ),
    "beta-binomial": Law(beta_binomial, beta_binomial_tails, beta_binomial_point),
    "negative-binomial-mean": Law(
        lambda x, m, n: waiting(x, n, n / (n + m)),
        lambda x, m, n: beta_tails(n, x + 1, n / (n + m)),
        mean_waiting_point,
    ),
    "binomial-logit": Law(
        binomial_logit, lambda x, n, t: beta_tails(x + 1, n - x, expit(t))[::-1], binomial_logit_point
    ),
    "poisson-log": Law(
        lambda x, t: x * t - mp.exp(t) - lgamma(x + 1),
        lambda x, t: gamma_tails(x + 1, mp.exp(t))[::-1],
        poisson_log_point,
    ),
}  # fmt: skip


def points(name, number):
    random = np.random.default_rng(1)
    return [tuple(map(float, LAWS[name].point(random))) for _ in range(number)]


def log_tails(name, *point):
    lower, upper = LAWS[name].tails(*map(mp.mpf, point))
    return (log(lower), mp.log1p(-lower)) if upper is None else (mp.log1p(-upper), log(upper))


def slope(function, point, place):
    here = [*map(mp.mpf, point)]
    step = abs(here[place]) * mp.mpf("1e-28")
    ends = ([*here[:place], here[place] + move, *here[place + 1 :]] for move in (step, -step))
    return (function(*next(ends)) - function(*next(ends))) / (2 * step)
