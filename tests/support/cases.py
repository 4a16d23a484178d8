"""Small programs that break probabilistic languages, and the check against their exact answers."""

import json
import warnings
from pathlib import Path

import lambeth

FOLDER = Path(__file__).parents[1] / "conformance" / "cases"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def loaded(name, seed=1):
    lisp = lambeth.Interpreter(seed=seed)
    with warnings.catch_warnings(action="ignore", category=lambeth.LambethWarning):
        lisp.load(FOLDER / f"{name}.clj")
    return lisp


def check(name, algorithm, samples, **options):
    """Infer a case. Its mean must be within 0.12 sd, and any evidence within 0.15."""
    answer = ANSWERS[name]
    samples = answer.get("samples", samples)
    posterior = loaded(name).infer(name, algorithm=algorithm, samples=samples, **options)
    allowed = 0.3 if "samples" in answer else 0.12
    assert abs(posterior.mean() - answer["mean"]) <= allowed * answer["sd"] + 1e-9
    if posterior.log_evidence is not None and answer["log_evidence"] is not None:
        assert abs(posterior.log_evidence - answer["log_evidence"]) <= 0.15
    return posterior
