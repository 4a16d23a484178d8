"""Collections and restaurants, found by comparing runs of the prior.

Both number some items from 0, and each other site has a rule for how its choices belong to those:

    STRIDED     so many choices for each item, together or in passes over the items
    SQUARE      so many for each pair of items
    FOLLOWING   any number, which come between the item's first choice and the next item's
    IN_PASSES   so many for each item so far, after each of a series of collections, as in a buffet
    MEMOISED    some arguments of the `mem` call around it are items
    LABEL       its value is an item
    SHARES      its value is a Dirichlet vector with a share for each item
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from ....stdlib.distributions.multivariate import Dirichlet
from ....stdlib.random_processes import Restaurant
from ....stdlib.values import Value
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, Pause
from .chain import (
    FOLLOWING,
    IN_PASSES,
    LABEL,
    MEMOISED,
    MOST_ARGUMENTS,
    SHARES,
    SQUARE,
    STRIDED,
)
from .matching import IS_SORTED
from .reseating import ANY_GROUP
from .trace_chain import argument_leaves, labels_of

NO_SITE, ORDERS = -1, -2
FITTING_SHARE = 0.6
"""A count fits a rule if it does in this share of the runs. Equal cuts, say, may be dropped."""
MOST_GROUPS = 4


class ExampleRun:
    """One run's choices, with the numbers of their sites."""

    def __init__(self, sites: list[int], pauses: list[Pause], values: list[Value]) -> None:
        self.sites, self.pauses, self.values = sites, pauses, values
        self.places: dict[int, list[int]] = {}
        for at, site in enumerate(sites):
            self.places.setdefault(site, []).append(at)

    def values_at(self, site: int) -> list[Value]:
        return [self.values[at] for at in self.places.get(site, ())]

    def pauses_at(self, site: int) -> list[Pause]:
        return [self.pauses[at] for at in self.places.get(site, ())]

    def with_orders_apart(self, site: int) -> ExampleRun:
        """The run with the site `ORDERS` for each choice at a site that follows a new table."""
        sites = [*self.sites]
        for at, later in pairwise(self.places.get(site, ())):
            labels = labels_of(self.pauses[at][DISTRIBUTION])
            opens = type(labels) is range and self.values[at] == len(labels) - 1
            if opens and sites[at] == site and later == at + 1:
                sites[later] = ORDERS
        return ExampleRun(sites, self.pauses, self.values)

    def has_evidence_among(self, site: int) -> bool:
        places = self.places.get(site, [0])
        return any(pause[LOG_WEIGHT] != 0 for pause in self.pauses[places[0] + 1 : places[-1] + 1])


class SiteRule(NamedTuple):
    kind: int
    width: int = 1
    extra: int = 0
    """How many more items it has than each choice of a length says."""
    mask: int = 0
    base: int = 0
    """The number that the program gives the first item."""


@dataclass
class IndexSet:
    control: int = NO_SITE
    """The site of a collection's length, or of a restaurant's customers."""
    leader: int = NO_SITE
    """The site of each item's first choice."""
    extra: int = 0
    group: int | None = None
    """Of a restaurant, which of those at its site it is."""
    rules: dict[int, SiteRule] = field(default_factory=dict)
    is_shared: bool = False
    """Whether it is a franchise's upper restaurant, and the lower ones choose at its site too."""

    @property
    def other_extra(self) -> int:
        extras = (rule.extra for rule in self.rules.values() if rule.extra != self.extra)
        return next(extras, self.extra)


class Sizes:
    """In each run, the total of some lengths and how many there were."""

    def __init__(self, runs: Sequence[ExampleRun], lengths: list[list[int]]) -> None:
        self.runs, self.lengths = runs, lengths

    def with_extra(self, extra: int) -> list[int]:
        return [sum(each) + extra * len(each) for each in self.lengths]

    def _width(self, counts: list[int], sizes: list[int]) -> int:
        """The whole multiple of some sizes that most counts are, or 0."""
        pairs = [*zip(counts, sizes, strict=True)]
        ratios = Counter(count // size for count, size in pairs if size > 0 and count % size == 0)
        for width, _ in ratios.most_common(1):
            fitting = [size for count, size in pairs if count == width * size]
            positive = [size for size in sizes if size > 0]
            fits = sum(size > 0 for size in fitting) >= FITTING_SHARE * len(positive)
            if fits and (len({*fitting}) > 1 or len({*sizes}) == 1):
                return width
        return 0

    def column_rule(self, site: int) -> SiteRule | None:
        counts, totals = [len(run.places.get(site, ())) for run in self.runs], self.with_extra(0)
        extras = [0, 1, -1, 2]
        for (count, total), (later, other) in pairwise(zip(counts, totals, strict=True)):
            if other != total and (slope := (later - count) // (other - total)) > 0:
                extras.append(count // slope - total)
        for extra in dict.fromkeys(extras):
            if width := self._width(counts, self.with_extra(extra)):
                return SiteRule(STRIDED, width, extra)
        for extra in (0, 1):
            if width := self._width(counts, [size * size for size in self.with_extra(extra)]):
                return SiteRule(SQUARE, width, extra)
        for last in (-1, None) if max(map(len, self.lengths)) > 1 else ():
            if width := self._width(counts, [sum(accumulate(x[:last])) for x in self.lengths]):
                return SiteRule(IN_PASSES, width)
        return None

    def value_rule(self, site: int) -> SiteRule | None:
        """The rule of a site whose distribution has a value or a share for each item."""
        found, seen = set(), set()
        for run, total in zip(self.runs, self.with_extra(0), strict=True):
            pauses = run.pauses_at(site)
            for law in (pause[DISTRIBUTION] for pause in pauses[:1] + pauses[-1:]):
                if type(law) is Dirichlet:
                    found.add(SiteRule(SHARES, extra=len(run.values_at(site)[0]) - total))
                elif type(labels := labels_of(law)) is range and labels:
                    found.add(SiteRule(LABEL, extra=len(labels) - total, base=labels[0]))
                else:
                    return None
                seen.add(total)
        return found.pop() if len(found) == 1 < len(seen) else None

    def memoised_rule(self, site: int, extras: Sequence[int]) -> SiteRule | None:
        """An argument is an item if it never passes their number, and reaches further with more."""
        tables = [[[*argument_leaves(pause)] for pause in run.pauses_at(site)] for run in self.runs]
        columns = [[*zip_longest(*table)][:MOST_ARGUMENTS] for table in tables]
        for extra in extras:
            places, bases = [], []
            for place in range(max(map(len, columns))):
                pairs = zip(columns, self.with_extra(extra), strict=True)
                met = [(each[place], size) for each, size in pairs if place < len(each)]
                if all(type(leaf) is int for leaves, _ in met for leaf in leaves):
                    base = min(min(min(leaves) for leaves, _ in met), 1)
                    varies = (
                        len({max(leaves) for leaves, _ in met}) > 1 or len({x for _, x in met}) == 1
                    )
                    gaps = [size + base - 1 - max(leaves) for leaves, size in met]
                    # A total of many choices bounds almost anything, so it must be reached.
                    is_reached = max(map(len, self.lengths)) == 1 or 2 * gaps.count(0) > len(gaps)
                    if base >= 0 and varies and min(gaps) >= 0 and is_reached:
                        places.append(place)
                        bases.append(base)
            if places:
                rows = (row for table in tables for row in table if len(row) > places[-1])
                is_sorted = len(places) == 2 and all(x[places[0]] <= x[places[1]] for x in rows)
                mask = sum(1 << place for place in places) + IS_SORTED * is_sorted
                return SiteRule(MEMOISED, extra=extra, mask=mask, base=min(bases))
        return None


def _is_memoised(runs: Sequence[ExampleRun], site: int) -> bool:
    return any(type(each[ADDRESS]) is tuple for run in runs for each in run.pauses_at(site)[:1])


def _find_rules(sizes: Sizes, sites: Sequence[int], extra: int | None) -> dict[int, SiteRule]:
    """The rules of some sites. The first has the extra that numbers the items, if none is given."""
    rules = {site: rule for site in sites if (rule := sizes.value_rule(site))}
    memoised = [site for site in sites if site not in rules and _is_memoised(sizes.runs, site)]
    for site in sites:
        if site not in rules and site not in memoised and (rule := sizes.column_rule(site)):
            rules[site] = rule
    for site in memoised:
        known = [extra] if extra is not None else [rule.extra for rule in rules.values()][:1]
        if rule := sizes.memoised_rule(site, [*known, 0, 1, 2]) or sizes.column_rule(site):
            rules[site] = rule
    return rules


def _followers(runs: Sequence[ExampleRun], leader: int, control: int) -> set[int]:
    found: set[int] = set()
    for run in runs:
        for at, later in pairwise(run.places.get(leader, ())):
            if control not in (between := run.sites[at + 1 : later]):
                found.update(between)
    return found


def _add_followers(found: IndexSet, runs: Sequence[ExampleRun]) -> None:
    for site in _followers(runs, found.leader, found.control):
        rule = found.rules.get(site)
        is_apart = rule and rule.extra != found.extra
        if (not rule or (rule.kind == STRIDED and is_apart)) and not _is_memoised(runs, site):
            found.rules[site] = SiteRule(FOLLOWING, extra=found.extra)


def _seatings(run: ExampleRun, site: int, first: int) -> list[int] | None:
    """The tables of each restaurant at a site, if that is what its choices look like."""
    tables = [first] if first else []
    for pause, value in zip(run.pauses_at(site), run.values_at(site), strict=True):
        if (labels := labels_of(pause[DISTRIBUTION])) == range(1) and not first:
            tables.append(0)
        if not tables or labels != range(tables[-1] + 1):
            return None
        tables[-1] = max(tables[-1], value + 1)
    return tables


def find_restaurants(runs: Sequence[ExampleRun], sites: Sequence[int]) -> Iterator[IndexSet]:
    for site, first in ((site, first) for site in sites for first in (0, 1)):
        found = [each for run in runs if (each := _seatings(run, site, first)) is not None]
        if len(found) < len(runs) or max(len(run.places.get(site, ())) for run in runs) < 2:
            continue
        laws = {type(pause[DISTRIBUTION]) for run in runs for pause in run.pauses_at(site)[:1]}
        if laws != {Restaurant} and max(max(each, default=0) for each in found) < 3:
            continue
        if len({*map(len, found)}) > 1 or len(found[0]) > MOST_GROUPS:
            yield IndexSet(site, extra=first, group=ANY_GROUP)
            continue
        for group in range(len(found[0])):
            sizes = Sizes(runs, [[each[group]] for each in found])
            rules = _find_rules(sizes, [each for each in sites if each != site], 0)
            rules = {x: rule for x, rule in rules.items() if rule.extra == 0 and rule.kind < LABEL}
            yield IndexSet(site, extra=first, group=group, rules=rules)


def find_shared_restaurants(runs: Sequence[ExampleRun], sites: Sequence[int]) -> Iterator[IndexSet]:
    """The upper restaurants of franchises in which one function seats both levels."""
    for site in sites:
        if not all(labels_of(x[DISTRIBUTION]) == range(1) for x in runs[0].pauses_at(site)[:2]):
            continue
        apart = [run.with_orders_apart(site) for run in runs]
        found = [_seatings(run, ORDERS, 0) for run in apart]
        if all(each and len(each) == 1 for each in found):
            sizes = Sizes(apart, [each or [] for each in found])
            rules = _find_rules(sizes, [each for each in sites if each != site], 0)
            rules = {x: rule for x, rule in rules.items() if rule.extra == 0 and rule.kind < LABEL}
            yield IndexSet(site, group=0, rules=rules, is_shared=True)


def find_counted(runs: Sequence[ExampleRun], sites: Sequence[int]) -> Iterator[IndexSet]:
    """The collections whose lengths are choices."""
    labels: set[int] = set()
    for site in sites:
        lengths = [run.values_at(site) for run in runs]
        if site in labels or any(type(each) is not int for values in lengths for each in values):
            continue
        sizes = Sizes(runs, lengths)
        if len({sum(each) for each in lengths if each}) < 2:
            continue
        if not (rules := _find_rules(sizes, [each for each in sites if each != site], None)):
            continue
        found = IndexSet(site, extra=next(iter(rules.values())).extra, rules=rules)
        columns = (x for x in sites if rules.get(x, ())[::2][:2] == (STRIDED, found.extra))
        found.leader = next(columns, NO_SITE)
        _add_followers(found, runs)
        labels.update(each for each, rule in rules.items() if rule.kind == LABEL)
        yield found


def find_uncounted(runs: Sequence[ExampleRun], sites: Sequence[int]) -> Iterator[IndexSet]:
    """The lists that end by a coin, or when some total passes a limit."""
    taken: set[int] = set()
    for site in sites:
        counts = [len(run.places.get(site, ())) for run in runs]
        is_flag = all(type(each) is bool for run in runs for each in run.values_at(site))
        if site in taken or len({*counts} - {0}) < 2 or is_flag or _is_memoised(runs, site):
            continue
        sizes = Sizes(runs, [[count] for count in counts])
        others = [each for each in sites if each not in taken and each != site]
        found = IndexSet(leader=site, rules=_find_rules(sizes, others, 0))
        found.rules[site] = SiteRule(STRIDED)
        _add_followers(found, runs)
        taken.update(found.rules)
        yield found
