"""Learned proposals: exact whatever the network says, and efficient once it is trained."""

import copy
import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

import lambeth
from lambeth.interpreter.driver.progress import PROGRESS
from lambeth.interpreter.inference.learned import network, proposed_particles, training
from lambeth.interpreter.inference.learned.proposal import apply_proposal
from lambeth.repl.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

PAIR = """
(def noise 0.2)
(defn shifted [] (if (sample (flip 0.5)) (sample (normal 0 1)) 0.0))
(defquery pair [ys]
  (let [a (sample (normal 0 1)) b (shifted)]
    (doseq [y ys] (observe (normal (+ a b) noise) y))
    [a b]))
"""


def pair_answer(ys):
    """The log evidence, and the mean of a."""
    ones, noise = np.ones((len(ys),) * 2), 0.04 * np.eye(len(ys))
    logs = [stats.multivariate_normal.logpdf(ys, cov=v * ones + noise) for v in (1, 2)]
    means = [np.mean(ys) / (v + 0.04 / len(ys)) for v in (1, 2)]
    return special.logsumexp(logs, b=0.5), special.softmax(logs) @ means


def session(text=PAIR):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(text)
    return lisp


def spoiled(proposal, noise, seed=0):
    bad, random = copy.deepcopy(proposal), np.random.default_rng(seed)
    for name in ("out_bias", "by_slot_bias", "out", "slopes"):
        scale = noise if name.endswith("bias") else noise / 20
        bad.weights[name] += random.normal(0, scale, bad.weights[name].shape).astype("f")
    return bad


def share_of(fit):
    return 1 / (fit.weights @ fit.weights) / fit.draws.attempts


def assert_evidence(fit, exact):
    error = np.sqrt((1 / share_of(fit) - 1) / fit.draws.attempts)
    assert error < 0.1
    assert fit.log_evidence == pytest.approx(exact, abs=4.5 * error + 1e-9)


@pytest.fixture(scope="module")
def trained():
    return session().learn("pair", [0, 0, 0], samples=4096, workers=1, seed=1)


@pytest.fixture
def untrained(monkeypatch):
    """`learn` gives the network's first weights, and compiles nothing."""
    monkeypatch.setattr(training.Trainer, "fit", lambda *_, **__: 0.0)
    return lambda lisp, *given, **options: lisp.learn(*given, samples=300, workers=1, **options)


@pytest.mark.parametrize("ys", [[1.1, 0.9, 1.3], [-2.0, -2.4, -1.9]])
def test_a_trained_proposal_follows_a_correlated_posterior(trained, ys):
    fit = session().infer("pair", ys, algorithm="importance", proposal=trained, samples=3000)
    evidence, mean = pair_answer(ys)
    assert share_of(fit) > 0.6
    assert fit.health.healthy
    assert_evidence(fit, evidence)
    assert fit.weights @ np.array(fit.values)[:, 0] == pytest.approx(mean, abs=0.08)


SUPPORTS = {
    "real": "(sample (normal 1 2))",
    "heavy": "(sample (cauchy 0 1))",
    "positive": "(sample (gamma 2 1))",
    "clamped": "(sample (gamma 0.003 1))",
    "interval": "(sample (beta 0.02 0.02))",
    "moving bounds": "(let [a (sample (exponential 1))] (sample (uniform-continuous (- a) a)))",
    "bounded above": "(sample (truncated (normal 0 2) nil 1))",
    "few counts": "(sample (poisson 2))",
    "many counts": "(/ (sample (negative-binomial 1 0.03)) 20)",
    "either": "(/ (sample (poisson (sample (uniform-continuous 1 40)))) 10)",
    "names": "({:a 0 :b 1 :c 3} (sample (categorical {:a 1 :b (sample (bernoulli 0.5)) :c 2})))",
    "long list": "(/ (sample (discrete (range 400))) 200)",
    "atoms": "(+ (sample (mixture [1 1] [(dirac 1.0) (normal 0 1)])) (sample (normal 0 1)))",
    "mvn": "(reduce + (sample (mvn [0 1] [[1 0.5] [0.5 2]])))",
    "dirichlet": "(let [[a _ c] (sample (dirichlet [1 2 3]))] (- (* 5 a) c))",
    "rejection": "(loop [] (let [x (sample (normal 0 1))] (if (> x 0.3) x (recur))))",
    "recursion": "((fn f [] (if (sample (flip 0.4)) (+ (sample (normal 1 1)) (f)) 0)))",
    "condition": "(let [x (sample (normal 0 2))] (condition (> x 0)) x)",
    "simulator": "(let [r (rng)] (+ (.normal r 0 1) (.poisson r 1) (.normal r 0 1)))",
    "memory": "(let [f (mem (fn [_] (sample (normal 0 1))))] (+ (f 1) (f 2) (f 1)))",
}


@pytest.mark.parametrize("choice", SUPPORTS.values(), ids=SUPPORTS)
def test_a_bad_proposal_is_exact_on_every_support(untrained, choice):
    lisp = session(f"(defquery q [y] (let [x {choice}] (observe (normal x 1) y) x))")
    bad = spoiled(untrained(lisp, "q", 0.0), 0.3)
    options = {"algorithm": "importance", "engine": "trace", "workers": 1}
    fit = lisp.infer("q", 1.5, proposal=bad, samples=4000, **options)
    plain = lisp.infer("q", 1.5, samples=8000, **options)
    error = np.sqrt(sum((1 / share_of(f) - 1) / f.draws.attempts for f in (fit, plain)))
    assert error < 0.08
    assert fit.log_evidence == pytest.approx(plain.log_evidence, abs=4.5 * error)


def test_training_and_inference_give_each_choice_the_same_inputs(untrained, monkeypatch):
    text = "(+ (.normal r 0 1) (.normal r 0 1) (.random r) (first (sample (dirichlet [1 1 1]))))"
    lisp = session(f"(defquery q [y] (let [r (rng)] (observe (normal {text} 1) y)))")
    slots, decode = [], network.Network.decode

    def watched(*arguments):
        slots.append(arguments[4].slot)
        return decode(*arguments)

    monkeypatch.setattr(network.Network, "decode", watched)
    proposal = untrained(lisp, "q", 0.0)
    lisp.infer("q", 1.0, algorithm="importance", proposal=proposal, samples=10)
    assert slots[0][:5].tolist() == [each[0] for each in slots[1:]]
    assert len(set(slots[0].tolist())) == 5


def test_covariates_and_lengths_are_familiar_only_if_they_were_trained_on(untrained):
    lisp = session(
        """(defquery line [xs ys]
             (let [slope (sample (normal 0 1))]
               (doseq [[x y] (map vector xs ys)] (observe (normal (* slope x) 1) y))))"""
    )
    random = np.random.default_rng(0)
    examples = [[random.uniform(0, 4, n), [0] * n] for n in random.integers(2, 9, 40).tolist()]
    fixed = untrained(lisp, "line", [1, 2, 3], [0, 0, 0])
    varied = untrained(lisp, "line", *examples[0], examples=examples)

    def novelty(proposal, xs):
        with lisp.evaluator.active():
            return apply_proposal(proposal, lisp._model("line", (xs, np.sqrt(xs)))).novelty

    assert [novelty(fixed, xs) for xs in ([1, 2, 3], [1, 2, 2.5], [1, 2, 3, 4])] == [
        None,
        "the other arguments have changed",
        "their number differs",
    ]
    assert len(varied.data.covariates) == 1
    assert [novelty(varied, xs) for xs in ([1, 2, 2.5], [1, 2, 3, 3.5])] == [None, None]
    assert novelty(varied, [1, 2, 9]) == "their values are out of its range"


@pytest.mark.parametrize("order", ["rows", "(apply map vector rows)"])
def test_a_picture_is_seen_in_the_order_that_the_query_reads_it(untrained, order):
    lisp = session(
        f"""(defquery q [rows]
              (let [x (sample (normal 0 1))]
                (doseq [line {order} pixel line] (observe (normal x 5) pixel))))"""
    )
    picture = np.random.default_rng(0).normal(0, 5, (21, 33))
    proposal = untrained(lisp, "q", picture)
    assert tuple(proposal.data.shape) == ((21, 33, 1) if order == "rows" else (33, 21, 1))
    fit = lisp.infer("q", picture, algorithm="importance", proposal=proposal, samples=500)
    assert_evidence(
        fit, stats.multivariate_normal.logpdf(picture.ravel(), cov=25 * np.eye(693) + 1)
    )


def test_forms_that_training_never_met_come_from_the_prior(untrained):
    lisp = session(
        """(defquery q [y more]
             (let [x (+ (if more (sample (normal 0 2)) 0) (sample (normal 0 1)))]
               (observe (normal x 1) y)))"""
    )
    proposal = untrained(lisp, "q", 0.0, False)
    fit = lisp.infer("q", 2.0, True, algorithm="importance", proposal=proposal, samples=3000)
    assert_evidence(fit, stats.norm.logpdf(2, 0, 6**0.5))


def test_a_network_that_gives_nan_is_the_prior(trained):
    broken = copy.deepcopy(trained)
    broken.weights["out"] *= np.nan
    fit = session().infer("pair", [0.5], algorithm="importance", proposal=broken, samples=3000)
    assert_evidence(fit, pair_answer([0.5])[0])


WALK = """(defquery walk [ys]
            (let [drift (sample (normal 0 1))]
              (reduce (fn [x y] (let [x (sample (normal (+ x drift) 1))] (observe (normal x 1) y) x))
                      0 ys)
              drift))"""


def test_smc_with_a_bad_proposal_matches_the_kalman_filter(untrained):
    lisp, times = session(WALK), np.arange(1, 9)
    ys = [0.4, 1.9, 2.2, 4.0, 3.1, 5.5, 6.0, 7.7]
    cov = np.outer(times, times) + np.minimum.outer(times, times) + np.eye(8)
    bad = spoiled(untrained(lisp, "walk", ys), 0.1)
    fit = lisp.infer("walk", ys, algorithm="smc", proposal=bad, samples=6000, workers=1)
    assert fit.log_evidence == pytest.approx(stats.multivariate_normal.logpdf(ys, cov=cov), abs=0.3)
    assert fit.mean() == pytest.approx(times @ np.linalg.solve(cov, ys), abs=0.08)


def least_p_value(proposal, algorithm, replicates, samples):
    """Simulation-based calibration of a, b and the likelihood."""
    lisp, random, quantiles = session(), np.random.default_rng(2), []
    for _ in range(replicates):
        truth = np.array([random.normal(), random.normal() * random.integers(2)])
        ys = random.normal(truth.sum(), 0.2, 3)
        fit = lisp.infer("pair", ys, algorithm=algorithm, proposal=proposal, samples=samples)
        a, b = np.vstack([fit.values, truth]).T
        sizes = np.array([a, abs(b), abs(a + b - ys.mean())])
        draws, true = sizes[:, :-1], sizes[:, -1:]
        quantiles.append(((draws < true) + random.random() * (draws == true)) @ fit.weights)
    return min(stats.kstest(column, "uniform").pvalue for column in np.transpose(quantiles))


@pytest.mark.parametrize(("noise", "samples"), [(0, 100), (0.25, 500)])
def test_calibration_passes_with_a_learned_proposal_and_a_bad_one(trained, noise, samples):
    assert least_p_value(spoiled(trained, noise), "importance", 60, samples) > 1e-3


def test_calibration_catches_a_proposal_whose_weights_are_wrong(trained, monkeypatch):
    monkeypatch.setattr(proposed_particles, "log_ratios", lambda _, __, x, *___: 0 * x)
    assert least_p_value(spoiled(trained, 0.25), "importance", 60, 100) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["importance", "smc", "auto"])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_calibration_at_length(trained, noise, algorithm):
    """Ranks need many effective draws, and only about 1 in 250 of the bad proposal's is."""
    samples = None if algorithm == "auto" else 30_000 if noise else 4000
    replicates = 60 if algorithm == "auto" else 200
    assert least_p_value(spoiled(trained, noise), algorithm, replicates, samples) > 1e-3


def test_auto_uses_the_proposal_on_familiar_data_and_the_fit_predicts(trained):
    fit = session().infer("pair", [1.1, 0.9, 1.3], proposal=trained)
    assert (fit.algorithm, fit.health.healthy) == ("importance", True)
    assert np.mean(fit.predict().mean("observed")) == pytest.approx(1.1, abs=0.04)


@pytest.mark.parametrize(("ys", "noise"), [([9.0, 9.2, 9.1], 0), ([1.1, 0.9, 1.3], 5)])
def test_auto_goes_on_by_other_means(trained, ys, noise):
    fit = session().infer("pair", ys, proposal=spoiled(trained, noise))
    assert "The proposal was set aside" in str(fit).replace("\n", " ")
    assert fit.weights @ np.array(fit.values)[:, 0] == pytest.approx(pair_answer(ys)[1], abs=0.1)


def test_a_saved_proposal_runs_without_jax_from_a_file_that_has_moved(trained, tmp_path):
    trained.save(path := tmp_path / "pair.npz")
    assert b"defquery" not in path.read_bytes()
    (program := tmp_path / "moved.clj").write_text(";; A comment.\n" + PAIR.replace("\n ", "\n\n"))
    script = f"""
import sys
sys.modules["jax"] = sys.modules["optax"] = None
import lambeth
lisp = lambeth.Interpreter()
lisp.load({str(program)!r})
proposal = lambeth.load_proposal({str(path)!r})
print(lisp.infer("pair", [1, 1, 1], algorithm="importance", proposal=proposal, samples=200, seed=1).log_evidence)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    options = {"algorithm": "importance", "proposal": trained, "samples": 200, "seed": 1}
    assert float(printed) == pytest.approx(
        session().infer("pair", [1, 1, 1], **options).log_evidence
    )


@pytest.mark.parametrize(("old", "new"), [("0.2", "0.3"), ("0.5", "0.4"), ("(+ a b)", "(+ a a)")])
def test_a_changed_query_is_refused(trained, old, new):
    with pytest.raises(lambeth.LambethError, match="has changed since this proposal was learned"):
        session(PAIR.replace(old, new)).infer("pair", [1, 1, 1], proposal=trained)


def test_a_damaged_file_is_refused(trained, tmp_path):
    trained.save(path := tmp_path / "pair.npz")
    with np.load(path) as saved:
        np.savez(edited := tmp_path / "edited.npz", **{**saved, "weights.out": np.zeros(3)})
    path.write_bytes(path.read_bytes()[:5000])
    for each in (path, edited):
        with pytest.raises(lambeth.LambethError, match="not a saved proposal, or is damaged"):
            lambeth.load_proposal(each)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(learn (query [] (factor (sample (normal 0 1)))))", "but not a factor"),
        ("(learn (query [] (observe (normal (sample (flat)) 1) 0)))", "none may be flat"),
        ("(learn (query [] (observe (normal 0 1) 0)) :samples 20)", "makes no choice"),
        ("(learn pair [[1]] :timeuot 3)", "learn has no option timeuot"),
        ("(posterior pair [[1]] :proposal 3)", "a proposal is what learn"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(lambeth.LambethError, match=message):
        session().eval(text)


def test_ctrl_c_gives_what_has_been_learned(monkeypatch):
    def fit(trainer, share_of_time, **_):
        trainer.proposal.gain = 1.0
        share_of_time()
        raise KeyboardInterrupt

    monkeypatch.setattr(training.Trainer, "fit", fit)
    shown = []
    token = PROGRESS.set(lambda *told: shown.append(told))
    proposal = session().learn("pair", [0.0], samples=100)
    PROGRESS.reset(token)
    assert proposal.ending == "interrupted"
    assert shown[0][0] == "learn"
    assert shown[0][1] < shown[-1][1] == 1


def test_the_command_line_learns_and_infers(untrained, tmp_path, capsys):
    (program := tmp_path / "pair.clj").write_text(PAIR)
    given, saved = [str(program), "-v", "[[0.5]]"], str(tmp_path / "pair.npz")
    assert main(["learn", *given, "-n", "100", "--output", saved]) == 0
    assert main(["infer", *given, "--proposal", saved, "-a", "smc", "-n", "500"]) == 0
    assert "by smc (trace engine)" in capsys.readouterr().out
