"""The families that few programs use, which are imported when a name is first sought in them."""

from . import (
    beta_binomial,
    censored,
    gumbel,
    indexed,
    logistic,
    negative_binomial_mean,
    ordered,
    pareto,
    poisson_log,
    skew_normal,
    von_mises,
)

__all__ = [
    "beta_binomial",
    "censored",
    "gumbel",
    "indexed",
    "logistic",
    "negative_binomial_mean",
    "ordered",
    "pareto",
    "poisson_log",
    "skew_normal",
    "von_mises",
]
