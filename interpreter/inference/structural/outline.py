"""What some runs of the prior show of a query: its sites, index sets and trees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from itertools import islice
from statistics import fmean
from weakref import WeakKeyDictionary

from ....stdlib.errors import Overflow
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.run_state import Run
from ...compiler.query_compiler import Model
from ...posterior.findings import taking_notes
from ...runtime.pauses import CALLER, DISTRIBUTION, LOG_WEIGHT, Mode, Pause, site_of
from ...syntax.core_tree import Site
from ..traces.event_recorder import Tracer
from ..traces.runner import Runner
from ..traces.trace_snapshots import FrozenTrace, generate
from .chain import IN_PASSES, LABEL, MEMOISED, STRIDED
from .dirichlet_atoms import SeatedAtoms, is_atoms_or_base
from .index_sets import (
    ORDERS,
    ExampleRun,
    IndexSet,
    Sizes,
    find_counted,
    find_restaurants,
    find_shared_restaurants,
    find_uncounted,
)
from .trace_chain import is_within

EXAMPLES, FEWEST_EXAMPLES, EXAMPLE_TRIES = 40, 4, 160
EXAMPLE_EVENTS = 12_000
"""Once the runs have made so many choices and observations, the fewest examples are enough."""
MOST_SITES, MOST_INDEX_SETS, MOST_NODES = 60, 8, 100


class Structure(StrEnum):
    RESTAURANT_MIXTURE = "a restaurant mixture"
    RESTAURANT = "a restaurant"
    FRANCHISE = "a restaurant franchise"
    RELATION = "a relational model"
    DIRICHLET_PROCESS = "a Dirichlet process"
    FINITE_MIXTURE = "a finite mixture"
    COLLECTION = "a collection of random length"
    COLLECTIONS = "several collections of random length"
    BUFFET = "a buffet"
    LINEAR_BUFFET = "linear-Gaussian features"
    TREE = "a tree"
    LABELS = "labels that are summed out"
    CONJUGATE = "conjugate parameters"


def _is_tree(run: ExampleRun, site: int) -> bool:
    """Whether a call that begins at a site makes two such calls, neither within the other."""
    nodes = run.pauses_at(site)[:MOST_NODES]
    for place, node in enumerate(nodes[:-2]):
        child = nodes[place + 1]
        if child[CALLER] is not node[CALLER] and is_within(child, node):
            later = next((each for each in nodes[place + 2 :] if not is_within(each, child)), None)
            if later and is_within(later, node):
                return True
    return False


class Outline:
    """It is the same for every chain of a model. Site 0 stands for all that no example met."""

    def __init__(self, model: Model) -> None:
        runner, self.observes = Runner(model, Source(0), Mode.SAMPLES), self._count_observes(model)
        self.is_repeatable = runner.is_repeatable
        with taking_notes(), runner.running():
            traces = self._draw_examples(runner, runner.start)
            pauses = (choice[0] for trace in traces for choice in trace.choices)
            self.atoms = {site_of(each) for each in pauses if is_atoms_or_base(each[DISTRIBUTION])}
            """The sites of Dirichlet processes."""
            if not self.is_repeatable:
                self.atoms.clear()
            if self.atoms:
                traces = self._draw_examples(runner, SeatedAtoms(runner.start, self.atoms))
        met = Counter(site_of(choice[0]) for trace in traces for choice in trace.choices)
        common = dict(met.most_common(MOST_SITES))
        self.numbers: dict[Site, int] = {x: n for n, x in enumerate(filter(common.get, met), 1)}
        self.runs = [*map(self._as_example, traces)]
        self.possible = [
            run for run, x in zip(self.runs, traces, strict=True) if x.log_joint > -INF
        ]
        stretches = [
            sum(x[LOG_WEIGHT] != 0 for x in (*(each[0] for each in trace.choices), trace.end))
            for trace in traces
        ]
        self.evidence_cost = self.observes / max(fmean(stretches), 1)
        """The observations between two choices, where there are any."""
        self.choices = fmean(len(run.sites) for run in self.runs)
        self.trees: list[int] = []
        self.index_sets: list[IndexSet] = []
        if self.is_repeatable:
            self._find_structures([*self.numbers.values()])

    @staticmethod
    def _count_observes(model: Model) -> float:
        tracer, counts = Tracer(model, Source(0)), [1]
        for _ in range(3):
            with suppress(Overflow), taking_notes():
                if sum(counts) < EXAMPLE_EVENTS / 4:
                    counts.append(sum(x.site.kind != "sample" for x in tracer.trace().events))
        return max(counts)

    def _draw_examples(self, runner: Runner, start: Callable[[Run], Pause]) -> list[FrozenTrace]:
        """Runs that have weight, or if those are few, also the ones that went furthest."""
        alive, dead, events = list[FrozenTrace](), list[FrozenTrace](), 0.0
        for _ in range(EXAMPLE_TRIES):
            trace = generate(runner, start(runner.run))
            (alive if trace.log_joint > -INF else dead).append(trace)
            events += len(trace.choices) + self.observes / 4
            if len(alive) >= EXAMPLES or (
                events > EXAMPLE_EVENTS and len(alive + dead) >= FEWEST_EXAMPLES
            ):
                break
        if len(alive) >= min(EXAMPLES / 3, len(dead)):
            return alive
        return alive + sorted(dead, key=lambda trace: -len(trace.choices))[:EXAMPLES]

    def _as_example(self, trace: FrozenTrace) -> ExampleRun:
        pauses, values = ([choice[part] for choice in trace.choices] for part in range(2))
        return ExampleRun([self.numbers.get(site_of(x), 0) for x in pauses], pauses, values)

    def _find_structures(self, sites: list[int]) -> None:
        runs, found = self.runs, self.index_sets
        self.trees = [site for site in sites if any(_is_tree(run, site) for run in runs)]
        self.trees = [site for site in self.trees if self._begins_calls(site)]
        found += islice(find_restaurants(runs, sites), MOST_INDEX_SETS)
        if not found:
            found += islice(find_shared_restaurants(runs, sites), 1)
        customers = {each.control for each in found}
        sites = [site for site in sites if site not in customers and site not in self.trees]
        found += islice(find_counted(runs, sites), MOST_INDEX_SETS)
        if not self.trees:
            taken = customers | {site for each in found for site in (each.control, *each.rules)}
            found += islice(find_uncounted(runs, [x for x in sites if x not in taken]), 2)

    def _begins_calls(self, site: int) -> bool:
        firsts = (
            at == 0 or run.pauses[at - 1][CALLER] is not run.pauses[at][CALLER]
            for run in self.runs
            for at in run.places.get(site, ())
        )
        return any(firsts)

    def mean_count(self, site: int) -> float:
        return fmean(len(run.places.get(site, ())) for run in self.runs)

    def dish_widths(self, restaurant: IndexSet) -> dict[int, int]:
        """How many choices each table has at each site, if it may be a plain mixture's."""
        if restaurant.group is None:
            return self._component_widths(restaurant)
        alike = [each for each in self.index_sets if each.control == restaurant.control]
        if restaurant.group != 0 or restaurant.extra or len(alike) > 1:
            return {}
        runs, site = self.runs, restaurant.control
        if restaurant.is_shared:
            runs, site = [run.with_orders_apart(site) for run in runs], ORDERS
        return self._widths_by_table(runs, site, [*restaurant.rules])

    def _component_widths(self, mixture: IndexSet) -> dict[int, int]:
        own = {site: rule for site, rule in mixture.rules.items() if rule.kind < LABEL}
        labels = [site for site, rule in mixture.rules.items() if rule.kind == LABEL]
        if labels and all(rule.kind == MEMOISED for rule in own.values()):
            return self._widths_by_table(self.runs, labels[0], [*own])
        is_plain = all(rule[::2][:2] == (STRIDED, mixture.extra) for rule in own.values())
        return {site: rule.width for site, rule in own.items()} if is_plain else {}

    def _widths_by_table(
        self, runs: list[ExampleRun], labels: int, sites: list[int]
    ) -> dict[int, int]:
        """Those of some sites, if each makes so many choices for each label that is used."""
        tables = [[len({*run.values_at(labels)})] for run in runs]
        rules = {site: Sizes(self.runs, tables).column_rule(site) for site in sites}
        widths = {
            x: rule.width for x, rule in rules.items() if rule and rule[::2][:2] == (STRIDED, 0)
        }
        return widths if len(widths) == len(rules) else {}

    def structure_of(self, found: IndexSet) -> Structure:
        kinds = {rule.kind for rule in found.rules.values()}
        if found.group is not None:
            return Structure.RESTAURANT_MIXTURE if self.dish_widths(found) else Structure.RESTAURANT
        if LABEL in kinds:
            return Structure.FINITE_MIXTURE
        if IN_PASSES in kinds:
            return Structure.BUFFET
        if found.control < 0:
            several = any(run.has_evidence_among(found.leader) for run in self.runs)
        else:
            several = any(len(run.places.get(found.control, ())) > 1 for run in self.runs)
        return Structure.COLLECTIONS if several else Structure.COLLECTION

    @property
    def structures(self) -> set[Structure]:
        others = (Structure.TREE, self.trees), (Structure.DIRICHLET_PROCESS, self.atoms)
        return {*map(self.structure_of, self.index_sets), *(kind for kind, has in others if has)}


_OUTLINES: WeakKeyDictionary[Model, Outline] = WeakKeyDictionary()


def outline_of(model: Model) -> Outline:
    if model not in _OUTLINES:
        _OUTLINES[model] = Outline(model)
    return _OUTLINES[model]
