"""Integrating out the Gaussian variables that only one factor reads, such as a game's performances.

Each becomes noise on that factor's sum. This changes no answer, and leaves far fewer variables.
"""

from __future__ import annotations

import numpy as np

from ...graph.nodes import Store
from .affine_forms import VariableIndex
from .beliefs import Linear
from .exponential_families import GAUSSIAN, Ints
from .factor_construction import MessageFactor, forms_of
from .rules import Residual


def eliminate(factors: list[MessageFactor], variables: VariableIndex, kept: list[Store]) -> None:
    """Change the factors and renumber the variables, of which those in `kept` must stay."""
    pool = variables.pools[GAUSSIAN]
    forms = forms_of(factors)
    numbers = {form: number for number, form in enumerate(forms)}
    # For each variable, how many rows read it and the sum of their forms' numbers.
    uses, users, gone = (
        np.zeros(pool.size, int),
        np.zeros(pool.size, int),
        np.zeros(pool.size, bool),
    )

    def count(form: Linear, sign: int) -> None:
        np.add.at(uses, form.at[form.scale != 0], sign)
        np.add.at(users, form.at[form.scale != 0], sign * numbers[form])

    def change(form: Linear, new: Linear) -> None:
        count(form, -1)
        vars(form).update(vars(new))
        count(form, 1)

    for form in forms:
        count(form, 1)
    for choice in kept:
        if variables.families[choice] == GAUSSIAN:
            uses[variables.numbers[choice]] += 2
    for factor in reversed(factors):
        for place, (rule, cells) in enumerate(factor.parts):
            if factor.gates or not isinstance(rule, Residual) or rule.defines is None:
                continue
            user = users[rule.defines] - numbers[rule.form]
            single = (uses[rule.defines] == 2) & (user != numbers[rule.form])
            for number in np.unique(user[single]):
                change(forms[number], _substituted(forms[number], rule, single))
            gone[rule.defines[single]] = True
            change(rule.form, rule.form[~single])
            left = Residual(rule.form, rule.variance[~single])
            factor.parts[place] = left, cells[~single]
        factor.parts = [(rule, cells) for rule, cells in factor.parts if len(cells)]
    if gone.all():
        gone[0] = False
        factors.append(_standard(factors[0]))
    renumbered = np.maximum(np.cumsum(~gone) - 1, 0)
    for form in forms:
        form.at = renumbered[form.at]
    for choice, family in variables.families.items():
        if family == GAUSSIAN:
            if gone[variables.numbers[choice]].any():
                variables.eliminated.add(choice)
            variables.numbers[choice] = renumbered[variables.numbers[choice]]
    pool.size = int((~gone).sum())


def _substituted(form: Linear, prior: Residual, single: Ints) -> Linear:
    """Subtracting a variable's own residual from a sum leaves the variable's mean in its place."""
    assert prior.defines is not None
    residuals = Linear(
        prior.form.at, prior.form.scale, prior.form.offset, prior.form.noise + prior.variance
    )
    rows = np.minimum(prior.defines.searchsorted(form.at), len(single) - 1)
    scales = -form.scale * ((prior.defines[rows] == form.at) & single[rows])
    parts = [
        form,
        *(residuals[at] * scale for at, scale in zip(rows, scales, strict=True) if scale.any()),
    ]
    return Linear.total(parts)


def _standard(like: MessageFactor) -> MessageFactor:
    """A prior for the one variable that sums with no terms still point to."""
    form = Linear.of(np.zeros(1, int))
    return MessageFactor(like.site, [], np.zeros(1), [(Residual(form, np.ones(1)), np.arange(1))])
