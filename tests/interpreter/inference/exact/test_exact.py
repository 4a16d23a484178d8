import math
import pickle
import subprocess
import sys
import textwrap
from collections import Counter

import exact_models
import numpy as np
import pytest
from cases import ANSWERS, loaded
from finite_programs import Writer
from helpers import inferred
from scipy import special, stats

import lambeth
from lambeth.stdlib.random import Source


def solved(text, **options):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(text)
    return lisp.infer("model", algorithm="exact", **options)


def table(posterior):
    masses = Counter()
    for value, weight in zip(posterior.values, posterior.weights, strict=True):
        masses[repr(value).replace("-0.0", "0.0")] += weight
    return {value: mass for value, mass in masses.items() if mass > 1e-200}


def outcome(body, algorithm):
    try:
        return inferred(body, algorithm=algorithm)
    except lambeth.LambethError as error:
        return error


def check_generated(seed, faults):
    body = Writer(seed, faults=faults).program()
    expected, found = outcome(body, "enumerate"), outcome(body, "exact")
    if isinstance(expected, Exception):
        assert isinstance(found, Exception), body
        assert ("impossible" in str(found)) == ("impossible" in str(expected)), body
        assert not isinstance(found, lambeth.Unsupported), body
    else:
        assert not isinstance(found, Exception), (body, found)
        assert table(found) == pytest.approx(table(expected), abs=1e-12), body
        assert found.log_evidence == pytest.approx(expected.log_evidence, 1e-15, 1e-12), body


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_enumerate_on_generated_programs(seed):
    check_generated(seed, faults=seed % 3 == 0)


@pytest.mark.slow
@pytest.mark.parametrize("block", range(1, 16))
def test_agrees_with_enumerate_on_many_more(block):
    for seed in range(100 * block, 100 * block + 100):
        check_generated(seed, faults=seed % 3 == 0)


def test_a_factor_may_sample_in_a_branch():
    body = "(let [x (sample (flip 0.5))] (factor (if x (sample (bernoulli 0.5)) 0)) x)"
    for algorithm in "exact", "enumerate":
        mean = inferred(body, algorithm=algorithm).mean()
        assert mean == pytest.approx((1 + math.e) / (3 + math.e))


FINITE = [
    "evidence-chain", "start-dice", "mixed-atom-wins", "shape-types", "truthy-zero", "keys-map",
    "shadow-core", "locked-pair",
]  # fmt: skip


@pytest.mark.parametrize("name", FINITE)
def test_agrees_with_enumerate_on_the_cases(name):
    found, expected = (loaded(name).infer(name, algorithm=each) for each in ("exact", "enumerate"))
    assert found.mean() == pytest.approx(ANSWERS[name]["mean"], abs=1e-8)
    assert table(found) == pytest.approx(table(expected), abs=1e-12)
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=1e-12)


def forward_backward(steps):
    moves = np.log(exact_models.TRANSITIONS)
    seen = stats.norm.logpdf(np.c_[exact_models.readings(steps)], exact_models.MEANS)
    add = np.logaddexp.reduce
    forward, backward = [moves[0] + seen[0]], [np.zeros(3)]
    for step in range(1, steps):
        forward.append(add(forward[-1][:, None] + moves, 0) + seen[step])
        backward.append(add(moves + seen[-step] + backward[-1], 1))
    return special.softmax(np.add(forward, backward[::-1]), 1), add(forward[-1])


def test_a_long_chain_has_every_marginal_and_evidence_that_would_underflow():
    posterior, (marginals, log_evidence) = solved(exact_models.hmm(1300)), forward_backward(1300)
    assert log_evidence < -1000 * math.log(10)
    assert posterior.log_evidence == pytest.approx(log_evidence, abs=1e-9)
    assert posterior.mean() == pytest.approx(marginals @ [0, 1, 2], abs=1e-10)
    assert posterior.probability(2, 700) == pytest.approx(marginals[700, 2], abs=1e-10)
    assert posterior.diagnostics["edges"] < 10 * 1300


def test_a_posterior_with_a_deep_graph_pickles_and_draws():
    posterior = pickle.loads(pickle.dumps(solved(exact_models.hmm(400))))
    assert len(posterior.sample(Source(1))) == 400


def test_a_state_that_looked_hopeless_is_not_lost():
    body = """(let [x (sample (flip 0.5))]
                (when x (factor -3000))
                (let [y (sample (flip (if x 0.5 0.25)))] (when-not x (factor -3000)) y))"""
    assert inferred(body, algorithm="exact").mean() == pytest.approx(0.375, abs=1e-12)


def test_diamonds():
    assert solved(exact_models.diamonds(300)).mean() == pytest.approx(0.9995**300, abs=1e-12)


def test_dice_given_their_total_and_draws_of_them():
    posterior = solved(exact_models.dice(100, 560))
    others = np.ones(1)
    for _ in range(99):
        others = np.convolve(others, np.ones(6) / 6)
    weights = others[560 - 99 - np.arange(1, 7)] / 6
    assert posterior.log_evidence == pytest.approx(math.log(weights.sum()), abs=1e-11)
    assert posterior.probability(5, 37) == pytest.approx(weights[4] / weights.sum(), abs=1e-12)
    draws = np.array(posterior.values)
    assert (draws.sum(1) == 560).all()
    assert (draws[:, 3] == 6).mean() == pytest.approx(weights[5] / weights.sum(), abs=0.03)


def test_a_network_against_its_full_joint():
    parents, chances, evidence = exact_models.network(17, 3)
    states = np.indices((2,) * 17, np.int8).reshape(17, -1)
    weights = np.ones(2**17)
    for node, given in enumerate(parents):
        chance = np.array(chances[node])[tuple(states[given])]
        weights *= np.where(states[node], chance, 1 - chance)
        weights *= states[node] == evidence.get(node, states[node])
    posterior = solved(exact_models.network_program(parents, chances, evidence))
    assert posterior.mean() == pytest.approx(states @ weights / weights.sum(), abs=1e-12)


def test_a_network_too_wide_for_one_diagram_agrees_with_its_draws():
    posterior = solved(exact_models.network_program(*exact_models.network(100, 1)))
    assert np.mean(posterior.values, 0) == pytest.approx(posterior.mean(), abs=4.5 * 0.5 / 63)


def test_constraints_prune_as_they_go():
    body = """(let [queens (vec (repeatedly 8 #(sample (uniform-discrete 0 8))))]
                (condition (every? true? (for [i (range 8) j (range i)]
                                           (let [gap (abs (- (queens i) (queens j)))]
                                             (and (not= gap 0) (not= gap (- i j)))))))
                queens)"""
    posterior = inferred(body, algorithm="exact", max_edges=3_000_000)
    assert len(posterior.values) == 92
    assert posterior.log_evidence == pytest.approx(math.log(92 / 8**8))


def test_wide_integers_that_are_only_compared_take_few_edges():
    wide = "(sample (uniform-discrete 0 1000000000))"
    posterior = inferred(f"(let [x {wide} y {wide}] [(< x y) (= x (* 2 y))])", algorithm="exact")
    assert posterior.mean() == pytest.approx([0.5 - 0.5e-9, 0.5e-9], rel=1e-12)
    assert posterior.diagnostics["edges"] < 100_000


@pytest.mark.parametrize("result", ["(<= (- y x) k)", "[x (= y 77)]"])
def test_wide_integers_against_every_pair(result):
    body = f"""(let [x (sample (uniform-discrete -5 300)) y (sample (uniform-discrete 7 520))
                     k (sample (binomial 1 0.25))]
                 (condition (< (+ x (* 3 y)) (+ 700 k))) {result})"""
    x, y, k = np.meshgrid(np.arange(-5, 300), np.arange(7, 520), [0, 1])
    weights = (x + 3 * y < 700 + k) * np.where(k, 0.25, 0.75)
    parts = np.array([x, y == 77]) if result[0] == "[" else y - x <= k
    posterior = inferred(body, algorithm="exact")
    assert posterior.mean() == pytest.approx((parts * weights).sum((-1, -2, -3)) / weights.sum())
    assert posterior.log_evidence == pytest.approx(math.log(2 * weights.mean()))


def test_loops_of_random_length():
    die = "(sample (uniform-discrete 1 7))"
    sums = [np.ones(1)]
    for _ in range(30):
        sums.append(np.convolve(sums[-1], [0, *[1 / 6] * 6]))
    body = f"""(let [n (sample (uniform-discrete 1 31))]
                 (condition (= (reduce + (repeatedly n (fn [] {die}))) 60)) n)"""
    weights = [each[60:61].sum() for each in sums]
    assert inferred(body, algorithm="exact").mean() == pytest.approx(
        np.average(range(31), 0, weights)
    )
    body = f"(loop [t 0 k 0] (if (or (> t 25) (= k 30)) k (recur (+ t {die}) (inc k))))"
    rolls = sum(each[:26].sum() for each in sums)
    assert inferred(body, algorithm="exact").mean() == pytest.approx(rolls)


def test_predicts():
    body = "(let [x (sample (flip 0.3))] (dotimes [i 30] (predict i (sample (flip (if x 1 0.5))))))"
    assert inferred(body, algorithm="exact").mean(7) == pytest.approx(0.65)
    one = inferred("(predict :x (sample (flip 0.3)))", algorithm="exact")
    assert one.mean("x") == pytest.approx(0.3)


def test_a_fault_counts_only_in_a_run_that_is_still_alive():
    body = "(let [n (sample (uniform-discrete 0 3))] {} (quot 6 n))"
    assert inferred(body.format("(condition (pos? n))"), algorithm="exact").mean() == 4.5
    with pytest.raises(lambeth.LambethError, match="zero") as caught:
        inferred(body.format("(quot 6 n) (condition (pos? n))"), algorithm="exact")
    assert caught.value.line == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(sample (normal 0 1))", "use bitblast"),
        ("(sample (uniform-discrete 0 10000000000))", "max-edges"),
        ("(condition (> (sample (binomial 3 0.5)) (sample (uniform-discrete 3 5))))", "impossible"),
        ("(factor (sqrt (sample (uniform-discrete -1 2))))", "NaN"),
    ],
)
def test_what_it_refuses(body, message):
    with pytest.raises(lambeth.LambethError, match=message):
        inferred(body, algorithm="exact")


def test_a_count_with_no_bound_goes_to_tabling():
    with pytest.raises(lambeth.Unsupported, match="no bound"):
        inferred("(sample (poisson 3))", algorithm="exact", engine="graph")
    assert inferred("(sample (poisson 3))", algorithm="exact").mean() == pytest.approx(3)


TANGLE = """(defquery model []
  (let [xs (vec (repeatedly 40 #(sample (uniform-discrete 0 3))))]
    (doseq [i (range 40) j (range i)] (when (= (xs i) (xs j)) (factor (* 0.01 (- i j)))))
    (first xs)))"""


def test_a_timeout_is_its_budget(clock):
    clock.tick = 0.01
    for text in TANGLE, exact_models.diamonds(20_000):
        lisp = lambeth.Interpreter()
        lisp.eval(text)
        with pytest.raises(lambeth.Unsupported, match=r"more than 0\.05 s"):
            lisp.infer("model", algorithm="exact", timeout=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(
    ("megabytes", "message"),
    [(500, "does not fit in memory"), pytest.param(3000, "more than", marks=pytest.mark.slow)],
)
def test_a_diagram_too_large_is_refused_under_a_memory_limit(megabytes, message):
    script = f"""
        import resource, lambeth
        lisp = lambeth.Interpreter()
        lisp.eval({TANGLE!r})
        resource.setrlimit(resource.RLIMIT_AS, ({megabytes} << 20,) * 2)
        try:
            lisp.infer("model", algorithm="exact", seconds=float("inf"))
        except lambeth.Unsupported as error:
            print(error)"""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, check=True
    )
    assert message in done.stdout


def test_the_best_of_many_states_is_viterbis_path():
    transitions, path = np.log(exact_models.TRANSITIONS), []
    scores = np.array([0, -np.inf, -np.inf])
    for y in exact_models.readings(60):
        path.append((scores[:, None] + transitions).argmax(0))
        scores = (scores[:, None] + transitions).max(0) + stats.norm.logpdf(y, exact_models.MEANS)
    states = [int(scores.argmax())]
    for earlier in path[:0:-1]:
        states.insert(0, int(earlier[states[0]]))
    assert list(solved(exact_models.hmm(60)).best) == states


@pytest.mark.parametrize(
    "rest",
    [
        "(factor (log (- k 0.5))) (condition (= k 2)) k",
        "(condition (= k 2)) (condition (= k 3)) k",
        "(condition (= k 2)) (condition (sample (flip (- 1 (/ k 2))))) (condition (< k 3)) k",
    ],
)
def test_a_choice_that_a_condition_fixes_hides_no_error(rest):
    body = f"(let [k (sample (uniform-discrete 0 4))] {rest})"
    assert isinstance(outcome(body, "enumerate"), Exception)
    assert isinstance(outcome(body, "exact"), Exception)
