"""Prior and posterior predictions, and what ArviZ needs to compare models."""

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

import lambeth
from lambeth.interpreter.driver.algorithms import ALGORITHMS

XS, YS = [1.0, 2.0, 3.0], [1.2, 1.9, 3.3]
VARIANCE = 1 / (1 + np.dot(XS, XS))
SLOPE = VARIANCE * np.dot(XS, YS)


@pytest.fixture
def lisp():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""
      (defn noise [] 1)
      (defquery line [xs ys]
        (let [slope (sample (normal 0 1))]
          (doall (map (fn [x y] (observe (normal (* slope x) (noise)) y)) xs ys))
          {:slope slope}))
      (defquery level [xs ys]
        (let [mu (sample (normal 0 1))] (doseq [y ys] (observe (normal mu 1) y)) {:mu mu}))
      (defquery effects [sds ys]
        (doall (map (fn [sd y] (observe (normal (sample (normal 0 2)) sd) y)) sds ys))
        nil)""")
    return lisp


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_prior_draws_the_observations(lisp, engine):
    prior = lisp.infer("line", XS, YS, prior=True, samples=4000, engine=engine)
    assert (prior.engine, prior.log_evidence) == (engine, None)
    assert prior.sd("slope") == pytest.approx(1, abs=0.05)
    assert prior.sd("observed") == pytest.approx(np.hypot(XS, 1), rel=0.05)


@pytest.mark.parametrize(
    ("algorithm", "engine"),
    [("importance", "trace"), ("smc", "trace"), ("rmh", "trace"), ("rmh", "graph")],
)
def test_predictions_on_old_and_new_rows(lisp, algorithm, engine):
    posterior = lisp.infer("line", XS, YS, algorithm=algorithm, engine=engine, samples=6000)
    assert posterior.predict().mean("observed") == pytest.approx(SLOPE * np.array(XS), abs=0.12)
    new = posterior.predict([10.0])
    assert new.mean("slope") == pytest.approx(posterior.mean("slope"))
    assert new.mean(("observed", 0)) == pytest.approx(10 * SLOPE, abs=0.4)
    assert new.sd(("observed", 0)) == pytest.approx((100 * VARIANCE + 1) ** 0.5, rel=0.1)


@pytest.mark.parametrize("algorithm", ["enumerate", "exact"])
def test_predictions_from_an_exact_answer(algorithm):
    posterior = inferred(
        "(let [p (if (sample (flip 0.5)) 0.9 0.1)] (observe (flip p) true) p)", algorithm=algorithm
    )
    assert posterior.predict().mean(("observed", 0)) == pytest.approx(0.82, abs=0.025)


def test_new_rows_do_not_inherit_the_old_rows_choices(lisp):
    posterior = lisp.infer("effects", [1.0, 1.0], [3.0, -3.0], algorithm="importance", samples=4000)
    assert posterior.predict().mean("observed") == pytest.approx([2.4, -2.4], abs=0.35)
    for sds in ([0.5, 0.5], [0.5]):
        assert posterior.predict(sds).mean(("observed", 0)) == pytest.approx(0, abs=0.5)
    longer = posterior.predict([1.0, 1.0, 1.0], [3.0, -3.0, None])
    assert longer.mean("observed") == pytest.approx([2.4, -2.4, 0], abs=0.5)


def test_predict_in_the_language(lisp):
    lisp.eval(f"(def p (posterior line [{XS} {YS}] :algorithm :smc :samples 3000))")
    assert lisp.eval("(mean (predict p [[10]]) [:observed 0])") == pytest.approx(
        10 * SLOPE, abs=0.4
    )
    assert len(lisp.eval("(mean (predict p) :observed)")) == 3


@pytest.mark.parametrize("algorithm", ["smc", "rmh"])
def test_a_fit_keeps_the_definitions_that_it_saw(lisp, algorithm):
    fit = lisp.infer("line", XS, YS, algorithm=algorithm, samples=2000)
    before = fit.predict([4.0]).sd("observed")
    lisp.eval("(defn noise [] 5)")
    assert fit.predict([4.0]).sd("observed") == pytest.approx(before)
    assert fit.extend(2000).sd("slope") == pytest.approx(VARIANCE**0.5, rel=0.2)


def test_hidden_randomness_is_refused():
    body = "(let [x (sample (normal 0 1))] (observe (normal (+ x (rand)) 1) 2) x)"
    with pytest.raises(lambeth.Unsupported, match="randomness outside"):
        inferred(body, algorithm="importance", samples=500).predict()


@pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::UserWarning", "ignore::DeprecationWarning"
)
@pytest.mark.parametrize("algorithm", ["rmh", "smc"])
def test_arviz_compares_models(lisp, algorithm):
    arviz = pytest.importorskip("arviz")
    xs = np.linspace(-2, 2, 10)
    fits = {
        name: lisp.infer(name, xs, 1.5 * xs, algorithm=algorithm, samples=2000).to_arviz()
        for name in ("level", "line")
    }
    line = fits["line"]
    expected = stats.norm(line.posterior["slope"].values[..., None] * xs).logpdf(1.5 * xs)
    assert line.log_likelihood["observed"].values == pytest.approx(expected)
    assert line.observed_data["observed"].values == pytest.approx(1.5 * xs)
    assert line.posterior_predictive["observed"].shape == expected.shape
    assert arviz.compare(fits).index[0] == "line"


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(
    "mean",
    [
        "(sample (normal 0 1))",
        "(if (sample (flip 0.5)) (draw 1) (sample (poisson 3)))",
        "(reduce + (map (fn [k] (- (draw k) (* 2 (draw 0)))) (range 40)))",
        "(reduce (fn [x k] (draw (* 0.5 x))) 0.0 (range 40))",
        "({:a 1.0 :b 5.0} (sample (categorical [[:a 1] [:b 1] [:a 2]])))",
        "(sample (mixture [1 1] [(dirac 2.0) (normal 0 1)]))",
        "(first (sample (dirichlet [1 2 3])))",
        "(second (sample (mvn [0 1] [[1 0.5] [0.5 1]])))",
    ],
)
def test_a_graphs_draws_replay(mean):
    posterior = inferred(
        f"(let [m {mean}] (observe (normal m 10) 1.0) m)",
        "(defn draw [m] (sample (normal m 1)))",
        algorithm="importance",
        engine="graph",
        samples=8,
    )
    expected = stats.norm(posterior.values, 10).logpdf(1)
    assert posterior.replayer.pointwise().variables["observed"].log_likelihood[
        :, 0
    ] == pytest.approx(expected)


@pytest.mark.parametrize(
    "observing",
    [
        "(observe (normal m 2) 0.5)",
        """(observe (normal 3 1) 9)
           (dotimes [i 40]
             (when (odd? i) (observe (normal (* m i) (exp m)) (* 0.1 i)))
             (dotimes [j 20] (observe (laplace (+ m j) 2) (+ i j))))
           (predict :twice (* 2 m))""",
        "(dotimes [i 50] (observe (flip (/ 1 (+ 1 (exp m)))) (odd? i))) (predict :side (if (pos? m) :up :down))",
        "(dotimes [i 50] (observe (binomial (+ i 2) (/ 1 (+ 1 (exp m)))) 1))",
    ],
)
@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_graphs_tables_agree_with_replay(observing):
    body = f"(let [m (sample (normal 0 1))] {observing} {{:m m}})"
    posterior = inferred(body, algorithm="rmh", engine="graph", samples=120)
    replayer = posterior.replayer
    assert replayer.observations
    tables, replayed = replayer.pointwise().variables, replayer._pointwise_by_replay().variables
    assert tables.keys() == replayed.keys()
    for quick, slow in zip(tables.values(), replayed.values(), strict=True):
        assert quick.log_likelihood == pytest.approx(slow.log_likelihood)
        assert quick.observed == pytest.approx(slow.observed)
        assert quick.predicted.dtype == slow.predicted.dtype
        gaps = quick.predicted.astype(float) - slow.predicted
        assert (abs(gaps.mean(0)) <= 5 * gaps.std(0) / 120**0.5).all()
    predictive, fitted = posterior.predict().columns(), posterior.columns()
    assert all(np.array_equal(predictive[name], fitted[name]) for name in fitted)
    assert len(predictive) == len(fitted) + sum(len(each.observed) for each in tables.values())


def test_the_prior_of_a_series_is_the_same_on_workers():
    body = """(reduce (fn [x _] (let [x (sample (normal x 1))] (observe (normal x 2) 9) x))
                      0 (range 50))"""
    here, there = (inferred(body, prior=True, samples=2000, workers=n, seed=1) for n in (1, 2))
    assert here.engine == "graph"
    assert here.sd("observed") == pytest.approx(np.sqrt(np.arange(5, 55)), rel=0.08)
    assert here.to_pandas().equals(there.to_pandas())


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(
    ("algorithm", "engine"), [(name, each) for name, own in ALGORITHMS.items() for each in own]
)
def test_every_algorithm_keeps_its_choices(algorithm, engine):
    prior = "(sample (normal 0 1))"
    if algorithm in ("enumerate", "exact"):
        prior = "(* 0.5 (sample (binomial 4 0.5)))"
    body = f"""(let [a {prior} b (if (> a 9) 0.0 {prior})]
                 (observe (normal a 1) 1.5) (observe (normal (+ a b) 1) 2.5) (+ a b))"""
    options = {}
    if algorithm == "abc":
        body, options = f"(let [a {prior} b {prior}] (+ a b))", {"distance": lambda x: abs(x - 2)}
    elif algorithm == "logic-sampling":
        body = "(let [on (mem (fn [_] (sample (flip 0.3))))] (condition (or (on 1) (on 2))) (on 1))"
    elif algorithm in ("ep", "vmp", "nuts", "advi", "mode", "bitblast"):
        body = body.replace("(if (> a 9) 0.0 ", "(do ")
    fit = inferred(body, algorithm=algorithm, engine=engine, samples=400, **options)
    assert fit.predict().mean() == pytest.approx(
        fit.mean(), abs=1e-9 if fit.replayer.kept_own else 0.06
    )
