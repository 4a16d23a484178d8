"""Six kinds of small model that mislead samplers, each as program text and as densities in SciPy.

Every model binds a real `x`. In its text, `<<prior|proposal>>` is a choice, and `<<prior>>` the
choice of x. Only the check of the reference answer uses the proposal.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaln
from trial_quadrature import Arm

REALS, POSITIVE = (-np.inf, np.inf), (0, np.inf)
FAIR = "(flip 0.5)"
normal = stats.norm.logpdf


class Design(NamedTuple):
    bindings: str
    data: list
    """Each entry is the arguments (distribution of item i, items) of a loop of observes."""
    result: str
    arms: list[Arm]
    landmarks: list
    """The (centre, width) of each place where the density of x may have a feature."""
    support: tuple = REALS


def pick(rng, *options):
    return options[rng.integers(len(options))]


def tidy(number):
    return float(f"{number:.3g}")


def power(rng, low, high):
    return tidy(10 ** rng.uniform(low, high))


def readings(values, precision):
    return np.round(values, 2 - int(np.floor(np.log10(precision)))).tolist()


def total(log_density, ys):
    return lambda x: sum(log_density(y, x) for y in ys)


def location_prior(rng, width):
    return pick(
        rng,
        (f"(normal 0 {width})", stats.norm(0, width)),
        (f"(laplace 0 {width})", stats.laplace(0, width)),
        (f"(uniform-continuous {-4 * width} {4 * width})", stats.uniform(-4 * width, 8 * width)),
    )


def scale_prior(rng, width):
    return pick(
        rng,
        (f"(half-normal {width})", stats.halfnorm(0, width)),
        (f"(half-cauchy {width})", stats.halfcauchy(0, width)),
        (f"(exponential {tidy(1 / width)})", stats.expon(0, 1 / tidy(1 / width))),
        (f"(uniform-continuous 0 {3 * width})", stats.uniform(0, 3 * width)),
    )


def one_unknown(prior, likelihood, log_likelihood, ys, landmarks):
    """Independent observations that depend on x alone."""
    text, law = prior
    arm = Arm(lambda x: law.logpdf(x) + total(log_likelihood, ys)(x))
    marks = [(0, law.ppf(0.75)), *landmarks]
    return Design(f"x <<{text}>>", [(likelihood, ys)], "x", [arm], marks, law.support())


def shared_normal(ys, centre, shared_sd, own_sd):
    """The log density of ys, which share a normal level, with that level's mean and variance."""
    count, average = len(ys), np.mean(ys)
    squares = np.sum((np.array(ys) - average) ** 2)
    within = -squares / (2 * own_sd**2) - (count - 1) / 2 * np.log(2 * np.pi * own_sd**2)
    between = normal(average, centre, np.sqrt(shared_sd**2 + own_sd**2 / count))
    variance = 1 / (1 / shared_sd**2 + count / own_sd**2)
    mean = variance * (centre / shared_sd**2 + count * average / own_sd**2)
    return within + between - np.log(count) / 2, mean, variance


def robust_location(rng):
    """Readings far from zero, and a few decoys at zero or elsewhere."""
    sd = power(rng, -1, 1)
    width = tidy(sd * power(rng, 1.5, 4))
    centre, nu = width * rng.uniform(0.3, 2) * pick(rng, -1, 1), pick(rng, 2, 3, 5)
    decoys = [pick(rng, 0.0, -centre / 2)] * rng.integers(0, 4)
    ys = readings(rng.permutation([*rng.normal(centre, sd, rng.integers(6, 12)), *decoys]), sd)
    likelihood = pick(
        rng,
        (f"(student-t-loc-scale {nu} x {sd})", lambda y, x: stats.t.logpdf(y, nu, x, sd)),
        (
            f"(mixture [0.9 0.1] [(normal x {sd}) (normal 0 {width})])",
            lambda y, x: np.logaddexp(
                np.log(0.9) + normal(y, x, sd), np.log(0.1) + normal(y, 0, width)
            ),
        ),
    )
    return one_unknown(location_prior(rng, width), *likelihood, ys, [(y, sd) for y in ys])


def mirror_images(rng):
    """A distance from a beacon leaves two places, which the prior weighs unequally."""
    width = power(rng, 0, 3)
    beacon, distance = tidy(width * rng.uniform(-1, 1)), width * rng.uniform(0.3, 1.5)
    sd = tidy(distance * power(rng, -3, -1))
    ys = readings(rng.normal(distance, sd, rng.integers(1, 6)), sd)
    return one_unknown(
        location_prior(rng, width),
        f"(normal (abs (- x {beacon})) {sd})",
        lambda y, x: normal(y, abs(x - beacon), sd),
        ys,
        [(beacon - distance, sd), (beacon + distance, sd)],
    )


def far_line(rng):
    """A regression whose intercept is far from zero."""
    sd, count = power(rng, -1, 1), rng.integers(5, 15)
    width, start = tidy(sd * power(rng, 2, 4)), pick(rng, 0, 10, 50)
    times, slope = start + np.arange(count), rng.normal(0, 3 * sd)
    ys = readings(rng.normal(width * rng.uniform(0.3, 2) + slope * times, sd), sd)
    # The residuals' mean is linear in the slope, and their sum of squares quadratic.
    middle, spread = times.mean(), np.sum((times - times.mean()) ** 2)
    fitted = (times - middle) @ ys / spread

    def intercept(x):
        log, mean, variance = shared_normal(ys - fitted * times, (x - fitted) * middle, width, sd)
        return (
            log - (x - fitted) ** 2 * spread / (2 * sd**2),
            mean - (x - fitted) * middle,
            variance,
        )

    arm = Arm(
        lambda x: normal(x, 0, 5 * sd) + intercept(x)[0],
        lambda x: intercept(x)[1],
        lambda x: intercept(x)[2],
    )
    proposal = f"(normal (- {np.mean(ys)} (* x {middle})) {sd})"
    return Design(
        f"x <<(normal 0 {5 * sd})>> base <<(normal 0 {width})|{proposal}>>",
        [(f"(normal (+ base (* x (+ {start} i))) {sd})", ys)],
        "base",
        [arm],
        [(fitted, sd / spread**0.5)],
    )


def vague_scale_prior(rng, size):
    """A prior for a positive number, which may be far too wide or know nothing of its size."""
    vague = "(log-normal 0 8)", stats.lognorm(8)
    return vague if rng.random() < 0.3 else scale_prior(rng, tidy(size * power(rng, 0, 4)))


def unknown_rate(rng):
    rate, count = power(rng, -6, 6), rng.integers(4, 12)
    unit = tidy(rng.uniform(0.1, 0.5) / rate)
    fall = np.exp(-rate * unit * np.arange(1, count + 1))
    waits = [tidy(each) for each in rng.exponential(1 / rate, count)]
    exposure = tidy(20 * unit)
    observed = pick(
        rng,
        ("(exponential x)", lambda y, x: np.log(x) - x * y, waits),
        (
            f"(poisson (* x {exposure}))",
            lambda y, x: stats.poisson.logpmf(y, x * exposure),
            rng.poisson(rate * exposure, count).tolist(),
        ),
        (
            f"(normal (exp (- (* x {unit} (inc i)))) 0.03)",
            lambda row, x: normal(row[1], np.exp(-x * unit * (row[0] + 1)), 0.03),
            [*enumerate(readings(rng.normal(fall, 0.03), 0.1))],
        ),
    )
    design = one_unknown(
        vague_scale_prior(rng, rate), *observed, [(0, rate / 1e3), (rate, rate / 30)]
    )
    text, _, rows = observed
    return design._replace(data=[(text, [row[1] if type(row) is tuple else row for row in rows])])


def unknown_mean_and_sd(rng):
    sd = power(rng, -6, 6)
    width, (text, law) = tidy(sd * power(rng, 0, 3)), vague_scale_prior(rng, sd)
    ys = readings(rng.normal(rng.normal(0, width), sd, rng.integers(8, 25)), sd)
    arm = Arm(lambda x: law.logpdf(x) + shared_normal(ys, 0, width, x)[0])
    level = arm._replace(
        mean=lambda x: shared_normal(ys, 0, width, x)[1],
        variance=lambda x: shared_normal(ys, 0, width, x)[2],
    )
    result, arm = pick(rng, ("x", arm), ("level", level))
    bindings = f"x <<{text}>> level <<(normal 0 {width})|(normal {np.mean(ys)} (/ x 2))>>"
    marks = [(0, sd / 1e3), (sd, sd / 5)]
    return Design(bindings, [("(normal level x)", ys)], result, [arm], marks, law.support())


def regimes(rng, chance, centres, spread, sd, ys, alarms=None):
    """A flip sets the centre of x, which is read with noise, and perhaps an alarm's chance."""
    data = [(f"(normal x {sd})", ys)]
    if alarms:
        data.append((f"(flip (if on {alarms[1]} {alarms[0]}))", [True]))
    logs = np.log([1 - chance, chance]) + np.log(alarms or 1)
    likelihood = total(lambda y, x: normal(y, x, sd), ys)
    arms = [
        Arm(lambda x, on=on: logs[on] + normal(x, centres[on], spread) + likelihood(x))
        for on in (0, 1)
    ]
    result = pick(rng, "(if on 1 0)", "(if on 1 0)", "x")
    if result != "x":
        arms = [arm._replace(mean=lambda x, on=on: on) for on, arm in enumerate(arms)]
    draw = pick(
        rng,
        f"<<(normal (if on {centres[1]} {centres[0]}) {spread})>>",
        f"(if on <<(normal {centres[1]} {spread})>> <<(normal {centres[0]} {spread})>>)",
    )
    fits = [shared_normal(ys, centre, spread, sd) for centre in centres]
    marks = [(mean, variance**0.5) for _, mean, variance in fits]
    return Design(f"on <<(flip {chance})|{FAIR}>> x {draw}", data, result, arms, marks)


def rare_fault(rng):
    """An alarm that makes the fault likely or, in one model of four, may leave it very rare."""
    chance, sd = power(rng, -10, -3), power(rng, -1, 1)
    ys = readings(rng.normal(0, sd, rng.integers(1, 5)), sd)
    alarms = min(tidy(chance * power(rng, -1.5, pick(rng, 1, 1, 1, 9))), 0.5), 0.9
    return regimes(rng, chance, (0, tidy(sd * rng.uniform(0, 2))), sd, sd, ys, alarms)


def rare_shift(rng):
    """A reading that is as surprising without the rare cause as the cause itself is."""
    chance, sd = power(rng, -10, -3), power(rng, -1, 2)
    surprise = np.sqrt(-2 * np.log(chance) + rng.uniform(-4, 6)) * sd * 2**0.5
    return regimes(rng, chance, (0, tidy(surprise)), sd, sd, readings([surprise], sd))


def rare_threshold(rng):
    sd, sigmas = power(rng, -1, 2), rng.uniform(3, 6.3)
    limit = tidy(sd * sigmas)
    false_alarm = tidy(stats.norm.sf(sigmas) * power(rng, -1.5, 1))
    result, mean = pick(rng, ("(if broken 1 0)", lambda x: 1.0 * (x > limit)), ("x", lambda x: x))
    arm = Arm(lambda x: normal(x, 0, sd) + np.log(np.where(x > limit, 0.95, false_alarm)), mean)
    bindings = f"x <<(normal 0 {sd})>> broken (> x {limit})"
    data = [(f"(flip (if broken 0.95 {false_alarm}))", [True])]
    return Design(bindings, data, result, [arm], [(0, sd), (limit, sd / 10)])


def group_effects(rng):
    """Effects with an unknown spread, which is x or exp(x / 2), and which weak data let vanish."""
    count, sd = rng.integers(3, 9), power(rng, -0.5, 1.5)
    ys = readings(rng.normal(0, sd * rng.uniform(0.7, 2), count), sd)
    if rng.random() < 0.5:
        (text, law), spread_text, spread = scale_prior(rng, tidy(2 * sd)), "x", lambda x: x
        marks = [(0, sd / 100), (sd, sd / 3)]
    else:
        width = pick(rng, 1.5, 2, 3)
        text, law, marks = f"(normal 0 {width})", stats.norm(0, width), [(0, 1)]
        spread_text, spread = "(exp (/ x 2))", lambda x: np.exp(x / 2)

    def shrinkage(x):
        return 1 / (1 + (sd / spread(x)) ** 2)

    likelihood = total(lambda y, x: normal(y, 0, np.hypot(spread(x), sd)), ys)
    arm = Arm(lambda x: law.logpdf(x) + likelihood(x))
    first = arm._replace(
        mean=lambda x: shrinkage(x) * ys[0], variance=lambda x: shrinkage(x) * sd**2
    )
    result, arm = pick(rng, ("x", arm), ("x", arm), ("(first effects)", first))
    both = f"(+ (* spread spread) {sd**2})"
    mean, error = f"(/ (* spread (nth {vector(ys)} %)) {both})", f"(/ {sd} (sqrt {both}))"
    centred = f"<<(normal 0 spread)|(normal (* spread {mean}) (* spread {error}))>>"
    effect = pick(rng, centred, centred, f"(* spread <<(normal 0 1)|(normal {mean} {error})>>)")
    effects = f"(mapv (fn [j] {effect.replace('%', 'j')}) (range {count}))"
    bindings = f"x <<{text}>> spread {spread_text} effects {effects}"
    data = [(f"(normal (nth effects i) {sd})", ys)]
    return Design(bindings, data, result, [arm], marks, law.support())


def heavy_location(rng):
    """Cauchy or Student readings, under a Cauchy prior that they may contradict."""
    sd, nu = power(rng, -2, 2), pick(rng, 1, 1, 2, 3)
    width = tidy(sd * power(rng, -0.5, 1.5))
    centre = width * pick(rng, 0, 3, 30)
    ys = readings(centre + sd * rng.standard_t(nu, rng.integers(3, 9)), sd)
    return one_unknown(
        (f"(cauchy 0 {width})", stats.cauchy(0, width)),
        f"(cauchy x {sd})" if nu == 1 else f"(student-t-loc-scale {nu} x {sd})",
        lambda y, x: stats.t.logpdf(y, nu, x, sd),
        ys,
        [(y, sd) for y in ys],
    )


def heavy_scale(rng):
    """The scale of a few Cauchy readings, which is reported as its log."""
    sd = power(rng, -2, 2)
    width = tidy(sd * power(rng, -1, 1))
    ys = [tidy(each) for each in sd * rng.standard_cauchy(rng.integers(1, 6))]
    prior = f"(half-cauchy {width})", stats.halfcauchy(0, width)
    design = one_unknown(
        prior, "(cauchy 0 x)", lambda y, x: stats.cauchy.logpdf(y, 0, x), ys, [(0, sd / 1e5)]
    )
    return design._replace(result="(log x)", arms=[design.arms[0]._replace(mean=np.log)])


def locked_regime(rng):
    """Two regimes whose levels lie so far apart that neither choice can change alone."""
    spread = power(rng, -1, 1)
    gap, chance = tidy(spread * power(rng, 0.8, 2)), power(rng, -2, -0.3)
    sd = tidy(gap * rng.uniform(0.15, 0.5))
    ys = readings(rng.normal(gap * rng.uniform(0.5, 0.8), sd / 3, rng.integers(1, 4)), sd)
    return regimes(rng, chance, (0, gap), spread, sd, ys)


def vague_effect(rng):
    """Whether there is an effect at all, when its prior is vague."""
    sd, count = power(rng, -1, 1), rng.integers(5, 30)
    width = tidy(sd * power(rng, 0.5, 3.5))
    needed = np.sqrt(2 * np.log(width * count**0.5 / sd) + rng.uniform(-3, 4))
    noise = rng.normal(0, sd, count)
    ys = readings(noise - noise.mean() + needed * sd / count**0.5, sd)
    likelihood = total(lambda y, x: normal(y, x, sd), ys)
    arms = [
        Arm(lambda x: np.log(0.5) + likelihood(x), lambda x: 0, point=0.0),
        Arm(lambda x: np.log(0.5) + normal(x, 0, width) + likelihood(x), lambda x: 1),
    ]
    bindings = f"on (sample {FAIR}) x (if on <<(normal 0 {width})>> 0.0)"
    marks = [(np.mean(ys), sd / count**0.5)]
    return Design(bindings, [(f"(normal x {sd})", ys)], "(if on 1 0)", arms, marks)


def change_point(rng):
    """Counts whose rate changes to x at an unknown time."""
    count, rate = rng.integers(6, 13), power(rng, 0.3, 1.7)
    later = rate * pick(rng, 0.4, 0.7, 1.5, 2.5)
    ys = rng.poisson(np.where(np.arange(count) < rng.integers(1, count), rate, later))
    slope = tidy(1 / rate)

    def arm(time):
        events = ys[:time].sum()
        before = np.log(slope) + gammaln(events + 1) - (events + 1) * np.log(time + slope)
        fixed = before - gammaln(ys + 1).sum() - np.log(count - 1) + np.log(slope)
        return Arm(lambda x: fixed + ys[time:].sum() * np.log(x) - (count - time + slope) * x)

    arms, result = [arm(time) for time in range(1, count)], pick(rng, "x", "change")
    if result != "x":
        arms = [each._replace(mean=lambda x, at=at: at + 1) for at, each in enumerate(arms)]
    proposal = f"(gamma (inc (reduce + (take change {vector(ys.tolist())}))) (+ change {slope}))"
    bindings = (
        f"change (sample (uniform-discrete 1 {count})) "
        f"before <<(exponential {slope})|{proposal}>> x <<(exponential {slope})>>"
    )
    data = [("(poisson (if (< i change) before x))", ys.tolist())]
    return Design(bindings, data, result, arms, [(0, rate / 10), (later, later / 20)], POSITIVE)


def vector(items):
    return f"[{' '.join(str(each).lower() for each in items)}]"


KINDS = {
    "far modes": (robust_location, mirror_images, far_line),
    "scales": (unknown_rate, unknown_mean_and_sd),
    "rare branches": (rare_fault, rare_shift, rare_threshold),
    "funnels": (group_effects,),
    "heavy tails": (heavy_location, heavy_scale),
    "switches": (locked_regime, vague_effect, change_point),
}
