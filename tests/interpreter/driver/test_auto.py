"""`auto` chooses, checks its diagnostics, and says what it did."""

from math import log

import pytest
from helpers import inferred

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.driver.auto import policy
from lambeth.interpreter.driver.auto.model_features import ModelFeatures
from lambeth.interpreter.driver.auto.policy_table import PolicyRow
from lambeth.interpreter.driver.request import Request
from lambeth.interpreter.posterior.findings import Doubt
from lambeth.stdlib.random import Source

SMOOTH = "(let [x (sample (normal 0 1))] (observe (normal x 1) 2.0) x)"
WALK = """(loop [x 0.0 n (+ 8 (sample (poisson 1)))]
            (if (= n 0) x
              (let [x (sample (normal (* 0.5 x) 1))] (observe (normal x 1) 0.0) (recur x (dec n)))))"""


@pytest.mark.parametrize(
    ("body", "algorithm", "mean"),
    [
        ("(let [n (sample (poisson 2))] (condition (< n 2)) n)", "enumerate", 2 / 3),
        ("(reduce (fn [a _] (sample (flip (if a 0.7 0.3)))) true (range 60))", "exact", 0.5),
        ("(sample (gamma 2 1))", "importance", 2),
        (SMOOTH, "nuts", 1),
        ("(let [x (sample (normal 0 1))] (condition (> x 0)) x)", "gibbs", 0.797885),
        (WALK, "smc", 0),
    ],
)
def test_the_choice_follows_the_program(body, algorithm, mean):
    posterior = inferred(body)
    assert (posterior.algorithm, posterior.diagnostics["warnings"]) == (algorithm, [])
    assert posterior.mean() == pytest.approx(mean, abs=4 * 0.025 * posterior.sd())
    assert posterior.diagnostics.get("error", 0) <= 0.025
    assert "Chosen because" in posterior.summary()


def test_a_simulator_of_few_choices_gets_a_fitted_proposal():
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", lambda x: x, pure=True)
    lisp.eval(
        "(defquery model [] (let [x (sample (normal 0 1))] (observe (normal (simulate x) 1) 2) x))"
    )
    posterior = lisp.infer("model", workers=1)
    assert posterior.algorithm == "adaptive-importance"
    assert posterior.mean() == pytest.approx(1, abs=4 * 0.05 * 0.71)


def test_chains_that_disagree_make_way_for_the_next_algorithm():
    body = "(let [x (sample (normal 0 3))] (observe (normal (* x x) 0.05) 4) x)"
    posterior = inferred(body, samples=2000, chains=8, workers=1)
    assert posterior.algorithm == "parallel-tempering"
    assert "nuts did worse" in posterior.diagnostics["reason"]
    assert posterior.mean() == pytest.approx(0, abs=0.5)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_it_stops_at_its_time_budget_and_says_so(clock):
    body = (
        "(let [x (sample (normal 0 1))] (observe (normal (+ x (sample* (normal 0 1))) 1e-4) 1) x)"
    )
    began, clock.tick = clock.now, 0.005
    posterior = inferred(body, timeout=0.5, workers=1)
    assert "time budget of 0.5 s" in posterior.summary()
    assert 0.5 < clock.now - began < 1


def test_an_option_needs_a_named_algorithm():
    with pytest.raises(lambeth.LambethError, match="unless an algorithm is named"):
        inferred(SMOOTH, number_of_particles=10)


def test_a_change_point_in_a_long_series_is_not_summed_out():
    body = """(let [change (sample (uniform-discrete 0 400))
                    early (sample (exponential 0.1))
                    late (sample (exponential 0.1))]
                (dotimes [i 400] (observe (poisson (if (< i change) early late)) (counts i)))
                change)"""
    posterior = inferred(
        body, "(def counts (vec (concat (repeat 250 20) (repeat 150 2))))", samples=400
    )
    assert posterior.algorithm == "gibbs"
    assert posterior.mean() == pytest.approx(250, abs=0.1)


def test_gibbs_warns_of_a_posterior_that_only_overflow_bounds():
    body = """(let [x (sample (normal 0 1))]
                (observe (exponential (/ 1 (exp (observe* (normal 0 1) x)))) 0)
                x)"""
    with pytest.warns(lambeth.LambethWarning, match="evidence may be infinite"):
        inferred(body, algorithm="gibbs")


def test_when_no_trial_passes_the_best_sampler_goes_on(monkeypatch):
    few = PolicyRow("importance", "it is the only one", samples=lambda _: 50)
    monkeypatch.setattr(policy, "SAMPLERS", [few])
    posterior = inferred("(let [x (sample (normal 0 1))] (observe (normal x 0.01) 1) x)")
    assert posterior.diagnostics["warnings"] == []
    assert posterior.mean() == pytest.approx(1, abs=0.004)


def test_tempered_populations_that_are_stuck_apart_are_doubted():
    body = """(let [xs (repeatedly 40 #(sample (uniform-discrete 0 50)))]
                (doseq [x xs] (observe (normal x 0.1) 7))
                (first xs))"""
    with pytest.warns(lambeth.LambethWarning) as caught:
        inferred(body, algorithm="tempered-smc", samples=120, chains=4, workers=1)
    assert any("populations disagree" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("result", "samples", "engine"),
    [
        ("x", 1000, "trace"),
        ("x", 10_000, "graph"),
        ("(reduce + (map #(sin (* x %)) (range 5000)))", 1000, "graph"),
    ],
)
def test_a_small_job_is_not_compiled(result, samples, engine):
    body = f"(let [x (sample (normal 0 1))] (observe (normal x 1) 2.0) {result})"
    assert inferred(body, algorithm="smc", samples=samples).engine == engine


@pytest.mark.parametrize(
    ("prior", "signal", "mean"),
    [("(normal 10 10)", "(abs (- x 10))", 10), ("(normal 6 10)", "(pow (- x 6) 2)", 6)],
)
def test_a_mode_that_no_chain_begins_near_is_found(prior, signal, mean):
    body = f"(let [x (sample {prior})] (observe (normal {signal} 0.2) 5) x)"
    posterior = inferred(body, samples=2000, workers=1)
    assert "nuts did worse" in posterior.diagnostics["reason"]
    assert posterior.mean() == pytest.approx(mean, abs=0.25 * posterior.sd())


def test_a_mode_that_leaves_the_result_alone_is_no_reason_to_doubt_it():
    body = (
        "(let [x (sample (normal 10 10))] (observe (normal (abs (- x 10)) 0.2) 5) (abs (- x 10)))"
    )
    assert inferred(body, samples=2000, workers=1).algorithm == "nuts"


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize("seed", range(3))
def test_gibbs_does_not_pass_with_half_of_the_posterior(seed):
    body = """(let [x (sample (normal 0 3)) y (sample (normal 0 3))]
                (condition (< x 50))
                (observe (normal (abs x) 0.1) 4)
                (observe (normal (- x y) 0.5) 0)
                x)"""
    posterior = inferred(body, samples=1000, chains=1, seed=seed, workers=1)
    assert posterior.sd() > 3 or posterior.diagnostics["warnings"]


OPEN_ENDED = "(dotimes [_ (sample (poisson 1))] (sample (normal 0 1)))"


@pytest.mark.parametrize("extra", ["", OPEN_ENDED])
def test_a_busy_machine_changes_only_the_wait(clock, extra):
    body = f"(let [x (sample (normal 1 3))] {extra} (observe (normal (abs x) 0.3) 4) x)"
    idle = inferred(body, workers=1)
    clock.tick = 1000
    busy = inferred(body, workers=1)
    assert busy.diagnostics["reason"] == idle.diagnostics["reason"]
    assert list(busy.values) == list(idle.values)


def test_runs_that_overflow_far_from_the_posterior_have_no_weight():
    """The square of exp(-x) has a gamma posterior, under a prior that is all but flat."""
    body = f"""(let [x (sample (normal 0 1000))] {OPEN_ENDED}
                 (doseq [y [3 5 4]] (observe (normal 0 (exp x)) y)) x)"""
    posterior = inferred(body, samples=2000, workers=1)
    assert posterior.diagnostics["warnings"] == []
    assert "some runs overflow" in posterior.diagnostics["reason"]
    assert posterior.mean() == pytest.approx(
        1.5912, abs=4.5 * 0.4834 * posterior.diagnostics["error"]
    )


def test_an_sd_of_zero_is_an_error_where_nothing_overflows():
    body = f"(let [x (sample (normal 0 1))] {OPEN_ENDED} (observe (normal 0 (max x 0.0)) 1) x)"
    with pytest.raises(lambeth.LambethError, match="positive sd"):
        inferred(body)


def test_an_endless_drift_is_reported():
    with pytest.warns(lambeth.LambethWarning) as caught:
        inferred("(let [x (sample (normal 0 1))] (factor (* x x)) x)", samples=1000)
    assert any("evidence may be infinite" in str(each.message) for each in caught)


def test_a_fallback_that_cannot_run_leaves_the_draws(monkeypatch):
    rows = [PolicyRow("rmh", "it is first"), PolicyRow("exact", "it cannot run")]
    monkeypatch.setattr(policy, "SAMPLERS", rows)
    body = (
        "(let [x (sample (normal 0 1)) y (sample (normal x 1e-4))] (observe (normal y 0.01) 1) x)"
    )
    with pytest.warns(lambeth.LambethWarning):
        posterior = inferred(body, samples=1000, workers=1)
    assert (posterior.algorithm, len(posterior.values)) == ("rmh", 1000)


def test_the_summary_says_what_kept_the_query_off_the_graph():
    posterior = inferred(
        f"(let [x (sample (normal 0 1))]\n {OPEN_ENDED} (observe (normal x 1) 1) x)"
    )
    reason = posterior.diagnostics["reason"]
    assert ":2:" in reason and "graph engine was not used" in reason
    assert "parallel tempering agrees" in reason


@pytest.mark.parametrize("engine", ["graph", "trace"])
def test_a_result_that_never_varied_is_judged_by_the_choices(engine):
    body = """(let [x (sample (normal 0 1)) y (sample (normal x 1e-4))]
                (observe (normal y 1e-3) 1) (> x 100))"""
    with pytest.warns(lambeth.LambethWarning) as caught:
        posterior = inferred(body, algorithm="rmh", engine=engine, samples=4000, workers=1)
    assert posterior.diagnostics["ess"] < 100
    assert any("latent choice" in str(each.message) for each in caught)


def test_a_chain_that_is_still_climbing_is_doubted():
    body = "(let [x (sample (normal 0 1000))] (observe (normal x 0.1) 2000.0) x)"
    with pytest.warns(lambeth.LambethWarning) as caught:
        inferred(body, algorithm="rmh", samples=40_000, burn=0, sigma=10, workers=1)
    assert any("still climbing" in str(each.message) for each in caught)


def test_chains_that_settle_apart_are_not_given_more_draws_or_replaced_by_a_lucky_one(monkeypatch):
    rows = [PolicyRow("nuts", "it is first", chains=8), PolicyRow("gibbs", "it is next", chains=1)]
    monkeypatch.setattr(policy, "SAMPLERS", rows)
    with pytest.warns(lambeth.LambethWarning, match="one of several modes"):
        posterior = inferred("(let [x (sample (normal 0 3))] (observe (normal (* x x) 0.05) 4) x)")
    assert (posterior.diagnostics["tried"], len(posterior.values)) == (["nuts"], 4000)


def test_a_chain_that_began_far_off_gives_up_its_first_draws(monkeypatch):
    monkeypatch.setattr(policy, "SAMPLERS", [PolicyRow("rmh", "it is the only one")])
    body = "(let [x (sample (normal 0 1000))] (observe (normal x 1) 0.0) x)"
    posterior = inferred(body, samples=40_000, burn=0, workers=1, initial={"x": 900.0})
    assert (posterior.diagnostics["warnings"], len(posterior.values)) == ([], 40_000)
    assert posterior.sd() == pytest.approx(1, abs=4.5 * posterior.diagnostics["error"])


def test_two_change_points_are_not_summed_one_inside_the_other():
    body = """(let [a (sample (uniform-discrete 0 90)) b (sample (uniform-discrete 0 90))
                    level (sample (normal 0 10))]
                (dotimes [i 90] (observe (normal (if (<= a i b) level 0) 0.1) (if (<= 30 i 55) 5 0)))
                (- b a))"""
    posterior = inferred(body, samples=400)
    assert posterior.diagnostics["tried"][0] == "gibbs"


def test_a_chain_starts_where_no_run_of_the_prior_meets_every_condition():
    body = """(let [level (sample (normal 0 100))]
                (doseq [y (take 24 (cycle [168 170 172]))]
                  (condition (= y (round (sample (normal level 2))))))
                level)"""
    posterior = inferred(body, samples=2000, workers=1)
    assert (posterior.algorithm, posterior.diagnostics["warnings"]) == ("gibbs", [])
    assert posterior.mean() == pytest.approx(170, abs=4.5 * 0.413 * posterior.diagnostics["error"])


def test_counts_with_a_fixed_sum_are_traded():
    """Given their sum, the first count is binomial."""
    body = """(let [xs (vec (repeatedly 6 #(sample (poisson 10)))) r (sample (normal 0 1))]
                (condition (= 75 (reduce + xs))) (observe (normal r 1) 0.0) (first xs))"""
    posterior = inferred(body, algorithm="parallel-tempering", samples=20_000, workers=1)
    assert posterior.diagnostics["ess"] > 1000
    assert posterior.mean() == pytest.approx(12.5, abs=4.5 * 3.23 * posterior.diagnostics["error"])
    assert posterior.sd() == pytest.approx(3.227, rel=4.5 * posterior.diagnostics["error"])


def test_a_rare_cause_that_only_shifts_the_result_is_found():
    """The cause has probability 0.6, and moves the mean by one sd."""
    body = f"""(let [on (sample (flip 1.5e-9)) x (sample (normal (if on 1 0) 1))] {OPEN_ENDED}
                 (observe (flip (if on 1.0 1e-9)) true) x)"""
    posterior = inferred(body, samples=4000, workers=1)
    assert posterior.mean() == pytest.approx(0.6, abs=4.5 * 1.11 * posterior.diagnostics["error"])


def test_the_summary_says_what_was_not_checked_or_seen():
    body = "(let [x (sample (normal 0 1))] (observe (normal x 1) 0.3) (> x 9))"
    reason = inferred(body, samples=900).diagnostics["reason"]
    assert "No second algorithm" in reason and "so few samples" in reason
    assert "never varied" in reason


def test_a_quick_simulator_gets_a_second_opinion():
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", lambda x: x, pure=True)
    lisp.eval("""(defquery model []
                   (let [on (sample (flip 1e-7))]
                     (observe (normal (simulate (sample (normal 0 1))) 1) 0.5)
                     (observe (flip (if on 0.9 1e-7)) true)
                     (if on 1 0)))""")
    posterior = lisp.infer("model", samples=2000, workers=1)
    assert posterior.diagnostics["tried"] == ["adaptive-importance", "parallel-tempering"]
    assert posterior.mean() == pytest.approx(
        0.9 / 1.9, abs=4.5 * 0.5 * posterior.diagnostics["error"]
    )


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_slow_chain_is_kept_rather_than_one_heavy_draw(monkeypatch):
    rows = [PolicyRow("importance", "it is first"), PolicyRow("rmh", "it is next")]
    monkeypatch.setattr(policy, "SAMPLERS", rows)
    body = """(let [xs (vec (repeatedly 30 #(sample (normal 0 1))))]
                (doseq [[x y] (partition 2 1 xs)] (observe (normal (- x y) 0.05) 0.0))
                (first xs))"""
    posterior = inferred(body, samples=2000, workers=1)
    assert posterior.algorithm == "rmh" and posterior.diagnostics["warnings"]


def test_a_rare_cause_that_leaves_the_result_alone_still_counts_in_the_evidence():
    body = f"""(let [on (sample (flip 1e-9))] {OPEN_ENDED}
                 (observe (flip (if on 1.0 1e-9)) true) (sample (normal 0 1)))"""
    posterior = inferred(body, samples=20_000, workers=1)
    error = posterior.diagnostics["log_evidence_error"]
    assert posterior.log_evidence == pytest.approx(log(2e-9), abs=min(0.1 + 4.5 * error, 0.5))


@pytest.mark.parametrize(("choice", "tries_nuts"), [("(normal 0 1)", True), ("(poisson 3)", False)])
def test_a_slow_chain_on_a_continuous_density_with_a_jump_leads_to_nuts(choice, tries_nuts):
    body = f"(let [a (sample (normal 0 1))] (factor (if (> a (sample {choice})) 0.5 0)) a)"
    model, request = Model(lambeth.Interpreter().eval(f"(query [] {body})"), None), Request("auto")
    planner = policy.Planner(ModelFeatures(model, request, Source(1)), request)
    assert "nuts" not in [row.algorithm for row, *_ in planner.accepting(policy.SAMPLERS)]
    later = [row.algorithm for row, *_ in planner.accepting(policy.SAMPLERS, {Doubt.LOW_ESS})]
    assert ("nuts" in later) == tries_nuts


def test_an_sd_that_rests_on_a_few_draws_is_found():
    body = (
        "(let [x (sample (normal 0 1))] {:plain x :far (+ x (if (> x 2.8) 200 0)) :rare (> x 2.8)})"
    )
    health = inferred(body, algorithm="importance", samples=1500).health
    assert health.unsettled_part.name == "far"
    assert not inferred(body, algorithm="importance", samples=30_000).health.unsettled_part
