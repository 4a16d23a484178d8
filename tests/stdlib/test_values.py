"""Persistent collections, against Python's own as the model."""

import pickle
import random
from functools import reduce

import numpy as np
import pytest

from lambeth.stdlib.errors import LambethError
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import Map, Vector, equal, lazily, list_of, map_of, ratio, set_of, show
from lambeth.stdlib.weights import Weight


@pytest.mark.parametrize("seed", range(4))
def test_every_version_of_a_vector_keeps_its_items(seed):
    rng = random.Random(seed)
    start = list(range(rng.choice([0, 31, 1056, 1100])))
    versions = [(Vector(tuple(start)), start)]
    for step in range(3000):
        vector, model = versions[-1] if rng.random() < 0.98 else rng.choice(versions)
        action = rng.random()
        if action < (0.6 if seed % 2 else 0.3) or not model:
            versions.append((vector.conj(step), [*model, step]))
        elif action < 0.8:
            versions.append((vector.pop(), model[:-1]))
        else:
            index = rng.randrange(len(model))
            versions.append(
                (vector.assoc(index, -step), [*model[:index], -step, *model[index + 1 :]])
            )
    for vector, model in versions[::25]:
        assert list(vector) == [vector[index] for index in range(len(vector))] == model


@pytest.mark.parametrize("seed", range(4))
def test_every_version_of_a_map_keeps_its_entries(seed):
    rng = random.Random(seed)
    versions = [(Map({}), {})]
    for step in range(2500):
        table, model = versions[-1] if rng.random() < 0.99 else rng.choice(versions)
        key = rng.randrange(40 * 10 ** (seed % 2) + 5)
        if rng.random() < (0.75 if step % 1000 < 600 else 0.2):
            versions.append((table.assoc(key, step), {**model, key: step}))
        else:
            versions.append((table.dissoc(key), {k: v for k, v in model.items() if k != key}))
    for table, model in versions[::25]:
        assert len(table) == len(model)
        assert list(table.items()) == list(model.items())
        assert all(table.lookup(key) == model.get(key) for key in range(405))


def test_equal_sequences_hash_alike():
    rows = Vector((Vector((1.0, 2.0)), Vector((3.0, 4.0))))
    grown = reduce(Vector.conj, range(70), Vector())
    for group in [
        (rows, list_of(map(lazily, rows)), Vector(tuple(np.array([[1.0, 2.0], [3.0, 4.0]])))),
        (grown, Vector(tuple(range(70))), lazily(range(70))),
    ]:
        assert len(set_of(group)) == 1


def test_true_one_and_one_point_zero_are_three_keys():
    assert len(set_of([True, 1, 1.0, Vector((1,)), Vector((1.0,)), list_of([1])])) == 5
    assert show(map_of([(True, 1), (1, 2), (1.0, 3)])) == "{true 1, 1 2, 1.0 3}"


def test_ratios_that_come_out_whole_are_integers():
    assert equal(ratio(1, 2) + ratio(1, 2), 1)
    assert show(1 - ratio(1, 3)) == "2/3"


def test_a_lazy_sequence_that_failed_does_not_pass_for_a_shorter_one():
    def items():
        yield 1
        raise KeyboardInterrupt

    sequence = lazily(items())
    with pytest.raises(KeyboardInterrupt):
        list(sequence)
    with pytest.raises(LambethError, match="interrupted"):
        list(sequence)


def test_a_pickled_source_goes_on_where_it_was():
    source = Source(1)
    for _ in range(50):
        source.uniform(), source.normal()
    copy = pickle.loads(pickle.dumps(source))
    assert [(copy.normal(), copy.uniform()) for _ in range(500)] == [
        (source.normal(), source.uniform()) for _ in range(500)
    ]


def test_a_point_mass_outweighs_any_density():
    assert Weight(1, -50.0) > 700.0 > -Weight(1, -50.0)
    assert Weight(1, -2.0) - Weight(1, -3.0) == 1.0
    assert Weight(2, 0.0) + float("-inf") == float("-inf")
