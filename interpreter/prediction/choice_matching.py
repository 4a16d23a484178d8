"""Fitted choices, matched to new data.

The query is run on the fitted rows followed by the new ones. Each choice then has the address that
it had in the fit, or a new one, and the match is right if the fitted rows score as they did.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import Map, Value, Vector, equal, realize, vector_of
from ..compiler.query_compiler import Model
from ..inference.traces.event_recorder import Address, Event, EventLog, Tracer
from ..posterior.sampled_parts import has_end
from ..syntax.core_tree import Site
from .missing_values import ImputedRun, Imputer, is_same
from .row_arrangements import RowArrangement, arrangements, origin_of

Choices = Mapping[Address, Value]


class Mismatch(LambethError):
    """The fitted rows do not score as they did."""


class Matcher:
    """Runs a query on one arrangement of new arguments, checked on the choices in `probes`."""

    def __init__(
        self, model: Model, rows: RowArrangement, probes: Sequence[Choices], source: Source
    ) -> None:
        def filler(argument: Value) -> Imputer:
            return Imputer(Model(model.query, argument, model.memory), rows.gaps, source)

        self.rows, self.old, self.joint = rows, Tracer(model, source), filler(rows.joint)
        self.control = filler(rows.control) if rows.changes_rest else self.joint
        self.alone = self.joint if rows.extends else filler(rows.alone)
        self.redrawn = dict[Any, Site]()
        """The forms, ids and `mem` calls that make more choices than they did."""
        self.apart = True
        """Whether the new rows can be run without the fitted ones, to the same effect."""
        self.longest = 0
        """The most choices and observations in a run of the fitted and the new rows."""
        self._masks: dict[int, list[bool]] = {}
        self._shapes = set[frozenset[Any]]()
        for choices in probes:
            self._probe(choices)

    @property
    def notes(self) -> str:
        """What a summary says of how the new rows were run."""
        forms = ", ".join(sorted({str(site.position) for site in self.redrawn.values()}))
        fresh = f" New rows make new choices at {forms}." * bool(forms)
        if self.rows.extends and all(then == now for then, now in self.rows.sizes):
            fresh += " The arguments hold only the fitted rows, so this is no forecast."
        return fresh + " The new rows were run after the fitted ones." * (not self.apart)

    def run(self, choices: Choices) -> EventLog:
        if self.rows.extends:
            return self.joint.impute(choices).trace
        if self.apart:
            kept = {at: each for at, each in choices.items() if at[0] not in self.redrawn}
            return self.alone.impute(kept).trace
        run = self.joint.impute(choices)
        if len(run.given) not in self._masks:
            self._mask(self.old.trace(choices), run)
        events = self._new_events(run, self._masks[len(run.given)])
        resume, result, *rest = run.trace.end
        return EventLog(events, (resume, self._drop_fitted_rows(result), *rest))

    @cached_property
    def _ranks(self) -> dict[object, int]:
        """The order in which the query would observe the new data, if it had no other."""
        with suppress(LambethError):
            origins = [*map(origin_of, self.alone.impute({}).given)]
            if len(set(origins)) == len(origins):
                return {origin: rank for rank, origin in enumerate(origins)}
        return {}

    def _new_events(self, run: ImputedRun, is_new: list[bool]) -> list[Event]:
        """A run's observes of new rows, in the new data's order even if the query groups them."""
        events = [*compress(_of_kind(run.trace, "observe"), is_new)]
        ranks = [self._ranks.get(origin_of(each), -1) for each in compress(run.given, is_new)]
        if -1 in ranks:
            return events
        return [events[at] for at in sorted(range(len(events)), key=ranks.__getitem__)]

    def _probe(self, choices: Choices) -> None:
        old, run = self.old.trace(choices), self.joint.impute(choices)
        before, after = _counts(old), _counts(run.trace)
        self.longest = max(self.longest, len(run.trace.events))
        grown = [each for each in _of_kind(run.trace, "sample") if each.address not in choices]
        self.redrawn |= {each.address[0]: each.site for each in grown}
        is_new = self._mask(old, run)
        if is_new is None:
            # Data that are observed whole, as one vector or one count, have no rows to match.
            if grown or len(run.given) != len(_of_kind(old, "observe")) or not self.apart:
                raise self._mismatch(old, run.trace)
            run = self.alone.impute(choices)
            if len(run.given) != len(_of_kind(old, "observe")) or _counts(run.trace) != before:
                raise self._mismatch(old, run.trace)
            self._check_gaps(self.alone, run)
            return
        self._check_gaps(self.joint, run)
        if self.rows.extends:
            return
        if run.given and not any(is_new) and any(now for _, now in self.rows.sizes):
            raise Mismatch("the query observes nothing in the new rows", self._position)
        self._shapes.add(frozenset(before) | frozenset((key,) for key in after))
        self.apart = (
            self.apart and len(self._shapes) == 1 and self._stands_alone(before, run, is_new)
        )

    def _mask(self, old: EventLog, run: ImputedRun) -> list[bool] | None:
        """Which of a run's observes are of new rows. None if the fitted ones are not among them."""
        is_new = self._new_row_mask(old, run)
        if is_new is None and self.rows.changes_rest:
            control = self.control.impute(run.trace.choices)
            if _counts(control.trace) == _counts(run.trace) and len(control.given) == len(
                run.given
            ):
                is_new = self._new_row_mask(old, control)
        if is_new is not None:
            self._masks[len(run.given)] = is_new
        elif not self.apart:
            raise self._mismatch(old, run.trace)
        return is_new

    def _new_row_mask(self, old: EventLog, run: ImputedRun) -> list[bool] | None:
        left = Counter(_score_key(each.site, each.score) for each in _of_kind(old, "observe"))
        is_new = []
        for event, value in zip(_of_kind(run.trace, "observe"), run.given, strict=True):
            assert event.distribution is not None
            mark = None
            if id(value) not in self.rows.gaps:
                with suppress(LambethError, ArithmeticError, TypeError, ValueError):  # From a gap.
                    mark = _score_key(event.site, event.distribution.log_density(value))
            is_new.append(mark is None or not left[mark])
            if mark and not is_new[-1]:
                left[mark] -= 1
        return None if left.total() else is_new

    def _check_gaps(self, filler: Imputer, run: ImputedRun) -> None:
        """Raise an error if a run depends on a missing value that no observe fills."""
        unfilled = {at: each[1] for at, each in self.rows.gaps.items() if at not in run.fills}
        examples = {id(column): _two_values(column) for column in unfilled.values()}
        for which in (0, -1) if unfilled else ():
            fills = {at: each[which] for at, c in unfilled.items() if (each := examples[id(c)])}
            other = filler.run_once(run.trace.choices, fills | dict(run.fills)).trace
            if changed := _first_difference(_draws(run.trace), _draws(other)):
                raise LambethError(
                    f"this {changed.site.kind} depends on a value that the new arguments leave "
                    "out. Only a value that is itself observed, as y is in (observe d y), can be "
                    "drawn; give the others",
                    changed.site.position,
                )

    def _stands_alone(self, before: Counter[Any], run: ImputedRun, is_new: list[bool]) -> bool:
        choices, fresh = {}, {}
        for event in _of_kind(run.trace, "sample"):
            key, occurrence = event.address
            if (occurrence := occurrence - before[key] * (key in self.redrawn)) >= 0:
                choices[key, occurrence] = event.value
                fresh[key, occurrence] = event if key in self.redrawn else None
        try:
            alone = self.alone.run_once(choices, run.fills).trace
        except LambethError:
            return False
        for event in _of_kind(alone, "sample"):
            twin = fresh.get(event.address)
            if event.address not in fresh or (twin and not is_same(twin, event.distribution)):
                return False
        own, wanted = _of_kind(alone, "observe"), self._new_events(run, is_new)
        if not alone.alive or bool(own) != bool(wanted):
            return False
        # A series has one more step where its new rows meet the old. A gap there needs the old.
        meeting = [*compress(run.given, is_new)][: max(len(wanted) - len(own), 0)]
        if any(id(each) in self.rows.gaps for each in meeting):
            return False
        return not _first_difference(wanted[-len(own) :], own)

    def _drop_fitted_rows(self, result: Value) -> Value:
        """A result without the fitted rows of any sequence that has an item for each row."""
        if isinstance(result, Map):
            for key, item in result.items():
                result = result.assoc(key, self._drop_fitted_rows(item))
        elif has_end(result):
            size = len(items := realize(result))
            if starts := [then for then, now in self.rows.sizes if then + now == size]:
                return vector_of(items[starts[0] :])
            if type(result) is Vector:
                return vector_of(map(self._drop_fitted_rows, items))
        return result

    @property
    def _position(self) -> Any:
        return self.old.model.query.position

    def _mismatch(self, old: EventLog, new: EventLog) -> Mismatch:
        before, after = _counts(old), _counts(new)
        for event in _of_kind(new, "sample"):
            if (key := event.address[0]) in before and before[key] != after[key]:
                name = f"{event.site.name or 'effect'}-of"
                return Mismatch(
                    "the fitted values of this sample cannot be matched to the new data, where it "
                    "runs in another order. Name each by what it belongs to: write "
                    f"(let [{name} (mem (fn [group] (sample ...)))] ...), and use ({name} group)",
                    event.site.position,
                )
        changed = _first_difference(_of_kind(old, "observe"), _of_kind(new, "observe"))
        return Mismatch(
            "the fitted rows score differently here once the new rows are added, so the fit does "
            "not apply to them. If the query works something out from all its rows, such as a mean "
            "to centre by, work that out beforehand and pass it in",
            changed.site.position if changed else self._position,
        )


def match(model: Model, argument: Value, probes: Sequence[Choices], source: Source) -> Matcher:
    """The first arrangement that works. If none does, the likeliest one's fault is raised."""
    faults = []
    for rows in arrangements(model.argument, argument):
        try:
            return Matcher(model, rows, probes, source)
        except LambethError as error:
            faults.append(error)
    raise faults[0]


def _of_kind(trace: EventLog, kind: str) -> list[Event]:
    return [each for each in trace.events if each.site.kind == kind]


def _draws(trace: EventLog) -> list[Event]:
    return [each for each in trace.events if each.distribution is not None]


def _counts(trace: EventLog) -> Counter[Any]:
    return Counter(each.address[0] for each in _of_kind(trace, "sample"))


def _score_key(site: Site, score: Any) -> tuple[Any, str]:
    """An observe's position and score, rounded because a sum over more rows may round otherwise."""
    return site.position, f"{float(score):.8g}"


def _first_difference(some: Sequence[Event], others: Sequence[Event]) -> Event | None:
    for one, other in zip(some, others, strict=False):
        if not is_same(one, other.distribution):
            return one
    return next(iter([*some[len(others) :], *others[len(some) :]]), None)


def _two_values(column: Sequence[Value]) -> list[Value]:
    present = [each for each in column if each is not None]
    return present[:1] + [each for each in present if not equal(each, present[0])][:1]
