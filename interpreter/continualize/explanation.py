"""What the user is told of a plan and its fit: warnings, commented source and a picture."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...stdlib.errors import LambethError, Position
from .forward_simulation import Quantity
from .offset_fitting import FittedCorrection
from .planning import MARKED, RelaxationPlan

if TYPE_CHECKING:
    from ...stdlib.plots import Plot

LARGE_DISTANCE = 0.1
_PANELS = 4
_BINS = 60


def cautions(plan: RelaxationPlan, fit: FittedCorrection) -> Iterator[str]:
    """Warnings about a fit. An observation that stays discrete stops no algorithm, so gets none."""
    choices = {each.site.position for each in plan.flow.graph.choices}
    for position, why in plan.left.items():
        if why != MARKED and position in choices:
            yield f"{position}: this is left discrete, since it {why}"
    if not fit.measured:
        yield "a prior cannot be drawn from, so the approximation is not fitted or measured"
    distance, label = max(
        ((each[1], key.label) for key, each in fit.distances.items()), default=(0, "")
    )
    if distance > LARGE_DISTANCE:
        yield (
            f"{plan.program.name} is continualized poorly: its {label} is {distance:.2f} sds from "
            "the original's; mark small counts with const"
        )


def source(plan: RelaxationPlan, fit: FittedCorrection) -> str:
    lines = "\n".join(_comments(plan, fit)).split("\n")
    header = "".join(f";; {line}".rstrip() + "\n" for line in lines)
    return f"{header}\n{plan.program.source(plan.helpers, plan.edits(fit.offsets))}"


def _comments(plan: RelaxationPlan, fit: FittedCorrection) -> Iterator[str]:
    spans, edits, offsets = plan.program.spans, plan.edits(fit.offsets), iter(fit.offsets)

    def change(at: Position) -> str:
        return f"line {at.line}: {spans[at].quoted()} => {spans[at].quoted(edits)}"

    sections = {
        "Replaced": [
            change(at) for at in sorted([*plan.replaced, *plan.coins], key=lambda at: at[1:])
        ],
        "Tests of relaxed values, and their offsets": [
            change(each.span.position) + "".join(f", {next(offsets):+g}" for _ in each.textbook)
            for each in plan.comparisons
        ],
        "Left discrete": [
            f"{at}: {spans[at].quoted() if at in spans else 'this'} {why}"
            for at, why in plan.left.items()
        ],
        "Wasserstein distance from the original, in its sds": [
            f"{key.label}: {before:.3f} before correction, {after:.3f} after"
            for key, (before, after) in fit.distances.items()
        ],
    }
    yield f"{plan.program.name}, continualized with beta {plan.beta}. It is an approximation."
    if not sections["Replaced"]:
        yield "Nothing was replaced."
    yield from (
        f"\n{title}:\n  " + "\n  ".join(lines) for title, lines in sections.items() if lines
    )


def plot(plan: RelaxationPlan, fit: FittedCorrection) -> Plot:
    from ...stdlib import plots

    def panel(key: Quantity) -> Plot:
        draws = [each[np.isfinite(each)] for each in fit.draws[key]]
        low, high = np.quantile(np.concatenate(draws), [0.001, 0.999])
        edges = np.linspace(low, max(high, low + 1e-6), _BINS)
        if (draws[0] % 1 == 0).all():
            step = np.ceil((high - low + 1) / _BINS)
            edges = np.arange(round(low) - 0.5, high + step, step)
        centres, runs = (edges[1:] + edges[:-1]) / 2, len(fit.draws[key][0])
        original, textbook, corrected = (np.histogram(each, edges)[0] / runs for each in draws)
        before, after = fit.distances[key]
        lines = plots.compose(
            plots.line(centres, original, label="original", color="silver", thickness=7),
            plots.line(centres, textbook, label=f"textbook ({before:.3f})", color=plots.PALETTE[1]),
            plots.line(
                centres, corrected, label=f"corrected ({after:.3f})", color=plots.PALETTE[0]
            ),
        )
        return plots.apply_style(lines, x_title=key.label, y_title="share of runs")

    if not fit.distances:
        raise LambethError("there is nothing to plot, since no draw differs from the original's")
    worst = sorted(fit.distances, key=fit.distances.__getitem__, reverse=True)[:_PANELS]
    title = f"{plan.program.name}: forward draws, and distances in sds"
    return plots.grid(map(panel, worst), title=title)
