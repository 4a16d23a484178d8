"""The NumPyro twins of models.clj. Run as a script, it times one and saves the draws:

python numpyro_models.py MODEL DATA.json FOLDER CHAINS DRAWS SEED...
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import deterministic, sample
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS

numpyro.enable_x64()


def flat(name, size):
    return sample(name, dist.ImproperUniform(dist.constraints.real, (), (size,)))


def half_flat(name):
    return sample(name, dist.ImproperUniform(dist.constraints.positive, (), ()))


def regress(ys, columns, beta, sigma):
    design = np.column_stack([np.ones(len(ys)), *columns])
    sample("y", dist.Normal(design @ beta, sigma), obs=ys)


def flat_regression(ys, columns):
    regress(ys, columns, flat("beta", len(columns) + 1), half_flat("sigma"))


def eight_schools_noncentered(data):
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    theta = deterministic("theta", mu + tau * sample("eta", dist.Normal().expand([8])))
    sample("y", dist.Normal(theta, data["sigma"]), obs=data["y"])


def kidscore_momiq(data):
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    regress(data["kid_score"], [data["mom_iq"]], flat("beta", 2), sigma)


def logearn_height_male(data):
    flat_regression(np.log(data["earn"]), [data["height"], data["male"]])


def logmesquite(data):
    sizes = ["diam1", "diam2", "canopy_height", "total_height", "density"]
    flat_regression(np.log(data["weight"]), [*(np.log(data[s]) for s in sizes), data["group"]])


def blr(data):
    beta = sample("beta", dist.Normal(0, 10).expand([int(data["D"])]))
    sample("y", dist.Normal(data["X"] @ beta, sample("sigma", dist.HalfNormal(10))), obs=data["y"])


def nes(data):
    ages = [data["age_discrete"] == band for band in (2, 3, 4)]
    columns = [data["real_ideo"], data["race_adj"], *ages, data["educ1"], data["gender"]]
    flat_regression(data["partyid7"], [*columns, data["income"]])


def kilpisjarvi(data):
    alpha = sample("alpha", dist.Normal(data["pmualpha"], data["psalpha"]))
    beta = sample("beta", dist.Normal(data["pmubeta"], data["psbeta"]))
    sample("y", dist.Normal(alpha + beta * data["x"], half_flat("sigma")), obs=data["y"])


def arma11(data):
    mu = sample("mu", dist.Normal(0, 10))
    phi, theta = sample("phi", dist.Normal(0, 2)), sample("theta", dist.Normal(0, 2))

    def step(state, y):
        error = y - (mu + phi * state[0] + theta * state[1])
        return (y, error), error

    _, errors = jax.lax.scan(step, (mu, 0.0), data["y"])
    sample("errors", dist.Normal(0, sample("sigma", dist.HalfCauchy(2.5))), obs=errors)


def low_dim_gauss_mix(data):
    mu = sample("mu", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
    sample("means", dist.Normal(0, 2), obs=mu)
    sigma, theta = sample("sigma", dist.HalfNormal(2).expand([2])), sample("theta", dist.Beta(5, 5))
    first, second = (dist.Normal(mu[part], sigma[part]).log_prob(data["y"]) for part in (0, 1))
    numpyro.factor("y", jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second).sum())


def gp_regr(data):
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    squares = np.subtract.outer(data["x"], data["x"]) ** 2
    noise = sample("sigma", dist.HalfNormal(1)) * np.eye(len(squares))
    covariance = alpha**2 * jnp.exp(-squares / (2 * rho**2)) + noise
    sample("y", dist.MultivariateNormal(np.zeros(len(squares)), covariance), obs=data["y"])


def main(name, data_file, folder, chains, draws, *seeds):
    with open(data_file) as file:
        data = {key: np.array(value, float) for key, value in json.load(file).items()}
    sampler = NUTS(lambda: globals()[name](data))

    def chain(key):
        mcmc = MCMC(sampler, num_warmup=1000, num_samples=int(draws), progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    # A whole chain is one compiled function, so that no tracing or compiling is timed.
    compiled = jax.jit(chain).lower(jax.random.PRNGKey(0)).compile()
    for seed in seeds:
        keys = list(jax.random.split(jax.random.PRNGKey(int(seed)), int(chains)))
        start = time.process_time()
        runs = [jax.block_until_ready(compiled(key)) for key in keys]
        seconds = time.process_time() - start
        arrays = {key: [run[key] for run in runs] for key in runs[0]}
        np.savez(f"{folder}/{seed}.npz", seconds=seconds, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
