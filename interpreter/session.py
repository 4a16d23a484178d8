"""The Interpreter: the language from Python."""

from __future__ import annotations

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..stdlib.errors import Document, LambethError
from ..stdlib.random import Source
from ..stdlib.values import MISSING, Value, iterate, show, vector_of
from .builtins import (  # noqa: F401 (importing them defines their names in the language)
    defdist_and_defproc,
    help,
    inference,
    mh_kernels,
    posteriors,
    require_and_load,
    require_python,
    traces,
)
from .builtins.continualize import continualize_query
from .builtins.evaluator import Evaluator
from .compiler.query_compiler import Model
from .runtime.functions import Query
from .runtime.python_values import from_python, named, to_python

if TYPE_CHECKING:
    from .continualize import Continualized
    from .inference.gradient.python_interface import LogDensity
    from .inference.learned.proposal import LearnedProposal
    from .posterior.posterior import Posterior


class Draw(NamedTuple):
    """One draw of a stream. `predicts` maps each label, as text, to its last value."""

    result: Any
    log_weight: float
    predicts: dict[str, Any]


class Interpreter:
    """Definitions and a random stream. Interpreters share nothing; use each from one thread."""

    def __init__(self, seed: int | None = None) -> None:
        self.evaluator = Evaluator(seed)

    def define(self, name: str, value: Any, *, pure: bool = False) -> None:
        """Bind a name to a Python value or function. A `pure` function has no randomness."""
        value, current = named(value, name, pure=pure), self.evaluator.namespace
        self.evaluator.give(name, value)
        if own := current.vars.get(name):
            own.bind(value)

    def eval(self, text: str) -> Any:
        """Evaluate the forms in a text, and give the last one's value."""
        with self.evaluator.active():
            return to_python(self.evaluator.evaluate_text(Document("<eval>", text)))

    def load(self, path: str | PathLike[str]) -> None:
        """Evaluate a file. Its namespace stays current."""
        with self.evaluator.active():
            self.evaluator.load(Path(path))

    def infer(
        self, query: str | Query, *arguments: Any, seed: int | None = None, **options: Any
    ) -> Posterior:
        """A query's posterior.

        Takes `algorithm`, `samples`, `burn`, `thin`, `chains`, `workers`, `executor`, `engine`,
        `timeout`, `prior`, and the algorithm's own options.
        """
        from .driver.infer import Request, infer

        with self.evaluator.active():
            request = Request.of(**_convert_options(options))
            model = self._model(query, arguments)
            return infer(model, request, _source(seed), seeded=seed is not None)

    def learn(
        self, query: str | Query, *arguments: Any, seed: int | None = None, **options: Any
    ) -> LearnedProposal:
        """A proposal trained on a query's own simulations, for data shaped like these arguments.

        Takes `examples`, `timeout`, `samples`, `workers`, `executor` and `reject_failures`.
        """
        from .driver.learn import learn

        with self.evaluator.active():
            return learn(self._model(query, arguments), _source(seed), **_convert_options(options))

    def extend(
        self, posterior: Posterior, samples: int, query: str | Query, *arguments: Any, **given: Any
    ) -> Posterior:
        """Extend a loaded posterior whose file could not hold its query, given that again."""
        from .driver.load_posterior import LoadedExtender

        with self.evaluator.active():
            if not isinstance(extender := posterior.extender, LoadedExtender):
                return posterior.extend(samples, **given)
            return extender.with_model(
                self._model(query, arguments), samples, _convert_options(given)
            )

    def load_posterior(
        self, path: str | PathLike[str], query: str | Query, *arguments: Any
    ) -> Posterior:
        """Load a posterior whose file could not hold its query, given that again."""
        from .driver.load_posterior import load

        with self.evaluator.active():
            return load(path, self._model(query, arguments))

    def stream(
        self, query: str | Query, *arguments: Any, seed: int | None = None, **options: Any
    ) -> Iterator[Draw]:
        """Draws without end. It takes the same options as `infer`."""
        from .driver.infer import Request, stream

        with self.evaluator.active():
            request = Request.of(**_convert_options(options))
            batches = stream(self._model(query, arguments), request, _source(seed))

        def draws() -> Iterator[Draw]:
            while True:
                with self.evaluator.active():
                    if (rows := next(batches, None)) is None:
                        return
                    batch = [
                        Draw(
                            to_python(result),
                            weight,
                            _predicts_by_label(predicts) if predicts else {},
                        )
                        for result, weight, predicts in rows
                    ]
                yield from batch

        return draws()

    def log_density(
        self, query: str | Query, *arguments: Any, seed: int | None = None
    ) -> LogDensity:
        """A query's log density with its gradient, as a function of a vector of free numbers."""
        from .inference.gradient.python_interface import LogDensity
        from .staging import stage

        with self.evaluator.active():
            model = self._model(query, arguments)
            graph = stage(model.query, model.argument, patient=True)
            return LogDensity(graph, _source(seed))

    def continualize(
        self, query: str | Query, *arguments: Any, beta: float = 0.1, method: str = "corrected"
    ) -> Continualized:
        """An approximation of a query whose choices are continuous, for `nuts` and `advi`.

        It is fitted once, ignoring what is observed. Any other data that the fit needs come from
        these arguments, or else from the first that it is run on.
        """
        with self.evaluator.active():
            argument = vector_of(map(from_python, arguments)) if arguments else MISSING
            return continualize_query(self.query(query), argument, beta=beta, method=method)

    def _model(self, query: str | Query, arguments: tuple[Any, ...]) -> Model:
        return inference.model_of(self.query(query), vector_of(map(from_python, arguments)))

    def query(self, query: str | Query) -> Query:
        """The query that has a name."""
        if isinstance(query, str):
            try:
                query = self.evaluator.resolve(query).value
            except LambethError as error:
                raise LambethError(error.message) from None
        return inference.as_query(query)


def _convert_options(options: dict[str, Any]) -> dict[str, Value]:
    return {
        name: each if name == "executor" else from_python(each) for name, each in options.items()
    }


def _predicts_by_label(predicts: Value) -> dict[str, Any]:
    return {
        getattr(label, "text", None) or show(label, readably=False): to_python(value)
        for label, value in iterate(predicts)
    }


def _source(seed: int | None) -> Source:
    return inference.source_for_seed(from_python(seed))
