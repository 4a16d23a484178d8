"""A stochastic SIR epidemic, day by day. epidemic.clj calibrates it to case counts."""

import math


def new_infections(rng, *, r0, infectious_days, weeks, population=50_000, seeded=200):
    """The number of people who catch the disease in each week."""
    susceptible, infectious, counts = population - seeded, seeded, [0] * weeks
    for day in range(7 * weeks):
        risk = -math.expm1(-r0 / infectious_days * infectious / population)
        caught = rng.binomial(susceptible, risk)
        recovered = rng.binomial(infectious, 1 / infectious_days)
        susceptible, infectious = susceptible - caught, infectious + caught - recovered
        counts[day // 7] += caught
    return counts
