"""What ArviZ is given: nothing pooled that differs, nothing overstated, and nothing lost."""

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

arviz = pytest.importorskip("arviz")
pytestmark = pytest.mark.filterwarnings("ignore")
YS = np.array([1.0, 2.0, 3.0])


def exported(rows, engine):
    body = f"(let [m (sample (normal 0 1))] (doseq [y [1.0 2.0 3.0]] {rows}) {{:m m}})"
    data = inferred(body, algorithm="rmh", engine=engine, samples=200).to_arviz()
    return data, stats.norm(data.posterior["m"].values[..., None])


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_rows_scored_by_factor_are_among_the_log_likelihoods(engine):
    data, law = exported("(factor (observe* (normal m 1) y))", engine)
    assert data.log_likelihood["observed"].values == pytest.approx(law.logpdf(YS))
    censored = "(if (< y 3) (observe (normal m 1) y) (factor (log-survival (normal m 1) y)))"
    data, law = exported(censored, engine)
    expected = np.where(YS < 3, law.logpdf(YS), law.logsf(YS))
    assert data.log_likelihood["observed"].values == pytest.approx(expected)


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_different_things_are_different_variables(engine):
    data, law = exported("(observe (normal m 1) y) (observe :twice (normal m 1) (* 2 y))", engine)
    assert data.log_likelihood["y"].values == pytest.approx(law.logpdf(YS))
    assert data.log_likelihood["twice"].values == pytest.approx(law.logpdf(2 * YS))
    with pytest.raises(TypeError, match="var_name"):
        arviz.loo(data)


@pytest.mark.parametrize("pointwise", [True, False])
def test_weighted_draws_are_worth_no_more_than_they_were(pointwise):
    body = "(let [m (sample (normal 0 1))] (observe (normal m 0.1) 2.5) {:m m})"
    fit = inferred(body, algorithm="importance", samples=10_000)
    draws = fit.to_arviz(pointwise=pointwise).posterior["m"].values
    assert draws.size == round(fit.diagnostics["ess"]) < 200
    assert draws.mean() == pytest.approx(fit.mean("m"), abs=0.04)


def test_ragged_and_absent_parts_are_padded():
    body = """(let [n (sample (uniform-discrete 0 3))]
                {:n n :xs (vec (range n)) :maybe (when (pos? n) 1.5) :label (when (pos? n) :a)
                 :items (mapv (fn [i] {:at i}) (range n))})"""
    found = inferred(body, algorithm="lmh", samples=200).to_arviz(pointwise=False).posterior
    n = found["n"].values
    ranges = np.where(np.arange(2) < n[..., None], np.arange(2), np.nan)
    np.testing.assert_array_equal(found["xs"], ranges)
    np.testing.assert_array_equal(found["items.at"], ranges)
    np.testing.assert_array_equal(found["maybe"], np.where(n > 0, 1.5, np.nan))
    np.testing.assert_array_equal(found["label"], np.where(n > 0, "a", "nil"))


CITIES = """(let [cities ["Oslo" "Rome"]
                  effects (mapv (fn [_] (sample (normal 0 1))) cities)]
              (doseq [[city m y] (map vector cities effects [-4.0 4.0])]
                (observe [:y city] (normal m 1) y))
              (observe :other (normal 50 1) 50.0)
              {:effect (zipmap cities effects) :plain effects :fields {:a (first effects)}})"""


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_labels_become_coordinates_and_the_prior_has_its_groups(engine):
    fit = inferred(CITIES, algorithm="rmh", engine=engine, samples=2000)
    prior = inferred(CITIES, prior=True, engine=engine, samples=500)
    data = fit.to_arviz(prior=prior, dims={"effect": ["city"], "plain": ["city"]})
    for name in "effect", "plain":
        assert data.posterior[name].sel(city="Rome").mean() == pytest.approx(2, abs=0.3)
    assert data.posterior["fields.a"].ndim == 2
    assert data.observed_data["y"].sel(city="Oslo") == -4
    assert data.log_likelihood["y"].dims == ("chain", "draw", "city")
    assert data.prior["effect"].sel(city="Rome").mean() == pytest.approx(0, abs=0.2)
    assert data.prior_predictive["y"].std() == pytest.approx(2**0.5, abs=0.15)
    assert data.prior_predictive["other"].mean() == pytest.approx(50, abs=0.2)
    assert set(prior.to_arviz().groups()) == {"prior", "prior_predictive"}
    assert set(prior.to_arviz().prior_predictive) == {"y", "other"}
    assert set(data.prior) == set(data.posterior)
    assert fit.predict().mean("y") == pytest.approx([-2, 2], abs=0.3)
    assert prior.mean("other") == pytest.approx([50], abs=0.2)
