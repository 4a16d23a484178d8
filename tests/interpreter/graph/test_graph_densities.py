"""A family's density as nodes is the density that the trace engine runs."""

import random

import numpy as np
import pytest

from lambeth.interpreter.graph.densities import log_density, support
from lambeth.interpreter.graph.evaluation import computer
from lambeth.interpreter.graph.from_python import translate
from lambeth.interpreter.graph.nodes import Recurrence, read
from lambeth.interpreter.graph.statements import ScalarLaw
from lambeth.stdlib.distributions import Scalar

NUMBERS = [-2.0, -0.5, 0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 7.0, np.inf]


@pytest.mark.parametrize("family", Scalar.__subclasses__(), ids=lambda family: family.name)
def test_a_family_means_the_same_as_nodes(family):
    stores = [Recurrence(float, ()) for _ in family.fields]
    drawn = Recurrence(bool if family.kind is bool else float, ())
    law = ScalarLaw(family, tuple(map(read, stores)))
    valid, density = translate(family.valid, *law.parameters), log_density(law, read(drawn))
    chance, compared = random.Random(1), 0
    for _ in range(200):
        parameters = chance.choices(NUMBERS, k=len(stores))
        x = chance.choice([True, False] if family.kind is bool else NUMBERS[:-1])
        value = computer(
            {}, dict(zip([drawn, *stores], map(np.array, [x, *parameters]), strict=True))
        )
        assert value(valid) == family.valid(*parameters)
        if value(valid):
            compared += 1
            assert value(density) == pytest.approx(family.density(x, *parameters), nan_ok=True)
            assert tuple(map(value, support(law))) == family(*parameters).bounds()
    assert compared > 10
