"""The twin of workloads/volatility.clj in the `particles` package: prints seconds per particle."""

import json
import sys
import time

import numpy as np
import particles
from particles import distributions, state_space_models


class Volatility(state_space_models.StateSpaceModel):
    def PX0(self):
        return distributions.Normal(scale=0.3)

    def PX(self, t, previous):
        return distributions.Normal(loc=0.95 * previous, scale=0.3)

    def PY(self, t, previous, h):
        return distributions.Normal(scale=np.exp(h / 2))


def seconds_each(count):
    model = state_space_models.Bootstrap(ssm=Volatility(), data=json.loads(sys.argv[1]))
    start = time.perf_counter()
    particles.SMC(fk=model, N=count, collect=None).run()
    return (time.perf_counter() - start) / count


print(min(map(seconds_each, [10_000, 10_000, 30_000, 100_000, 100_000])))
