"""How to draw from any law, given samplers for the scalar families and for `DiscreteLaw`."""

from __future__ import annotations

from ...stdlib.distributions.continuous import Normal, UniformContinuous
from ...stdlib.distributions.positive import Gamma
from ...stdlib.errors import Unsupported
from ...stdlib.numeric import TINY
from ..syntax.core_tree import Site
from . import linear_algebra
from .densities import new_choice
from .nodes import TRUE, Axis, Node, Operand, Recurrence, apply, index, read, real, select
from .rewrite import NodeArray, pick, replacement, vector
from .statements import (
    AffineLaw,
    Choice,
    DefdistBody,
    DefdistLaw,
    DirichletLaw,
    DiscreteLaw,
    Law,
    Lkj,
    MixtureLaw,
    MultivariateNormalLaw,
    Plate,
    Quantity,
    Recipe,
    ScalarLaw,
    Statement,
    WishartLaw,
    rewritten,
)


def recipe(law: Law, site: Site) -> Recipe:
    """How to draw from any law by drawing from `ScalarLaw`, `DiscreteLaw` and `Truncated` ones."""
    draws = _Draws(site)
    value = draws.draw(law, TRUE)
    return Recipe(tuple(draws.steps), value)


class _Draws:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.steps: list[Statement] = []

    def draw(self, law: Law, guard: Node) -> Quantity:
        match law:
            case DirichletLaw(alpha):
                return self.simplex(alpha)
            case MultivariateNormalLaw(mean, covariance):
                axis = Axis(mean.shape[0])
                noise = Choice(self.site, TRUE, _family(Normal, 0.0, 1.0), float, (axis,))
                self.steps.append(Plate(self.site.position, axis, (noise,)))
                return linear_algebra.array_of(
                    mean.shape,
                    lambda row: (
                        mean.at(row)
                        + linear_algebra.lower_times(
                            covariance.lower, lambda k: read(noise, k), row
                        )
                    ),
                )
            case WishartLaw(degrees, scale):
                lower = linear_algebra.rows_of(scale.lower)
                root = self.bartlett([degrees - place for place in range(len(lower))])
                columns = [[each[at] for each in root[at:]] for at in range(len(root))]
                dot = linear_algebra.dot
                return linear_algebra.gram([
                    [dot(lower[row][at : row + 1], columns[at]) for at in range(row + 1)]
                    for row in range(len(root))
                ])  # fmt: skip
            case Lkj(size, eta):
                # The correlations of a Wishart matrix with 2 eta + size - 1 degrees of freedom.
                root = self.bartlett([2.0 * eta + (size - 1.0 - place) for place in range(size)])
                lengths = [apply("sqrt", linear_algebra.dot(row, row)) for row in root]
                return linear_algebra.gram(
                    [[x / n for x in row] for row, n in zip(root, lengths, strict=True)]
                )
        return self.scalar(law, guard)

    def scalar(self, law: Law, guard: Node = TRUE) -> Node:
        match law:
            case MixtureLaw(weights, parts):
                part = self.scalar(DiscreteLaw(vector(weights)), guard)
                draws = [
                    self.scalar(each, guard & part.equals(at)) for at, each in enumerate(parts)
                ]
                return pick(part, draws)
            case AffineLaw(base, shift, scale):
                return shift + scale * self.scalar(base, guard)
            case DefdistLaw(definition, parameters):
                return self.custom(definition, parameters, guard)
        self.steps.append(choice := new_choice(self.site, guard, law))
        return choice.entry

    def custom(self, definition: DefdistBody, parameters: tuple[Node, ...], guard: Node) -> Node:
        if definition.recipe is None:
            message = f"{definition.name} has no sample* method; use :nuts or :advi"
            raise Unsupported(message, self.site.position)
        known = dict(zip(definition.slots, parameters, strict=True))
        for step in definition.recipe.steps:
            assert isinstance(step, Choice)
            given = replacement(known)
            known[step.entry] = self.scalar(rewritten(step.law, given), guard & given(step.guard))
        assert isinstance(definition.recipe.value, Node)
        return replacement(known)(definition.recipe.value)

    def bartlett(self, degrees: list[Node]) -> linear_algebra.Rows:
        return [
            [self.scalar(_family(Normal, 0.0, 1.0)) for _ in range(place)]
            + [apply("sqrt", self.scalar(_family(Gamma, 0.5 * each, 0.5)))]
            for place, each in enumerate(degrees)
        ]

    def simplex(self, alpha: NodeArray) -> NodeArray:
        """Gamma draws over their sum, in logs, since those of a tiny shape all underflow."""
        axis = Axis(alpha.shape[0])
        place = index(axis)
        larger, shrink = (
            Choice(self.site, TRUE, law, float, (axis,))
            for law in (
                _family(Gamma, alpha.at(place) + 1.0, 1.0),
                _family(UniformContinuous, 0, 1),
            )
        )
        log_draw = apply("log", larger.entry) + apply("log", shrink.entry) / alpha.at(place)
        top = Recurrence(float, (axis,))
        top.step = select(place.equals(0), log_draw, apply("max", read(top, place - 1), log_draw))
        self.steps.append(Plate(self.site.position, axis, (larger, shrink), (top,), True))
        draws = NodeArray(apply("exp", log_draw - read(top, axis.size - 1)), (axis,))
        return NodeArray(apply("max", draws.element / draws.total(), TINY), (axis,))


def _family(family: type, *parameters: Operand) -> ScalarLaw:
    return ScalarLaw(family, tuple(map(real, parameters)))
