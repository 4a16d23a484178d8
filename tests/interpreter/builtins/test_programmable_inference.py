"""Kernels as values, and algorithms that users write."""

import pytest
from cases import ANSWERS, assert_within_error, infer_case, loaded

import lambeth
from lambeth.inference import algorithm, cycle_kernels, mix_kernels, repeat_kernel, site_kernel

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


@pytest.fixture
def lisp():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery rates []
                   (let [rate (sample (gamma 2 1))
                         others (mapv #(sample [:other %] (normal 0 1)) (range 2))]
                     (observe (poisson rate) 9)
                     {:rate rate :others others}))""")
    return lisp


def test_an_asymmetric_proposal_from_the_language(lisp):
    posterior = lisp.eval("""
        (posterior rates [] :algorithm :mh :samples 8000 :initial {:other 7 [:other 1] 8}
                   :kernel (site-kernel :only :rate :proposal #(log-normal (log %) 0.6)))""")
    assert (posterior.mean("rate"), posterior.sd("rate")) == pytest.approx(
        (5.5, 11**0.5 / 2), abs=0.15
    )
    assert {tuple(each["others"]) for each in posterior.values} == {(7.0, 8.0)}


def test_kernels_compose_from_python(lisp):
    normal = lisp.eval("normal")
    drift = site_kernel("rate", lambda x: normal(x, 3))
    kernel = mix_kernels(
        [1, 2], [cycle_kernels(drift, site_kernel(["other"])), repeat_kernel(2, drift)]
    )
    posterior = lisp.infer(
        "rates", algorithm="mh", kernel=kernel, initial={"rate": 5}, samples=6000
    )
    assert posterior.mean("rate") == pytest.approx(5.5, abs=0.15)
    assert posterior.sd(("others", 1)) == pytest.approx(1, abs=0.15)


def test_a_kernel_whose_choices_come_and_go():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery flips []
                   (loop [n 0]
                     (if (sample :more (flip 0.6))
                       (do (dotimes [_ 3] (sample (normal 0 1))) (recur (inc n)))
                       (do (observe (poisson (+ n 0.5)) 1) (min n 3)))))""")
    exact = lisp.infer("flips", algorithm="importance", samples=20_000).mean()
    posterior = lisp.infer("flips", algorithm="mh", kernel=site_kernel("more"), samples=20_000)
    assert posterior.mean() == pytest.approx(exact, abs=0.05)


def test_smc_rejuvenates_by_a_kernel(lisp):
    posterior = lisp.infer(
        "rates", algorithm="smc", samples=2000, rejuvenation_steps=3, kernel=site_kernel("rate")
    )
    assert posterior.mean("rate") == pytest.approx(5.5, abs=0.3)


def test_a_misspelt_name_is_reported(lisp):
    posterior = lisp.infer("rates", algorithm="mh", kernel=site_kernel("rat"), samples=20)
    assert "No choice is named rat; did you mean rate?" in posterior.diagnostics["warnings"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (":kernel 3", "3 is not a kernel"),
        (":kernel (site-kernel :proposal inc)", "must give a distribution"),
        (":kernel (site-kernel :only :rate :proposal poisson)", "only one is discrete"),
        (":kernel (mix-kernels [1] [(site-kernel) (site-kernel)])", "2 kernels but 1"),
        (":initial {:rate -1}", "initial values got past this sample"),
        (":initial [1]", "map from names"),
    ],
)
def test_bad_kernels(lisp, options, message):
    with pytest.raises(lambeth.LambethError, match=message):
        lisp.eval(f"(posterior rates [] :algorithm :mh {options})")


def weighting(start, rng):
    while True:
        run = start()
        while not run.done:
            run = run.resume()
        yield run, run.log_weight


@pytest.mark.parametrize("name", ["start-dice", "mixed-atom-wins", "mem-in-branch"])
def test_an_algorithm_of_ones_own(name):
    posterior = infer_case(name, algorithm(weighting, evidence=True))
    assert_within_error(posterior, ANSWERS[name])
    assert posterior.algorithm == "weighting"
    assert posterior.log_evidence is not None


def test_an_algorithm_that_takes_options_and_ends():
    def exhaustive(start, rng, *, depth=100):
        waiting = [(start(), 0)]
        while waiting:
            run, steps = waiting.pop()
            if run.done:
                yield run, run.log_prior + run.log_weight
            elif steps < depth:
                values = run.distribution.support() if run.kind == "sample" else [None]
                waiting += [(run.resume(value), steps + 1) for value in values]

    lisp = loaded("evidence-chain")
    posterior = lisp.infer("evidence-chain", algorithm=exhaustive, depth=20)
    assert posterior.mean() == pytest.approx(ANSWERS["evidence-chain"]["mean"])
    with pytest.raises(lambeth.LambethError, match="did you mean depth"):
        lisp.infer("evidence-chain", algorithm=exhaustive, deep=20)
    with pytest.raises(lambeth.LambethError, match="ended without a run"):
        lisp.infer("evidence-chain", algorithm=exhaustive, depth=2)


def test_what_is_no_algorithm(lisp):
    def hasty(start, rng):
        yield start()

    with pytest.raises(lambeth.LambethError, match="runs that are done"):
        lisp.infer("rates", algorithm=hasty)
    with pytest.raises(lambeth.LambethError, match="generator function"):
        lisp.infer("rates", algorithm=len)
