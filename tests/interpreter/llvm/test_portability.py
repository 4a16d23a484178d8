"""A seed gives the same draws whatever the width of the CPU's vector registers."""

import numpy as np
import pytest
from helpers import inferred

from lambeth.interpreter.llvm import machine_code

MODEL = """(let [a (sample (normal 0 1)) b (sample (gamma 2 1))]
             (doseq [y (range 21)] (observe (normal (* a y 0.1) (+ 3 b)) (sin y)))
             (let [c (sample (normal a b))]
               (observe (normal c 1) 0.5)
               (+ c (sample (normal 0 1)))))"""
CPUS = {"x86-64-v2": "+sse4.2", "x86-64-v3": "+avx2", "x86-64-v4": "+avx512f"}


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize("algorithm", ["importance", "smc", "rmh"])
def test_draws_do_not_depend_on_the_cpu(algorithm, monkeypatch):
    triple, _, features = machine_code.host()
    cpus = [cpu for cpu, needed in CPUS.items() if needed in features.split(",")]
    if len(cpus) < 2:
        pytest.skip("this machine runs code of only one vector width")
    draws = []
    for cpu in cpus:
        monkeypatch.setattr(
            machine_code, "host", lambda cpu=cpu: machine_code.Host(triple, cpu, "")
        )
        machine_code.load.cache_clear()
        fit = inferred(MODEL, algorithm=algorithm, engine="graph", samples=500, workers=1)
        draws.append(list(fit.values))
    for other in draws[1:]:
        np.testing.assert_allclose(other, draws[0], rtol=1e-12)
