"""Sweeps of a mixture, at a cost for each customer that does not grow with them.

A sweep works on a surrogate: a partition, and for each table its dish and the likelihood of every
item there. Its moves are reversible, so one run of the program then accepts or rejects them all, by
how much the surrogate's error has changed (Liu, 2001, section 9.4). For a plain mixture that is 0.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Beta
from ....stdlib.numeric import INF, lgamma, log
from .chain import MOST_ITEMS, Chain
from .dishes import exponentiate, fit_slopes, log_prior, move_dishes, propose_choice, score_items
from .local_moves import adapt_step
from .matching import NO_KEY
from .mixture_runs import SEATED, read_mixture, reserve_tables, serve
from .partitions import draw_shares, draw_size, log_partition, opening, read_discount, weigh_sizes
from .replay import accept, consider, passes

SPARES = 3
"""So many tables with dishes from the prior stand for the new ones (Favaro and Teh, 2013)."""
INNER_MOVES = 20
ROUND_MOVES = 3
"""So many moves of tables come before and after each reseating, where a sweep has rounds."""
_SPARE = 0.5
"""The weight that marks a spare."""


def _add_table(chain: Chain) -> int:
    """An unused table, with a fresh dish."""
    table = 0
    while table < chain.table_count and chain.table_weights[table] > 0.0:
        table += 1
    if table == chain.table_count:
        chain.table_count += 1
        reserve_tables(chain, chain.table_count)
    chain.table_weights[table] = _SPARE
    score_items(chain, table, True)
    return table


def draw_spare(chain: Chain, spare: int) -> None:
    chain.spares[spare] = table = _add_table(chain)
    exponentiate(chain, table)


def make_spare(chain: Chain, table: int) -> None:
    spare = chain.source.below(SPARES)
    chain.table_weights[chain.spares[spare]] = 0.0
    chain.spares[spare], chain.table_weights[table] = table, _SPARE


def _count_open(chain: Chain) -> int:
    tables = 0
    for table in range(chain.table_count):
        tables += chain.table_weights[table] >= 1.0
    return tables


def _weigh_tables(chain: Chain) -> None:
    """Put in `table_steps` the prior weight with which a customer joins each table."""
    for table in range(chain.table_count):
        size = chain.table_weights[table]
        chain.table_steps[table] = size - chain.discount if size >= 1.0 else 0.0
    weight = opening(chain, _count_open(chain)) / SPARES
    for spare in range(SPARES):
        chain.table_steps[chain.spares[spare]] = weight


def _reseat_all(chain: Chain) -> None:
    """Draw each customer's table given the others, in an order or its reverse."""
    source, count, weights = chain.source, chain.customer_count, chain.table_weights
    backwards, totals, likelihoods = source.below(2) == 1, chain.table_fits, chain.likelihoods
    pulls = chain.table_steps
    _weigh_tables(chain)
    for turn in range(count):
        item = count - 1 - turn if backwards else turn
        old, total = chain.labels[item], 0.0
        weights[old], pulls[old] = weights[old] - 1.0, pulls[old] - 1.0
        if weights[old] == 0.0:
            make_spare(chain, old)
            _weigh_tables(chain)
        for table in range(chain.table_count):
            totals[table] = total = total + pulls[table] * likelihoods[table * count + item]
        point, new = source.uniform() * total, 0
        for table in range(chain.table_count - 1):
            new += totals[table] < point
        chain.labels[item] = new = new if total > 0.0 else old
        weights[new], pulls[new] = weights[new] + 1.0, pulls[new] + 1.0
        for spare in range(SPARES):
            if chain.spares[spare] == new:
                weights[new] = 1.0
                draw_spare(chain, spare)
                _weigh_tables(chain)
    chain.work += count * (2 + chain.table_count) / 16


def _split_or_merge(chain: Chain) -> None:
    """Pick two customers. If they share a table, the second leaves for a spare with a random share
    of the others, who choose by likelihood. If not, the second's table joins the first's. The
    others' choices are summed out of the ratio (after Jain and Neal, 2007)."""
    source, count, weights = chain.source, chain.customer_count, chain.table_weights
    stayer, spare = source.below(count), source.below(SPARES)
    leaver = (stayer + 1 + source.below(count - 1)) % count
    home, away, discount = chain.labels[stayer], chain.labels[leaver], chain.discount
    splits, size, tables = home == away, weights[home], _count_open(chain)
    if splits:
        away, share = chain.spares[spare], Beta.draw(source, 1.0 - discount, 1.0 - discount)
    else:
        share = Beta.draw(source, weights[away] - discount, weights[home] - discount)
        size, tables = size + weights[away], tables - 1
    here, there = home * count, away * count
    log_ratio = (
        log(opening(chain, tables)) + lgamma(size - 2.0 * discount) - lgamma(size - discount)
    )
    log_ratio += lgamma(1.0 - discount) - lgamma(2.0 - 2.0 * discount)
    log_ratio += chain.power * (chain.item_logs[there + leaver] - chain.item_logs[here + leaver])
    product = 1.0
    for item in range(count):
        table = chain.labels[item]
        if ((table == home) | (table == away)) & (item != stayer) & (item != leaver):
            if chain.likelihoods[here + item] == 0.0:
                return
            product *= (
                1.0
                - share
                + share * chain.likelihoods[there + item] / chain.likelihoods[here + item]
            )
            if not 1e-100 < product < 1e100:
                log_ratio, product = log_ratio + log(product), 1.0
    chain.work += count / 8
    log_ratio += log(product)
    if not passes(chain, log_ratio if splits else -log_ratio):
        return
    weights[away] = 0.0 if splits else weights[away]
    for item in range(count):
        if splits & (chain.labels[item] == home) & (item != stayer):
            going = share * chain.likelihoods[there + item]
            either = going + (1.0 - share) * chain.likelihoods[here + item]
            if item == leaver or source.uniform() * either < going:
                chain.labels[item] = away
                weights[home], weights[away] = weights[home] - 1.0, weights[away] + 1.0
        elif (not splits) & (chain.labels[item] == away):
            chain.labels[item] = home
            weights[home] += 1.0
    if splits:
        draw_spare(chain, spare)
    else:
        make_spare(chain, away)


def _log_density(chain: Chain) -> float:
    """That of the surrogate, for the tables in `table_order`."""
    total, count = log_partition(chain), chain.customer_count
    for order in range(chain.table_count):
        total += log_prior(chain, chain.table_order[order])
    for item in range(count):
        total += chain.power * chain.item_logs[chain.table_order[chain.labels[item]] * count + item]
    return total


def count_customers(chain: Chain) -> None:
    chain.sizes[0] = chain.table_count
    for table in range(chain.table_count):
        chain.table_weights[table] = 0.0
    for item in range(chain.customer_count):
        chain.table_weights[chain.labels[item]] += 1.0


def score_tables(chain: Chain) -> None:
    for table in range(chain.table_count):
        score_items(chain, table, False)


def offer_spares(chain: Chain) -> None:
    """Fill in the tables' likelihoods, and add the spares."""
    count = chain.customer_count
    for item in range(count):
        chain.shifts[item] = chain.item_logs[chain.labels[item] * count + item]
    for table in range(chain.table_count):
        exponentiate(chain, table)
    for spare in range(SPARES):
        draw_spare(chain, spare)


def replace_spare(chain: Chain) -> None:
    spare = chain.source.below(SPARES)
    chain.table_weights[chain.spares[spare]] = 0.0
    draw_spare(chain, spare)


def number_tables(chain: Chain) -> None:
    """Number them by their first customers, as a run will."""
    count, tables = chain.customer_count, 0
    for table in range(chain.table_count):
        chain.numbers[table] = NO_KEY
    for item in range(count):
        table = chain.labels[item]
        if chain.numbers[table] == NO_KEY:
            chain.numbers[table], chain.table_order[tables] = tables, table
            tables += 1
        chain.labels[item] = chain.numbers[table]
    chain.table_count = tables


def _number_components(chain: Chain) -> None:
    """Draw a finite mixture's size, the order of its components, and their shares."""
    chain.component_count = size = draw_size(chain, _count_open(chain))
    for component in range(size):
        other = chain.source.below(component + 1) if chain.is_lazy else component
        chain.components[component] = chain.components[other]
        chain.components[other] = component
    if chain.is_lazy:
        number_tables(chain)
    else:
        _shuffle_tables(chain, size)
    draw_shares(chain)


def _shuffle_tables(chain: Chain, size: int) -> None:
    """Add empty tables until there are so many, and number them all at random."""
    tables = 0
    for _ in range(size - _count_open(chain)):
        _add_table(chain)
    for table in range(chain.table_count):
        if chain.table_weights[table] > 0.0:
            order = chain.source.below(tables + 1)
            chain.table_order[tables] = chain.table_order[order]
            chain.table_order[order], tables = table, tables + 1
            chain.table_weights[table] = float(int(chain.table_weights[table]))
    for order in range(size):
        chain.numbers[chain.table_order[order]] = order
    for item in range(chain.customer_count):
        chain.labels[item] = chain.numbers[chain.labels[item]]
    chain.table_count = size


def _move_customers(chain: Chain, moves: int, reseats: bool) -> None:
    for _ in range(moves):
        way = chain.source.uniform()
        if reseats & (way < 0.4):
            _reseat_all(chain)
        elif way < 0.8:
            _split_or_merge(chain)
        else:
            replace_spare(chain)


def seat_all(chain: Chain, index_set: int) -> bool:
    """Reseat every customer several times, and split and merge tables."""
    if not read_mixture(chain, index_set) or chain.table_count > MOST_ITEMS // 2:
        return False
    if len(chain.loadings) != chain.basis_size * chain.customer_count:
        return False
    chain.discount = INF  # A finite mixture's first run finds it.
    chain.is_conjugate = chain.may_be_conjugate and fit_slopes(chain)
    count_customers(chain)
    score_tables(chain)
    if not chain.is_finite:
        read_discount(chain)
    elif chain.discount < 0.0:
        weigh_sizes(chain)
    else:
        return False
    before = _log_density(chain)
    if not abs(before) < INF:
        return False
    offer_spares(chain)
    if chain.basis_size == 0:
        _move_customers(chain, INNER_MOVES, True)
    else:
        move_dishes(chain)
        for _ in range(chain.rounds):
            _move_customers(chain, ROUND_MOVES, False)
            _reseat_all(chain)
            _move_customers(chain, ROUND_MOVES, False)
            move_dishes(chain)
    for spare in range(SPARES):
        chain.table_weights[chain.spares[spare]] = 0.0
    if chain.is_finite:
        _number_components(chain)
    else:
        number_tables(chain)
    gain = _log_density(chain) - before
    return abs(gain) < INF and consider(chain, serve(chain, SEATED, False, True) - gain)


def _fit_tables(chain: Chain) -> bool:
    """Add the likelihood of each table's customers to its entry in `table_priors`."""
    if serve(chain, SEATED, False, False) == -INF:
        return False
    row = chain.table_count * chain.customer_count
    for item in range(chain.customer_count):
        chain.table_priors[chain.labels[item]] += chain.power * chain.item_logs[row + item]
    return True


def _step_dishes(chain: Chain, place: int) -> float:
    """Propose one choice of every dish anew in one run, and accept or reject each on its own."""
    site, width, gain = chain.dish_sites[place], chain.table_width, 0.0
    for table in range(chain.table_count):
        at = table * width + place
        chain.old_dishes[table] = chain.dishes[at]
        value, stretch = propose_choice(chain, table, place, chain.dish_pauses[at])
        chain.table_steps[table] = stretch
        chain.dishes[at] = value if stretch > -INF else chain.dishes[at]
    chain.last_edit = place
    has_run = _fit_tables(chain)
    chain.last_edit = -1
    for table in range(chain.table_count):
        change = chain.table_priors[table] - chain.table_fits[table]
        moved = has_run and passes(chain, change + chain.table_steps[table])
        if moved:
            chain.table_fits[table], gain = chain.table_priors[table], gain + change
        else:
            chain.dishes[table * width + place] = chain.old_dishes[table]
        adapt_step(chain, site, moved)
    return gain


def step_tables(chain: Chain, index_set: int) -> bool:
    """Move the dishes. That is sound if the tables' densities add up, which the last run checks."""
    if not (read_mixture(chain, index_set) and _fit_tables(chain)):
        return False
    count_customers(chain)
    for table in range(chain.table_count):
        chain.table_fits[table] = chain.table_priors[table]
    gain, backwards, width = 0.0, chain.source.below(2) == 1, chain.table_width
    for turn in range(max(2 * width, 4)):
        gain += _step_dishes(chain, width - 1 - turn % width if backwards else turn % width)
    error = serve(chain, SEATED, False, True) - gain
    return abs(error) < 1e-6 * (1.0 + abs(gain)) and accept(chain)
