"""Queries inside queries: exact tables, shared memory, pools, and fits used as priors."""

import warnings
from math import sqrt
from pathlib import Path

import numpy as np
import pytest
from helpers import inferred, printed
from scipy import stats

import lambeth
from lambeth.interpreter.driver import answer_cache

PROGRAMS = Path(__file__).parents[3] / "benchmarks" / "nested"
SHARP = "(defquery sharp [y] (let [x (sample (normal 0 1))] (observe (normal x 0.3) y) x))"
JANUARY = """(defquery january [] (let [p (sample (beta 1 1))] (observe (binomial 20 p) 10) {:p p}))
             (def fit (posterior january [])) (def prior (marginal fit :p))"""
STUDY = "(let [p {}] (observe (binomial 2000 p) 1840) p)"


def assert_right(posterior, mean, sd):
    assert posterior.mean() == pytest.approx(mean, abs=0.15 * sd)
    assert posterior.sd() == pytest.approx(sd, rel=0.15)


@pytest.mark.parametrize(
    ("name", "algorithm", "mean", "sd"),
    [
        ("adjective", "enumerate", 52.645842, 10.050419),
        ("rsa-bda", None, 1.713533, 0.33083504),
        ("planning", None, 3.3102489, 0.98377386),
    ],
)
def test_agents_who_reason_about_agents(name, algorithm, mean, sd):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{name}.clj")
    posterior = lisp.infer(name, workers=1)
    assert_right(posterior, mean, sd)
    assert posterior.algorithm == algorithm if algorithm else posterior.engine == "graph"


def test_pure_memoised_work_is_shared_between_levels():
    """Without sharing, this takes 2^40 steps."""
    source = """(declare act)
        (def value (mem (fn [t] (if (= t 0) 0 (+ (pdf (act t) true) (value (dec t)))))))
        (def act (conditional (query [t] (let [a (sample (flip 0.5))]
                                            (factor (+ (value (dec t)) (if a (log 3) 0))) a))))"""
    assert inferred("(value 40)", source).mean() == pytest.approx(30)


@pytest.mark.parametrize(
    ("inner", "mean"),
    [
        ("(coin 0)", 0.3),
        ("(do (sample (flip 0.5)) (and (coin 0) (wrapped)))", 0.3),
        ("(let [a (sample (flip 0.5))] (when a (weigh)) (sample (flip 0.5)) (weigh) a)", 0.5),
        ("(let [a (sample (flip 0.5))] (store :a a) (stored))", 0.5),
    ],
)
@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_impure_memoised_work_stays_on_its_path(inner, mean, engine):
    source = f"""(def coin (mem (fn [_] (sample (flip 0.3)))))
        (def wrapped (mem (fn [] (coin 0))))
        (def weigh (mem (fn [] (factor -1.0))))
        (def stored (mem (fn [] (retrieve :a))))
        (def inner (conditional (query [] {inner})))"""
    posterior = inferred("[(pdf (inner) true) (coin 0)]", source, engine=engine)
    assert posterior.mean() == pytest.approx([mean, 0.3])


def test_an_inner_query_sees_the_outer_memory_through_a_middle_one():
    source = """(def coin (mem (fn [] (sample (flip 0.3)))))
        (def inner (conditional (query [] (coin))))
        (def middle (conditional (query [] (sample (inner)))))"""
    body = "(let [seen (coin)] (= seen (sample (middle))))"
    assert inferred(body, source, engine="trace").mean() == 1


def test_an_answer_is_not_kept_past_a_change():
    source = """(def p (atom 0.25)) (def q 0.25)
        (def by-atom (conditional (query [] (sample (flip @p)))))
        (def by-name (conditional (query [] (sample (flip q)))))
        (def before [(pdf (by-name) true)])
        (let [a (pdf (by-atom) true) _ (reset! p 0.5)] (def after [a (pdf (by-atom) true)]))
        (def q 0.5)
        (conj after (first before) (pdf (by-name) true))"""
    assert lambeth.Interpreter().eval(source) == pytest.approx([0.25, 0.5, 0.25, 0.5])


def test_the_cache_is_bounded_and_keeps_what_is_in_use(monkeypatch):
    monkeypatch.setattr(answer_cache, "CAPACITY", 1000)
    cache = answer_cache.AnswerCache()
    cache.put("busy", "kept", 2)
    for key in range(10_000):
        cache.put(key, key, 2)
        assert cache.find("busy") == "kept"
    assert len(cache.young) + len(cache.old) < 250


INNER_QUERIES = {
    "impossible words": """(let [u (sample (uniform-discrete 0 3))]
        (factor (* a (observe* ((conditional literal) u) k))) u)""",
    "a choice under a branch": """(if (> a 1) (if (sample (flip 0.3)) k 0)
        (sample (discrete [a 1 2])))""",
    "a random range": """(let [u (sample (uniform-discrete 0 (+ k 1)))]
        (doseq [y [0.1 0.5 1.2 0.3]] (observe (normal u a) y)) (if (= u 0) k u))""",
    "a draw from another": """(let [u (sample ((conditional literal) k))]
        (observe (flip (/ a (+ a u 1))) true) (if (sample (flip (/ a 4))) u k))""",
    "a posterior": """(let [u (sample (binomial 2 0.4))
                            p (posterior (query [] (sample (discrete [a u 1]))) [])]
        (factor (+ (mean p) (probability p even?) (probability p 2) (log-evidence p))) u)""",
}


@pytest.mark.parametrize("name", INNER_QUERIES)
def test_a_staged_inner_query_weighs_as_on_traces(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""
        (defquery literal [u] (let [o (sample (uniform-discrete 0 3))] (condition (>= o u)) o))
        (def inner (conditional (query [a k] {INNER_QUERIES[name]})))
        (defn score [a] (reduce + (map #(observe* (inner a %) %) [0 1 2 2 1])))
        (defquery fit [] (let [x (sample (normal 0 1))]
                           (doseq [k [0 1 2 2 1]] (observe (inner (exp x) k) k))))""")
    density = lisp.log_density("fit")
    for x in (-0.7, 0.4):
        exact = [lisp.eval(f"(score (exp {each}))") - each**2 / 2 for each in (x, x + 1e-6)]
        value, slope = density(np.array([x]))
        assert value + np.log(2 * np.pi) / 2 == pytest.approx(exact[0])
        assert slope[0] == pytest.approx((exact[1] - exact[0]) / 1e-6, abs=1e-3)


def test_a_pure_mem_function_of_a_continuous_value_is_staged():
    source = """(def worth (mem (fn [t x] (if (= t 0) x (/ (+ (worth (dec t) x) (worth (dec t) x)) 2)))))
                (def noise (mem (fn [x] (sample (normal x 1)))))"""
    body = "(let [x (sample (normal 0 1))] (observe (normal ({} x) 1) 2) x)"
    assert_right(inferred(body.format("worth 40"), source, algorithm="nuts"), 1, sqrt(0.5))
    with pytest.raises(lambeth.Unsupported, match="arguments are random"):
        inferred(body.format("noise"), source, algorithm="nuts")


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_an_inner_query_sees_a_later_change_to_the_store(engine):
    source = "(def inner (conditional (query [] (sample (flip (retrieve :p))))))"
    body = "(mapv (fn [p] (store :p p) (pdf (inner) true)) [0.25 0.5])"
    assert inferred(body, source, engine=engine).mean() == pytest.approx([0.25, 0.5])


def test_an_inner_query_far_from_its_prior_with_ever_new_arguments():
    body = "(let [y (sample (normal 8 1))] (- (sample ((conditional sharp) y)) (/ y 1.09)))"
    posterior = inferred(body, SHARP, algorithm="importance", samples=200, chains=1)
    assert posterior.mean() == pytest.approx(0, abs=4.5 * sqrt(0.09 / 1.09 / 200))
    assert posterior.sd() == pytest.approx(sqrt(0.09 / 1.09), rel=0.25)


def test_a_fault_in_a_staged_inner_query_is_reported_where_it_is():
    source = "(defquery inner [p] (sample (flip (+ p 0.5))))"
    body = "(let [p (sample (beta 1 1))] (observe ((conditional inner) p) true) p)"
    with pytest.raises(lambeth.LambethError, match="flip"):
        inferred(body, source)


def test_an_exact_inner_posterior_is_a_pure_value():
    source = (
        "(defquery inner [p] (let [z (sample (flip p))] (observe (flip (if z 0.9 0.1)) true) z))"
    )
    body = "(let [p (sample (categorical {0.1 1 0.5 1}))] (observe (posterior inner [p]) true) p)"
    posterior = inferred(body, source, algorithm="enumerate")
    assert posterior.mean() == pytest.approx((0.1 * 0.5 + 0.5 * 0.9) / 1.4)


def test_a_seeded_inner_sampler_does_not_make_an_exact_answer():
    body = "(mean (posterior sharp [(sample (uniform-discrete 0 2))] :algorithm :smc :seed 1))"
    assert "given the draws of another query" in str(inferred(body, SHARP, algorithm="enumerate"))


@pytest.mark.slow
def test_an_inner_query_with_too_many_runs_to_list_is_still_exact():
    source = """(defquery inner [] (let [n (count (filter true? (repeatedly 40 #(sample (flip 0.5)))))]
                                      (condition (> n 22)) n))"""
    expected = stats.binom(40, 0.5).pmf(25) / stats.binom(40, 0.5).sf(22)
    assert float(printed(f"{source} (pdf ((conditional inner)) 25)")) == pytest.approx(expected)


def test_an_inner_query_far_from_its_prior():
    assert_right(inferred("(sample ((conditional sharp) 8.0))", SHARP), 8 / 1.09, sqrt(0.09 / 1.09))


def test_a_sampled_conditional_with_a_discrete_result_can_be_observed():
    source = "(def above (conditional (query [t] (> (sample (normal 0 1)) t))))"
    posterior = inferred(
        "(let [t (sample (uniform-discrete 0 2))] (observe (above t) true) t)", source
    )
    assert posterior.mean() == pytest.approx(0.1587 / 0.6587, abs=0.04)
    assert "given the draws of another query" in str(posterior)


@pytest.mark.parametrize(
    "prior", ["(sample prior)", "(:p (sample fit))", "(:p (sample ((conditional january))))"]
)
def test_a_fit_as_the_prior_of_sharper_data(prior):
    posterior = inferred(STUDY.format(prior), JANUARY)
    assert_right(posterior, *stats.beta(1851, 171).stats()[:1], stats.beta(1851, 171).std())
    assert posterior.log_evidence is None


def test_a_fit_keeps_the_data_that_it_was_made_from():
    source = """(def y 0.0) (defquery early [] (let [x (sample (normal 0 1))] (observe (normal x 1) y) x))
                (def fit (posterior early [])) (def y 100.0)"""
    assert_right(inferred("(let [x (sample fit)] (observe (normal x 0.5) 6) x)", source), 4, 0.408)


@pytest.mark.parametrize("options", [{"algorithm": "enumerate"}, {"engine": "trace"}])
def test_draws_that_cannot_serve_as_a_prior_are_reported(options):
    with pytest.warns(lambeth.LambethWarning, match="cannot serve as a prior"):
        inferred(STUDY.format("(sample prior)"), JANUARY, **options)


def test_a_fit_as_a_prior_goes_to_workers_and_files(tmp_path):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""{JANUARY} (defquery study [] {STUDY.format("(sample prior)")})
        (defquery later [given] {STUDY.format("(:p (sample given))")})""")
    with pytest.warns(lambeth.LambethWarning) as caught:
        lisp.infer("study", algorithm="lmh", engine="trace", workers=2).save(tmp_path / "a.npz")
    assert any("cannot serve as a prior" in str(each.message) for each in caught)
    assert lambeth.load(tmp_path / "a.npz").diagnostics["warnings"]
    lisp.infer("study").extend(1000).save(tmp_path / "b.npz")
    assert lambeth.load(tmp_path / "b.npz").mean() == pytest.approx(1851 / 2022, abs=1e-3)
    lisp.eval("fit").save(tmp_path / "fit.npz")
    with pytest.warns(lambeth.LambethWarning) as caught:
        lisp.infer("later", lambeth.load(tmp_path / "fit.npz"), algorithm="lmh", workers=1)
    assert any("cannot serve as a prior" in str(each.message) for each in caught)


def test_draws_that_can_serve_as_a_prior_are_not_reported():
    body = "(let [p (sample prior)] (observe (binomial 10 p) 6) p)"
    with warnings.catch_warnings(action="error"):
        assert_right(inferred(body, JANUARY, algorithm="enumerate"), 17 / 32, 0.0869)
        assert np.shape(inferred(body, JANUARY).predict().mean("observed")) == (1,)


def test_a_stream_checks_the_draws_of_its_prior_at_every_call():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""{JANUARY} (defquery later [n k] (let [p (sample prior)] (observe (binomial n p) k) p))
                  (dotimes [_ 5] (first (doquery :lmh later [10 6])))""")
    with pytest.warns(lambeth.LambethWarning, match="cannot serve as a prior"):
        lisp.eval("(first (doquery :lmh later [2000 1840]))")


ABOVE = "(defquery above [mu] (> (sample (normal mu 1)) 1))"


def test_a_pool_that_is_observed_many_times_is_made_finer():
    cues = np.array([0.45, 0.5, 0.55])
    weights = stats.binom.pmf(310, 1000, stats.norm.sf(1 - cues))
    mean = np.average(cues, weights=weights)
    body = """(let [mu (sample (categorical {0.45 1 0.5 1 0.55 1}))]
                (observe (binomial 1000 (pdf ((conditional above) mu) true)) 310) mu)"""
    assert_right(inferred(body, ABOVE), mean, sqrt(np.average((cues - mean) ** 2, weights=weights)))


def test_pools_that_cannot_be_made_fine_enough_get_a_warning(monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.driver.pool_error._MOST_DRAWS", 10_000)
    body = """(let [mu (sample (categorical {0.45 1 0.5 1}))]
                (dotimes [i 1000] (observe ((conditional above) mu) (< i 300))) mu)"""
    with pytest.warns(lambeth.LambethWarning, match="sensitive to the error of a conditional"):
        inferred(body, ABOVE)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(("limit", "findings"), [(0.95, ["low_ess"]), (0.6, [])])
def test_a_probability_that_few_draws_of_a_fit_support_is_doubted(limit, findings):
    body = f"""(let [odd (sample (flip 1e-6))]
                 (observe (flip (if odd 0.5 (probability fit #(> % {limit}) :p))) true) odd)"""
    assert inferred(body, JANUARY).diagnostics["findings"] == findings


ROBUST = """(let [odd (sample (flip 0.001)) p (sample (if odd (beta 1 1) prior))]
              (observe (binomial 2000 p) 1880) odd)"""


@pytest.mark.filterwarnings("error::lambeth.LambethWarning")
def test_a_fit_that_is_the_prior_on_only_one_branch():
    odd, usual = 0.001 / 2001, 0.999 * stats.betabinom.pmf(1880, 2000, 11, 11)
    assert inferred(ROBUST, JANUARY).mean() == pytest.approx(odd / (odd + usual), abs=0.02)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_branch_that_the_draws_of_a_fit_never_reach_is_doubted():
    with pytest.warns(lambeth.LambethWarning, match="cannot serve as a prior"):
        inferred(ROBUST, JANUARY, algorithm="importance", samples=20_000)
