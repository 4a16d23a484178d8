"""The rules of the language during inference."""

import itertools
import math
import tracemalloc

import pytest
from helpers import fault, inferred, printed

import lambeth
from lambeth.interpreter.inference.core import initial_search

SAMPLERS = ["importance", "lmh", "rmh", "smc"]
CONJUGATE = "(let [x (sample (normal 0 1))] (observe (normal x 1) 2.0) x)"


@pytest.mark.parametrize("algorithm", [*SAMPLERS, "rejection", "auto"])
def test_one_seed_gives_one_result(algorithm):
    first, again, other = (
        inferred(CONJUGATE, algorithm=algorithm, samples=2000, seed=seed) for seed in (5, 5, 6)
    )
    assert first.values == again.values != other.values
    assert len(first.values) == 2000
    assert first.best == pytest.approx(1.0, abs=0.05)


def test_rejection_is_exact_and_refuses_weights_above_its_bound():
    posterior = inferred(CONJUGATE, algorithm="rejection", samples=10_000)
    assert posterior.mean() == pytest.approx(1.0, abs=4 * math.sqrt(0.5 / 10_000))
    assert posterior.log_evidence == pytest.approx(-1 - math.log(4 * math.pi) / 2, abs=0.04)
    with pytest.raises(lambeth.Unsupported, match="log-bound"):
        inferred("(observe (normal (sample (normal 0 1)) 0.1) 0.0)", algorithm="rejection")


def test_enumerate_reports_what_an_endless_support_leaves_out():
    body = "(loop [n 0] (if (sample (flip 0.01)) n (recur (inc n))))"
    posterior = inferred(body, algorithm="enumerate", max_steps=700)
    assert posterior.diagnostics["left_out"] == pytest.approx(1 - math.exp(posterior.log_evidence))
    assert posterior.diagnostics["left_out"] > 0.001


def test_enumerate_follows_the_evidence_far_into_a_tail():
    body = "(let [k (sample (poisson 3))] (observe (normal k 0.1) 100) k)"
    assert inferred(body, algorithm="enumerate").mean() == pytest.approx(100)


def test_smc_evidence_is_unbiased_even_with_two_particles():
    body = """(let [a (sample (flip 0.3))]
                (observe (flip (if a 0.9 0.1)) true)
                (when (sample (flip 0.5)) (condition a) (observe (flip 0.2) true)))"""
    exact = 0.3 * 0.9 * 0.6 + 0.7 * 0.1 * 0.5
    posterior = inferred(body, algorithm="smc", samples=20_000, number_of_particles=2, threshold=1)
    assert math.exp(posterior.log_evidence) == pytest.approx(
        exact, abs=4 * 0.35 / math.sqrt(20_000)
    )


def test_smc_keeps_runs_that_hit_their_point_mass_later():
    body = """(let [early (sample (flip 0.5))
                    spike (mixture [0.5 0.5] [(dirac 1.0) (normal 0 1)])]
                (observe (if early spike (normal 1 1)) 1.0)
                (observe (if early (normal 1 2) spike) 1.0)
                early)"""
    posterior = inferred(body, algorithm="smc", samples=10_000, engine="trace")
    assert posterior.mean() == pytest.approx(1 / 3, abs=0.03)


def test_mh_that_rejoins_the_old_run_finds_the_same_posterior():
    body = """(loop [x 0.0 n 0]
                (if (= n 12) x
                  (let [x (sample (normal (* 0.5 x) 1))]
                    (observe (normal x 1) 1.0)
                    (recur x (inc n)))))"""
    mean = variance = 0.0
    for _ in range(12):
        gain = (variance / 4 + 1) / (variance / 4 + 2)
        mean, variance = mean / 2 + gain * (1 - mean / 2), gain
    posterior = inferred(body, algorithm="lmh", samples=100_000, engine="trace")
    assert posterior.mean() == pytest.approx(mean, abs=0.06)
    assert posterior.sd() == pytest.approx(math.sqrt(variance), abs=0.06)


@pytest.mark.parametrize("algorithm", [*SAMPLERS, "enumerate", "auto"])
def test_impossible_evidence_is_an_error_at_its_form(algorithm, monkeypatch):
    monkeypatch.setattr(initial_search, "SEARCH_RUNS", 2000)
    with pytest.raises(lambeth.LambethError, match="impossible") as caught:
        inferred(
            "(let [x (sample (flip 0.5))]\n(condition (= x 3)))",
            algorithm=algorithm,
            engine="trace",
        )
    assert (caught.value.line, caught.value.column) == (2, 1)


@pytest.mark.parametrize("algorithm", SAMPLERS)
@pytest.mark.parametrize(
    ("form", "message", "column"),
    [
        ("(observe (normal 0 (- x 9)) 1)", "is not a distribution", 10),
        ("(factor (sqrt (- x 9)))", "is NaN", 1),
        ("(observe (normal x 1) nil)", "observed value is nil", 1),
        ('(observe (normal x 1) "a")', "expected a number", 1),
        ("(nth [1] (+ 1 (sample (poisson 1))))", "out of range", 1),
    ],
)
def test_a_fault_in_a_live_run_has_its_position(algorithm, form, message, column):
    with pytest.raises(lambeth.LambethError, match=message) as caught:
        inferred(f"(let [x (sample (normal 0 1))]\n{form} x)", algorithm=algorithm, samples=100)
    assert (caught.value.line, caught.value.column) == (2, column)


def test_a_fault_after_a_pause_still_lists_its_callers():
    definitions = """(defn down [n]
                       (if (= n 0) (/ (sample (poisson 1)) 0)
                         (inc (down (dec n)))))\n"""
    with pytest.raises(lambeth.LambethError) as caught:
        inferred("(inc (down 3))", definitions, algorithm="lmh", engine="trace")
    assert [each.position.line for each in caught.value.stack] == [2, 3, 3, 3, 4]


def test_try_cannot_catch_weight_zero():
    body = "(let [a (sample (flip 0.5))] (try (condition a) (catch Exception e nil)) a)"
    assert inferred(body, algorithm="lmh", samples=200).values == [True] * 200


def test_an_observe_in_a_python_callback_is_an_error():
    lisp = lambeth.Interpreter()
    lisp.define("call", lambda function: function())
    lisp.eval("(defquery model [] (call (fn [] (observe (normal 0 1) 1.0))))")
    with pytest.raises(lambeth.LambethError, match="callback"):
        lisp.infer("model", algorithm="importance")


def test_an_exception_in_python_has_the_position_of_the_call():
    lisp = lambeth.Interpreter()
    lisp.define("simulate", lambda x: {}[x])
    error = fault("(inc\n  (simulate 3))", lisp)
    assert (error.message, error.line, error.column) == ("simulate raised KeyError: 3", 2, 3)


@pytest.mark.parametrize(
    "use",
    [
        "(map look [1 2])",
        "(for [y [1 2]] (look y))",
        "(apply map look [[1 2]])",
        "(map (fn [f] (f)) [#(look 1) #(look 2)])",
        "((:run {:run (fn [] (map look [1 2]))}))",
        "(lazy-seq (cons (look 1) (lazy-seq [(look 2)])))",
        "(map (comp look inc) [0 1])",
        "(each look [1 2])",
    ],
)
def test_no_observe_is_lost_to_laziness(use):
    definitions = """(defn look [y] (observe (flip (/ y 4)) true))
                     (defn each [f xs] (if (nil? f) (each f xs) (map f xs)))"""
    posterior = inferred(f"{use} 0", definitions, algorithm="enumerate")
    assert posterior.log_evidence == pytest.approx(math.log(1 / 8))


def test_pure_sequences_stay_lazy_in_a_query():
    definitions = "(defn pick [f n] (if (sample (flip 0.5)) (pick f n) (nth (map f (range)) n)))"
    body = "((first [(fn [] (sample (flip 0.5)))])) (+ (pick inc 3) (nth (map dec (range)) 5))"
    assert inferred(body, definitions, algorithm="lmh", samples=50).mean() == 8


def test_endless_eager_input_fails_at_the_limit(monkeypatch):
    from lambeth.interpreter.runtime import loop_support

    monkeypatch.setattr(loop_support, "EAGER_LIMIT", 1000)
    with pytest.raises(lambeth.LambethError, match="give it a length"):
        inferred("(first (repeatedly #(sample (flip 0.5))))", algorithm="lmh", engine="trace")


def test_a_returned_function_keeps_its_runs_table():
    body = "(let [f (mem (fn [i] (sample (normal 0 1))))] [(f 1) f])"
    for value, function in inferred(body, algorithm="smc", samples=5).values:
        assert function(1) == value
        assert function(2) == function(2) != value


def test_a_top_level_mem_belongs_to_each_run():
    definitions = "(def coin (mem (fn [] (sample (flip 0.25))))) (coin)"
    assert inferred(
        "(and (coin) (coin))", definitions, algorithm="enumerate"
    ).mean() == pytest.approx(0.25)


def test_redefining_a_function_changes_the_queries_that_call_it():
    lisp = lambeth.Interpreter()
    lisp.eval("(defn bias [] 0.25) (defquery model [] (sample (flip (bias))))")
    assert lisp.infer("model").mean() == pytest.approx(0.25)
    lisp.eval("(defn bias [] 0.75)")
    assert lisp.infer("model").mean() == pytest.approx(0.75)


def test_a_top_level_expression_that_observes_is_a_query():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(
        "(defn model [] (let [a (sample (flip 0.5))] (observe (flip (if a 0.6 0.2)) true) a))"
    )
    assert lisp.eval("(model)").mean() == pytest.approx(0.75)
    assert lisp.eval("(def p ((first [model]))) p").mean() == pytest.approx(0.75)
    assert callable(lisp.eval("(mem model)"))


def test_a_posterior_is_a_distribution():
    definitions = "(def earlier (posterior (query [] (+ 1 (sample (bernoulli 0.25))))))"
    posterior = inferred("(* 2 (sample earlier))", definitions, algorithm="lmh", samples=8000)
    assert posterior.mean() == pytest.approx(2.5, abs=0.06)


def test_conditional_samples_well_when_it_cannot_enumerate():
    definitions = f"(def inner (conditional (query [] {CONJUGATE})))"
    posterior = inferred("(sample (inner))", definitions, algorithm="importance", samples=10_000)
    assert posterior.mean() == pytest.approx(1.0, abs=0.04)
    assert posterior.sd() == pytest.approx(math.sqrt(0.5), abs=0.04)


def test_user_distributions_and_processes():
    definitions = """
      (defdist shifted [mean] [base (normal mean 1)]
        (sample* [this] (sample* base))
        (observe* [this x] (observe* base x)))
      (defproc urn [a b] [total (+ a b)]
        (produce [this] (flip (/ a total)))
        (absorb [this x] (if x (urn (inc a) b) (urn a (inc b) (inc total)))))"""
    assert printed(definitions + "[(shifted 2) (:mean (shifted 2))]") == "[(user/shifted 2) 2]"
    body = "(let [x (sample (shifted 0))] (observe (shifted x) 2.0) x)"
    assert inferred(body, definitions, algorithm="lmh", samples=20_000).mean() == pytest.approx(
        1, abs=0.06
    )
    body = "(sample (produce (absorb (absorb (urn 1 1) true) false)))"
    assert inferred(body, definitions, algorithm="enumerate").mean() == pytest.approx(0.5)


def test_doquery_streams_anglicans_maps():
    text = "(first (doquery :importance (query [a] (predict (inc a)) (factor -1) a) [1]))"
    assert printed(text) == "{:log-weight -1.0, :result 1, :predicts [[(inc a) 2]]}"
    with pytest.warns(lambeth.LambethWarning, match=":number-of-particles; it is ignored"):
        printed("(first (doquery :lmh (query [] 1) [] :number-of-particles 3))")


def test_a_stream_gives_python_values():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery model [n] (predict :twice (* 2 n)) {:n n})")
    draws = list(itertools.islice(lisp.stream("model", 4, algorithm="lmh"), 3))
    assert draws == [({"n": 4}, 0.0, {"twice": 8})] * 3


def test_an_unknown_option_or_algorithm_suggests_the_nearest():
    with pytest.raises(lambeth.LambethError, match="did you mean number_of_particles"):
        inferred("1", algorithm="smc", number_of_particle=5)
    with pytest.raises(lambeth.LambethError, match="did you mean importance"):
        inferred("1", algorithm="importanse")


def test_interpreters_share_no_definitions():
    lambeth.Interpreter().eval("(def shared 1) (defn inc [x] 0)")
    other = lambeth.Interpreter()
    assert other.eval("(inc 1)") == 2
    assert "not defined" in fault("shared", other).message


@pytest.mark.parametrize(
    "use",
    [
        "(nth draws 30000)",
        "(nth (map :result draws) 30000)",
        "(reduce + (map :result (take 30000 draws)))",
        "(count (filter :result (take 30000 draws)))",
        "(let [all draws] (doseq [each (take 30000 all)] each))",
        "(loop [left draws n 0] (if (< n 30000) (recur (rest left) (inc n)) n))",
    ],
)
def test_a_stream_of_draws_is_not_kept(use):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery model [] (sample (normal 0 1)))")
    text = use.replace("draws", "(doquery :lmh model [] :engine :trace)")
    lisp.eval(text.replace("30000", "1"))
    tracemalloc.start()
    lisp.eval(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # Keeping them takes 10 MB.


def test_work_that_no_choice_affects_is_done_once_and_only_if_reached():
    lisp, calls = lambeth.Interpreter(seed=1), []
    lisp.define("prepare", lambda x: calls.append(x) or x, pure=True)
    lisp.eval("(defn centred [xs] (let [m (mean xs)] (mapv #(- % m) xs)))")
    lisp.eval("""(defquery model [xs]
                   (let [x (sample (normal 0 1))]
                     (when (> x 99) (prepare :never))
                     (+ x (prepare (last (centred xs))))))""")
    for xs, last in (([1, 3], 1), ([0, 10], 5)):
        calls.clear()
        posterior = lisp.infer("model", xs, algorithm="smc", samples=2000, engine="trace")
        assert posterior.mean() == pytest.approx(last, abs=0.1)
        assert calls == [last]


@pytest.mark.parametrize("arguments", [(), ([True], [False])])
def test_a_wrong_count_of_arguments_warns(arguments):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery coin [ys] (doseq [y ys] (observe (flip 0.5) y)) (sample (flip 0.5)))")
    with pytest.warns(lambeth.LambethWarning, match=r"coin takes \[ys\], but was given"):
        lisp.infer("coin", *arguments)


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_a_stream_of_smc_is_right_for_one_who_ignores_its_weights(engine):
    lisp = lambeth.Interpreter(seed=1)
    samples = lisp.eval(f"""
        (take 2000 (doquery :smc (query [] (let [x (sample (normal 0 1))] (observe (normal x 1) 2) x))
                            [] :number-of-particles 20000 :engine :{engine}))""")
    assert len({each["log-weight"] for each in samples}) == 1
    assert sum(each["result"] for each in samples) / 2000 == pytest.approx(1, abs=0.07)
