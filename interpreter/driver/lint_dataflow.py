"""Where the values that a query observes come from, found without running it.

The query is inlined as for compilation, and each value is replaced by the set of its origins.
What cannot be followed counts as chosen, so nothing is claimed of it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from ...stdlib.core import collections, rand
from ...stdlib.distributions.primitives import draw, log_density, pdf
from ...stdlib.errors import LambethError, Position
from ...stdlib.registry import Effect, Primitive, primitive_of
from ...stdlib.values import MISSING, Keyword, List, Map, Marker, Value, Vector, is_lazy, iterate
from ..compiler.analysis.effects import Effects, EffectSummary
from ..compiler.optimiser.inlining import Renaming, Simplifier
from ..compiler.query_compiler import Model
from ..runtime.functions import source_of
from ..syntax import core_tree
from ..syntax.core_tree import Call, Clause, Const, Expression, Fn, Local
from ..syntax.vars import Var, code_cache
from .drawn_definitions import drawn_values

CHOSEN = Marker("chosen")
"""The origin of what may depend on a choice. A definition that holds a draw is an origin too."""
IN_ROW = Marker("in a row")
"""The origin of what may depend on an item of a column."""
MOST_NODES = 20_000
MOST_GROUPS = 200
_HIDDEN_DRAWS = (draw, rand.rand, rand.rand_int, rand.rand_nth)
_SELECTORS = ("get", "nth", "first", "second", "column")
_SAME_LENGTH = ("vec", "seq", "doall", "reverse")

Origins = frozenset[Hashable]


class EarlyDraw(NamedTuple):
    """An origin: a draw outside the trace, made before the first choice."""

    position: Position


class ScoredUnder(NamedTuple):
    """An origin: the density of real data under a distribution that a definition helps to make."""

    var: Var


class LengthMismatch(NamedTuple):
    """An origin: whole columns of different lengths that are walked in step."""

    position: Position
    lengths: tuple[int, ...]


class Walked(NamedTuple):
    """An origin: an item of a whole column, taken at each value of an index or pass of a loop."""

    stepper: Expression
    length: int


class Fact(NamedTuple):
    """What is known of a value. `length` is that of a whole column, or of a map over one."""

    origins: Origins = frozenset()
    value: Value = MISSING
    length: int | None = None
    parts: tuple[Fact, ...] = ()
    """The items of a vector or a map that is written out."""
    item_parts: tuple[Fact, ...] = ()
    """The parts of each item of a sequence, as when columns are zipped into rows."""


class ObserveOrigins(NamedTuple):
    """The origins of an observe's distribution, or of a factor, and of the value observed."""

    site: core_tree.Site
    law: Origins
    value: Origins


_UNKNOWN = Fact(frozenset({CHOSEN}))


def _all_origins(facts: Iterable[Fact]) -> Origins:
    return frozenset[Hashable]().union(*(each.origins for each in facts))


class _Inliner(Simplifier):
    """Inlines without folding primitives, which would make `(subvec xs 1)` look like a column."""

    def call(self, node: Call, callee: Expression, arguments: tuple[Expression, ...]) -> Expression:
        if isinstance(callee, Const) and primitive_of(callee.value):
            return Call(callee, arguments, node.position, node.spread)
        return super().call(node, callee, arguments)

    def node(self, node: Expression, names: Renaming) -> Expression:
        is_draw = isinstance(node, core_tree.Global) and node.var.drawn
        return node if is_draw else super().node(node, names)


@code_cache
def _inlined(clause: Clause) -> Expression:
    return _Inliner(True).node(clause.body, {})


class ObserveDataflow:
    def __init__(self, model: Model) -> None:
        node, captured = model.query.closure
        self.weighings: dict[Expression, ObserveOrigins] = {}
        self.priors: dict[core_tree.Site, frozenset[object]] = {}
        """What the distribution of each `sample` is made from."""
        self.uneven: dict[LengthMismatch, None] = {}
        """Those that reach an observe or a factor, in order."""
        self.by_chance: set[Position] = set()
        """The positions of the weighing forms that only some choices lead to."""
        self.named: set[Var] = set()
        """The drawn definitions that the code names. Others have come as values."""
        self._drawn = drawn_values(model.query.closure)
        self._facts: dict[Local, Fact] = {}
        self._effects = Effects()
        self._open: list[Clause] = []
        self._budget = MOST_NODES
        self._has_chosen = False
        self._guard: Origins = frozenset()
        self._is_by_chance = False
        self._steppers: dict[Expression, Walked] = {}
        """For each variable of a loop, the loop and the length of the column it starts as, or 0."""
        self._yielded: list[Fact] = []
        self._passes: list[list[Fact]] = []
        self._facts.update(zip(node.captures, map(self._constant_fact, captured), strict=True))
        self.result = self._enter(
            node.clauses[0], [self._constant_fact(model.argument)], simplifies=True
        )

    def _enter(self, clause: Clause, arguments: Sequence[Fact], *, simplifies: bool) -> Fact:
        self._facts.update(zip(clause.parameters, arguments, strict=False))
        if clause.rest:
            self._facts[clause.rest] = Fact(_all_origins(arguments[len(clause.parameters) :]))
        self._open.append(clause)
        fact = self._of(_inlined(clause) if simplifies else clause.body)
        self._open.pop()
        return fact

    def _constant_fact(self, value: Value, origins: Origins = frozenset()) -> Fact:
        if var := self._drawn.get(id(value)):
            origins |= {var}
        is_column = isinstance(value, Vector | List) or (type(value) is np.ndarray and value.ndim)
        return Fact(origins, value, len(value) if is_column else None)

    def _of(self, node: Expression) -> Fact:
        self._budget -= 1
        match node:
            case Const(value):
                return self._constant_fact(value)
            case Local():
                return self._facts.get(node, _UNKNOWN)
            case core_tree.Global(var):
                self.named |= var.drawn
                return self._constant_fact(var.value, frozenset({var})) if var.drawn else _UNKNOWN
            case Fn():
                return Fact(_all_origins(map(self._of, node.captures)), node)
            case core_tree.Let(bindings, body):
                for local, step in bindings:
                    fact = self._of(step)
                    if local:
                        self._facts[local] = fact
                return self._of(body)
            case core_tree.If(test, then, otherwise):
                outer, condition = self._guard, self._of(test)
                self._guard |= condition.origins
                was_by_chance = self._is_by_chance
                is_condition = type(otherwise) is core_tree.Factor and (
                    otherwise.site.kind == "condition"
                )
                self._is_by_chance |= CHOSEN in condition.origins and not is_condition
                arms = self._of(then), self._of(otherwise)
                self._guard, self._is_by_chance = outer, was_by_chance
                return Fact(_all_origins((condition, *arms)))
            case core_tree.Loop():
                return self._loop(node)
            case core_tree.Collect(body):
                outer_items, self._yielded = self._yielded, []
                length = self._of(body).length
                items, self._yielded = self._yielded, outer_items
                places = zip(*(each.parts for each in items), strict=False)
                return Fact(
                    _all_origins(items),
                    length=length if _is_map(body) else None,
                    item_parts=tuple(Fact(_all_origins(each), each[0].value) for each in places),
                )
        facts = [*map(self._of, node.children())]
        match node:
            case Call():
                return self._call(node, facts[0], facts[1:])
            case core_tree.Yield():
                self._yielded.append(Fact(facts[0].origins | self._guard, parts=facts[0].parts))
            case core_tree.Recur():
                self._passes.append(facts)
            case core_tree.Sample(site):
                self._has_chosen = True
                self.priors[site] = _all_origins(facts)
                return _UNKNOWN
            case core_tree.Observe(site):
                self._weigh(node, ObserveOrigins(site, facts[1].origins, facts[2].origins))
            case core_tree.Factor(site):
                self._weigh(node, ObserveOrigins(site, facts[0].origins | self._guard, frozenset()))
            case _:
                return Fact(_all_origins(facts))
        return Fact()

    def _weigh(self, node: Expression, weighing: ObserveOrigins) -> None:
        self.weighings[node] = weighing
        if self._is_by_chance:
            self.by_chance.add(weighing.site.position)
        uneven = (each for each in weighing.law | weighing.value if type(each) is LengthMismatch)
        self.uneven.update(dict.fromkeys(uneven))
        walked = [each for each in weighing.law | weighing.value if type(each) is Walked]
        for stepper, _ in walked:
            lengths = sorted(
                (each.length for each in walked if each.stepper is stepper), reverse=True
            )
            if len(lengths) > 1:
                self.uneven[LengthMismatch(weighing.site.position, tuple(lengths))] = None

    def _loop(self, node: core_tree.Loop) -> Fact:
        starts = [self._of(each) for _, each in node.state]
        state = [Fact(each.origins) for each in starts]
        for local, start in zip(node.binds(), chain(starts, repeat(Fact())), strict=False):
            self._steppers[local] = Walked(node, start.length or 0)
        sources = [self._of(each) for _, each in node.sources]
        places = node.position, *(position for _, position in reversed(node.within))
        uneven = _length_mismatch(
            next((p for p in places if not p.document.library), places[0]), sources
        )
        outer, outcomes, was_by_chance = self._passes, [], self._is_by_chance
        self._is_by_chance |= any(CHOSEN in e.origins and e.length is None for e in sources)
        for items in self._rows(node, sources):
            for (local, _), source, item in zip(node.sources, sources, items, strict=True):
                origins = source.origins | uneven | ({IN_ROW} if source.length else set())
                self._facts[local] = self._constant_fact(item, origins)._replace(
                    parts=source.item_parts
                )
            before = None
            while state != before:
                self._facts.update(zip(node.binds(), state, strict=False))
                self._passes, before = [], state
                outcomes.append(self._of(node.body))
                state = [
                    Fact(_all_origins(each)) for each in zip(state, *self._passes, strict=True)
                ]
        self._passes, self._is_by_chance = outer, was_by_chance
        outcomes.append(self._of(node.done))
        lengths = [each.length or 0 for each in sources] if _is_map(node) else ()
        return Fact(_all_origins(outcomes), length=min(lengths, default=0) or None)

    def _rows(self, node: core_tree.Loop, sources: list[Fact]) -> Iterable[Sequence[Value]]:
        """A pass on items that are not known, then some on groups that have their own columns."""
        yield [MISSING] * len(sources)
        inner = (each for each in node.body.walk() if isinstance(each, core_tree.Loop))
        is_data = sources and all(isinstance(each.value, Vector | Map) for each in sources)
        if is_data and any(len(each.sources) > 1 for each in inner):
            rows = zip(*(iterate(each.value) for each in sources), strict=False)
            yield from (row for row in islice(rows, MOST_GROUPS) if self._budget > 0)

    def _call(self, node: Call, callee: Fact, arguments: list[Fact]) -> Fact:
        origins = _all_origins((callee, *arguments))
        if primitive := primitive_of(callee.value):
            return self._call_primitive(node, primitive, arguments)
        summary = self._effects.of_calling(node.callee)
        closure = source_of(callee.value)
        function = closure.node if closure else callee.value
        if isinstance(function, Fn) and not node.spread and self._budget > 0:
            clause = function.clause_for(len(arguments))
            if clause and clause not in self._open:
                if closure:
                    held = frozenset(each for each in callee.origins if isinstance(each, Var))
                    captured = (self._constant_fact(each, held) for each in closure.captured)
                    self._facts.update(zip(function.captures, captured, strict=True))
                fact = self._enter(clause, arguments, simplifies=bool(closure))
                is_early = any(type(each) is EarlyDraw for each in fact.origins)
                if is_early and self._only_draws(summary):
                    # Its recursion and laziness were not followed, but they hold no choice.
                    return fact._replace(origins=fact.origins - {CHOSEN} | origins)
                return fact
        if callee.length is not None or not (summary.effect or summary.called):
            return Fact(origins)
        self._has_chosen |= bool(summary.called or summary.effect & ~Effect.RANDOM)
        return Fact(origins | {CHOSEN})

    def _only_draws(self, summary: EffectSummary) -> bool:
        """Whether some code comes before every choice, and at most draws outside the trace."""
        return not (self._has_chosen or summary.called or summary.effect & ~Effect.RANDOM)

    def _call_primitive(self, node: Call, primitive: Primitive, arguments: list[Fact]) -> Fact:
        origins, values = _all_origins(arguments), [each.value for each in arguments]
        if primitive.value in _HIDDEN_DRAWS and not self._has_chosen:
            return Fact(origins | {EarlyDraw(node.position)})
        if primitive.calls and not primitive.effect and self._only_draws(self._effects.of(node)):
            return Fact(origins)
        if primitive.effect or primitive.calls:
            return Fact(origins | {CHOSEN})
        if node.spread:
            return Fact(origins)
        if primitive.value in (log_density, pdf) and len(arguments) == 2:
            law, data = ([x for x in each.origins if isinstance(x, Var)] for each in arguments)
            return Fact(origins if data else origins | {*map(ScoredUnder, law)})
        if primitive.value in (collections.vector, collections.make_map):
            return Fact(origins, parts=tuple(arguments))
        match primitive.name, [*map(self._steppers.get, node.arguments)]:
            case "first", [Walked(_, length) as cursor] if length:
                origins |= {cursor}
            case "nth" | "get", [_, Walked()] if arguments[0].length:
                origins |= {Walked(node.arguments[1], arguments[0].length)}
        if primitive.name == "zipmap":
            return Fact(origins | _length_mismatch(node.position, arguments))
        if primitive.name in _SAME_LENGTH and len(arguments) == 1:
            return Fact(origins, length=arguments[0].length, item_parts=arguments[0].item_parts)
        if primitive.value is collections.keyword_arguments and arguments[0].parts:
            return Fact(origins, parts=arguments[0].parts)
        if part := _selected_part(primitive.name, arguments):
            # A part holds only its own share of the drawn definitions.
            return Fact(frozenset(each for each in origins if type(each) is not Var) | part.origins)
        selects = primitive.name in _SELECTORS or primitive.value is collections.keyword_arguments
        if selects and not any(each is MISSING or is_lazy(each) for each in values):
            with suppress(LambethError, TypeError):
                return self._constant_fact(primitive.value(*values), origins)
        return Fact(origins)


def _selected_part(name: str, arguments: Sequence[Fact]) -> Fact | None:
    """The part of a written vector or map that a call with a constant key gives."""
    if name not in _SELECTORS or not arguments:
        return None
    parts = arguments[0].parts
    key = arguments[1].value if len(arguments) > 1 else int(name == "second")
    if type(key) is Keyword:
        entries = zip(parts[::2], parts[1::2], strict=False)
        return next((value for each, value in entries if each.value is key), None)
    return parts[key] if name != "get" and type(key) is int and 0 <= key < len(parts) else None


def _length_mismatch(position: Position, columns: Sequence[Fact]) -> Origins:
    lengths = tuple(each.length for each in columns if each.length is not None)
    return frozenset({LengthMismatch(position, lengths)} if len(set(lengths)) > 1 else ())


def _is_map(node: Expression) -> bool:
    """Whether a node is a loop that yields one item in each pass."""
    match node:
        case core_tree.Let(_, body):
            return _is_map(body)
        case core_tree.Loop(body=core_tree.Let(steps, core_tree.Recur())):
            return any(isinstance(step, core_tree.Yield) for _, step in steps)
    return False
