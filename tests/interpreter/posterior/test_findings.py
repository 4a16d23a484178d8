"""A finding goes with an answer into whatever uses it, and says only what is so."""

import math
import warnings

import pytest
from helpers import inferred, printed

import lambeth

FAR = "(defquery far [] (let [x (sample (normal 0 1))] (observe (normal x 0.1) 8) x))"
TAIL = "(defquery tail [] (sample (poisson 300)))"


def doubted(body, definitions="", **options):
    with pytest.warns(lambeth.LambethWarning):
        return inferred(body, definitions, **options)


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize("prior", ["fit", "(marginal fit)"])
def test_a_doubtful_fit_used_as_a_prior(prior, engine):
    definitions = f"{FAR} (def fit (posterior far [] :algorithm :importance)) (def prior {prior})"
    algorithm = "exact" if engine == "graph" and prior != "fit" else "importance"
    found = doubted("(sample prior)", definitions, algorithm=algorithm).diagnostics
    assert "heavy_tails" in found["findings"]
    assert "earlier fit" in found["warnings"][0]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_doubtful_conditional(workers):
    body = "(if (sample (flip 0.5)) 0 (sample ((conditional far :smc))))"
    posterior = doubted(body, FAR, algorithm="importance", samples=40, chains=2, workers=workers)
    assert "conditional" in posterior.diagnostics["warnings"][0]


def test_a_doubtful_posterior_inside_a_query():
    body = "(mean (posterior tail [] :algorithm :enumerate :max-steps 20))"
    posterior = doubted(body, TAIL, algorithm="importance", samples=2)
    assert "mass_left_out" in posterior.diagnostics["findings"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("(first (doquery :enumerate tail [] :max-steps 20))", "paths not tried"),
        ("(first (doquery :ep wide [] :max-sweeps 1))", "did not converge"),
        ("(first (doquery :importance outer []))", "conditional"),
        ("(nth (doquery :nuts funnel [] :target-accept 0.5) 1500)", "diverged"),
    ],
)
def test_a_stream_warns(call, message):
    definitions = f"""{FAR} {TAIL}
        (defquery outer [] (sample ((conditional far :smc))))
        (defquery wide [] (let [a (sample (normal 0 1)) b (sample (normal 0 1))]
                            (condition (> a b)) (condition (> b 1)) a))
        (defquery funnel [] (observe (normal 0 (exp (sample (normal 0 5)))) (sample (flat))))"""
    with pytest.warns(lambeth.LambethWarning) as caught:
        printed(f"{definitions} {call}")
    assert any(message in str(each.message) for each in caught)


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize("result", ["(Math/sqrt x)", "{:a [1 (Math/sqrt x)]}"])
def test_a_result_that_is_nan(result, engine):
    posterior = doubted(f"(let [x (sample (normal 0 1))] {result})", engine=engine)
    assert posterior.diagnostics["findings"] == ["not_a_number"]
    assert "error was below" not in str(posterior)


@pytest.mark.parametrize("algorithm", ["importance", "smc"])
def test_a_bounded_likelihood_is_not_called_infinite(algorithm):
    found = doubted(
        "(let [x (sample (normal 0 1))] (observe (normal x 0.1) 8) x)", algorithm=algorithm
    )
    assert "heavy_tails" in found.diagnostics["findings"]
    assert "infinite" not in str(found)


def test_a_prediction_from_a_doubtful_fit_warns_of_each_doubt_once():
    body = "(let [x (sample (normal 0 1))] (observe (normal x 0.1) 8) x)"
    fit = doubted(body, algorithm="importance")
    with pytest.warns(lambeth.LambethWarning) as caught:
        fit.predict()
    assert sum("heavy-tailed" in str(each.message) for each in caught) == 1


def test_a_doubtful_fit_inside_a_nested_query_that_is_inferred_again():
    definitions = f"""{FAR} (def fit (posterior far [] :algorithm :importance :samples 300))
                      (defquery inner [] (> (sample (normal (mean fit) 5)) 3))"""
    body = (
        "(let [high (sample ((conditional inner)))] (observe (flip (if high 0.7 0.4)) true) high)"
    )
    assert "heavy_tails" in doubted(body, definitions).diagnostics["findings"]


def test_advice_names_other_algorithms():
    body = "(let [x (sample (normal 0 10))] (observe (normal (* x x) 0.01) 4.0) x)"
    found = doubted(body, algorithm="nuts", chains=8, samples=800).diagnostics
    assert "separate_modes" in found["findings"]
    assert "nuts" not in " ".join(found["warnings"])


def test_whole_numbers_past_64_bits_have_a_mean_and_are_saved_whole(tmp_path):
    posterior = inferred("(if (sample (flip 0.25)) (inc (reduce *' (repeat 70 2))) 38)")
    assert posterior.mean() == pytest.approx(2**68)
    posterior.save(tmp_path / "fit.npz")
    assert sorted(lambeth.load(tmp_path / "fit.npz").values) == [38, 2**70 + 1]
    assert sorted(posterior.columns()["result"]) == [38, 2**70 + 1]


def test_few_draws_of_a_continuous_value_are_not_categories():
    with warnings.catch_warnings(action="ignore"):
        body = "(let [x (sample (normal 0 1))] (observe (normal x 1e-4) 1.0) x)"
        assert "probability" not in str(inferred(body, algorithm="lmh", samples=400))
    assert "probability" in str(inferred("(* 0.1 (sample (discrete [1 1 1 1])))", algorithm="lmh"))
    assert "probability" in str(inferred(f"(* {math.pi} (sample (discrete [1 1 1 1])))"))
