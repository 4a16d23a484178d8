"""Mistakes that a few runs from the prior show: data that are misread, and observes left out."""

from __future__ import annotations

from collections.abc import Set
from contextlib import suppress
from math import inf

from ...stdlib.core.state import Place
from ...stdlib.errors import LambethError, Position
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ..compiler.query_compiler import Model
from ..inference.traces.runner import Runner
from ..posterior.findings import taking_notes
from ..runtime.clock import now
from ..runtime.functions import Query, weighing_sites
from ..runtime.pauses import DISTRIBUTION, RESUME, Mode, site_of
from ..runtime.time_limit import run_within
from ..syntax.core_tree import Expression, Fn, Site
from ..syntax.vars import code_cache
from .lint_watched_query import WatchedQuery
from .lint_watches import misreadings
from .workers.side_effects import has_effects, primitives_in

PILOT_RUNS, PILOT_STEPS = 2000, 100_000
CONFIRMING_RUNS = 20
"""So many runs must fail to clear a watch, or must have faults for the pilot to give up."""
_STEPS_BETWEEN_LOOKS = 1000

Taken = dict[Expression, set[Expression]]
"""For each branch, the arms that runs have taken."""


@code_cache
def _watched(node: Fn) -> WatchedQuery:
    return WatchedQuery(node)


class Pilot:
    """Runs a watched copy of a query for as long as a doubt is open.

    `by_chance` holds the positions of the weighing forms that only some choices lead to.
    """

    def __init__(self, model: Model, by_chance: Set[Position]) -> None:
        node, captured = model.query.closure
        self.watched, self.by_chance = _watched(node), by_chance
        self.model = Model(Query(self.watched.closure(captured)), model.argument, model.memory)
        self.sites = {each.position: each for each in weighing_sites(node.clauses[0].body)}
        self.reached: set[Position] = set()
        self.has_ended = self.has_weighed = False
        self.steps, self.deadline = 0, 0.0

    @property
    def has_effects(self) -> bool:
        """Whether its runs would touch files, or anything else that cannot be put back."""
        parts = self.model.reached() if self.model.effect & Effect.EFFECTFUL else ()
        return any(has_effects(each) for part in parts for each in primitives_in(part))

    def mistakes(self, seconds: float, *, has_weighed: bool, ends: bool = False) -> list[str]:
        """`has_weighed` says that inference is known to have reached some observe, and `ends` that
        every run is short, so that none need be interrupted."""
        watches = self.watched.watches
        if has_weighed and len(self.sites) < 2 and not watches:
            return []
        self.has_weighed, self.deadline = has_weighed, now() + seconds
        for watch in (*watches, *self.watched.branches):
            watch.forget()
        parts = self.model.reached() if self.model.effect & Effect.EFFECTFUL else ()
        atoms = [(each, each.value) for each in parts if type(each) is Place]
        with suppress(LambethError), taking_notes():  # A slow or faulty pilot shows no more.
            run_within(inf if ends else 2 * seconds, self._run_while_in_doubt)
        for atom, value in atoms:
            atom.value = value
        found = sorted(set(misreadings(watches)))
        for site in self._unreached()[:1] if self.has_ended else ():
            found.append(
                f"No run was seen to reach the {site.kind} at {site.position}, so it has had no "
                "effect. Are its data empty or nil, or is a key misspelt?"
            )
        return found

    def _run_while_in_doubt(self) -> None:
        runner, faults = Runner(self.model, Source(0), Mode.BOTH), 0
        is_random = self.model.effect & (Effect.SAMPLE | Effect.RANDOM)
        for done in range(1, (PILOT_RUNS if is_random else 1) + 1):
            try:
                self._run(runner)
            except LambethError:  # Inference deals with a fault, if it meets one.
                faults += 1
            if faults >= CONFIRMING_RUNS or self._is_spent():
                return
            if done < CONFIRMING_RUNS and any(misreadings(self.watched.watches)):
                continue
            if done & (done - 1) == 0 and not self._unreached():
                return

    def _is_spent(self) -> bool:
        return now() > self.deadline or (self.has_ended and self.steps > PILOT_STEPS)

    def _is_in_doubt(self) -> bool:
        return not all(each.is_cleared for each in self.watched.watches) or bool(self._unreached())

    def _run(self, runner: Runner) -> None:
        """One run, up to any condition that fails, or until there is no more to learn."""
        with runner.running() as run:
            pause = runner.start(run)
            while pause[RESUME]:
                value, self.steps = None, self.steps + 1
                if (site := site_of(pause)).kind == "sample":
                    prior = pause[DISTRIBUTION]
                    value = prior.sample(run.random) if getattr(prior, "proper", True) else 1.0
                else:
                    self.reached.add(site.position)
                looks = self.steps % _STEPS_BETWEEN_LOOKS == 0
                if site.kind == "condition" or (
                    looks and (self._is_spent() or not self._is_in_doubt())
                ):
                    return
                pause = pause[RESUME](run, pause, value)
        self.has_ended = True

    def _unreached(self) -> list[Site]:
        """The sites that no run has met, but for those that the program leaves out on purpose."""
        branches = [each for each in self.watched.branches if each.seen]
        reached = self.reached | {each.position for each in branches}  # A condition is a branch.
        left = [site for position, site in self.sites.items() if position not in reached]
        observes = [each for each in self.sites.values() if each.kind != "condition"]
        if observes and not self.has_weighed and set(observes) <= set(left):
            return observes
        left = [each for each in left if each.position not in self.by_chance]
        taken: Taken = {each.node: each.arms_taken for each in branches}
        for branch in branches if left else ():
            arms = branch.node.then, branch.node.otherwise
            for arm, other in arms, arms[::-1]:
                own = _positions_in(arm)
                stands_in = not (
                    reached.isdisjoint(_positions_in(other) - own) or _skips(other, taken)
                )
                if branch.is_switch or stands_in:
                    left = [each for each in left if each.position not in own]
        return [each for each in left if not each.position.document.library]


def _skips(arm: Expression, taken: Taken) -> bool:
    """Whether some data have gone through all the tests of an arm, and weighed nothing."""
    return not _positions_in(arm) or any(_skips(each, taken) for each in taken.get(arm, ()))


def _positions_in(arm: Expression) -> set[Position]:
    """Those of the weighing sites in some code, and in the local functions that it names."""
    functions = (each.definition for each in arm.free if isinstance(each.definition, Fn))
    return {site.position for code in (arm, *functions) for site in weighing_sites(code)}
