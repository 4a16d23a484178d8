"""A seed's model: one of the kinds, in one of several styles, with its answer by quadrature."""

import re
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp
from trial_kinds import KINDS, Design, normal, pick, readings, tidy, vector
from trial_quadrature import Integral

OPEN_ENDED_SHARE = 0.25

LOOPS = (
    "(doseq [[i y] (map-indexed vector {ys})] (observe {law} y))",
    "(dotimes [i (count {ys})] (observe {law} (nth {ys} i)))",
    "(loop [i 0 left {ys}]\n      (when (seq left) (observe {law} (first left)) (recur (inc i) (rest left))))",  # noqa: E501
    "(let [see (fn [i y] (observe {law} y))] (mapv see (range (count {ys})) {ys}))",
    "(reduce (fn [i y] (observe {law} y) (inc i)) 0 {ys})",
)
WALKS = (
    (
        "(defm walk [sd] (if (sample (flip 0.5)) 0.0 (+ (sample (normal 0 sd)) (walk sd))))",
        stats.geom(0.5, loc=-1),
    ),
    (
        "(defm walk [sd] (reduce + 0.0 (repeatedly (sample (poisson 2)) #(sample (normal 0 sd)))))",
        stats.poisson(2),
    ),
)
"""Sums of a random number of normal steps, each with the distribution of that number."""

CHOICE = re.compile(r"<<([^|]*?)(?:\|(.*?))?>>")
PROPOSALS = """
(defm propose [prior proposal]
  (let [value (sample proposal)]
    (factor (- (observe* prior value) (observe* proposal value)))
    value))
(defm propose-x [prior]
  (let [[low high share] (nth panels (sample panel-index))]
    (factor (- (log share)))
    (propose prior (uniform-continuous low high))))
"""


class TrialModel(NamedTuple):
    kind: str
    open_ended: bool
    template: str
    design: Design
    answer: Integral

    def program(self):
        """The text that defines the query `model`."""
        return CHOICE.sub(r"(sample \1)", self.template)

    def guided_program(self):
        """The same model with proposals near its posterior, for importance sampling."""
        shares, edges = self.answer.panel_shares(), self.answer.edges
        kept = shares > 1e-9
        panels = np.column_stack([edges[:-1], edges[1:], shares])[kept].tolist()
        query = CHOICE.sub(
            lambda found: (
                f"(propose {found[1]} {found[2]})" if found[2] else f"(propose-x {found[1]})"
            ),
            self.template,
        )
        return (
            f"(def panels {vector(map(vector, panels))})"
            f"(def panel-index (discrete (mapv last panels))) {PROPOSALS} {query}"
        )


def kind_of(seed):
    return [*KINDS][seed % len(KINDS)]


def generate_model(seed):
    rng, kind = np.random.default_rng(seed), kind_of(seed)
    make_design, open_ended = pick(rng, *KINDS[kind]), rng.random() < OPEN_ENDED_SHARE
    while True:
        design, definitions = make_design(rng), []
        if open_ended:
            design, walk = add_walk(rng, design)
            definitions.append(walk)
        answer = integrate(design)
        if answer.sd > 1e-9 * abs(answer.mean):
            template = write_query(rng, design, definitions)
            return TrialModel(kind, open_ended, template, design, answer)


def integrate(design, **resolution):
    return Integral(design.arms, design.support, design.landmarks, **resolution)


def add_walk(rng, design):
    """One more reading of x, blurred by a walk of unbounded length, which leaves it no graph."""
    low, middle, high = integrate(design).quantiles_of_x([0.001, 0.5, 0.999])
    sd = tidy(high - low) or 1.0
    [y], (definition, steps) = readings([rng.normal(middle, sd)], sd), pick(rng, *WALKS)
    counts = np.arange(30)

    def log_likelihood(x):
        blurred = normal(y, x[..., None], sd * np.sqrt(1 + counts))
        return logsumexp(steps.logpmf(counts) + blurred, axis=-1)

    arms = [
        arm._replace(log_joint=lambda x, arm=arm: arm.log_joint(x) + log_likelihood(x))
        for arm in design.arms
    ]
    data = [*design.data, (f"(normal (+ x (walk {sd})) {sd})", [y])]
    return design._replace(arms=arms, data=data), definition


def write_query(rng, design, definitions):
    statements = []
    for law, items in design.data:
        ys = vector(items)
        if len(items) == 1 and not re.search(r"\bi\b", law):
            statements.append(f"(observe {law} {ys[1:-1]})")
            continue
        if rng.random() < 0.6:
            definitions = [*definitions, f"(def data-{len(statements)} {ys})"]
            ys = f"data-{len(statements)}"
        statements.append(pick(rng, *LOOPS).format(law=law, ys=ys))
    body = "\n    ".join([f"(let [{design.bindings}]", *statements, f"{design.result})"])
    query = pick(
        rng,
        f"(defquery model []\n  {body})",
        f"(defquery model []\n  {body})",
        f"(defm simulate []\n  {body})\n(defquery model [] (simulate))",
    )
    return "\n".join([*definitions, query])
