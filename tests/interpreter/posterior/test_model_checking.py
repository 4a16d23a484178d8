"""Leave-one-out against closed forms and ArviZ, the plots that check a fit, and clamped draws."""

import numpy as np
import pytest
from helpers import inferred, printed
from scipy import stats

import lambeth

YS = np.random.default_rng(1).standard_t(4, 30) + 1
MODEL = """(defquery level [ys sd]
             (let [m (sample (normal 0 1))]
               (doseq [y ys] (observe :y (normal m sd) y))
               {:m m :multiples [m (* 2 m) (* 3 m)]}))"""


@pytest.fixture(scope="module")
def lisp():
    interpreter = lambeth.Interpreter(seed=1)
    interpreter.eval(MODEL)
    for name, sd in ("narrow", 1.0), ("wide", 2.0):
        interpreter.define(name, interpreter.infer("level", YS, sd, algorithm="nuts", samples=4000))
    return interpreter


def exact_pointwise(sd):
    precision = 1 + (len(YS) - 1) / sd**2
    mean = (YS.sum() - YS) / sd**2 / precision
    return stats.norm(mean, np.sqrt(sd**2 + 1 / precision)).logpdf(YS)


@pytest.mark.parametrize("algorithm", ["nuts", "importance", "ep"])
def test_loo_is_the_density_of_each_observation_given_the_others(lisp, algorithm):
    found = lisp.infer("level", YS, 2.0, algorithm=algorithm).loo()
    assert found.pointwise == pytest.approx(exact_pointwise(2.0), abs=0.03)
    assert not found.warnings


def test_loo_agrees_with_arviz_stats(lisp):
    reference = pytest.importorskip("arviz_stats.base").array_stats
    fit = lisp.eval("narrow")
    found, table = fit.loo(), fit.pointwise().variables["y"].log_likelihood.T.copy()
    logs, shapes = reference.psislw(table.copy(), r_eff=found.efficiency)
    assert found.pareto_k == pytest.approx(shapes, abs=1e-6)
    assert found.pointwise == pytest.approx(np.logaddexp.reduce(logs + table, axis=1), abs=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_comparison_agrees_with_arviz(lisp):
    fits = {name: lisp.eval(name) for name in ("narrow", "wide")}
    found = lambeth.compare_models(fits)
    expected = pytest.importorskip("arviz").compare(
        {name: x.to_arviz() for name, x in fits.items()}
    )
    assert [*found.models] == [*expected.index]
    for name, row in expected.iterrows():
        own = [*vars(found[name]).values()]
        figures = row.elpd_loo, row.se, row.p_loo, -row.elpd_diff, row.dse, row.weight
        assert own == pytest.approx(figures, abs=0.01)
    weight = lisp.eval("(:weight (:a (compare-models {:a narrow :b wide} :y)))")
    assert weight == pytest.approx(found["narrow"].weight)
    assert lisp.eval("(:p-loo (loo wide))") == found["wide"].p_loo


def test_what_makes_a_comparison_doubtful_is_said(lisp):
    def fit(ys):
        return lisp.infer("level", ys, 1.0, algorithm="nuts", samples=2000)

    assert (
        "Pareto k is above 0.7 for 3 of the observations (at 0, 1, 2)"
        in fit([0, 0, 30.0]).loo().warnings[0]
    )
    with pytest.raises(lambeth.LambethError, match="must observe the same data"):
        lambeth.compare_models({"all": lisp.eval("wide"), "few": fit(YS[:5])})
    halved = lambeth.compare_models({"all": lisp.eval("wide"), "halved": fit(YS / 2)})
    assert "observes other values" in repr(halved)
    with pytest.raises(lambeth.LambethError, match="z is not observed; the query observes y"):
        printed("(loo wide :z)", lisp)


def test_the_plots_show_the_estimates(lisp):
    fit = lisp.eval("wide")
    [forest] = fit.plot("multiples", kind="forest").panels
    assert forest.rows == ("multiples[0]", "multiples[1]", "multiples[2]")
    assert forest.marks[-1].paths[0][:, 0] == pytest.approx(fit.quantile(0.5, "multiples"))
    [bands] = lisp.eval("(plot wide :multiples :kind :intervals :xs [3 2 1])").panels
    assert bands.marks[0].paths[0][:3, 1] == pytest.approx(fit.quantile(0.05, "multiples")[::-1])
    [check] = fit.plot(kind="check").panels
    xs, shares = check.marks[-1].paths[0].T
    assert shares == pytest.approx((xs[:, None] >= YS).mean(axis=1))
    assert len(fit.plot(kind="pairs").panels) == 6
    assert "multiples[2] ┤" in fit.plot(kind="forest").text(color=False)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "importance", "engine": "trace"},
        {"algorithm": "importance", "engine": "graph"},
        {"algorithm": "lmh", "engine": "trace"},
        {"prior": True},
    ],
)
def test_the_log_of_a_draw_beyond_the_floats_is_never_silent(options):
    with pytest.warns(lambeth.LambethWarning, match="of the weight is on draws beyond the floats"):
        inferred("(* 2 (log (first (sample (dirichlet [0.001 1])))))", samples=1000, **options)


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize(
    ("body", "mean", "sd"),
    [
        ("(log (sample (gamma 0.001 0.001)))", -993.67, 1000),
        ("(let [x (sample (inverse-gamma 0.002 1))] (log x))", 500.57, 500),
        ("(let [x (sample (beta 0.001 0.05))] (logit x))", -980.08, 1000),
        ("(let [b 0.05 x (sample (beta 1 b))] (log (- 1 x)))", -20, 20),
        ("(let [x (sample (gamma 0.001 1))] (- (log x) (log x)))", 0, 0),
    ],
)
def test_the_log_of_a_scalar_draw_beyond_the_floats_is_right(body, mean, sd, engine):
    fit = inferred(body, algorithm="importance", engine=engine, samples=10_000)
    assert fit.mean() == pytest.approx(mean, abs=0.045 * sd)
    assert fit.sd() == pytest.approx(sd, rel=0.07)
    assert "rounded" not in fit.diagnostics["findings"]


@pytest.mark.filterwarnings("ignore:The weights are heavy-tailed")
@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_such_draws_are_harmless_if_the_data_rule_them_out(engine):
    body = """(let [x (sample (gamma 0.001 0.001)) n (sample (poisson 1))]
                (observe (poisson x) 3) (* (+ n 2) (log x)))"""
    fit = inferred(body, algorithm="importance", engine=engine, samples=20_000)
    assert "rounded" not in fit.diagnostics["findings"]


def test_slices_keep_the_mass_of_draws_beyond_the_floats():
    counts, grid = [0, 0, 50, 0, 50, 0], np.linspace(-15, 3, 2001)
    body = f"""(let [s (sample (normal -5 1.5))]
                 (doseq [k {counts}] (observe (binomial 50 (sample (beta (exp s) (exp s)))) k)) s)"""
    shapes = np.exp(grid)[:, None]
    weights = stats.norm.pdf(grid, -5, 1.5) * stats.betabinom.pmf(counts, 50, shapes, shapes).prod(
        1
    )
    fit = inferred(body, algorithm="parallel-tempering", samples=4000, workers=1)
    error = 4.5 * fit.sd() / fit.diagnostics["ess"] ** 0.5
    assert error < 0.4
    assert fit.mean() == pytest.approx(np.average(grid, weights=weights), abs=error)
