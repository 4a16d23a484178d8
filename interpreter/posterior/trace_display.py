"""One run of a query, as something to read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ...stdlib.data import plain_text
from ...stdlib.distributions import ParameterValue
from ...stdlib.numeric import INF
from ...stdlib.values import Keyword, Map, Value, brief, keyword_map, vector_of
from ...stdlib.weights import LogWeight
from .summary import Report, Row, Summary, SummaryTable, abbreviate

_MOST_EVENTS = 200


class RunView(Report):
    """It prints as a table, and keywords find its `:result`, `:log-joint` and `:events`."""

    def __init__(self, events: Sequence[Any], result: Value, log_joint: LogWeight) -> None:
        self.events = events
        self.result = result
        self.log_joint = float(log_joint)
        rows = [*map(_row, events[:_MOST_EVENTS])]
        ending = f"Result {plain_text(brief(result))}, with log joint density {self.log_joint:.4f}"
        if self.log_joint == -INF:
            ending = (
                f"The run stopped with weight zero at {plain_text(str(events[-1].site.position))}"
            )
        if more := len(events) - len(rows):
            ending = f"... and {more:,} more; see :events.\n{ending}"
        header = ("line", "", "distribution", "value", "score", "source")
        super().__init__(
            Summary([SummaryTable(header, rows, words=3), ending] if rows else [ending])
        )

    def lookup(self, key: Value, default: Value = None) -> Value:
        return self._fields.lookup(key, default)

    @cached_property
    def _fields(self) -> Map:
        events = (
            keyword_map(
                kind=Keyword(each.site.kind),
                name=each.site.name,
                line=each.site.position.line,
                distribution=each.distribution,
                value=each.value,
                score=float(each.score),
            )
            for each in self.events
        )
        return keyword_map(result=self.result, log_joint=self.log_joint, events=vector_of(events))


def _row(event: Any) -> Row:
    site, weighs = event.site, event.distribution is None
    return (
        str(site.position.line),
        abbreviate(plain_text(f"{site.kind} {site.name or ''}".strip()), 24),
        "" if weighs else abbreviate(_short_text(event.distribution), 32),
        "" if weighs else abbreviate(_short_text(event.value), 24),
        f"{float(event.score):.3f}",
        abbreviate(plain_text(site.position.source_line.strip()), 48),
    )


def _short_text(value: Value) -> str:
    if isinstance(value, ParameterValue):
        return f"({' '.join([plain_text(value.name), *map(_short_text, value.parameters)])})"
    return f"{value:.4g}" if type(value) is float else plain_text(brief(value))
