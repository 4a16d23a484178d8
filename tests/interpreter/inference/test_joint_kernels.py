"""Traces as values, and the kernels that move several choices, against exact answers."""

from math import exp, log
from pathlib import Path

import numpy as np
import pytest
from helpers import fault
from scipy import special, stats

import lambeth
from lambeth import inference
from lambeth.interpreter.inference.mcmc.joint_kernels import InvolutiveKernel

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

PROGRAM = Path(__file__).parents[3] / "programs" / "split-or-merge.clj"
DICE = """
(defquery dice []
  (let [n (sample (uniform-discrete 1 4))
        total (reduce + (for [i (range n)] (sample [:die i] (discrete [1 (+ n i) 2]))))]
    (observe (poisson (+ 0.5 total)) 2)
    [n total]))
(defquery recount [{n :n}]
  (let [more (sample :n (categorical {1 n, 2 1, 3 3}))]
    (sample [:die 0] (discrete [3 n 1]))
    (when (and (= more 3) (< n 3)) (sample [:die 2] (discrete [1 1 4])))))
(defquery grow [{n :n}]
  (if (sample :add (flip (/ 1.0 (inc n)))) (sample :face (discrete [1 2 5]))))
(defn push-or-pop [choices {:keys [add face]}]
  (let [n (:n choices)
        faces (map #(choices [:die %]) (range n))
        placed (fn [faces] (into {:n (count faces)} (map-indexed #(vector [:die %1] %2) faces)))]
    (if add
      [(placed (cons face faces)) {:add false}]
      [(placed (rest faces)) {:add true :face (first faces)}])))
"""
COUNTS = [3, 2, 4, 3, 1], [5, 4, 7, 3, 6]


def interpreter(text=DICE):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(text)
    return lisp


def assert_agree(fit, means):
    assert (
        abs(np.array(fit.mean()) - means) < 4.5 * np.array(fit.sd()) / fit.diagnostics["ess"] ** 0.5
    ).all()
    assert fit.diagnostics["ess"] > 200


@pytest.mark.parametrize(
    "kernel",
    [
        "(cycle-kernels (block-kernel [:n [:die 0]]) (block-kernel :die))",
        "(cycle-kernels (proposal-kernel recount) (block-kernel [[:die 1]]))",
        "(cycle-kernels (involutive-kernel grow push-or-pop) (block-kernel [[:die 0]]))",
    ],
)
def test_each_kernel_agrees_with_enumeration(kernel):
    lisp = interpreter()
    fit = lisp.infer("dice", algorithm="mh", kernel=lisp.eval(kernel), samples=5000, workers=1)
    assert_agree(fit, lisp.infer("dice", algorithm="enumerate").mean())


def chance_of_change():
    def log_evidence(ys):
        shape = 2 + sum(ys)
        return 2 * log(0.5) + special.gammaln(shape) - shape * log(0.5 + len(ys))

    before, after = COUNTS
    return special.expit(log_evidence(before) + log_evidence(after) - log_evidence(before + after))


def test_the_reversible_jump_example_is_right():
    lisp = interpreter(PROGRAM.read_text())
    fit = lisp.infer("rates", *COUNTS, algorithm="mh", kernel=lisp.eval("jump"), samples=3000)
    assert_agree(fit, chance_of_change())


def python_jump(lisp):
    log_normal = lisp.eval("log-normal")

    def spread(choices, sample):
        if not choices["changed"]:
            sample("ratio", log_normal(0, 0.4))

    def split_or_merge(c, proposed):
        if c["changed"]:
            rate = (c["early"] * c["late"]) ** 0.5
            return {"changed": False, "rate": rate}, {"ratio": c["late"] / rate}
        ratio = proposed["ratio"]
        return {"changed": True, "early": c["rate"] / ratio, "late": c["rate"] * ratio}, {}

    return inference.involutive_kernel(spread, split_or_merge)


def least_p_value(lisp, kernel, replicates=300):
    """Parameters from the prior are a draw from the posterior of their own data. A right kernel
    leaves them distributed as the prior is."""
    generator, rates, changes = np.random.default_rng(1), [], 0
    for _ in range(replicates):
        changed, (early, late) = bool(generator.random() < 0.5), generator.gamma(2, 2, 2)
        given = {"early": early, "late": late} if changed else {"rate": early}
        data = [generator.poisson(each, 1).tolist() for each in (early, late if changed else early)]
        given["changed"] = changed
        trace = inference.generate_trace(lisp, "rates", *data, constraints=given)
        choices = trace.apply_kernel(inference.repeat_kernel(3, kernel)).choices
        rates.append(choices.get("rate") or choices["late"])
        changes += choices["changed"]
    rate_test = stats.kstest(rates, stats.gamma(2, scale=2).cdf)
    return min(rate_test.pvalue, stats.binomtest(changes, replicates).pvalue)


DRIFT = """(proposal-kernel (query [choices]
  (doseq [k [:rate :early :late] :when (choices k)] (sample k (gamma 4 (/ 3 (choices k)))))))"""


@pytest.mark.parametrize("kernel", ["(block-kernel [:changed :late])", DRIFT, None])
def test_each_kernel_is_calibrated(kernel):
    lisp = interpreter(PROGRAM.read_text())
    assert least_p_value(lisp, lisp.eval(kernel) if kernel else python_jump(lisp)) > 1e-3


def test_calibration_catches_a_missing_jacobian(monkeypatch):
    monkeypatch.setattr(InvolutiveKernel, "_log_jacobian", lambda *_: 0.0)
    lisp = interpreter(PROGRAM.read_text())
    assert least_p_value(lisp, python_jump(lisp)) < 1e-3


def test_a_trace_is_read_and_updated_with_its_weights():
    lisp = interpreter()
    trace = inference.generate_trace(lisp, "dice", constraints={"n": 1, ("die", 0): 2})
    seen = stats.poisson.logpmf
    assert (trace.choices, trace.result) == ({"n": 1, ("die", 0): 2}, [1, 2])
    assert trace.log_weight == pytest.approx(log(1 / 3 * 2 / 4) + seen(2, 2.5))
    grown = trace.update({"n": 2})
    total = 2 + grown.choices["die", 1]
    assert (grown.result, grown.discarded) == ([2, total], {"n": 1})
    assert grown.log_weight == pytest.approx(log(4 / 5) + seen(2, total + 0.5) - seen(2, 2.5))
    back = grown.update({"n": 1})
    assert back.discarded == {"n": 2, ("die", 1): total - 2}
    assert back.log_joint == pytest.approx(trace.log_joint)
    again = trace.regenerate("die")
    assert again.log_weight == pytest.approx(seen(2, again.result[1] + 0.5) - seen(2, 2.5))
    assert exp(trace.update({"n": 7}).log_weight) == 0


def test_later_choices_of_one_name_are_numbered():
    query = "(query [] (dotimes [_ 3] (let [x (sample (dirac 4))] x)))"
    choices = interpreter().eval(f"(:choices (generate-trace {query} []))")
    assert choices == {"x": 4, ("x", 1): 4, ("x", 2): 4}


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("(involutive-kernel step (fn [c u] [{:x (+ (:x c) (:u u))} u]))", "not an involution"),
        ("(involutive-kernel step (fn [c u] [{:x (- (:x c))} {:u 1.0}]))", "takes :u from"),
        ("(involutive-kernel step (fn [c u] [{} {}]))", "the proposal then chooses :u"),
        ("(involutive-kernel step (fn [c u] c))", "gives [changes proposal-choices]"),
        ("(proposal-kernel step)", "no choice at :u"),
        ("(proposal-kernel (query [c] (sample :x (poisson 1))))", "only one is discrete"),
        ("(proposal-kernel (query [c] (factor 1)))", "not observe"),
        ("(proposal-kernel (fn [c] 1))", "a proposal is a query"),
    ],
)
def test_a_wrong_move_is_an_error(kernel, message):
    text = f"""(defquery model [] (sample :x (normal 0 1)))
               (defquery step [choices] (sample :u (normal 0 1)))
               (apply-kernel {kernel} (generate-trace model []))"""
    assert message in fault(text).message
