import pytest
from cases import ANSWERS, check, loaded

import lambeth

SAMPLES = {"importance": 20_000, "smc": 20_000, "lmh": 50_000, "rmh": 50_000}
LISTED = [(name, each) for name, answer in ANSWERS.items() for each in answer["algorithms"]]


@pytest.mark.parametrize(("name", "algorithm"), LISTED + [(name, "rmh") for name in ANSWERS])
def test_samplers_on_traces(name, algorithm):
    burn = {"burn": 2} if name == "deep-recursion" and "mh" in algorithm else {}
    check(name, algorithm, SAMPLES[algorithm], engine="trace", **burn)


DISCRETE = [
    "evidence-chain", "start-dice", "large-poisson", "mixed-atom-wins", "nested-conditional",
    "deep-recursion", "shape-types", "truthy-zero", "keys-map", "shadow-core", "throw-from-call",
    "score-crp-labels", "locked-pair",
]  # fmt: skip


@pytest.mark.parametrize("name", DISCRETE)
def test_enumerate_is_exact(name):
    posterior, answer = loaded(name).infer(name, algorithm="enumerate"), ANSWERS[name]
    assert posterior.mean() == pytest.approx(answer["mean"], abs=1e-8)
    assert posterior.sd() == pytest.approx(answer["sd"], abs=1e-8)
    if answer["log_evidence"] is not None:
        assert posterior.log_evidence == pytest.approx(answer["log_evidence"], abs=1e-8)


@pytest.mark.parametrize("name", ["hidden-draw", "jump-likelihood"])
def test_enumerate_refuses_what_it_cannot_list(name):
    with pytest.raises(lambeth.Unsupported):
        loaded(name).infer(name, algorithm="enumerate")
