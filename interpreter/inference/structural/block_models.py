"""Finding by experiment whether a query is a relational model or a linear-Gaussian buffet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import permutations

import numpy as np

from ....stdlib.errors import LambethError
from .block_runs import NO_BUFFET, UNLINKED, WIDTH
from .chain import FIND_LINKS, IN_PASSES, LINE, MEMOISED, MOVE_FEATURES, SEAT_RELATED, SQUARE
from .chain_arrays import HostedChain
from .outline import Outline
from .reseating import ANY_GROUP

MOST_BLOCKS = 250_000


def _varying_floats(outline: Outline) -> Iterator[int]:
    """The sites that draw more floats in some runs than in others."""
    for site in outline.numbers.values():
        values = [run.values_at(site) for run in outline.runs]
        if len({*map(len, values)}) > 1 and all(type(x) is float for each in values for x in each):
            yield site


def _candidates(outline: Outline) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each site that may have a float for each pair of tables, with the index sets of the pair."""
    sets = outline.index_sets
    restaurants = [place for place, x in enumerate(sets) if x.group not in (None, ANY_GROUP)]
    for site in _varying_floats(outline):
        if len(restaurants) == 2:
            yield from ((site, sides) for sides in permutations(restaurants))
        rule = sets[restaurants[0]].rules.get(site) if len(restaurants) == 1 else None
        if rule and (rule.kind == SQUARE or (rule.kind == MEMOISED and rule.mask & 3 == 3)):
            yield site, (restaurants[0], restaurants[0])


def _list_links(chain: HostedChain) -> bool:
    """From the links' codes, fill in their ends and each customer's own links."""
    (rows, columns), is_shared = chain.side_sizes, chain.side_sets[0] == chain.side_sets[1]
    blocks = np.array(chain.link_codes[: chain.link_count]) - 1
    if not 0 <= blocks.max() < rows * columns or min(rows, columns) < 2:
        return False
    offset = 0 if is_shared else rows
    ends = np.stack([blocks // columns, offset + blocks % columns], axis=1)
    ends[blocks < 0] = UNLINKED
    own: list[list[int]] = [[] for _ in range(offset + columns)]
    for link, pair in enumerate(ends.tolist()):
        for customer in {*pair} - {UNLINKED}:
            own[customer].append(link)
    chain.fill("link_ends", ends.ravel().tolist())
    chain.fill("own_links", [link for links in own for link in links])
    chain.fill("link_starts", [0, *np.cumsum([*map(len, own)]).tolist()])
    chain.allocate("seats", len(own))
    return True


def _has_links(success_rate: Callable[[int], float]) -> bool:
    """A program may have no room for a table each, which its chain would never have asked for."""
    try:
        return success_rate(FIND_LINKS) == 1
    except LambethError:
        return False


def _make_room(chain: HostedChain, outline: Outline, site: int) -> None:
    chain.block_site, links = site, int(outline.observes) + 1
    lengths = {"tape": links, "link_codes": links, "link_slopes": 2 * links, "side_sizes": 2}
    lengths |= {"block_values": WIDTH**2, "block_totals": 3 * WIDTH**2, "prior_slopes": 4}
    for name, length in lengths.items():
        chain.allocate(name, length)


def find_relation(
    chain: HostedChain, outline: Outline, success_rate: Callable[[int], float]
) -> bool:
    """Prepare a chain for `seat_related`, and say whether its surrogate is the query's density."""
    for site, sides in _candidates(outline):
        rows, columns = (outline.mean_count(outline.index_sets[x].control) for x in sides)
        if rows * columns > MOST_BLOCKS or outline.observes < rows:
            continue
        _make_room(chain, outline, site)
        chain.fill("side_sets", sides)
        chain.count_site = chain.flip_site = NO_BUFFET
        if _has_links(success_rate) and _list_links(chain):
            for chain.is_symmetric in (False, True) if sides[0] == sides[1] else (False,):
                if success_rate(SEAT_RELATED) > 0.9:
                    return True
    return False


def find_features(
    chain: HostedChain, outline: Outline, success_rate: Callable[[int], float]
) -> bool:
    """The same for `move_features`."""
    for found in outline.index_sets:
        flips = [site for site, rule in found.rules.items() if rule[:2] == (IN_PASSES, 1)]
        rows = int(outline.mean_count(found.control)) if len(flips) == 1 else 0
        if rows < 2 or outline.observes % rows or outline.observes > rows * WIDTH:
            continue
        for site in _varying_floats(outline):
            _make_room(chain, outline, site)
            chain.count_site, chain.flip_site = found.control, flips[0]
            chain.link_count = int(outline.observes)
            chain.fill("side_sizes", [rows, chain.link_count // rows])
            for name, length in ("seats", rows), ("flips", rows * WIDTH), ("takings", rows * WIDTH):
                chain.allocate(name, length)
            if chain.supports[site] == LINE and success_rate(MOVE_FEATURES) > 0.9:
                return True
    return False
