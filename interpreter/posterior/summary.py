"""A posterior as something to read, in a terminal or a notebook."""

from __future__ import annotations

import html
import textwrap
import unicodedata
from dataclasses import dataclass
from itertools import islice
from math import ceil, floor, isfinite, log10

import numpy as np

from ...stdlib.data import plain_text
from ...stdlib.values import Symbol, Value, brief, show
from .algorithm_output import Answer
from .diagnostics import Diagnostics
from .estimates import is_nil
from .marginal_parts import MarginalPart
from .result_parts import Array, Part
from .sampled_parts import SampledPart

MOST_PARTS = 40
MOST_VALUES = 10
_MOST_TABLES = 6
_BINS, _BAR, _WIDTH, _NAME = 12, 24, 100, 40
_INTERVAL = np.array([0.005, 0.05, 0.95, 0.995])
_HEADER = ("", "mean", "sd", "5%", "95%", "error", "ESS", "R-hat", "")

Row = tuple[str, ...]


@dataclass(frozen=True)
class SummaryTable:
    """A table whose rows hold names, then figures, then a small picture."""

    header: Row
    rows: list[Row]
    words: int = 1
    """How many columns at the start are aligned to the left."""

    def lines(self) -> list[Row]:
        """The header and the rows, without the columns that are empty."""
        used = [at for at, cells in enumerate(zip(*self.rows, strict=True)) if any(cells) or not at]
        used = sorted({*used, len(self.header) - 1})
        return [tuple(row[at] for at in used) for row in [self.header, *self.rows]]

    def text(self) -> str:
        lines = self.lines()
        widths = [max(map(_width, cells)) for cells in zip(*lines, strict=True)]

        def line(row: Row) -> str:
            cells = [
                (each, " " * (size - _width(each))) for each, size in zip(row, widths, strict=True)
            ]
            words = [each + gap for each, gap in cells[: self.words]]
            return "  ".join(
                [*words, *(gap + each for each, gap in cells[self.words : -1]), row[-1]]
            )

        return "\n".join(line(row).rstrip() for row in lines)

    def html(self) -> str:
        def line(tag: str, row: Row) -> str:
            left, picture = (
                "text-align:left",
                ";font-family:monospace;white-space:pre;color:#3b7dd8",
            )
            styles = [left if at < self.words else "text-align:right" for at in range(len(row))]
            styles[-1] = left + picture
            cells = zip(styles, map(html.escape, row), strict=True)
            return "<tr>" + "".join(f'<{tag} style="{s}">{c}</{tag}>' for s, c in cells) + "</tr>"

        header, *rows = self.lines()
        body = "".join(line("td", row) for row in rows)
        return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


class Summary(str):
    """Text that a prompt shows without quotes, and a notebook as tables."""

    blocks: list[str | SummaryTable]

    def __new__(cls, blocks: list[str | SummaryTable]) -> Summary:
        texts = (_wrap_lines(each) if isinstance(each, str) else each.text() for each in blocks)
        summary = super().__new__(cls, "\n\n".join(texts))
        summary.blocks = blocks
        return summary

    def __getnewargs__(self) -> tuple[list[str | SummaryTable]]:  # type: ignore[override]
        return (self.blocks,)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        parts = (
            f'<p style="white-space:pre-line">{html.escape(each)}</p>'
            if isinstance(each, str)
            else each.html()
            for each in self.blocks
        )
        # The classes keep a notebook from typesetting what stands between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Report:
    """A summary as a value of the language, which is not a string and so prints unquoted."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()


def describe_method(
    answer: Answer, health: Diagnostics, algorithm: str, engine: str, *, partial: bool
) -> str:
    """A summary's first lines, which say how the answer was found."""
    facts = []
    if answer.exact:
        left_out = answer.statistics.get("left_out")
        facts.append(f"about {left_out:.1g} of the mass left out" if left_out else "exact")
        if answer.statistics.get("rests_on_draws"):
            facts[0] += ", given the draws of another query"
    elif answer.mode:
        facts.append("the likeliest run found")
    elif health.sampled:
        facts.append(f"{len(health.draws):,} draws")
        if answer.markov and len(answer.chains) > 1:
            facts[0] += f" in {len(answer.chains)} chains"
        if health.ess and health.ess < len(health.draws) - 0.5 and not answer.markov:
            facts.append(f"ESS {health.ess:,.0f}")
    if answer.log_evidence is not None:
        facts.append(f"log evidence {answer.log_evidence:z.{2 if health.sampled else 4}f}")
    title = "Prior" if algorithm == "prior" else f"Posterior by {algorithm}"
    lines = [f"{title} ({engine} engine){': ' * bool(facts)}{', '.join(facts)}"]
    if reason := answer.statistics.get("reason"):
        lines.append(plain_text(reason))
    if partial:
        lines.append("Partial: inference was stopped early, and these are the draws so far.")
    return "\n".join(lines)


def describe(parts: list[Part], more: int, health: Diagnostics) -> list[str | SummaryTable]:
    """One table of all the numbers, and one for each part that has few different values."""
    rows: list[Row] = []
    tables: list[str | SummaryTable] = []
    for part in parts:
        table = discrete_table(part, sampled=health.sampled)
        alone = len(parts) == 1 or not part.numeric
        if part.numeric and not (alone and table and type(table[0][0]) is bool):
            rows.append(_numbers_row(part, health))
        if table and alone and len(tables) < _MOST_TABLES:
            tables.append(_bar_table(part, table))
        elif not part.numeric:
            tables.append(_in_brief(part, table))
    blocks: list[str | SummaryTable] = [SummaryTable(_HEADER, rows)] if rows else []
    for block in tables:
        if isinstance(block, str) and blocks and isinstance(blocks[-1], str):
            blocks[-1] += "\n" + block
        else:
            blocks.append(block)
    return blocks + [f"... and {more:,} more parts; give a key to see one."] * bool(more)


def shown_parts(roots: list[Part], most: int) -> tuple[list[Part], int]:
    """Some leaves, shared among the top parts so that a long vector hides nothing after it, and
    the number left out."""
    tops: list[Part] = []
    for root in roots:
        whole = root.numeric or root.is_vector or not root.children
        tops += [root] if whole else root.children.values()
    if len(roots) > 1 and is_nil(roots[0]):
        del tops[0]
    sizes = [_size(top) for top in tops]
    room = [0] * len(tops)
    turns = (at for turn in range(most) for at, size in enumerate(sizes[:most]) if size > turn)
    for at in islice(turns, most):
        room[at] += 1
    parts = [
        leaf for top, count in zip(tops, room, strict=True) for leaf in islice(top.leaves(), count)
    ]
    return [part for part in parts if not _is_repeated(part, parts)], sum(sizes) - len(parts)


def _is_repeated(part: Part, others: list[Part]) -> bool:
    """Whether a part is a value that a function closes over, and is also shown under its key."""

    def is_captured(each: Part) -> bool:
        return len(each.path) > 1 and type(each.path[-1]) is Symbol

    return (
        is_captured(part)
        and isinstance(part, SampledPart)
        and part.numeric
        and any(
            np.array_equal(part.numbers, other.numbers)
            for other in others
            if isinstance(other, SampledPart) and other.numeric and not is_captured(other)
        )
    )


def _size(part: Part) -> int:
    if isinstance(part, SampledPart):
        return sum(block.numbers[0].size if block.numeric else 1 for block in part.blocks())
    assert isinstance(part, MarginalPart)
    return len(part.marginals) if len(part.marginals) > 1 else len([*part.leaves()])


def discrete_table(part: Part, *, sampled: bool) -> list[tuple[Value, float]] | None:
    """A part's values, if a list of the likeliest says more than a histogram would."""
    if isinstance(part, SampledPart) and part.numeric:
        few = np.unique(part.numbers[:: len(part.numbers) // 1000 + 1])
        if len(few) > 2 * MOST_VALUES or (sampled and not all(map(_is_round, few.tolist()))):
            return None
    table = part.table()
    if table is None or (part.numeric and len(table) > 2 * MOST_VALUES):
        return None
    if part.numeric:
        return sorted(table, key=lambda row: row[0])
    return table if table[0][1] > 0.01 or len(table) < 1000 else None


def _is_round(number: float) -> bool:
    """Whether a number has few digits, as no draw of a continuous value does."""
    return type(number) is not float or f"{number:.7g}" == f"{number:.12g}"


def bin_edges(part: Part, low: float, high: float, bins: int) -> Array:
    """The edges of equal bins. For whole numbers, each bin holds equally many of them."""
    if low % 1 == high % 1 == part.quantile(np.array(0.5)) % 1 == 0 and high - low < 1e9:
        step = ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + step, step)
    return np.linspace(low, high, bins + 1)


def _numbers_row(part: Part, health: Diagnostics) -> Row:
    mean, sd = float(part.mean()), float(part.sd())
    least, low, high, most = part.quantile(_INTERVAL).tolist()
    found = health.of(part) if isinstance(part, SampledPart) else None
    scale = min(sd, high - low or sd) / (10 if health.sampled else 1000)
    figures = [figure(each, scale) for each in (mean, sd)]
    figures += (figure(each, 10 if low % 1 == high % 1 == 0 else scale) for each in (low, high))
    figures += [figure(found.error, found.error / 10), f"{found.ess:,.0f}"] if found else ["", ""]
    figures.append(f"{found.r_hat:.2f}" if found and found.r_hat else "")
    picture = ""
    if isfinite(most - least) and most - least > 1e-12 * abs(most):
        masses = part.masses(bin_edges(part, least, most, _BINS))
        levels = np.ceil(8 * masses / (masses.max() or 1) - 1e-9).astype(int)
        picture = "".join(" ▁▂▃▄▅▆▇█"[level] for level in levels)
    return _label(part), *figures, picture


def figure(number: float, step: float) -> str:
    """A number, with enough digits to show a change of `step`."""
    if not (isfinite(number) and 0 < step < np.inf) or number == 0:
        return f"{number:.10g}"
    places = -floor(log10(step))
    if places <= 7 and abs(number) < 1e9:
        return f"{number:z.{max(places, 0)}f}"
    return f"{number:.{min(max(floor(log10(abs(number))) + places, 1), 15)}e}"


def _bar_table(part: Part, table: list[tuple[Value, float]]) -> SummaryTable:
    shown = table if part.numeric else table[:MOST_VALUES]
    rows = [(abbreviate(plain_text(brief(value))), mass) for value, mass in shown]
    if rest := table[len(shown) :]:
        rows.append((f"({len(rest):,} others)", sum(mass for _, mass in rest)))
    top = max(mass for _, mass in rows)

    def bar(mass: float) -> str:
        whole, eighths = divmod(round(8 * _BAR * mass / top), 8)
        return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip()

    cells: list[Row] = [(name, _probability(mass), bar(mass)) for name, mass in rows]
    return SummaryTable((_label(part), "probability", ""), cells)


def _probability(mass: float) -> str:
    return f"{mass:.4f}" if mass >= 0.001 else f"{mass:.2e}"


def _in_brief(part: Part, table: list[tuple[Value, float]] | None) -> str:
    if table:
        likeliest = (
            f"{abbreviate(plain_text(brief(value)))} {mass:.2f}" for value, mass in table[:4]
        )
        return f"{_label(part)}: {', '.join(likeliest)}{', ...' * (len(table) > 4)}"
    if isinstance(part, SampledPart):
        example = part.column[int(part.weights.argmax())]
        return f"{_label(part)}: such as {abbreviate(plain_text(show(example, limit=4)), 70)}"
    return f"{_label(part)}: {plain_text(brief(part.distribution()))}"


def _label(part: Part) -> str:
    return abbreviate(part.name) + (f" (in {part.share:.0%})" if part.share < 1 - 1e-9 else "")


def abbreviate(text: str, most: int = _NAME) -> str:
    return text if len(text) <= most else f"{text[: most - 11]}…{text[-10:]}"


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _wrap_lines(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent="  ") for line in text.split("\n")
    )
