"""A model whose runs keep their choices, under any algorithm over paused runs.

It stands between the algorithm and a program that pauses everywhere, and passes on the pauses that
the algorithm asked for. Draws are made in the same order, so a seed gives the runs that it gave
without recording, and ordinary inference pays nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from ....stdlib.context import Run
from ....stdlib.numeric import INF
from ....stdlib.values import Value, Vector
from ...compiler.programs import Model
from ...runtime.faults import locate
from ...runtime.pauses import (
    ADDRESS,
    DISTRIBUTION,
    DRAW,
    LOG_WEIGHT,
    MEMORY,
    OBSERVED,
    RESULT,
    RESUME,
    Mode,
    Pause,
    dead,
    drawn,
    site_of,
)
from ...syntax.tree import Site

Made = dict[str, list[Value]]
"""The values that each `sample` form chose, in order, by its position."""


class History:
    """A run's choices, as links `(earlier, site, value)` that runs share."""

    def __init__(self, link: Any) -> None:
        self.link = link

    def made(self) -> Made:
        made: Made = {}
        link = self.link
        while link:
            link, site, value = link
            made.setdefault(name_of(site), []).append(value)
        return {name: values[::-1] for name, values in made.items()}


@lru_cache(maxsize=4096)
def name_of(site: Site) -> str:
    return str(site.position)


class Recording(Model):
    """Each result is a vector of the query's own and a `History`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Recording, (self.query, self.argument, self.memory)

    def starter(self, mode: Mode) -> Callable[[Run], Pause]:
        return Relay(super().starter(Mode.BOTH), mode).start


class Relay:
    """Its pauses end with the inner pause, the history and the log joint density."""

    scores_choices = True
    impossible = -INF
    """The log weight of an observation that cannot be."""

    def __init__(self, start: Callable[[Run], Pause], mode: Mode) -> None:
        self.start = lambda run: self.advance(run, start(run), None, 0.0)
        self.mode = mode
        self.waits_at_sample, self.waits_at_weight = not mode.draws, mode is Mode.BOTH
        self.resumer = cache(self._resumer)

    def advance(self, run: Run, inner: Pause, link: Any, joint: Any) -> Pause:
        weight: Any = 0.0
        while inner[RESUME]:
            site, distribution, value = site_of(inner), inner[DISTRIBUTION], None
            observed = None if site.kind == "sample" else inner[OBSERVED]
            waits = self.waits_at_sample if site.kind == "sample" else self.waits_at_weight
            if not waits:
                try:
                    if site.kind == "sample":
                        value = distribution.sample(run.random)
                        link = link, site, value
                        score = distribution.score(value) if self.scores_choices else 0.0
                    else:
                        score = distribution.log_density(observed) if distribution else observed
                        weight += (score := self.impossible if score == -INF else score)
                except Exception as error:
                    raise locate(error, site.position) from error
                if site.kind != "sample" and not -INF < score < INF:
                    return dead(site, score)
                joint += score
            if waits or (site.kind != "sample" and self.mode.stops_after(inner)):
                resume = self.resumer(site)
                return resume, inner[ADDRESS], distribution, weight, observed, inner, link, joint
            inner = inner[RESUME](run, inner, value)
        return inner if inner[LOG_WEIGHT] == -INF else self.end(inner, link, weight, joint)

    def end(self, inner: Pause, link: Any, weight: Any, joint: Any) -> Pause:
        return None, Vector((inner[RESULT], History(link))), inner[MEMORY], weight, joint

    def _resumer(self, site: Site) -> Callable[[Run, Pause, Value], Pause]:
        def resume(run: Run, pause: Pause, value: Value) -> Pause:
            inner, link, joint = pause[-3:]
            value = drawn(run, pause) if value is DRAW else value
            link = (link, site, value) if site.kind == "sample" else link
            return self.advance(run, inner[RESUME](run, inner, value), link, joint)

        resume.site = site  # type: ignore[attr-defined]
        return resume
