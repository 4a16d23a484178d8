"""From a query's outline, and experiments on a chain, to that chain's tables and moves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations, cycle, islice
from math import sqrt
from typing import Any

import numpy as np

from ....stdlib.distributions import Scalar
from ....stdlib.matrix.arrays import Array
from ....stdlib.numeric import INF
from ....stdlib.values import Value
from ...runtime.pauses import DISTRIBUTION
from . import chain as c
from .array_values import count_shares
from .block_models import find_features, find_relation
from .chain_arrays import HostedChain
from .dish_basis import find_basis
from .franchise_seating import CHAINED, CHAINED_FROM_ZERO, GROUPED, ROW
from .index_sets import NO_SITE, ORDERS, IndexSet, SiteRule
from .mixture_runs import NOT_OWNED
from .outline import Outline, Structure
from .renumbering import FIRST_LAYOUT
from .trace_chain import TraceChain, labels_of

TESTED_RUNS, TRIES = 4, 3
TESTING_POWER = 0.01
"""At so low a power, a collapsed choice seldom takes the same value twice."""
RARELY = 0.02
FEWEST_MOVES, MOST_MOVES, MIXTURE_MOVES = 16, 100, 1.5
"""A sweep is as much work as about so many of its dearest moves."""
SWEEP_EVENTS = 15_000
"""Long runs get fewer moves, so that a burn-in can be afforded."""
SHORT_RUN = 8
"""A run of so many of a mixture's items is cheap, however few it has."""
FEWEST_ROUNDS, MOST_ROUNDS, SWEEP_SEATINGS = 3, 12, 6000
"""A mixture's sweep has fewer rounds if it is large, or if Python runs it."""
SCANS_A_STEP = 3
"""A ladder gains by swapping often, so it takes so many shorter sweeps for one."""


def _support_of(laws: Sequence[Any]) -> int:
    if not all(isinstance(law, Scalar) for law in laws):
        return c.LINE
    found = {(law.kind, *law.bounds()) for law in laws}
    if found <= {(int, 0, INF), (int, 1, INF)}:
        return c.COUNTS if found else c.LINE
    return (
        c.POSITIVE if found == {(float, 0, INF)} else c.UNIT if found == {(float, 0, 1)} else c.LINE
    )


def _first_step(values: Sequence[Value], support: int) -> float:
    if support == c.UNIT:
        return 1.0
    numbers = np.array([each for each in values if type(each) in (int, float)], float)
    if len(numbers) < 2:
        return 0.3
    low, high = np.quantile(
        np.log(numbers + 1e-300) if support == c.POSITIVE else numbers, [0.25, 0.75]
    )
    return float(high - low) / 3 if 0 < high - low < INF else 1.0


class Derivation:
    """Fills in a chain. `follow` makes the run with some values its present one."""

    def __init__(
        self, chain: HostedChain, outline: Outline, follow: Callable[[Sequence[Value]], bool]
    ) -> None:
        self.chain, self.outline, self.follow = chain, outline, follow
        self.sites = range(len(outline.numbers) + 1)
        self.structures = outline.structures
        self.laws = [
            [pause[DISTRIBUTION] for run in outline.runs for pause in run.pauses_at(site)[:3]]
            for site in self.sites
        ]
        self.served: set[int] = set()
        """The sites that the sweeps of a mixture or a model of blocks move."""
        self.shares: dict[tuple[int, int], float] = {}
        """Each move's share of the time, by its kernel and subject."""
        self._describe_sites()
        self._describe_index_sets()
        chain.power = TESTING_POWER
        self._add_block_model()
        if not self.served:
            self._add_franchise()
        taken = set(self.served)
        for number, found in enumerate(outline.index_sets):
            if not {found.control, found.leader} & taken:
                self._add_index_set(number, found)
        if outline.is_repeatable and not self.served:
            self._collapse_sites()
        chain.power = chain.weighed_power = 1.0
        chain.rejoins = outline.is_repeatable and not (chain.has_collapsed or outline.trees)
        self._add_local_moves()
        self._schedule()
        chain.allocate("lowest_scores", len(self.sites))

    def _describe_sites(self) -> None:
        chain, runs = self.chain, self.outline.runs
        chain.site_count, chain.evidence_cost = len(self.sites), self.outline.evidence_cost
        chain.fill("supports", [*map(_support_of, self.laws)])
        for name in [
            "collapses",
            "centres",
            "spreads",
            "means",
            "variances",
            "sightings",
            "tallies",
            "strides",
        ]:
            chain.allocate(name, len(self.sites))
        values = ([x for run in runs for x in run.values_at(site)[:5]] for site in self.sites)
        chain.fill(
            "step_sizes", [*map(_first_step, values, chain.supports)] * max(chain.replicas, 1)
        )
        chain.allocate("step_tries", len(chain.step_sizes))
        for name in ("planted", "planted_stamps", "parted_stamps"):
            chain.allocate(name, len(self.sites))
        chain.fill("is_seated", [0, *(int(x in self.outline.atoms) for x in self.outline.numbers)])
        chain.has_atoms = bool(self.outline.atoms)
        chain.fill("lowest_scores", [-INF] * len(self.sites))  # No experiment is too wild.
        chain.fill("offsets", [NOT_OWNED] * len(self.sites))

    def _describe_index_sets(self) -> None:
        chain, sets = self.chain, self.outline.index_sets
        chain.fill("controls", [each.control for each in sets])
        chain.fill("leaders", [each.leader for each in sets])
        chain.fill("extras", [each.extra for each in sets])
        chain.fill("other_extras", [each.other_extra - each.extra for each in sets])
        chain.fill("groups", [each.group or 0 for each in sets])
        rows = [(x, x.rules.get(site, SiteRule(c.PLAIN))) for x in sets for site in self.sites]
        chain.fill("rules", [rule.kind for _, rule in rows])
        chain.fill("widths", [rule.width for _, rule in rows])
        chain.fill("maps", [int(x.group is None and rule.extra != x.extra) for x, rule in rows])
        chain.fill("masks", [rule.mask for _, rule in rows])
        chain.fill("bases", [rule.base for _, rule in rows])
        chain.allocate("recalled", len(sets) * c.RECALLED_ITEMS * c.RECALLED_FLOATS)
        chain.allocate("recalled_counts", len(sets))
        for name in ("coin_wins", "coin_tries", "tosses"):
            chain.allocate(name, 2 * len(sets) * (FIRST_LAYOUT + len(self.sites)))

    def _success_rate(self, kernel: int, subject: int = 0) -> float:
        runs = self.outline.possible[:TESTED_RUNS]
        outcomes = [
            self.follow(run.values) and self.chain.perform(kernel, subject)
            for run in runs
            for _ in range(TRIES if run is runs[0] or len(run.values) < 1000 else 0)
        ]
        return sum(outcomes) / max(len(outcomes), 1)

    def _add_block_model(self) -> None:
        chain, sets = self.chain, self.outline.index_sets
        if find_relation(chain, self.outline, self._success_rate):
            self.structures.add(Structure.RELATION)
            self.served = {chain.block_site, *(sets[number].control for number in chain.side_sets)}
            for number, side in {x: side for side, x in enumerate(chain.side_sets)}.items():
                self.shares |= {(c.SEAT_RELATED, side): 4, (c.RESEAT, int(number)): RARELY}
        elif find_features(chain, self.outline, self._success_rate):
            self.structures.add(Structure.LINEAR_BUFFET)
            self.served = {chain.block_site, chain.count_site, chain.flip_site}
            number = [each.control for each in sets].index(chain.count_site)
            self.shares |= {(c.MOVE_FEATURES, 0): 4, (c.RESIZE, number): RARELY}

    def _add_franchise(self) -> None:
        """Look for a restaurant whose customers are the tables of others."""
        chain = self.chain
        for number, found in enumerate(self.outline.index_sets):
            runs, upper = self.outline.runs, found.control
            if found.is_shared:
                runs, upper = [run.with_orders_apart(upper) for run in runs], ORDERS
            before = {x.sites[at - 1] if at else 0 for x in runs for at in x.places.get(upper, ())}
            if found.group != 0 or len(before) != 1 or (lower := before.pop()) in (0, upper):
                continue
            if len(sizes := {len(run.values_at(lower)) for run in runs}) > 1:
                continue
            chain.is_franchise, chain.lower_site, items = True, lower, sizes.pop()
            lengths = dict.fromkeys(("seats", "branches", "orders"), items) | {"concentrations": 2}
            lengths |= {"order_counts": ROW, "popularities": ROW}
            for name, length in (lengths | {"branch_counts": max(items, ROW) * ROW}).items():
                chain.allocate(name, length)
            chain.needed_room = max(chain.needed_room, ROW)
            chain.grow_arrays()
            for chain.branching in GROUPED, CHAINED, CHAINED_FROM_ZERO:
                if self._is_mixture(number, found, lower, c.ASSIGN_ALL):
                    self.structures.add(Structure.FRANCHISE)
                    self.structures.discard(Structure.RESTAURANT_MIXTURE)
                    self.shares |= {(c.ASSIGN_ALL, number): 3, (c.STEP_TABLES, number): 1}
                    if not found.is_shared:
                        self.shares |= {(c.RESEAT, number): 0.3, (c.SPLIT, number): 0.1}
                    return
            chain.is_franchise = False

    def _add_index_set(self, number: int, found: IndexSet) -> None:
        if not self.served and self._is_plain_mixture(number, found):
            self.shares[c.SEAT_ALL, number] = 3
            if not self.chain.basis_size:
                self.shares[c.STEP_TABLES, number] = 1
            self.shares[c.RESIZE if found.group is None else c.RESEAT, number] = RARELY
        elif found.group is None:
            self.shares[c.RESIZE, number] = 1.2
            several = found.control >= 0 and self.outline.mean_count(found.control) > 1
            self.shares[c.SHIFT, number] = 0.4 if several else 0.05
            self._add_trades(found)
        else:
            self.structures -= set() if self.served else {Structure.RESTAURANT_MIXTURE}
            self.structures.add(Structure.RESTAURANT)
            self.shares |= {(c.RESEAT, number): 1.5, (c.SPLIT, number): 0.6}

    def _add_trades(self, found: IndexSet) -> None:
        """An item's two whole numbers may be a start and a duration, so that moving the start
        alone would move the end too."""
        column = SiteRule(c.STRIDED, 1, found.extra)
        own = [site for site, rule in found.rules.items() if rule == column]
        wholes = [
            site
            for site in own
            if all(isinstance(x, Scalar) and x.kind is int for x in self.laws[site])
            and max(len({*run.values_at(site)}) for run in self.outline.runs) > 2
        ]
        pairs = [*combinations(wholes, 2)]
        for site, other in pairs:
            self.shares[c.TRADE, site * len(self.sites) + other] = 0.3 / len(pairs)

    def _is_plain_mixture(self, number: int, found: IndexSet) -> bool:
        chain, items = self.chain, found.control
        if found.group is None:
            labels, shares = (
                [site for site, rule in found.rules.items() if rule.kind == kind]
                for kind in (c.LABEL, c.SHARES)
            )
            if len(labels) != 1 or len(shares) != 1:
                return False
            chain.is_lazy = any(rule.kind == c.MEMOISED for rule in found.rules.values())
            chain.label_site, chain.shares_site = items, _ = labels[0], shares[0]
        chain.is_finite = found.group is None
        if not self._is_mixture(number, found, items, c.SEAT_ALL):
            chain.is_finite = chain.is_lazy = False
            return False
        if chain.is_finite:
            self.served.add(chain.shares_site)
        self._add_statistics(number, int(self.outline.mean_count(items)))
        return True

    def _add_statistics(self, number: int, items: int) -> None:
        """Look for sufficient statistics. They pay if they are conjugate, or make runs short."""
        chain, sites = self.chain, {*self.chain.dish_sites}
        if not all(
            isinstance(x, Scalar) or count_shares(x) for site in sites for x in self.laws[site]
        ):
            return
        rounds = 0 if isinstance(chain, TraceChain) else SWEEP_SEATINGS // items
        chain.rounds = min(max(rounds, FEWEST_ROUNDS), MOST_ROUNDS)
        runs = cycle(self.outline.possible)

        def try_dishes(count: int) -> list[Array]:
            return [
                np.array(chain.item_logs[: chain.customer_count])
                for run in islice(runs, count)
                if self.follow(run.values) and chain.perform(c.TRY_DISH, number)
            ]

        chain.may_be_conjugate = all(self._way_to_collapse(x) == c.CONJUGATE for x in sites)
        short = 0 if chain.observes_each else max(items // 4, SHORT_RUN)
        if find_basis(chain, try_dishes, items if chain.may_be_conjugate else short):
            chain.basis_reach = items if chain.observes_each else chain.basis_reach
            is_sound = self._success_rate(c.SEAT_ALL, number) > 0.7
            chain.may_be_conjugate = chain.is_conjugate
            if is_sound and (chain.is_conjugate or chain.basis_reach <= short):
                return
        chain.basis_size, chain.may_be_conjugate, chain.is_conjugate = 0, False, False
        chain.allocate("loadings", 0)

    def _is_mixture(self, number: int, found: IndexSet, items: int, kernel: int) -> bool:
        """Whether the surrogate of a mixture is near enough for its sweeps to be accepted."""
        chain, outline = self.chain, self.outline
        if not (widths := outline.dish_widths(found)):
            return False
        chain.fill("dish_sites", [site for site, width in widths.items() for _ in range(width)])
        chain.table_width = 0
        for site, width in widths.items():
            chain.offsets[site], chain.widths[number * chain.site_count + site] = (
                chain.table_width,
                width,
            )
            chain.table_width += width
        # A franchise's surrogate is exact, unless its branching is the wrong one.
        chain.observes_each, enough = 0, 0.95 if chain.is_franchise else 0.7
        if not any(run.has_evidence_among(items) for run in outline.runs):
            count = len(chain.seats) if chain.is_franchise else outline.mean_count(items)
            chain.observes_each = int(outline.observes / count)
            chain.allocate("tape", int(outline.observes))
        if min(self._success_rate(x, number) for x in (c.STEP_TABLES, kernel)) > enough:
            self.served = {found.control, items, *widths}
        else:
            chain.offsets[:] = [NOT_OWNED] * len(self.sites)
        return bool(self.served)

    def _way_to_collapse(self, site: int) -> int:
        laws = self.laws[site]
        if laws and all(getattr(law, "is_conjugate_prior", False) for law in laws):
            (mean, variance), (low, high) = laws[0].moments(), laws[0].bounds()
            self.chain.centres[site] = float(mean)
            self.chain.spreads[site] = min(sqrt(variance), high - mean, mean - low)
            return c.CONJUGATE
        # A coin that decides whether to go on would put off the evidence for ever.
        counts = {len(run.places.get(site, ())) for run in self.outline.possible}
        is_repeated = len(counts) == 1 and min(counts) > 2
        return c.SUMMED * (
            is_repeated and all(0 < len(labels_of(x)) <= c.MOST_LABELS for x in laws)
        )

    def _collapse_sites(self) -> None:
        """Collapse those that some evidence weighs, and that then leave the run's weight alone."""
        chain, outline = self.chain, self.outline
        anchors = {x.leader if x.control == NO_SITE else x.control for x in outline.index_sets}
        for site in self.sites[1:]:
            runs = [run for run in outline.possible if site in run.places]
            runs = sorted(runs, key=lambda run: -len(run.places[site]))[
                :: len(runs) // TESTED_RUNS + 1
            ]
            if site in anchors or not (way := self._way_to_collapse(site)):
                continue
            chain.collapses[site], is_weighed = way, False
            for run in runs:
                begun = self.follow(run.values) and chain.perform(c.REFRESH)
                if not (begun and all(chain.perform(c.PROBE) for _ in range(TRIES))):
                    is_weighed = False
                    break
                entries = zip(chain.sites[: chain.count], chain.surpluses, strict=False)
                is_weighed |= any(abs(surplus) > 1e-7 for at, surplus in entries if at == site)
            if is_weighed:
                chain.has_collapsed = True
                self.structures.add(Structure.LABELS if way == c.SUMMED else Structure.CONJUGATE)
            else:
                chain.collapses[site] = 0

    def _add_local_moves(self) -> None:
        chain, outline, shares = self.chain, self.outline, self.shares
        counts = {x: outline.mean_count(x) for x in self.sites if not chain.collapses[x]}
        weights = {site: sqrt(max(count, 0.5)) for site, count in counts.items()}
        total, floats = sum(weights[site] for site in weights.keys() - self.served), 0.0
        for site, weight in weights.items():
            share = RARELY / 2 if site in self.served else weight / total
            shares[c.SINGLE, site] = share
            if site not in self.served and any(
                len(x.places.get(site, ())) > 1 for x in outline.runs
            ):
                # Such a list may be of gaps, of which one cannot change without moving the rest.
                is_gap = any(x.leader == site and x.control == NO_SITE for x in outline.index_sets)
                shares[c.PAIR, site] = share if is_gap else share / 5
                if not any(law.discrete for law in self.laws[site]):
                    shares[c.COLUMN, site] = share / (
                        1.5 if chain.supports[site] == c.POSITIVE else 5
                    )
            if site not in self.served and any(not law.discrete for law in self.laws[site]):
                floats += max(counts[site], 1)
        if floats > 1:
            shares[c.JOINT, 0] = 0.3
        shares |= {(c.TREE, site): 2 / len(outline.trees) for site in outline.trees}
        if chain.has_collapsed:
            shares[c.REDRAW, 1] = sum(shares.values()) / (25 if outline.index_sets else 8)
        # No temperature eases a hard condition, and nothing else moves what is outside the trace.
        is_constrained = 2 * len(outline.possible) < len(outline.runs)
        shares[c.REDRAW, 0] = 1 if is_constrained or not outline.is_repeatable else RARELY

    def _schedule(self) -> None:
        chain, total = self.chain, sum(self.shares.values())
        kernels, subjects = zip(*self.shares, strict=True)
        chain.fill("kernels", kernels)
        chain.fill("subjects", subjects)
        chain.fill("shares", [share / total for share in self.shares.values()])
        moved = sum(self.outline.mean_count(x) for x in self.sites if not chain.collapses[x])
        events = self.outline.choices + self.outline.observes
        length = min(FEWEST_MOVES + moved, MOST_MOVES, max(SWEEP_EVENTS / events, FEWEST_MOVES))
        length /= SCANS_A_STEP if chain.replicas else 1
        chain.sweep_length = MIXTURE_MOVES if self.served else length
        chain.fill("rates", [share * chain.sweep_length for share in chain.shares])
        for name in ("costs", "tries", "successes"):
            chain.allocate(name, len(kernels))
