"""Reading a posterior from the language, and looking at one run.

`mean`, `std`, `variance`, `plot` and `predict` are defined elsewhere, and take a posterior too.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...stdlib.data.writing import plain_text
from ...stdlib.errors import LambethError
from ...stdlib.keyword_options import read_options
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Map, Value, brief, keyword_map, realize, vector_of
from ..compiler.query_compiler import Model
from ..runtime.python_values import from_python
from .inference import as_query, source_for_seed, split_argument

if TYPE_CHECKING:
    from ..posterior.posterior import Posterior

define = Library("lambeth.core", cheap=False)


def as_posterior(value: Value) -> Posterior:
    from ..posterior.posterior import Posterior

    if not isinstance(value, Posterior):
        raise LambethError(f"{brief(value)} is not a posterior; (posterior query args) makes one")
    return value


def _estimate(what: str, subject: Value, key: Value, *levels: Value) -> Value:
    """An estimate from a posterior, a distribution or a collection of numbers."""
    from ...stdlib.distributions import Distribution
    from ...stdlib.matrix.arrays import as_value
    from ..posterior.algorithm_output import Answer
    from ..posterior.draws import Draws
    from ..posterior.posterior import Posterior

    if isinstance(subject, Distribution) and not isinstance(subject, Posterior):
        subject = Posterior(Answer(marginals={(): subject}, exact=True), "", "")
    elif not isinstance(subject, Posterior):
        if not (items := realize(subject)):
            raise LambethError(f"an empty collection has no {what}")
        subject = Posterior(Answer([Draws(list(items))]), "", "")
    return as_value(subject.estimate(what, key, *levels), plain=True)


@define("sd")
def sd(subject: Value, key: Value = None) -> Value:
    """`(sd posterior key?)` is a standard deviation. It also takes a distribution or numbers.

    A key is a map key, an index, a predict label, or a vector of them as a path.
    """
    return _estimate("sd", subject, key)


@define("quantile")
def quantile(subject: Value, level: Value, key: Value = None) -> Value:
    """`(quantile posterior level key?)` is the least value with that probability at or below it.
    It also takes a distribution or numbers, and a vector of levels."""
    from ..posterior.estimates import levels_of

    return _estimate("quantile", subject, key, levels_of(level))


@define("probability", calls=(1,))
def probability(posterior: Value, value: Value, key: Value = None) -> float:
    """`(probability posterior value key?)` is that of a value, or that a function of it is true."""
    return as_posterior(posterior).probability(value, key)


@define("marginal")
def marginal(posterior: Value, key: Value = None) -> Value:
    """`(marginal posterior key?)` is one part's distribution, to use as another query's prior."""
    return as_posterior(posterior).marginal(key)


@define("values")
def values(posterior: Value) -> Value:
    """The result of each of a posterior's draws. They count by their `weights`."""
    return vector_of(as_posterior(posterior).draws.values)


@define("weights")
def weights(posterior: Value) -> Value:
    """The weight of each of a posterior's `values`. They sum to 1."""
    return vector_of(as_posterior(posterior).weights.tolist())


@define("best")
def best(posterior: Value) -> Value:
    """The result of the likeliest run that inference met, or nil if the algorithm cannot say."""
    return as_posterior(posterior).likeliest


@define("log-evidence")
def log_evidence(posterior: Value) -> Value:
    """The log probability of the observations, or nil if the algorithm does not estimate it."""
    return as_posterior(posterior).log_evidence


@define("diagnostics")
def diagnostics(posterior: Value) -> Value:
    """A map of `:warnings`, the algorithm's statistics, and the worst `:ess` and `:r-hat`."""
    figures = as_posterior(posterior).diagnostics
    return keyword_map(**{name: from_python(each) for name, each in figures.items()})


@define("summary")
def summary(posterior: Value, key: Value = None) -> Value:
    """`(summary posterior key?)` is the table that a posterior prints as, for all or one part."""
    from ..posterior.summary import Report

    return Report(as_posterior(posterior).summary(key))


@define("loo")
def loo(posterior: Value, name: Value = None) -> Value:
    """`(loo posterior name?)` is leave-one-out cross-validation, by Pareto-smoothed importance
    sampling. It has `:elpd`, `:se`, `:p-loo`, `:pointwise`, `:pareto-k` and `:warnings`."""
    return as_posterior(posterior).loo(name and plain_text(name))


@define("compare-models")
def compare_models(posteriors: Value, name: Value = None) -> Value:
    """`(compare-models {label posterior} name?)` ranks models by `loo`. Each label finds its
    `:elpd`, `:se`, `:p-loo`, `:difference` from the best, `:difference-se` and `:weight`."""
    from ..posterior.leave_one_out import ModelComparison

    if not isinstance(posteriors, Map | Mapping):
        raise LambethError(f"expected a map from labels to posteriors, not {brief(posteriors)}")
    return ModelComparison({label: loo(each, name) for label, each in posteriors.items()})


@define("save", effect=Effect.EFFECTFUL)
def save(value: Value, path: Value) -> None:
    """Writes a posterior or a proposal to a file, for `load-posterior` or `load-proposal`."""
    from ..inference.learned.proposal import LearnedProposal

    (value if isinstance(value, LearnedProposal) else as_posterior(value)).save(path)


@define("load-proposal", effect=Effect.EFFECTFUL)
def load_proposal(path: Value) -> Value:
    """The proposal in a file that `save` wrote."""
    from ..inference.learned import proposal

    return proposal.load_proposal(path)


@define("load-posterior", effect=Effect.EFFECTFUL)
def load_posterior(path: Value, query: Value = None, arguments: Value = None) -> Value:
    """The posterior in a file that `save` wrote. One whose query calls Python can predict only if
    it is given that query and its arguments again."""
    from ..driver import load_posterior as saved_posteriors

    return saved_posteriors.load(path, query and Model(as_query(query), arguments))


@define("trace", effect=Effect.RANDOM)
def trace(query: Value, *rest: Value) -> Value:
    """`(trace query arguments? :seed 1)` runs a query once, and prints as each choice and
    observation with its line, distribution, value and score. It has `:result`, `:log-joint` and
    `:events`."""
    from ..inference.traces.event_recorder import Tracer
    from ..inference.traces.simulator_events import trace_with_simulators
    from ..posterior.trace_display import RunView

    argument, *items = split_argument(rest)
    source = source_for_seed(read_options(items, ("seed",)).get("seed"))
    tracer = Tracer(Model(as_query(query), argument), source)
    run = trace_with_simulators(tracer)
    return RunView(run.events, tracer.result(run.end) if run.alive else None, run.log_joint)
