"""The result of inference, whichever algorithm produced it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from copy import copy
from functools import cached_property, partial, wraps
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np

from ...stdlib.data import plain_text
from ...stdlib.data.files import FileName
from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError, LambethWarning, Unsupported
from ...stdlib.random import Source
from ...stdlib.values import Keyword, Map, Value, Vector, brief, vector_of
from ...stdlib.values.interfaces import InferenceResult
from ..runtime.error_positions import locate, located
from ..runtime.functions import FITTED_QUERY, FittedQuery
from ..runtime.python_values import from_python, to_python, within
from ..runtime.stack_depth import seldom_collecting
from . import estimates, exports
from .algorithm_output import Answer
from .diagnostics import Diagnostics
from .draws import Draws
from .marginal_parts import MarginalPart
from .rare_events import inherit_rarity
from .result_parts import Array, Part, find
from .sample_measures import weights_of
from .sampled_parts import roots_of
from .summary import MOST_PARTS, Summary, describe, describe_method, shown_parts

if TYPE_CHECKING:
    from ...stdlib.plots import Plot
    from ..compiler.query_compiler import Model
    from .leave_one_out import LeaveOneOut

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
FINDINGS, EFFECTIVE_SIZE = Keyword("lambeth/findings"), Keyword("lambeth/effective-size")
"""Keys of a marginal's metadata."""


def _in_context(
    method: Callable[Concatenate[Posterior, Arguments], Returned],
) -> Callable[Concatenate[Posterior, Arguments], Returned]:
    """Run a method in the posterior's interpreter, which lazy or callable results need."""

    @wraps(method)
    def run(self: Posterior, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            with seldom_collecting():
                return within(self.context, lambda: method(self, *arguments, **keywords))
        except Exception as error:
            fault = locate(error)
            if fault is error or not fault.stack:  # The program's own code was not running.
                raise
            raise fault from error

    return run


class Replayer(Protocol):
    """The driver's service for whatever needs each draw's choices."""

    def predict(self, argument: Value, source: Source) -> Posterior: ...

    def pointwise(self) -> exports.Pointwise: ...

    def saved(self) -> dict[str, Any]: ...


class Extender(Protocol):
    """The driver's service that continues a posterior's chains, or gives their state to save."""

    def __call__(self, samples: int, **options: Any) -> Posterior: ...

    def saved(self) -> dict[str, Any] | None: ...


class Posterior(Distribution, InferenceResult):
    """A query's posterior. It is also a distribution, which another query can sample.

    A `key` is a map key, an index, a predict label, or a tuple of them as a path.
    """

    name = "posterior"
    family = None
    parameters = ()

    def __init__(
        self,
        answer: Answer,
        algorithm: str,
        engine: str,
        *,
        partial: bool = False,
        model: Model | None = None,
    ) -> None:
        self.answer = answer
        self.algorithm = algorithm
        self.engine = engine
        self.partial = partial
        """Whether inference was cut short."""
        self.model = model
        self.health = Diagnostics(answer, algorithm)
        self.context = copy_context()
        self.extender: Extender | None = None
        self.replayer: Replayer | None = None

    def note_origin(self, model: Callable[[], Model]) -> None:
        """Let a later query use the model that these draws came from, in place of the draws."""
        self.meta = Map({FITTED_QUERY: partial(_fitted_query, model, ())})

    @cached_property
    @_in_context
    def draws(self) -> Draws:
        """The results as the language's values. Closed forms are drawn from, with a fixed seed."""
        return (
            self.health.draws if self.answer.chains else estimates.draws_from_marginals(self.answer)
        )

    @cached_property
    @_in_context
    def values(self) -> list[Any]:
        """The result of each draw, chain after chain."""
        return [*map(to_python, self.draws.values)]

    @cached_property
    def weights(self) -> Array:
        """The weight of each draw. They sum to 1."""
        return weights_of(self.draws)

    @property
    def log_evidence(self) -> float | None:
        return self.answer.log_evidence

    @cached_property
    @_in_context
    def likeliest(self) -> Value:
        """`best`, as a value of the language."""
        if self.answer.best:
            return self.answer.best()
        return self.draws.best and self.draws.best[1]

    @property
    @_in_context
    def best(self) -> Any:
        """The result of the run with the greatest joint density, if the algorithm knows it."""
        return to_python(self.likeliest)

    @property
    @_in_context
    def diagnostics(self) -> dict[str, Any]:
        """`warnings`, the algorithm's statistics, and the worst `ess`, `r_hat` and `pareto_k`."""
        return self.health.figures()

    def warn(self) -> None:
        """Issue each reason to doubt the answer as a `LambethWarning`."""
        for message in self.diagnostics["warnings"]:
            warnings.warn(message, LambethWarning, stacklevel=4)

    @cached_property
    def roots(self) -> list[Part]:
        """The trees in which a key is sought, in order."""
        known: list[Part] = (
            [MarginalPart((), self.answer.marginals)] if self.answer.marginals else []
        )
        if self.answer.chains:
            return [*known, *self.health.roots]
        return known or [*roots_of(self.draws, self.weights)]

    def part(self, key: Any = None, *, whole: bool = False) -> Part:
        """The part at a key. With `whole`, prefer draws where the marginals lack its joint law."""
        keys = () if key is None else key if isinstance(key, tuple | list | Vector) else (key,)
        path = tuple(map(from_python, keys))
        part = find(self.roots, path)
        if whole and isinstance(part, MarginalPart) and part.own is None and self.answer.chains:
            return find(self.roots[1:], path)
        if not path and len(self.roots) > 1 and estimates.is_nil(part):
            return self.roots[-1]
        return part

    @_in_context
    def estimate(self, what: str, key: Any = None, *levels: Array) -> Value:
        """A part's `mean`, `sd`, `variance` or `quantile`, as a value of the language."""
        axis = levels[0].ndim if levels else 0
        return estimates.each_number(self.part(key), what, methodcaller(what, *levels), axis)

    def mean(self, key: Any = None) -> Any:
        """A number's mean, an array for a vector, or a dict for a map. True counts as 1."""
        return to_python(self.estimate("mean", key))

    def sd(self, key: Any = None) -> Any:
        """The standard deviation, in the shape that `mean` gives."""
        return to_python(self.estimate("sd", key))

    def quantile(self, q: Any, key: Any = None) -> Any:
        """The least value with probability `q` at or below it. Several `q` add a first axis."""
        return to_python(self.estimate("quantile", key, estimates.levels_of(q)))

    @_in_context
    def probability(self, value: Any, key: Any = None) -> float:
        """The probability of a value, or that a function of the value is true."""
        chance = estimates.probability(self.part(key, whole=True), from_python(value))
        inherit_rarity(chance, self.health)
        return chance

    @_in_context
    def marginal(self, key: Any = None) -> Distribution:
        """One part as a distribution, which may be the prior of another query."""
        part = estimates.require_in_every_draw(self.part(key, whole=True))
        marginal, facts = part.distribution(), dict[Value, Value]()
        if findings := self.health.findings:
            facts[FINDINGS] = tuple(findings)
        if self.health.sampled:
            facts[EFFECTIVE_SIZE] = self.health.ess
            origin = FITTED_QUERY(getattr(self, "meta", None))
            if origin and self.draws.predicts is None:
                facts[FITTED_QUERY] = partial(_fitted_query, origin.args[0], part.path)
        if facts:
            marginal = copy(marginal)
            marginal.meta = Map(facts)
        return marginal

    @_in_context
    def summary(self, key: Any = None, *, doubts: bool = True) -> Summary:
        """Estimates, small histograms and diagnostics, as text."""
        method = describe_method(
            self.answer, self.health, self.algorithm, self.engine, partial=self.partial
        )
        blocks = [method, *describe(*self.shown_leaves(key, MOST_PARTS), self.health)]
        told = self.health.warnings if doubts else []
        return Summary(blocks + [f"Warning: {plain_text(each)}" for each in told])

    def shown_leaves(self, key: Any, most: int) -> tuple[list[Part], int]:
        """The first leaves at a key, and how many more there are."""
        roots = self.roots[:1] if self.answer.marginals else self.roots
        return shown_parts(roots if key is None else [self.part(key)], most)

    @_in_context
    def plot(
        self, key: Any = None, *, kind: str = "density", xs: Any = None, ys: Any = None
    ) -> Plot:
        """A "density", "trace", "forest" or "pairs" plot of the parts at a key, the "intervals" of
        a vector over `xs`, or a predictive "check" of what is observed under the name `key`.

        Otherwise, with `xs`, draws of the function at the key are shown over `xs` and `ys`.
        """
        from .figures import plot_posterior

        return plot_posterior(self, key, kind, xs, ys)

    def predict(self, *arguments: Any, seed: int = 0) -> Posterior:
        """Each draw's run again, on new arguments or the fitted ones, drawing what it observes.

        The drawn values are at the key "observed". Arguments that hold only them may be left out.
        """
        return self.predictive(vector_of(map(from_python, arguments)) if arguments else None, seed)

    @_in_context
    def predictive(self, argument: Value, seed: int = 0) -> Posterior:
        if self.replayer is None:
            raise LambethError(
                "only a fit that has kept its choices can predict, which a prior, a prediction and "
                "a file of Lambeth 0.1 have not; infer again, with any new arguments for a prior"
            )
        with located():
            return self.replayer.predict(argument, Source(seed))

    @_in_context
    def columns(self) -> dict[str, Array | list[Value]]:
        """The draws of each part by its name, and any weights."""
        return exports.columns(self.draws, self.weights)

    @_in_context
    def to_pandas(self) -> Any:
        """A DataFrame with a column for each part and for any weights, by chain and draw."""
        lengths = [*map(len, self.answer.chains)] if self.answer.markov else [len(self.draws)]
        return exports.data_frame(self.draws, self.weights, lengths)

    @_in_context
    def to_arviz(
        self,
        *,
        pointwise: bool = True,
        prior: Posterior | None = None,
        dims: Mapping[str, Sequence[str]] | None = None,
        coords: Mapping[str, Any] | None = None,
    ) -> Any:
        """The draws for ArviZ. `pointwise` adds the log likelihood of each observation, the
        observed data and predictive draws, and leaves out any draws whose choices were not kept.

        `prior` adds the draws of `prior=True`. `dims` and `coords` are as in ArviZ."""
        from .arviz_export import inference_data

        return inference_data(self, prior, dims or {}, coords or {}, pointwise=pointwise)

    @_in_context
    def pointwise(self) -> exports.Pointwise:
        """The log likelihood of each observation in each draw that has kept its choices."""
        if self.replayer is None:
            raise Unsupported("these draws have not kept their choices, as a fit's do")
        with located():
            return self.replayer.pointwise()

    @_in_context
    def loo(self, name: str | None = None) -> LeaveOneOut:
        """Leave-one-out cross-validation. `name` picks one thing, if several are observed."""
        from .leave_one_out import LeaveOneOut

        return LeaveOneOut(self.health, self.pointwise(), name)

    @_in_context
    def save(self, path: FileName) -> None:
        """Write the draws, diagnostics, query and data to a file that `lambeth.load` reads."""
        from .file_format import write

        drawn = self.answer.draw and not self.answer.chains and self.draws.log_weights is None
        facts: dict[str, Any] = {
            "algorithm": self.algorithm,
            "engine": self.engine,
            "partial": self.partial,
        }
        facts["chains"] = self.extender and self.extender.saved()
        facts["fit"] = self.replayer and self.replayer.saved()
        write(path, self.answer, self.draws if drawn else None, facts)

    @_in_context
    def extend(self, /, samples: int, **options: Any) -> Posterior:
        """A posterior with so many more draws. It takes `workers`, `executor` and `timeout`."""
        if self.extender is None:
            raise LambethError(f"this posterior by {self.algorithm} cannot be extended")
        return self.extender(samples, **options)

    def sample(self, source: Source) -> Value:
        if self.answer.draw:
            return self.answer.draw(source)[0]
        if not self.answer.chains:
            return estimates.sample_independently(self.roots[0], source)
        return self.draws.values[self.row(source)]

    def row(self, source: Source) -> int:
        """The index of one of its draws, chosen by weight."""
        return int(self._edges.searchsorted(source.uniform()))

    @cached_property
    def _edges(self) -> Array:
        return np.cumsum(self.weights)[:-1]

    def log_density(self, value: Value) -> Any:
        if self.health.sampled:
            raise LambethError(
                f"a sampled posterior has no density, so {brief(value)} cannot be observed"
            )
        return self._joint.log_density(value)

    @cached_property
    def _joint(self) -> Distribution:
        return self.marginal()

    @property
    def finite(self) -> bool:  # type: ignore[override]
        """Whether it is a whole table of results, so that a draw from it can be enumerated."""
        with suppress(LambethError):  # A result that is not data has no table.
            return self.answer.exact and bool(self.answer.chains) and self._joint.finite
        return False

    def support(self) -> Iterable[Value] | None:
        return self._joint.support() if self.finite else None

    def score(self, value: Value) -> float:
        return float(self._joint.score(value)) if self.finite else 0.0

    def moments(self) -> tuple[float, float]:
        return self.mean(), self.sd() ** 2

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Posterior, (self.answer, self.algorithm, self.engine), {"partial": self.partial}

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _fitted_query(model: Callable[[], Model], path: tuple[Value, ...]) -> FittedQuery:
    return FittedQuery(model().query, model().argument, path)
