"""Each kernel of `rjmcmc`, on a model whose answer is found by listing its structures."""

import numpy as np
import pytest
from cases import assert_within_error
from helpers import inferred
from listed_models import DATA, MODELS, SUMMED_OUT, answer_of, restaurant
from scipy import stats

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.structural import (
    choices,
    mixture_sweeps,
    parting,
    partitions,
    reseating,
    trace_chain,
)
from lambeth.interpreter.inference.structural.chain import SINGLE
from lambeth.interpreter.inference.structural.rjmcmc import RJMCMC
from lambeth.stdlib.random import Source

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def check(name, samples, engine, **options):
    body, listing, structure = MODELS[name]
    fit = inferred(body, algorithm="rjmcmc", samples=samples, chains=1, engine=engine, **options)
    assert structure in fit.diagnostics["structures"]
    assert fit.diagnostics["ess"] > samples / 20
    assert_within_error(fit, answer_of(listing()))


def mostly_slow(*quick):
    return [x if x in quick else pytest.param(x, marks=pytest.mark.slow) for x in MODELS]


@pytest.mark.parametrize("name", mostly_slow("restaurant", "atoms", "sum", "cuts", "tree"))
def test_against_a_listing(name):
    check(name, 300, "trace")


@pytest.mark.parametrize(
    "name",
    mostly_slow(*MODELS.keys() - {"looped", "uneven shares", "spreads", "discounted", "memoised"}),
)
def test_against_a_listing_in_machine_code(name):
    check(name, 3000, "native")


@pytest.mark.parametrize("name", SUMMED_OUT)
def test_summing_out_gives_nearly_independent_draws(name):
    body, listing, structure = SUMMED_OUT[name]
    fit = inferred(body, algorithm="rjmcmc", samples=3000, chains=1, engine="native")
    assert structure in fit.diagnostics["structures"]
    assert fit.diagnostics["ess"] > 800
    assert_within_error(fit, answer_of(listing()))


@pytest.mark.parametrize(
    ("initial", "datum", "mean"), [(None, 400, 200), ({"x": 300.0}, 0, 0)], ids=["tail", "start"]
)
def test_a_chain_crosses_the_far_tail_of_a_prior(initial, datum, mean):
    body = f"(let [x (sample :x (normal 0 1)) k (sample (poisson 1))] (observe (normal x 1) {datum}) x)"
    fit = inferred(body, algorithm="rjmcmc", samples=300, chains=1, initial=initial)
    assert_within_error(fit, {"mean": mean, "sd": 0.5**0.5, "log_evidence": None})


def test_no_step_goes_where_the_prior_never_would():
    body = """(let [xs (repeatedly (sample (poisson 2)) #(sample (normal 0 1)))]
                (assert (every? #(< (abs %) 12) xs))
                (count xs))"""
    fit = inferred(body, algorithm="rjmcmc", samples=3000, chains=1, engine="native")
    assert_within_error(fit, {"mean": 2, "sd": 2**0.5, "log_evidence": None})


@pytest.mark.parametrize("name", mostly_slow("cuts", "lazy", "relational"))
def test_against_a_listing_on_a_ladder(name):
    check(name, 600, "native", number_of_temperatures=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "owner", "attribute", "wrong"),
    [
        ("restaurant", partitions, "lgamma", lambda count: -3.0),
        ("spreads", mixture_sweeps, "draw_size", lambda _, tables: tables),
        ("seated first", reseating, "log_allocation", lambda *_: -5.0),
        ("gaps", parting, "log", lambda _: 6.0),
        ("sum", choices, "_log_preference", lambda *_: 1.0),
    ],
)
def test_a_wrong_ratio_fails(monkeypatch, name, owner, attribute, wrong):
    monkeypatch.setattr(owner, attribute, wrong)
    with pytest.raises(AssertionError):
        check(name, 500, "trace")


@pytest.mark.parametrize(
    ("body", "law"),
    [
        (
            "(let [p (sample (dirichlet [1 2 3]))] (dotimes [_ 9] (observe (discrete p) 0)) (first p))",
            stats.beta(10, 5),
        ),
        ("(first (sample (dirichlet [0.5 2 3 4])))", stats.beta(0.5, 9)),
        ("(ffirst (sample (wishart 4 [[1 0] [0 1]])))", stats.chi2(4)),
        ("(second (first (sample (lkj 2 2))))", stats.beta(2, 2, -1, 2)),
    ],
)
def test_a_constrained_array_steps_within_its_support(body, law):
    fit = inferred(body, algorithm="rjmcmc", samples=700, chains=1)
    assert_within_error(fit, {"mean": law.mean(), "sd": law.std(), "log_evidence": None})


def test_a_summed_out_parameter_has_its_conditional():
    body = "(let [p (sample (beta 2 3))] (dotimes [i 40] (observe (flip p) (< i 30))) p)"
    fit = inferred(body, algorithm="rjmcmc", samples=500, chains=1)
    assert fit.diagnostics["ess"] > 300
    law = stats.beta(32, 13)
    assert_within_error(fit, {"mean": law.mean(), "sd": law.std(), "log_evidence": None})


def test_no_experiment_tries_a_value_that_a_run_never_takes():
    body = "(let [x (sample (normal 0 1))] (observe (exponential (* x x)) 1.0) x)"
    assert len(inferred(body, algorithm="rjmcmc", samples=10, chains=1).values) == 10


def test_a_relational_model_needs_no_room_for_a_table_each():
    body = MODELS["relational"][0].replace("(= (count ks) 5)", "(= (count ks) 40)")
    body = body.replace("(count (set ks))", "(nth (range 25) (count (set ks)))")
    body = body.replace("(range 5)", "(range 12)")
    fit = inferred(body, algorithm="rjmcmc", samples=20, burn=10, chains=1, engine="native")
    assert 0 < min(fit.values) <= max(fit.values) < 25


def test_the_work_of_a_sweep_grows_as_the_customers_do(monkeypatch):
    resume, counts = trace_chain.TraceChain.resume, []

    def counted(*given):
        counts[-1] += 1
        return resume(*given)

    monkeypatch.setattr(trace_chain.TraceChain, "resume", counted)
    for size in (20, 200):
        counts.append(0)
        body = restaurant().replace("(= i 5)", f"(= i {size})").replace(" i))", " (mod i 5)))", 1)
        inferred(body, algorithm="rjmcmc", samples=10, burn=0, chains=1, engine="trace")
    assert counts[1] < 20 * counts[0]


def test_a_step_stops_where_the_run_is_as_it_was(monkeypatch):
    resume, resumed = trace_chain.TraceChain.resume, []
    monkeypatch.setattr(
        trace_chain.TraceChain, "resume", lambda *x: resumed.append(1) or resume(*x)
    )
    body = "(reduce #(let [x (sample (laplace %1 1))] (observe (normal x 1) %2) x) 0 (range 200))"
    model = Model(lambeth.Interpreter().eval(f"(query [] {body})"), None)
    sampler = RJMCMC(model, Source(0))
    with sampler.running():
        sampler.begin()
        resumed.clear()
        assert sum(sampler.chain.perform(SINGLE, 1) for _ in range(100)) > 0
    assert len(resumed) < 500


def test_auto_finds_the_clusters_of_many_points():
    points = np.random.default_rng(1).normal(np.repeat([-6, 0, 6], 20), 0.3).tolist()
    lisp = lambeth.Interpreter(seed=1)
    model = restaurant().replace("(= i 5)", "(= i 60)").replace(DATA, "ys")
    lisp.eval(f"(defquery q [ys] {model})")
    fit = lisp.infer("q", points, samples=200)
    assert fit.algorithm == "rjmcmc"
    assert min(fit.values) == 3


SIMULATED = {
    "atoms": """(loop [process (DP 1.0 (normal 0 3)) xs [] ys []]
                  (if (= (count xs) 6)
                    [(count (set xs)) (peek xs) ys]
                    (let [x (sample (produce process)) y (see (normal x 1) (count xs))]
                      (recur (absorb process x) (conj xs x) (conj ys y)))))""",
    "relational": """(let [ks (loop [ks [] process (CRP 1.0)]
                                (if (= (count ks) 4)
                                  ks
                                  (let [k (sample (produce process))]
                                    (recur (conj ks k) (absorb process k)))))
                           level (mem (fn [a b] (sample (normal 0 2))))
                           ys (mapv #(see (normal (level (ks (quot % 4)) (ks (mod % 4))) 1) %) (range 16))]
                       [(count (set ks)) (level (ks 0) (ks 3)) ys])""",
    "buffet": """(let [weight (mem (fn [k] (sample (normal 0 1))))]
                   (loop [counts [] ys []]
                     (let [i (inc (count ys))
                           old (mapv #(sample (bernoulli (/ % i))) counts)
                           new (sample (poisson (/ 1.2 i)))
                           row (into old (repeat new 1))
                           total (reduce + 0.0 (map-indexed #(* %2 (weight %1)) row))
                           ys (conj ys (see (normal total 0.7) (dec i)))]
                       (if (= i 4)
                         [(count row) total ys]
                         (recur (mapv + (into counts (repeat new 0)) row) ys)))))""",
    "durations": """(loop [count-so-far 1 ys []]
                      (let [from (count ys) to (min 8 (+ from 1 (sample (geometric 0.3))))
                            level (sample (laplace 0 2))
                            ys (into ys (mapv #(see (normal level 1) %) (range from to)))]
                        (if (< to 8) (recur (inc count-so-far) ys) [count-so-far level ys])))""",
    "restaurant": """(let [centre (mem (fn [k] (sample (normal 0 3))))]
                       (loop [i 0 process (CRP 1.0) ks [] ys []]
                         (if (= i 6)
                           [(count (set ks)) (centre (peek ks)) ys]
                           (let [k (sample (produce process)) y (see (normal (centre k) 1) i)]
                             (recur (inc i) (absorb process k) (conj ks k) (conj ys y))))))""",
    "finite": """(let [kinds (vec (repeatedly (inc (sample (poisson 1.5)))
                                    #(vector (sample (gamma 2 1)) (sample (normal 0 3)))))
                       which (discrete (map first kinds))
                       ys (mapv #(see (normal (second (kinds (sample which))) 1) %) (range 6))]
                   [(count kinds) (second (kinds 0)) ys])""",
    "cuts": """(let [cuts (sort (distinct (repeatedly (sample (poisson 1.5))
                                                      #(sample (uniform-discrete 1 6)))))
                     parts (mapv (fn [[from to]]
                                   (let [level (sample (normal 0 3))]
                                     [level (mapv #(see (normal level 1) %) (range from to))]))
                                 (partition 2 1 (concat [0] cuts [6])))]
                 [(count cuts) (ffirst parts) (vec (mapcat second parts))])""",
    "tree": """(let [grow (fn grow [] (if (sample (flip 0.35))
                                        (vec (concat (grow) (grow)))
                                        [(sample (normal 1 1))]))
                     leaves (grow)]
                 [(count leaves) (first leaves) [(see (normal (reduce + leaves) 0.5) 0)]])""",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "temperatures"), [*((name, 1) for name in SIMULATED), ("cuts", 3)]
)
def test_calibration(name, temperatures):
    """The truth's quantile among the draws is uniform (Talts et al., 2018)."""
    lisp, ties, quantiles = lambeth.Interpreter(seed=1), np.random.default_rng(1), []
    lisp.eval(f"""(defn simulate [] (let [see (fn [d _] (sample d))] {SIMULATED[name]}))
                  (defquery q [data]
                    (let [see (fn [d i] (observe d (nth data i)) 0)] (pop {SIMULATED[name]})))""")
    for _ in range(60):
        *truth, data = lisp.eval("(simulate)")
        options = {"engine": "native", "chains": 1, "number_of_temperatures": temperatures}
        fit = lisp.infer("q", data, algorithm="rjmcmc", samples=200, burn=60, **options)
        draws = np.array(fit.values)
        quantiles.append(((draws < truth) + ties.random(2) * (draws == truth)).mean(0))
    assert min(stats.kstest(each, "uniform").pvalue for each in np.transpose(quantiles)) > 1e-3
