"""The twins of learned/models.clj in pyprob: time-pyprob.py MODEL NETWORK SECONDS DRAWS DATA

It trains on one thread for so much processor time. Then it prints, as JSON, the runs that it
trained on, and for each data set the effective share of the draws and the seconds for each draw.
"""

import contextlib
import io
import json
import math
import sys
import time

import pyprob
import torch
from pyprob.distributions import Categorical, Mixture, Normal, Uniform

name, network, seconds, draws, data = *sys.argv[1:3], *map(json.loads, sys.argv[3:6])
NAMES = [f"y{index}" for index in range(len(data[0]))]


def observe_all(law):
    for each in NAMES:
        pyprob.observe(law, name=each)


class Gaussian(pyprob.Model):
    def forward(self):
        mean = pyprob.sample(Normal(1, math.sqrt(5)))
        observe_all(Normal(mean, math.sqrt(2)))
        return mean


class Rejection(pyprob.Model):
    def forward(self):
        uniform, s = Uniform(-1, 1), 1
        while s >= 1:
            x = pyprob.sample(uniform)
            y = pyprob.sample(uniform)
            s = x * x + y * y
        mean = 1 + math.sqrt(5) * x * torch.sqrt(-2 * torch.log(s) / s)
        observe_all(Normal(mean, math.sqrt(2)))
        return mean


class Components(pyprob.Model):
    def forward(self):
        size = int(pyprob.sample(Categorical([0.25] * 4))) + 1
        means = [pyprob.sample(Normal(0, 3)) for _ in range(size)]
        observe_all(Mixture([Normal(mean, 0.5) for mean in means]))
        return size


torch.set_num_threads(1)
pyprob.seed(1)
model = {"gaussian": Gaussian, "rejection": Rejection, "components": Components}[name]()
shares, times, runs = [], [], 0
with contextlib.redirect_stdout(io.StringIO()):
    began = time.process_time()
    while time.process_time() < began + seconds:
        runs += 512
        model.learn_inference_network(
            512,
            inference_network=pyprob.InferenceNetwork[network],
            observe_embeddings={each: {"dim": 32} for each in NAMES},
        )
    for ys in data:
        began = time.process_time()
        posterior = model.posterior_results(
            draws,
            pyprob.InferenceEngine.IMPORTANCE_SAMPLING_WITH_INFERENCE_NETWORK,
            observe=dict(zip(NAMES, ys, strict=True)),
        )
        times.append((time.process_time() - began) / draws)
        shares.append(float(posterior.effective_sample_size) / draws)
print(json.dumps({"runs": runs, "shares": shares, "seconds": times}))
