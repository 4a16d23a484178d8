"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, and model comparison.

They follow Vehtari, Gelman and Gabry (2017). The weights of models are those of stacking (Yao,
Vehtari, Simpson and Gelman, 2018).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, log10, nan, sqrt

import numpy as np

from ...stdlib.data import plain_text
from ...stdlib.errors import LambethError
from ...stdlib.values import Map, Value, keyword_map, map_of, vector_of
from ...stdlib.weights import log_total
from .diagnostics import Diagnostics
from .ess_and_rhat import HEAVY_TAIL, fit_pareto
from .exports import EqualDraws, Pointwise
from .result_parts import Array
from .summary import Report, Summary, SummaryTable

_FEWEST_DRAWS = 25
_MOST_LISTED = 10
_STACKING_STEPS = 20_000


def smooth_log_weights(logs: Array, efficiency: float) -> tuple[Array, float]:
    """Normalised log weights whose tail is replaced by a generalised Pareto's, and its shape.

    `efficiency` is the draws' effective number over their number. The shape is NaN if the greatest
    weight repeats so often that the weights are plainly bounded.
    """
    size = max(int(min(len(logs) / 5, 3 * sqrt(len(logs) / efficiency))), 5)
    logs = logs - logs.max()
    top = np.argpartition(logs, -size - 1)[-size - 1 :]
    cutoff, *tail = top[logs[top].argsort()]
    excess = np.exp(logs[tail]) - np.exp(logs[cutoff])
    if logs[tail[-size // 2]] > -1e-9:
        shape = nan
    elif excess[(size + 2) // 4 - 1] > 1e-300:
        shape, scale = fit_pareto(excess)
        quantiles = scale * np.expm1(-shape * np.log1p(-(np.arange(size) + 0.5) / size)) / shape
        logs[tail] = np.minimum(np.log(quantiles + np.exp(logs[cutoff])), 0)
    else:
        shape = inf
    return logs - log_total(logs), shape


def _standard_error(terms: Array) -> float:
    return sqrt(len(terms) * terms.var())


class LeaveOneOut(Report):
    """`elpd` estimates the sum of each observation's log density given all the others, and `p_loo`
    the effective number of parameters. `pointwise` and `pareto_k` are by observation."""

    def __init__(self, fitted: Diagnostics, found: Pointwise, name: str | None) -> None:
        variable = found.variable(name)
        table = EqualDraws(fitted, found.answer).flat(variable.log_likelihood)
        if len(table) < _FEWEST_DRAWS:
            raise LambethError(f"loo needs at least {_FEWEST_DRAWS} draws, not {len(table)}")
        self.observed = variable.observed
        self.efficiency = min((fitted.ess or inf) / len(table), 1.0)
        self.pointwise, self.pareto_k = np.empty((2, table.shape[1]))
        within = 0.0
        for at, column in enumerate(map(np.ascontiguousarray, table.T)):
            logs, self.pareto_k[at] = smooth_log_weights(-column, self.efficiency)
            self.pointwise[at] = log_total(logs + column)
            within += log_total(column) - np.log(len(column))
        self.elpd, self.se = float(self.pointwise.sum()), _standard_error(self.pointwise)
        self.p_loo = float(within - self.elpd)
        self.warnings = [
            *self._doubts(min(1 - 1 / log10(len(table)), HEAVY_TAIL)),
            *(f"The fit is in doubt. {each}" for each in fitted.warnings),
        ]
        heading = f"Leave-one-out over {table.shape[1]:,} observations, from {len(table):,} draws"
        row = ("", f"{self.elpd:.1f}", f"{self.se:.1f}", f"{self.p_loo:.1f}", self.worst_k, "")
        estimates = SummaryTable(("", "elpd", "se", "p-loo", "worst k", ""), [row])
        super().__init__(Summary([heading, estimates, *_warning_lines(self.warnings)]))

    @property
    def worst_k(self) -> str:
        return "" if np.isnan(self.pareto_k).all() else f"{np.nanmax(self.pareto_k):.2f}"

    def _doubts(self, limit: float) -> list[str]:
        bad = np.flatnonzero(self.pareto_k > limit).tolist()
        listed = ", ".join(map(str, bad[:_MOST_LISTED])) + ", ..." * (len(bad) > _MOST_LISTED)
        message = (
            f"Pareto k is above {limit:.2g} for {len(bad):,} of the observations (at {listed}), so "
            "their estimates are unreliable and likely too high. Fit the model again without each."
        )
        return [message] if bad else []

    def lookup(self, key: Value, default: Value = None) -> Value:
        return keyword_map(
            elpd=self.elpd,
            se=self.se,
            p_loo=self.p_loo,
            pointwise=vector_of(self.pointwise.tolist()),
            pareto_k=vector_of(self.pareto_k.tolist()),
            warnings=vector_of(self.warnings),
        ).lookup(key, default)


def _warning_lines(messages: list[str]) -> list[str]:
    return [f"Warning: {plain_text(each)}" for each in messages]


@dataclass(frozen=True)
class RankedModel:
    """`difference` is its elpd less the best model's, and `difference_se` the error of that."""

    elpd: float
    se: float
    p_loo: float
    difference: float
    difference_se: float
    weight: float


class ModelComparison(Report):
    """`models` has each model by its name, best first. So has the comparison itself."""

    def __init__(self, scores: Mapping[Value, LeaveOneOut]) -> None:
        names = sorted(scores, key=lambda name: -scores[name].elpd)
        ranked = [scores[name] for name in names]
        if len(counts := {len(each.pointwise) for each in ranked}) != 1:
            listed = " and ".join(map(str, sorted(counts))) or "no"
            raise LambethError(f"models must observe the same data, but have {listed} observations")
        best, table = ranked[0], np.column_stack([each.pointwise for each in ranked])
        self.models: dict[Value, RankedModel] = {}
        self.warnings: list[str] = []
        rows: list[tuple[str, ...]] = []
        for name, each, weight in zip(
            names, ranked, _stacking_weights(table).tolist(), strict=True
        ):
            gap = each.elpd - best.elpd, _standard_error(each.pointwise - best.pointwise)
            self.models[name] = RankedModel(each.elpd, each.se, each.p_loo, *gap, weight)
            figures = (f"{x:.1f}" for x in (each.elpd, each.se, each.p_loo, *gap))
            rows.append((plain_text(name), *figures, f"{weight:.2f}", each.worst_k, ""))
            doubts = [*each.warnings, *_other_data(each, best, plain_text(names[0]))]
            self.warnings += (f"For {plain_text(name)}: {message}" for message in doubts)
        header = ("", "elpd", "se", "p-loo", "difference", "its se", "weight", "worst k", "")
        super().__init__(Summary([SummaryTable(header, rows), *_warning_lines(self.warnings)]))

    def __getitem__(self, name: Value) -> RankedModel:
        return self.models[name]

    def lookup(self, key: Value, default: Value = None) -> Value:
        found: Map = map_of((name, keyword_map(**vars(each))) for name, each in self.models.items())
        return found.lookup(key, default)


def _other_data(one: LeaveOneOut, best: LeaveOneOut, name: str) -> list[str]:
    if one.observed is None or best.observed is None:
        return []
    if one.observed.shape == best.observed.shape and np.allclose(one.observed, best.observed):
        return []
    return [
        f"It observes other values than {name} does, or in another order, so the two may not be "
        "comparable. To model the log of y, observe y itself with log-normal."
    ]


def _stacking_weights(pointwise: Array) -> Array:
    """The mixture of the models' predictions that scores best, by expectation-maximisation."""
    densities = np.exp(pointwise - pointwise.max(axis=1, keepdims=True))
    weights = np.full(pointwise.shape[1], 1 / pointwise.shape[1])
    for _ in range(_STACKING_STEPS):
        growth = (1 / (densities @ weights)) @ densities / len(densities)
        weights *= growth
        if growth.max() < 1 + 1e-8:
            break
    return weights
