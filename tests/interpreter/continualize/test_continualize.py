"""Continualization: what it changes, what it leaves, and how near the answers stay."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import fault, printed
from scipy import stats

import lambeth
from lambeth.interpreter.staging import stage
from lambeth.repl.cli import main
from lambeth.stdlib.errors import LambethWarning

PROGRAMS = Path(__file__).parents[3] / "programs" / "continualize"
pytestmark = pytest.mark.filterwarnings("ignore::lambeth.stdlib.errors.LambethWarning")


def version(body, definitions="", **options):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"{definitions}\n(defquery model []\n{body})")
    return lisp, lisp.continualize("model", **options)


def code(query):
    return "\n".join(line for line in query.source.split("\n") if not line.startswith(";"))


def kinds(lisp, query):
    with lisp.evaluator.active():
        return [choice.kind for choice in stage(query, None, patient=True).choices]


def assert_prints_what_runs(lisp, query):
    fresh = lambeth.Interpreter()
    fresh.eval(query.source)
    options = {"algorithm": "importance", "samples": 200, "seed": 1, "engine": "trace"}
    again = fresh.infer(fresh.evaluator.last_query, **options)
    assert list(again.values) == list(lisp.infer(query, **options).values)


@cache
def gpa():
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / "gpa.clj")
    return lisp, lisp.continualize("gpa")


def test_correction_at_least_halves_the_distance_on_gpa():
    lisp, query = gpa()
    assert query.distance < min(0.5 * query.textbook_distance, 0.02)
    assert set(kinds(lisp, query)) == {float}
    assert_prints_what_runs(lisp, query)


def test_the_textbook_distance_is_the_exact_one():
    """Its wide interval gives 0.9 to every grade above 3.5, and offers are Poisson by thinning."""
    rates, counts = np.linspace(20, 50, 301)[:, None], np.arange(60)
    cdfs = np.array([stats.poisson.cdf(counts, 0.4 * r * rates).mean(0) for r in (0.9, 0.6, 0.5)])
    good = 0.95 * stats.beta.sf(3.5 / 4, 7, 3)
    old, new = np.array([[0.05, good, 0.95 - good], [0.05 + good, 0, 0.95 - good]]) @ cdfs
    sd = np.sqrt(np.cov(counts, aweights=np.diff(old, prepend=0).clip(0), ddof=0))
    assert gpa()[1].textbook_distance == pytest.approx(abs(old - new).sum() / sd, abs=0.015)


@pytest.mark.parametrize("algorithm", ["lmh", "nuts", "advi"])
def test_gpa_is_near_its_exact_posterior(algorithm):
    lisp, query = gpa()
    rates, interviews = np.linspace(20, 50, 301), np.arange(100)[:, None]
    good = 0.95 * stats.beta.sf(3.5 / 4, 7, 3)
    shares = {0.9: 0.05, 0.6: good, 0.5: 0.95 - good}
    prior = sum(share * stats.poisson.pmf(interviews, r * rates) for r, share in shares.items())
    weights = stats.binom.pmf(lisp.eval("offers"), interviews, 0.4).prod(1) @ prior
    mean, sd = np.average(rates, weights=weights), np.cov(rates, aweights=weights) ** 0.5
    posterior = lisp.infer(
        query, algorithm=algorithm, samples=20_000 if algorithm == "lmh" else 2000, seed=1
    )
    assert posterior.mean() == pytest.approx(mean, abs=0.35 * sd)


@pytest.mark.parametrize(
    ("distribution", "mean", "variance"),
    [
        ("(poisson 30)", 30, 30),
        ("(binomial 40 0.25)", 10, 7.5),
        ("(geometric 0.1)", 9, 90),
        ("(negative-binomial 5 0.25)", 15, 60),
        ("(uniform-discrete 0 100)", 49.5, 833),
        ("(dirac 2)", 2, 0.01),
        ("(bernoulli 0.3)", 0.3, 0.21),
        ("(bernoulli-logit 0)", 0.5, 0.25),
    ],
)
@pytest.mark.parametrize("use", ["k", "(pow (sqrt k) 2)"])
def test_a_relaxation_keeps_the_moments_and_any_support_needed(distribution, mean, variance, use):
    lisp, query = version(f"(let [k (sample {distribution})] {use})")
    assert kinds(lisp, query) == [float]
    posterior = lisp.infer(query, algorithm="importance", samples=20_000)
    assert posterior.mean() == pytest.approx(mean, abs=4 * (variance / 20_000) ** 0.5)
    assert posterior.sd() ** 2 == pytest.approx(variance, rel=0.08)


def test_a_gaussian_is_used_unless_later_code_needs_the_support():
    _, query = version("""(let [a (sample (poisson 20)) b (sample (poisson 2))]
                            (observe (normal a (+ b 0.001)) 3.0))""")
    assert "a (sample (relaxed-poisson 20)) b (sample (positive-poisson 2))" in code(query)


@pytest.mark.parametrize(
    ("test", "chance"),
    [
        ("(= k 20)", stats.poisson.pmf(20, 20)),
        ("(== 20 k)", stats.poisson.pmf(20, 20)),
        ("(not= k 20)", 1 - stats.poisson.pmf(20, 20)),
        ("(zero? (- k 20))", stats.poisson.pmf(20, 20)),
        ("(> k 20)", stats.poisson.sf(20, 20)),
        ("(>= k (+ 10 10))", stats.poisson.sf(19, 20)),
        ("(<= 20 k)", stats.poisson.sf(19, 20)),
        ("(pos? (- k 20))", stats.poisson.sf(20, 20)),
        ("(#(neg? (- % 20)) k)", stats.poisson.cdf(19, 20)),
        ("(= (/ k 40) 1/2)", stats.poisson.pmf(20, 20)),
        ("(> (* 1000 k) 20000)", stats.poisson.sf(20, 20)),
        ("(< 18 k 21)", stats.poisson.pmf([19, 20], 20).sum()),
        ("(= k (sample (poisson 20)))", stats.skellam.pmf(0, 20, 20)),
    ],
)
def test_a_corrected_test_holds_as_often_as_before(test, chance):
    lisp, query = version(f"(let [k (sample (poisson 20))] {test})")
    assert set(kinds(lisp, query)) == {float}
    posterior = lisp.infer(query, algorithm="importance", samples=50_000)
    assert posterior.mean() == pytest.approx(chance, abs=0.02)
    assert_prints_what_runs(lisp, query)


def test_only_tests_that_depend_on_a_relaxed_value_change():
    _, query = (
        version("""(let [k (sample (poisson 9)) x (sample (normal 0 1)) y (sample (normal k 1))
                                step (if (> k 9) 1 0)]
                            [(> x 0.5) (= step 1) (= y 3.0) (> y 8.0)])""")
    )
    assert "(> x 0.5) (= step 1) (= y 3.0)" in code(query)
    assert len(query.offsets) == 2


def test_a_test_of_a_loop_s_state_is_corrected():
    lisp, query = version("""(loop [day 0 total 0 alarms 0]
                               (if (< day 10)
                                 (recur (inc day) (+ total (sample (poisson 20)))
                                        (if (= total 100) (inc alarms) alarms))
                                 alarms))""")
    assert "(< day 10)" in code(query)
    chance = stats.poisson.pmf(100, 20 * np.arange(1, 10)).sum()
    posterior = lisp.infer(query, algorithm="importance", samples=40_000)
    assert posterior.mean() == pytest.approx(chance, abs=0.012)


def test_a_relaxed_value_may_pass_through_the_sequence_functions():
    lisp, query = version("""(let [n (reduce (fn [n _] (sample (poisson (+ n 5)))) 20 (range 4))]
                               (map #(observe (binomial n 0.5) %) [18 22 20]))""")
    assert set(kinds(lisp, query)) == {float}
    assert "#(observe (relaxed-binomial n 0.5) %)" in code(query)
    assert 0 < query.distance < 0.05


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.clj")), ids=lambda path: path.stem)
def test_every_program_becomes_continuous_and_stays_near(path):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(path)
    query = lisp.continualize(path.stem)
    assert set(kinds(lisp, query)) == {float}
    assert query.distance < 0.03


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.clj")), ids=lambda path: path.stem)
def test_gradient_methods_agree_with_a_long_run_of_the_original(path):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(path)
    query, long = (
        lisp.continualize(path.stem),
        lisp.infer(path.stem, algorithm="rmh", samples=400_000),
    )
    for algorithm in ("nuts", "advi"):
        posterior = lisp.infer(query, algorithm=algorithm, samples=8000)
        assert posterior.mean() == pytest.approx(long.mean(), abs=0.5 * long.sd())


def test_helpers_keep_their_names_and_the_originals_are_untouched():
    lisp, query = version(
        "(let [n (sample (prior))] (doseq [y ys] (observe (seen n) y)) (many? n))",
        """(defmacro twice [x] `(* 2 ~x))
           ;; How many there are.
           (defn prior [] (poisson (twice 20)))
           (defn seen [n] (binomial n 0.5))
           (defn many? [n] (> n 40))
           (defn unused [] (poisson 1))
           (def ys (vec (repeatedly 5 #(sample (seen 40)))))""",
    )
    assert ";; How many there are.\n(defn prior [] (relaxed" in query.source.replace(
        "positive", "relaxed"
    )
    assert "unused" not in query.source
    assert f"(def ys {printed('ys', lisp)})" in query.source
    assert type(lisp.eval("(sample (prior))")) is int
    assert_prints_what_runs(lisp, query)


def test_the_user_s_names_hide_nothing_that_the_new_code_needs():
    lisp, query = version(
        "(let [- + uniform-continuous 1 k (sample (binomial 9 0.5))] [(sqrt k) (= 4 k) (sample (flip 0.5))])",
        "(def beta 3) (defn bounded-binomial [] 1)",
    )
    assert kinds(lisp, query) == [float, float]
    assert_prints_what_runs(lisp, query)


@pytest.mark.parametrize(
    "use",
    [
        "(nth [1 2 3 4] k)",
        "([5 1 7 2] k)",
        "(get {0 :a 1 :b} k)",
        "(case k 0 1.5 2.5)",
        "(even? k)",
        "(reduce + (repeatedly k #(sample (normal 0 1))))",
        "(loop [i 0 x 0.0] (if (< i k) (recur (inc i) (+ x 1.0)) x))",
        "(= [k 1] [2 1])",
        "(count (filter zero? [k 1]))",
        "(const (sample (binomial k 0.5)))",
        "(observe (const (poisson 2)) k)",
    ],
)
def test_a_value_that_must_be_whole_is_left_discrete_with_its_position(use):
    with pytest.warns(LambethWarning, match="<eval>:3:9: this is left discrete"):
        _, query = version(
            f"(let [k (sample (uniform-discrete 0 4))] [{use} (sample (poisson 50))])"
        )
    assert "(sample (uniform-discrete 0 4))" in code(query)
    assert "(relaxed-poisson 50)" in code(query)


def test_an_unbounded_loop_count_is_refused_with_its_position():
    with pytest.raises(lambeth.Unsupported) as caught:
        version("(let [k (sample (poisson 4))]\n(vec (repeatedly k #(sample (normal 0 1)))))")
    assert caught.value.line == 4


@pytest.mark.parametrize(
    "body",
    [
        "(const (sample (poisson 3)))",
        "(sample (const (poisson 3)))",
        "(let [k (sample (poisson 3))] (const k))",
        "(const (sample (flip 0.5)))",
    ],
)
def test_const_leaves_a_choice_alone_and_says_nothing(body):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        _, query = version(body)
    assert body in code(query)
    assert query.distance == 0


def test_a_point_mass_outside_a_mixture_is_followed_to_its_test():
    _, query = version("(= (sample (if (sample (flip 0.3)) (dirac 0.0) (normal 0 2))) 0.0)")
    assert len(query.offsets) == 2
    assert query.distance < 0.3 * query.textbook_distance


def test_an_observed_point_mass_is_smoothed_by_beta():
    lisp, query = version("(let [x (sample (normal 0 1))] (observe (dirac x) 1.0) x)", beta=0.5)
    posterior = lisp.infer(query, algorithm="advi", samples=8000)
    assert (posterior.mean(), posterior.sd()) == pytest.approx((0.8, 0.2**0.5), abs=0.03)


@pytest.mark.parametrize("counts", ["(poisson 1)", "(negative-binomial 2 0.5)"])
def test_extra_zeros_are_not_outweighed_by_smoothing(counts):
    lisp, query = version(f"""(let [w (sample (beta 1 1))]
                                (doseq [y [0 0 1 2 0 1]]
                                  (observe (mixture [w (- 1 w)] [(dirac 0) {counts}]) y))
                                w)""")
    shares, zero = np.linspace(0, 1, 1001), np.exp(-1) if "poisson" in counts else 0.25
    exact = np.average(shares, weights=((shares + (1 - shares) * zero) * (1 - shares)) ** 3)
    assert lisp.infer(query, algorithm="nuts").mean() == pytest.approx(exact, abs=0.025)


def test_workers_and_a_second_transformation_get_the_same_query():
    lisp, query = gpa()
    alone, shared = (lisp.infer(query, algorithm="lmh", seed=1, workers=each) for each in (1, 2))
    assert alone.mean() == shared.mean()
    assert lisp.continualize(alone.model.query).source == query.source


def test_smoothing_alone_changes_only_the_observations():
    _, query = version("(observe (poisson (sample (binomial 50 0.5))) 20)", method="smoothed")
    assert "(observe (relaxed-poisson (sample (binomial 50 0.5))) 20)" in code(query)


def test_a_large_distance_warns():
    with pytest.warns(LambethWarning, match="continualized poorly"):
        version("(let [p (sample (beta 1 30))] (observe (binomial 3 p) 0) p)", beta=1)


def test_it_is_fitted_on_the_first_data_and_new_data_reuse_that(monkeypatch):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery size [ys]
                   (let [n (sample (uniform-discrete 10 200))]
                     (doseq [y ys] (observe (binomial n (if (> n 500) 0.9 0.5)) y))
                     n))
                 (def smooth (continualize size :beta 0.2))""")
    assert lisp.eval("(mean (posterior smooth [[20 22 18]] :algorithm :nuts))") == pytest.approx(
        40, abs=2
    )
    monkeypatch.delattr("lambeth.interpreter.continualize.relaxed_query.fit")
    assert lisp.infer("smooth", [50] * 400, algorithm="advi").mean() == pytest.approx(100, abs=1)


def test_arguments_are_needed_first_only_if_the_model_depends_on_them():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery seen [y ys]
                   (let [n (sample (poisson 40))]
                     (doseq [each ys] (observe (binomial n 0.5) each))
                     (observe (poisson n) y)))
                 (defquery sized [rate y] (observe (binomial (sample (poisson rate)) 0.5) y))""")
    assert "(relaxed-binomial n 0.5)" in code(lisp.continualize("seen"))
    waiting = lisp.continualize("sized")
    with pytest.raises(lambeth.LambethError, match="needs example arguments"):
        code(waiting)
    lisp.infer(waiting, 40, 20, algorithm="advi")
    assert "(positive-poisson rate)" in code(waiting)


def test_piped_input_is_read_again_as_it_grows(tmp_path, monkeypatch, capsys):
    line = "(:distance (meta (continualize (query [] (sample (poisson 30))))))\n"
    (tmp_path / "input").write_text(2 * line)
    with (tmp_path / "input").open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert main([]) == 0
    first, second = map(float, capsys.readouterr().out.split())
    assert 0 < max(first, second) < 0.05


def test_a_query_made_by_a_function_keeps_its_locals():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defn make [rate] (let [shift 5] (query [] (+ shift (sample (poisson rate))))))")
    query = lisp.eval("(continualize (make 30))")
    assert lisp.infer(query, algorithm="importance").mean() == pytest.approx(35, abs=0.6)
    assert_prints_what_runs(lisp, query)


def test_bad_arguments_are_named():
    query = "(query [] (sample (poisson 3)))"
    assert "is not a query" in fault("(continualize 3)").message
    assert "beta must be positive" in fault(f"(continualize {query} :beta 0)").message
    assert "did you mean :beta" in fault(f"(continualize {query} :betta 1)").message
    assert "the method is one of" in fault(f"(continualize {query} :method :best)").message


def test_the_command_prints_a_program_and_saves_a_picture(tmp_path, capsys):
    (tmp_path / "body.clj").write_bytes(b"(let [k (sample (poisson 9))]\r\n  (= k 9))\r\n")
    picture = tmp_path / "draws.png"
    assert main(["continualize", str(tmp_path / "body.clj"), "--plot", str(picture)]) == 0
    text = capsys.readouterr().out
    assert "(poisson 9) => (relaxed-poisson 9)" in text
    assert "before correction" in text
    assert picture.read_bytes().startswith(b"\x89PNG")
    (tmp_path / "new.clj").write_text(text)
    assert main(["infer", str(tmp_path / "new.clj"), "-a", "importance"]) == 0
