"""Runs of a mixture in which each table is served a given dish: its own choices.

One such run with every customer at the first table gives all the items' likelihoods under a dish.
"""

from __future__ import annotations

from ....stdlib.numeric import INF, log
from .chain import Chain, Held
from .choices import add_entry
from .franchise_seating import is_order, read_franchise
from .matching import NO_KEY
from .partitions import MOST_COMPONENTS, fewest_components
from .renumbering import select_index_set
from .replay import begin_run, end_run
from .reseating import read_seating

SEATED = -1
"""In place of a table, asks for a run in which each customer sits as `labels` says."""
NOT_OWNED = -1


def reserve_tables(chain: Chain, tables: int) -> None:
    """Each table needs a row of items, or of its dish's choices."""
    needed = (tables + 1) * max(chain.customer_count, chain.table_width)
    if needed > len(chain.item_logs):
        chain.needed_logs = needed
        chain.grow()


def _next_place(chain: Chain, site: int) -> tuple[int, int]:
    """The order of the table that a site's next choice belongs to, and its place in a dish."""
    ordinal, width = chain.tallies[site], chain.widths[chain.row + site]
    chain.tallies[site] += 1
    return ordinal // width, chain.offsets[site] + ordinal % width


def _read_components(chain: Chain) -> int:
    """Read a finite mixture's labels and shares, and return the number of its tables, or 0."""
    size, count, found = 0, 0, 0
    for at in range(chain.count):
        site, value = chain.sites[at], chain.values[at]
        if site == chain.controls[chain.index_set] and chain.is_int(value):
            size, chain.first_entry = chain.int_of(value) + chain.extras[chain.index_set], at
            found += 1
        elif site == chain.shares_site and chain.count_shares(chain.pauses[at]) == size:
            chain.table_shares, found = value, found + 1
        elif site == chain.label_site:
            label = (
                chain.int_of(value) - chain.bases[chain.row + site] if chain.is_int(value) else -1
            )
            if (label < 0) | (label >= size):
                return 0
            chain.labels[count], count = label, count + 1
    if (found != 2) | (size >= MOST_COMPONENTS):
        return 0
    chain.customer_count, chain.copies = count, fewest_components(chain)
    chain.component_count, tables = size, 0 if chain.is_lazy else size
    for component in range(size):
        chain.components[component] = component
        chain.numbers[component] = NO_KEY if chain.is_lazy else component
    for item in range(count):
        component = chain.labels[item]
        if chain.numbers[component] == NO_KEY:
            chain.numbers[component], chain.components[tables] = tables, component
            tables += 1
        chain.labels[item] = chain.numbers[component]
    return tables


def read_mixture(chain: Chain, index_set: int) -> bool:
    """Take the seating and the dishes from the present run, if it is a plain mixture."""
    select_index_set(chain, index_set)
    if chain.is_finite:
        tables = _read_components(chain)
    else:
        tables = (
            read_franchise(chain) if chain.is_franchise else read_seating(chain, 0, chain.count, 0)
        )
        chain.first_entry, chain.copies = chain.customers[0], 1
    chain.table_count, chain.growth = tables, 0
    if (tables == 0) | (chain.customer_count < 2):
        return False
    reserve_tables(chain, tables)
    for site in range(chain.site_count):
        chain.tallies[site] = 0
    for table in range(tables):
        chain.table_order[table] = table
    for at in range(chain.first_entry, chain.count):
        if chain.offsets[chain.sites[at]] != NOT_OWNED:
            table, place = _next_place(chain, chain.sites[at])
            if table >= tables:
                return False
            chain.dishes[table * chain.table_width + place] = chain.values[at]
            chain.dish_pauses[table * chain.table_width + place] = chain.pauses[at]
    return _has_served(chain, tables)


def _has_served(chain: Chain, tables: int) -> bool:
    served = 0
    for site in range(chain.site_count):
        if chain.offsets[site] != NOT_OWNED:
            served += chain.tallies[site]
            if chain.tallies[site] != tables * chain.widths[chain.row + site]:
                return False
    return served == tables * chain.table_width


def _serve_choice(
    chain: Chain, pause: Held, site: int, only: int, draws: bool
) -> tuple[Held, float]:
    """A table's choice and its score. An edit that lies outside its support is taken back."""
    order, place = _next_place(chain, site)
    if order >= (chain.table_count if only == SEATED else chain.copies):
        return chain.nothing, -INF
    table = chain.table_order[order] if only == SEATED else only
    if not chain.has_same_family(pause, chain.dish_pauses[place]):
        return chain.nothing, -INF
    place += table * chain.table_width
    if (only != SEATED) & (order > 0):
        return chain.dishes[place], 0.0
    if draws:
        chain.dishes[place] = chain.draw(pause)
    score = chain.score(pause, chain.dishes[place])
    if (not score > -INF) & (place % chain.table_width == chain.last_edit):
        chain.dishes[place], chain.table_steps[table] = chain.old_dishes[table], -INF
        score = chain.score(pause, chain.dishes[place])
    chain.table_priors[table] += score
    return chain.dishes[place], score


def _even_shares(chain: Chain, pause: Held) -> Held:
    """Shares for the copies of a dish. The Dirichlet's shape shows in how it scores uneven ones."""
    for order in range(chain.copies):
        chain.portions[order] = 1.0 / chain.copies
    even = chain.from_shares(chain.copies)
    if chain.discount == INF:
        chain.portions[0], chain.portions[1] = 0.5 / chain.copies, 1.5 / chain.copies
        gain = chain.score(pause, chain.from_shares(chain.copies)) - chain.score(pause, even)
        chain.discount = -1.0 - gain / log(0.75)
    return even


def serve(chain: Chain, only: int, draws: bool, records: bool) -> float:
    """`serve_some` for all the customers."""
    return serve_some(chain, only, draws, records, chain.customer_count)


def serve_some(chain: Chain, only: int, draws: bool, records: bool, reach: int) -> float:
    """Run through the first customers, and fill in `table_priors` and a row of `item_logs`: that of
    the `only` table, whose dish may be drawn, or else the row after the tables'. A run that
    `records` is a proposal. Returns its log ratio, or else 0, or -inf if it went otherwise."""
    count, first, orders, has_opened = chain.customer_count, chain.first_entry, 0, False
    upper = chain.controls[chain.index_set]
    control = chain.lower_site if chain.is_franchise else upper
    control = chain.label_site if chain.is_finite else control
    base = chain.bases[chain.row + control] if chain.is_finite else 0
    row = (chain.table_count if only == SEATED else only) * count
    tables = chain.table_count if only == SEATED else 1 if chain.is_lazy else chain.copies
    size = chain.component_count if only == SEATED else chain.copies
    for order in range(tables):
        chain.table_priors[chain.table_order[order] if only == SEATED else only] = 0.0
    for site in range(chain.site_count):
        chain.tallies[site] = 0
    begin_run(chain, first)
    mark, keeps_memory, zero = chain.mark_memory(), records, chain.from_int(base)
    if chain.observes_each > 0:
        chain.start_tape()
    pause, item, old, score, prior = chain.pauses[first], -1, first, 0.0, 0.0
    while score > -INF and not chain.has_ended(pause):
        site, value = chain.site_of(pause), zero
        if (site == control) & (item + 1 == reach) & (reach < count):
            break
        orders_dish, has_opened = is_order(chain, site, has_opened), False
        if orders_dish:
            value, orders = (
                chain.from_int(chain.orders[orders] if only == SEATED else 0),
                orders + 1,
            )
            score = chain.score(pause, value)
        elif site == control and item + 1 < count:
            item += 1
            chain.item_logs[row + item] = 0.0
            table = chain.seats[item] if chain.is_franchise else chain.labels[item]
            table = chain.components[table] if chain.is_finite & (only == SEATED) else table
            value = chain.from_int(base + table) if only == SEATED else zero
            has_opened = chain.is_franchise and chain.int_of(value) + 1 == chain.count_labels(pause)
            score = chain.score(pause, value) if records else 0.0
        elif chain.is_finite & (site == upper):
            value = chain.from_int(size - chain.extras[chain.index_set])
            score = chain.score(pause, value) if records else 0.0
        elif chain.is_finite & (site == chain.shares_site) and chain.count_shares(pause) == size:
            value = chain.table_shares if only == SEATED else _even_shares(chain, pause)
            score = chain.score(pause, value) if records else 0.0
        elif chain.offsets[site] != NOT_OWNED:
            value, score = _serve_choice(chain, pause, site, only, draws)
            keeps_memory |= draws & chain.is_compound(value)
        else:
            while old < chain.count and (
                (chain.sites[old] == control)
                | (chain.sites[old] == upper)
                | (chain.is_finite & (chain.sites[old] == chain.shares_site))
                | (chain.offsets[chain.sites[old]] != NOT_OWNED)
            ):
                old += 1
            score = -INF
            if chain.sites[old] == site and chain.has_same_family(pause, chain.pauses[old]):
                value, old = chain.values[old], old + 1
                score = chain.score(pause, value)
        if records:
            at, prior = add_entry(chain, pause), prior + score
            chain.addresses[at], chain.sites[at] = chain.address_of(pause), site
            chain.values[at], chain.scores[at] = value, score
        if score > -INF:
            pause = chain.resume(pause, value)
            chain.item_logs[row + max(item, 0)] += chain.weight_of(pause)
    evidence = float(chain.observes_each) if chain.observes_each > 0 else chain.evidence_cost
    chain.work += tables * chain.table_width + reach * (1.0 + evidence)
    is_whole = score > -INF and chain.weight_of(pause) > -INF and item + 1 == reach
    if chain.observes_each > 0:
        is_whole &= _read_tape(chain, row)
    if not (is_whole and _has_served(chain, tables)):
        return -INF
    if not keeps_memory:
        chain.free_memory(mark)
    if not records:
        return 0.0
    for at in range(first, chain.count):
        prior -= chain.scores[at]
    growth = chain.growth + (tables - chain.sizes[0]) * chain.table_width
    return prior + end_run(chain, pause) if chain.made == chain.count + growth else -INF


def _read_tape(chain: Chain, row: int) -> bool:
    each = chain.observes_each
    if chain.stop_tape() < each * chain.customer_count:
        return False
    for item in range(chain.customer_count):
        chain.item_logs[row + item] = 0.0
        for place in range(item * each, (item + 1) * each):
            chain.item_logs[row + item] += chain.tape[place]
    return True
