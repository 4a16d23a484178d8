"""What a program does with a distribution, outside the trace."""

from __future__ import annotations

from copy import copy

from ..numeric import exp
from ..registry import Effect
from ..run_state import current_run
from ..values import Keyword, Map, Value
from .base import as_distribution, define
from .continuous import Normal

_TAG = Keyword("anglican-tag")


@define("sample*", effect=Effect.RANDOM)
def draw(dist: Value) -> Value:
    """A draw from a distribution, which inference does not see as a choice."""
    return as_distribution(dist).sample(current_run().random)


@define("observe*")
def log_density(dist: Value, x: Value) -> float:
    """The log mass or density of x under a distribution."""
    return float(as_distribution(dist).log_density(x))


@define("pdf")
def pdf(dist: Value, x: Value) -> float:
    """The mass or density of x under a distribution."""
    return exp(log_density(dist, x))


@define("cdf")
def cdf(dist: Value, x: Value) -> float:
    """The probability that a draw from a distribution is at most x."""
    return float(as_distribution(dist).cdf(x))


@define("log-cdf")
def log_cdf(dist: Value, x: Value) -> float:
    """The log probability that a draw from a distribution is at most x, precise in both tails."""
    return float(as_distribution(dist).log_tail(x, False))


@define("log-survival")
def log_survival(dist: Value, x: Value) -> float:
    """The log probability that a draw from a distribution exceeds x, precise in both tails."""
    return float(as_distribution(dist).log_tail(x, True))


@define("normal-pdf", "normal-prob")
def normal_pdf(x: Value, mean: Value, sd: Value) -> float:
    """The density of x under a normal distribution."""
    return pdf(Normal(mean, sd), x)


@define("tag")
def tag(label: Value, dist: Value) -> Value:
    """An equal distribution that carries a label in its metadata."""
    tagged = copy(as_distribution(dist))
    tagged.meta = (getattr(dist, "meta", None) or Map({})).assoc(_TAG, label)
    return tagged


@define("get-tag")
def get_tag(dist: Value) -> Value:
    """The label that `tag` gave a distribution, or nil."""
    meta = getattr(dist, "meta", None)
    return None if meta is None else meta.lookup(_TAG)
