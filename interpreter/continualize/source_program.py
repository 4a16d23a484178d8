"""A query with the definitions that it uses, as text that can be changed, printed and run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field

from ...stdlib.errors import Document, Position, Unsupported
from ...stdlib.values import Value, show
from ..compiler.query_compiler import evaluate
from ..expander import special_forms
from ..expander.builtin_names import GIVEN
from ..expander.expander import Expander
from ..expander.namespaces import Namespace
from ..posterior.sampled_parts import is_data
from ..runtime.functions import Query
from ..syntax import core_tree
from ..syntax.vars import Var
from .source_edits import Edit, FormSpan, spans_of

_LOADING = ("ns", "ns+", "in-ns", "require", "require-python", "use", "import", "alias", "refer")


@dataclass(eq=False)
class SourceDefinition:
    """A form, its tree, and the user's definitions that it makes and uses."""

    span: FormSpan
    node: core_tree.Expression
    makes: dict[Var, core_tree.Expression] = field(default_factory=dict)
    uses: list[Var] = field(default_factory=list)

    @property
    def is_data(self) -> bool:
        return bool(self.makes) and all(var.bound and is_data(var.value) for var in self.makes)


class SourceProgram:
    """`definitions` has each before those that use it, and the query's own last."""

    def __init__(self, query: Query, namespace: Namespace) -> None:
        self.query, self.namespace = query, namespace
        self.definitions: list[SourceDefinition] = []
        self.given: list[Var] = []
        """Definitions with no source, which come from Python or the command line."""
        self._seen: set[Var] = set()
        self._wrapping = "", ""
        taken = namespace.vars.get(query.name)
        is_own = query.name != "query" and getattr(taken, "value", query) is query
        self._locals: set[str] = set()
        self.name = query.name if is_own else self.unused("model")
        self._add(self._own_definition())
        self.spans = {span.position: span for each in self.definitions for span in each.span.walk()}
        self.values = {var: node for each in self.definitions for var, node in each.makes.items()}
        self._locals = {each.name for node in self.nodes() for each in node.binds()}

    def nodes(self) -> Iterator[core_tree.Expression]:
        return (node for each in self.definitions for node in each.node.walk())

    def builtin(self, name: str, namespace: str, *, inline: bool = False) -> str:
        """How to name a built-in: in full if a definition, or for `inline` a local, may hide it."""
        var = self.namespace.resolve(name)
        hidden = var is None or var.namespace != namespace or (inline and name in self._locals)
        return f"{namespace}/{name}" if hidden else name

    def unused(self, name: str) -> str:
        while name in self._locals or self.namespace.resolve(name):
            name += "*"
        return name

    def _expanded(self, position: Position | None) -> SourceDefinition | None:
        """The top-level form around a position."""
        tops = spans_of(position.document, self.namespace) if position else []
        span = next((each for each in tops if position and each.holds(position)), None)
        if span is None:
            return None
        return SourceDefinition(span, Expander(self.namespace, span.position).expand(span.form))

    def _own_definition(self) -> SourceDefinition:
        """The query's form alone. The values of the locals around it are written into a `let`."""
        node, captured = self.query.closure
        top = self._expanded(node.position)
        if top is None:
            raise Unsupported(f"{node.name} has no source text to continualize", node.position)
        if node.form is None:
            self._wrapping = f"(defquery {self.name} [] ", ")"
            return top
        span = next(each for each in top.span.walk() if each.position == node.position)
        queries = (
            each for each in top.node.walk() if isinstance(each, core_tree.Fn) and each.is_query
        )
        whole = next((each for each in queries if each.position == node.position), None)
        if whole is None or span.head not in ("query", "defquery"):
            raise Unsupported(
                "only a query written with defquery or query can be continualized", node.position
            )
        values = {each.name: value for each, value in zip(node.captures, captured, strict=True)}
        for local in whole.captures:
            if isinstance(local.definition, core_tree.Const):
                values[local.name] = local.definition.value
            if local.name not in values or not is_data(values[local.name]):
                message = f"this query uses the local {local.name}; define that with def instead"
                raise Unsupported(f"{message}, to continualize it", node.position)
        if values:
            bindings = " ".join(f"{name} {_written(value)}" for name, value in values.items())
            self._wrapping = f"(let [{bindings}] ", ")"
        if span.head == "defquery":
            self.name = node.name
        else:
            self._wrapping = f"(def {self.name} {self._wrapping[0]}", f"{self._wrapping[1]})"
        return SourceDefinition(span, whole)

    def _add(self, definition: SourceDefinition) -> None:
        for node in definition.node.walk():
            match node:
                case core_tree.Global(var):
                    definition.uses.append(var)
                case core_tree.Call(
                    core_tree.Const(special_forms.assign), (core_tree.Const(var), value, *_)
                ):
                    definition.makes[var] = value
        heads = (self.namespace.vars.get(each.head) for each in definition.span.walk())
        definition.uses += (var for var in heads if var and var.macro)
        self._seen.update(definition.makes)
        for var in definition.uses:
            if var in self._seen or var.namespace not in (self.namespace.name, GIVEN):
                continue
            self._seen.add(var)
            if used := self._expanded(var.position):
                self._add(used)
            else:
                self.given.append(var)
        self.definitions.append(definition)

    def _changed(self, edits: Sequence[Edit]) -> list[SourceDefinition]:
        """The query, the definitions that are edited, and those that use these."""
        changed = {each for each in self.definitions if each.span.text(edits) != each.span.text()}
        count = -1
        while count < len(changed):
            count, made = len(changed), {var for each in changed for var in each.makes}
            changed.update(each for each in self.definitions if made.intersection(each.uses))
        return [each for each in self.definitions[:-1] if each in changed] + self.definitions[-1:]

    def _text(self, definition: SourceDefinition, edits: Sequence[Edit]) -> str:
        before, after = self._wrapping if definition is self.definitions[-1] else ("", "")
        return before + definition.span.text(edits) + after

    def code(self, edits: Sequence[Edit]) -> tuple[str, ...]:
        """The text of everything but the data."""
        return tuple(self._text(each, edits) for each in self.definitions if not each.is_data)

    def source(self, helpers: Sequence[str], edits: Sequence[Edit]) -> str:
        """A whole program. Data that the old definitions simulated are written out as they are."""
        tops = spans_of(self.query.position.document, self.namespace)
        parts = [each.text() for each in tops if each.head in _LOADING]
        if self.given:
            names = ", ".join(var.name for var in self.given)
            parts.append(f";; As for the original, these must be given from outside: {names}.")
        parts += helpers
        changed, later = self._changed(edits), dict(self.values)
        for each in self.definitions:
            for var in each.makes:
                later.pop(var, None)
            if early := {var.name: None for var in each.uses if var in later}:
                parts.append(f"(declare {' '.join(early)})")
            if each.is_data and each in changed:
                parts += (f"(def {var.name} {_written(var.value)})" for var in each.makes)
            else:
                parts.append(each.span.comments() + self._text(each, edits))
        return "\n\n".join(parts) + "\n"

    def evaluated(self, helpers: Sequence[str], edits: Sequence[Edit]) -> Query:
        """The edited query, made in a copy of the namespace so that no definition is lost."""
        changed = [each for each in self._changed(edits) if not each.is_data]
        scratch = copy(self.namespace)
        scratch.vars = dict(scratch.vars)
        names = [self.name, *(var.name for each in changed for var in each.makes)]
        scratch.vars.update({name: Var(scratch.name, name) for name in names})
        for text in helpers:
            _run(Document("<relaxations>", text, library=True), scratch)
        for each in changed:
            document, line, column = each.span.position
            text = "\n" * (line - 1) + " " * (column - 1) + self._text(each, edits)
            _run(Document(document.name, text), scratch)
        query: Query = scratch.vars[self.name].value
        return query


def _run(document: Document, namespace: Namespace) -> Value:
    [span] = spans_of(document, namespace)
    return evaluate(Expander(namespace, span.position).expand(span.form), span.position)


def _written(value: Value) -> str:
    text = show(value)
    return f"'{text}" if "(" in text else text
