"""Small programs that break probabilistic languages, and the check against their exact answers."""

import json
import warnings
from math import inf, sqrt
from pathlib import Path

import numpy as np

import lambeth

FOLDER = Path(__file__).parents[1] / "conformance" / "cases"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())

ERRORS = 4.5
"""How many standard errors an estimate may be off. Chance exceeds that once in 150,000 times."""
LEAST_EFFECTIVE = 1500
"""With so many effective draws, a mean is held to within 0.12 posterior sd."""
MOST_SAMPLES = 400_000


def loaded(name, seed=1):
    lisp = lambeth.Interpreter(seed=seed)
    with warnings.catch_warnings(action="ignore", category=lambeth.LambethWarning):
        lisp.load(FOLDER / f"{name}.clj")
    return lisp


def effective_size(posterior):
    return min(posterior.diagnostics["ess"], len(posterior.weights))


def infer_case(name, algorithm, samples=4000, **options):
    """A case's posterior, with enough effective draws unless the case is too costly for that."""
    lisp, fixed = loaded(name), ANSWERS[name].get("samples")
    while True:
        posterior = lisp.infer(name, algorithm=algorithm, samples=fixed or samples, **options)
        if fixed or "ess" not in posterior.diagnostics:
            return posterior
        if (shortfall := LEAST_EFFECTIVE / effective_size(posterior)) <= 1:
            return posterior
        assert samples < MOST_SAMPLES, f"{samples} draws are worth {effective_size(posterior):.0f}"
        samples = min(int(1.5 * shortfall * (samples or len(posterior.weights))), MOST_SAMPLES)


def assert_within(posterior, answer, *, mean, sd, log_evidence):
    assert abs(posterior.mean() - answer["mean"]) <= mean
    assert abs(posterior.sd() - answer["sd"]) <= sd
    if posterior.log_evidence is not None and answer["log_evidence"] is not None:
        assert abs(posterior.log_evidence - answer["log_evidence"]) <= log_evidence


def assert_within_error(posterior, answer):
    """Hold draws to the answer by their standard errors, which are capped where draws are few.

    The variance is tested as the mean of squared distances from the true mean. The relative variance
    of an estimate of the evidence is at most about one over the effective size.
    """
    allowed = ERRORS / sqrt(effective_size(posterior))
    mean = min(allowed, 0.3) * answer["sd"] + 1e-8
    assert_within(posterior, answer, mean=mean, sd=inf, log_evidence=min(allowed, 0.15))
    squares = (np.array(posterior.values, float) - answer["mean"]) ** 2
    variance = posterior.weights @ squares
    spread = sqrt(posterior.weights @ (squares - variance) ** 2)
    assert abs(variance - answer["sd"] ** 2) <= allowed * spread + 1e-8
