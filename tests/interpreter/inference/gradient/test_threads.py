"""The gradient algorithms keep their small matrices to one BLAS thread."""

import pytest
from helpers import inferred
from threadpoolctl import threadpool_info, threadpool_limits

from lambeth.interpreter.inference.mcmc import nuts
from lambeth.interpreter.inference.variational import advi


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize(("module", "name"), [(nuts, "fitted"), (advi, "improved")])
def test_a_fit_has_one_thread_and_gives_the_others_back(module, name, monkeypatch):
    seen, fit = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: seen.append(blas_threads()) or fit(*given))
    body = "(let [x (sample (normal 0 1))] (observe (normal x 1) 2) x)"
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        inferred(body, algorithm=module.__name__.rpartition(".")[2], workers=1)
        assert blas_threads() == before
    # SciPy's own BLAS may be loaded later than the pools are listed, and is not used here.
    assert seen and all(1 in threads for threads in seen)
