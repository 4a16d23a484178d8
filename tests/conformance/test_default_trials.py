"""The generated models of benchmarks/default_trials.py, and their reference answers."""

import numpy as np
import pytest
from default_trials import RIGHT, run_trial
from trial_models import generate_model, integrate

import lambeth

SEEDS = [*range(24), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(24, 240))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_finer_quadrature_gives_the_same_answer(seed):
    model = generate_model(seed)
    answer, finer = model.answer, integrate(model.design, step=0.06, order=5)
    assert finer.mean == pytest.approx(answer.mean, abs=1e-3 * answer.sd)
    assert finer.sd == pytest.approx(answer.sd, rel=1e-3)
    assert finer.log_evidence == pytest.approx(answer.log_evidence, abs=1e-3)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_importance_sampling_of_the_program_gives_the_reference_answer(seed):
    model, lisp, count = generate_model(seed), lambeth.Interpreter(seed=1), 4000
    lisp.eval(model.guided_program())
    posterior = lisp.infer("model", algorithm="importance", engine="trace", samples=count)
    answer, weights = model.answer, posterior.weights
    scores = (np.array(posterior.values, float) - answer.mean) / answer.sd
    assert 1 / np.sum(weights**2) > 100
    for deviations in scores, scores**2 - 1:
        error = np.sqrt(np.sum((weights * deviations) ** 2))
        assert abs(weights @ deviations) < 4.5 * error + 1e-3
    error = np.std(weights * count) / count**0.5
    assert posterior.log_evidence == pytest.approx(answer.log_evidence, abs=4.5 * error + 1e-3)


@pytest.mark.parametrize(
    "seed",
    [
        *range(6),
        *(pytest.param(s, marks=pytest.mark.slow) for s in (*range(6, 60), 127, 2132, 2168, 3085)),
    ],
)
def test_the_default_is_right_with_no_warning(seed):
    result = run_trial(seed)
    assert result.outcome == RIGHT, result.details
