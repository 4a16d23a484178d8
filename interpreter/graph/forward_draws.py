"""How to draw from any law, given samplers for the scalar families and for `DiscreteLaw`."""

from __future__ import annotations

from ...stdlib.distributions import Scalar
from ...stdlib.distributions.array_operations import Term
from ...stdlib.distributions.continuous import Normal, UniformContinuous
from ...stdlib.distributions.positive import Gamma
from ...stdlib.distributions.sampling import refuse_improper
from ...stdlib.errors import Unsupported
from ...stdlib.numeric import TINY
from ..syntax.core_tree import Site
from . import linear_algebra
from .densities import kind_of, new_choice
from .node_arrays import NodeArrays, Tensor, arguments_of, as_tensor
from .nodes import TRUE, Axis, Node, Operand, Recurrence, apply, index, read, real, select
from .rewrite import NodeArray, pick, replacement, vector
from .statements import (
    AffineLaw,
    ArrayLaw,
    CensoredLaw,
    Choice,
    DefdistBody,
    DefdistLaw,
    DiscreteLaw,
    Law,
    MixtureLaw,
    Plate,
    Recipe,
    ScalarLaw,
    Statement,
    rewritten,
)


def recipe(law: Law, site: Site) -> Recipe:
    """How to draw from any law by drawing from `ScalarLaw`, `DiscreteLaw` and `Truncated` ones."""
    draws = _RecipeBuilder(site)
    if isinstance(law, ArrayLaw):
        if not law.family.proper:
            refuse_improper()
        point = law.family.draw(draws, law.size, *arguments_of(law))
        value = law.family.domain.value(draws, point).array
    else:
        value = draws.scalar(law)
    return Recipe(tuple(draws.steps), value)


class _RecipeBuilder(NodeArrays):
    """Collects the statements that make each draw."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.steps: list[Statement] = []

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
            case CensoredLaw(base, low, high):
                moved = apply("min", apply("max", self.scalar(base, guard), low), high)
                return apply("int", moved) if kind_of(base) is int else moved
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

    def draw(self, family: type[Scalar], *parameters: Term) -> Term:
        arrays = [as_tensor(each).array for each in parameters]
        axes = tuple(map(Axis, max(each.shape for each in arrays)))
        law = _scalar_law(family, *(x.at(*map(index, axes[: len(x.axes)])) for x in arrays))
        choice = new_choice(self.site, TRUE, law, axes)
        self.steps.append(Plate(self.site.position, axes[0], (choice,)) if axes else choice)
        return Tensor(linear_algebra.array_of(choice.shape, lambda *at: read(choice, *at)))

    def normals(self, size: int) -> Term:
        return self.draw(Normal, NodeArray(real(0.0), (Axis(size),)), 1.0)

    def gamma_shares(self, shapes: Term) -> Term:
        alpha = shapes.array
        axis = Axis(alpha.shape[0])
        place = index(axis)
        larger, shrink = (
            Choice(self.site, TRUE, law, float, (axis,))
            for law in (
                _scalar_law(Gamma, alpha.at(place) + 1.0, 1.0),
                _scalar_law(UniformContinuous, 0, 1),
            )
        )
        log_draw = apply("log", larger.entry) + apply("log", shrink.entry) / alpha.at(place)
        top = Recurrence(float, (axis,))
        top.step = select(place.equals(0), log_draw, apply("max", read(top, place - 1), log_draw))
        self.steps.append(Plate(self.site.position, axis, (larger, shrink), (top,), True))
        draws = NodeArray(apply("exp", log_draw - read(top, axis.size - 1)), (axis,))
        return Tensor(NodeArray(apply("max", draws.element / draws.total(), TINY), (axis,)))


def _scalar_law(family: type, *parameters: Operand) -> ScalarLaw:
    return ScalarLaw(family, tuple(map(real, parameters)))
