"""Evaluating top-level forms, in one interpreter's namespaces."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from time import process_time

from ...stdlib.errors import Document, LambethError, Position
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.run_state import RUN, Run, current_run
from ...stdlib.values import Collection, Symbol, Value, realize
from ..compiler.analysis.effects import Effects
from ..compiler.analysis.escape_analysis import note_lazy_data
from ..compiler.query_compiler import Model, evaluate
from ..driver.definition_sources import note_source
from ..driver.drawn_definitions import note_draws
from ..expander import bootstrap, special_forms
from ..expander.bootstrap import BUILTINS
from ..expander.builtin_names import GIVEN
from ..expander.expander import Expander
from ..expander.namespaces import Namespaces
from ..runtime.error_positions import located
from ..runtime.functions import Closure, Query, weighing_sites
from ..runtime.lazy_imports import import_packages
from ..runtime.stack_depth import make_room, seldom_collecting
from ..syntax import core_tree
from ..syntax.core_tree import Clause, Const, Expression, Fn, Local
from ..syntax.reader import Reader
from ..syntax.vars import Var

EVALUATOR: ContextVar[Evaluator] = bootstrap.EVALUATOR


def current_evaluator() -> Evaluator:
    if evaluator := EVALUATOR.get(None):
        return evaluator
    raise LambethError("this needs the program's namespaces, and no interpreter is running")


class Evaluator:
    def __init__(self, seed: int | None = None) -> None:
        make_room()
        self.namespaces = Namespaces(BUILTINS)
        self.namespace = self.namespaces.create("user")
        self.run = Run(Source(seed), inferring=False)
        self.files: list[Path] = []
        """The files being loaded, innermost last."""
        self.last_query: Query | None = None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the current evaluator. All of the language's code must run inside this."""
        if EVALUATOR.get(None) is self:
            with located():
                yield
            return
        import_packages()
        tokens = EVALUATOR.set(self), RUN.set(self.run)
        try:
            with located(), seldom_collecting():
                yield
        finally:
            EVALUATOR.reset(tokens[0])
            RUN.reset(tokens[1])

    def read(self, document: Document) -> Iterator[tuple[Value, Position]]:
        """A text's forms. Each is read only after the one before has been evaluated."""
        return self.reader(document).forms()

    def reader(self, document: Document) -> Reader:
        def qualify(alias: str | None) -> str:
            namespace = self.namespace.qualified(alias) if alias else self.namespace
            if namespace is None:
                raise reader.fault(f"there is no namespace or alias {alias}")
            return namespace.name

        reader = Reader(document, qualify)
        return reader

    def evaluate_text(self, document: Document) -> Value:
        value = None
        for form, position in self.read(document):
            value = self.evaluate(form, position)
        return value

    def load(self, path: Path) -> Value:
        with self.loading(path) as document:
            return self.evaluate_text(document)

    @contextmanager
    def loading(self, path: Path) -> Iterator[Document]:
        """A file's text. Meanwhile, the files that it names are sought beside it."""
        from ...stdlib.data import read_text

        document = read_text(path)
        self.files.append(path)
        try:
            yield document
        finally:
            self.files.pop()

    def evaluate(self, form: Value, position: Position) -> Value:
        with located(position), seldom_collecting():
            expander = Expander(self.namespace, position)
            form = expander.expand_fully(form)
            macro = expander.macro_at(form)
            if macro and macro.value is special_forms.do:
                # Each form is a top-level one, so that a macro can be used once it is defined.
                value = None
                for each in realize(form)[1:]:
                    value = self.evaluate(each, getattr(each, "position", None) or position)
                return value
            node = self._with_posterior(expander.expand(form), position)
            began, value = process_time(), evaluate(node, position)
            match node:
                case core_tree.Call(Const(special_forms.assign), (_, assigned, *_)) if (
                    not value.dynamic
                ):
                    is_data = not callable(value.value) or isinstance(value.value, Collection)
                    if is_data or Effects().of(assigned).effect & Effect.SAMPLE:
                        note_draws(value, assigned)
                        note_lazy_data(value, assigned)
                        note_source(value, assigned, process_time() - began)
                case core_tree.Let() if type(value) is Var and value.bound and not value.dynamic:
                    if Effects().of(node).effect & Effect.SAMPLE and callable(value.value):
                        note_draws(value, node)
            defined = value.value if type(value) is Var and value.bound else value
            if isinstance(defined, Query):
                self.last_query = defined
            return value

    def query_of(self, form: Value, position: Position) -> Query:
        """The query whose body is a form."""
        with located(position):
            return _as_query(Expander(self.namespace, position).expand(form), position)

    def _with_posterior(self, node: Expression, position: Position) -> Expression:
        """Replace a top-level expression that observes by its posterior."""
        match node:
            case core_tree.Call(Const(special_forms.assign), (var, value, *rest)):
                arguments = (var, self._with_posterior(value, position), *rest)
                return core_tree.Call(node.callee, arguments, node.position)
        effect = Effects().of(node).effect
        if not (effect & Effect.OBSERVE or (effect & Effect.UNKNOWN and any(weighing_sites(node)))):
            return node
        from ..driver.infer import Request, infer

        model = Model(_as_query(node, position), None)
        if not model.effect & (Effect.SAMPLE | Effect.RANDOM):
            raise LambethError(
                "this observes, but makes no random choice, so there is nothing to infer. A value "
                "from an earlier (def x (sample ...)) is fixed; put the whole model in one form: "
                "(let [x (sample (normal 0 1))] (observe (normal x 1) 2.0) x). "
                "For a log density, as before Anglican 1.0, write observe*",
                position,
            )
        return Const(infer(model, Request(), current_run().random.spawn()))

    def give(self, name: str, value: Value) -> None:
        """Bind a name that every namespace sees, unless it has its own definition."""
        self.namespaces.create(GIVEN).intern(name).bind(value)

    def resolve(self, name: str) -> Var:
        return Expander(self.namespace, Position(Document("<name>", name), 1, 1)).var(Symbol(name))


def _as_query(body: Expression, position: Position) -> Query:
    clause = Clause((Local("argument"),), None, body)
    return Query(Closure(Fn("query", (clause,), None, position, is_query=True), ()))
