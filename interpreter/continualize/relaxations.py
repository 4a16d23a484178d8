"""What stands in for each discrete distribution, and for each test of a relaxed value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from .source_edits import Edit, FormSpan
from .source_program import SourceProgram

RUNTIME, CORE = "anglican.runtime", "clojure.core"
_IN_CORE = ("defn", "let", "if", "max", "+", "-", "*", "/", "<")


class Relaxation(NamedTuple):
    """A function that the new program defines. `{beta}` in its body is the smoothing width."""

    name: str
    doc: str
    parameters: str
    body: str

    def definition(self, program: SourceProgram, beta: float) -> str:
        def resolved(match: re.Match[str]) -> str:
            return program.builtin(match[0], CORE if match[0] in _IN_CORE else RUNTIME)

        text = f"(defn NAME\n  DOC\n  [{self.parameters}]\n  {self.body.format(beta=beta)})"
        text = re.sub(r"(?<=\()[^\s()]+", resolved, text)
        return text.replace("NAME", program.unused(self.name)).replace("DOC", f'"{self.doc}"')


GAUSSIAN = {
    "poisson": Relaxation(
        "relaxed-poisson",
        "A normal with a Poisson's mean and variance, smoothed.",
        "rate",
        "(normal rate (sqrt (+ rate (* {beta} {beta}))))",
    ),
    "binomial": Relaxation(
        "relaxed-binomial",
        "A normal with a binomial's mean and variance, smoothed.",
        "n p",
        "(normal (* n p) (sqrt (+ (* n p (- 1 p)) (* {beta} {beta}))))",
    ),
    "uniform-discrete": Relaxation(
        "relaxed-uniform",
        "The numbers that round to those of a discrete uniform.",
        "low high",
        "(uniform-continuous (- low 0.5) (- high 0.5))",
    ),
    "dirac": Relaxation("relaxed-dirac", "A point mass, smoothed.", "x", "(normal x {beta})"),
}
"""For observations, and for choices whose value may be any number."""

# Each `max` keeps the parameters valid where the original has only one value.
SUPPORTED = {
    "poisson": Relaxation(
        "positive-poisson",
        "A gamma with a Poisson's mean and variance.",
        "rate",
        "(gamma (max rate 0.01) 1)",
    ),
    "binomial": Relaxation(
        "bounded-binomial",
        "A beta from 0 to n with a binomial's mean and variance.",
        "n p",
        "(let [size (max (- n 1) 1)]\n"
        "    (affine (beta (max (* size p) 0.01) (max (* size (- 1 p)) 0.01)) 0 (max n 0.01)))",
    ),
    "uniform-discrete": Relaxation(
        "bounded-uniform",
        "The numbers from the least to the greatest of a discrete uniform.",
        "low high",
        "(uniform-continuous low (max (- high 1) (+ low 0.01)))",
    ),
    "geometric": Relaxation(
        "positive-geometric",
        "A gamma with a geometric's mean and variance.",
        "p",
        "(gamma (max (- 1 p) 0.01) p)",
    ),
    "negative-binomial": Relaxation(
        "positive-negative-binomial",
        "A gamma with a negative binomial's mean and variance.",
        "n p",
        "(gamma (max (* n (- 1 p)) 0.01) p)",
    ),
    "dirac": Relaxation(
        "positive-dirac",
        "A point mass, smoothed so that it does not become negative.",
        "x",
        "(let [size (/ (max x {beta}) {beta})]\n"
        "    (if (< x 0) (normal x {beta}) (gamma (* size size) (/ size {beta}))))",
    ),
}
"""For choices whose value must stay in its support, and those that no normal is near."""

COINS = ("flip", "bernoulli", "bernoulli-logit")


def coin_edits(program: SourceProgram, sample: FormSpan) -> list[Edit]:
    """`(sample (flip p))` as `(< (sample (uniform-continuous 0 1)) p)`, which is exact."""
    coin = sample.parts[-1]
    opening, closing = f"{program.builtin('<', CORE, inline=True)} (", ""
    uniform = f"{program.builtin('uniform-continuous', RUNTIME, inline=True)} 0 1))"
    if coin.head != "flip":
        opening, closing = f"if ({opening}", " 1 0)"
    if coin.head == "bernoulli-logit":
        uniform += f" ({program.builtin('inv-logit', RUNTIME, inline=True)}"
        closing = f"){closing}"
    closer = Edit(sample.position.document, sample.end - 1, sample.end, closing)
    return [sample.parts[0].before(opening), coin.parts[0].replaced(uniform), closer]


EQUALITIES = ("=", "==", "not=", "zero?")
CONTINUITY = {"<": -0.5, "<=": 0.5, ">": 0.5, ">=": -0.5, "pos?": 0.5, "neg?": -0.5}
"""The textbook's offset to the right side of a test, in steps between its values."""

_FURTHEST = 5.0

Offset = float | str
"""A number, or the text of a form that gives one."""


@dataclass
class Comparison:
    """A test of relaxed values. `textbook` has a first guess at each of its offsets, and `scale`
    is the step between the original's values."""

    span: FormSpan
    textbook: tuple[float, ...]
    scale: float

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """In units of `scale`. An interval must still hold the value that it stands for."""
        if self.span.head in EQUALITIES:
            return [(-_FURTHEST, 0.0), (0.0, _FURTHEST)]
        return [(-_FURTHEST, _FURTHEST)] * len(self.textbook)

    def edits(self, program: SourceProgram, offsets: Sequence[Offset]) -> list[Edit]:
        """An equality as an interval, or a threshold with its ends moved."""
        name, (head, first, *others) = self.span.head, self.span.parts
        last = others[-1] if others else first
        core = partial(program.builtin, namespace=CORE, inline=True)
        if name in EQUALITIES:
            opening = f"{core('not')} ({core('<')}" if name == "not=" else core("<")
            closing = ")" if name == "not=" else ""
            low, high = offsets
            if not others:
                return [head.replaced(f"{opening} {low}"), last.after(f" {high}")]
            if ends := _moved(last, *offsets):
                return [head.replaced(f"{opening} {ends[0]}"), last.replaced(ends[1] + closing)]
            return [
                head.replaced(f"{opening} {low} ({core('-')}"),
                last.after(f") {high}{closing}"),
            ]
        if not others:
            operator = core(">" if name == "pos?" else "<")
            return [head.replaced(operator), last.after(f" {offsets[0]}")] if offsets[0] else []
        edits: list[Edit] = []
        for side, offset in zip((first, last)[-len(offsets) :], offsets, strict=True):
            if offset and (ends := _moved(side, offset)):
                edits.append(side.replaced(ends[0]))
            elif offset:
                edits += side.before(f"({core('+')} "), side.after(f" {offset})")
        return edits


def _moved(side: FormSpan, *offsets: Offset) -> list[str]:
    """A literal plus each offset, if those sums can be written as numbers."""
    if type(side.form) not in (int, float) or not abs(side.form) < 1e9:
        return []
    return [
        repr(float(f"{side.form + each:.14g}")) for each in offsets if not isinstance(each, str)
    ]
