"""CPU seconds to diagnose and to summarise large posteriors, beside ArviZ's summary."""

import time
import warnings

import numpy as np

from lambeth import Posterior
from lambeth.interpreter.results.answers import Answer
from lambeth.interpreter.results.draws import Columns, Draws
from lambeth.stdlib.distributions.continuous import Normal
from lambeth.stdlib.values import Vector, keyword_map

RNG = np.random.default_rng(1)


def seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def chains(array, convert):
    return Answer([Draws(convert(chain)) for chain in array], markov=True)


def as_columns(chain):
    return Columns(len(chain), {(): chain}, chain.__getitem__)


def as_maps(chain):
    return [keyword_map(a=a, b=b) for a, b in chain.tolist()]


def as_vectors(chain):
    return [Vector(tuple(row)) for row in chain.tolist()]


def arviz_seconds(array):
    with warnings.catch_warnings(action="ignore"):
        import arviz

        return seconds(lambda: arviz.summary(arviz.convert_to_dataset(array)))


def report(name, answer, peer=None):
    posterior = Posterior(answer, "benchmark", "trace")
    diagnosis, summary = seconds(lambda: posterior.diagnostics), seconds(posterior.summary)
    print(f"{name:48}{diagnosis:12.3f}{summary:10.3f}{'' if peer is None else f'{peer:10.3f}'}")


def main():
    print(f"{'':48}{'diagnostics':>12}{'summary':>10}{'ArviZ':>10}")
    for draws, parts, convert, beside in [
        (4000, 10, as_columns, True),
        (1_000_000, 2, as_columns, True),
        (1_000_000, 2, as_maps, False),
        (4000, 1000, as_columns, True),
        (4000, 10_000, as_columns, False),
        (400, 10_000, as_vectors, False),
    ]:
        array = RNG.normal(size=(4, draws // 4, parts))
        name = f"{draws:,} draws of {parts:,} parts, {convert.__name__.replace('_', ' ')}"
        report(name, chains(array, convert), arviz_seconds(array) if beside else None)
    values, weights = RNG.normal(size=(2, 1_000_000))
    report("1,000,000 weighted draws", Answer([Draws(values.tolist(), weights)]))
    report("10,000 marginals", Answer(marginals={(at,): Normal(at, 1) for at in range(10_000)}))


if __name__ == "__main__":
    main()
