"""`tabled`, and recursion over `mem` choices, against the least model of every possible world."""

from itertools import product
from math import log, prod

import numpy as np
import pytest
import recursive_programs
from helpers import fault, inferred, printed

import lambeth


def worlds(rules, size):
    """The probability and the least model of each way for the rules' coins to fall."""
    for alarm, *sides in product([False, True], repeat=len(rules) + 1):
        chances = (x[1] if side else 1 - x[1] for x, side in zip(rules, sides, strict=True))
        true = set()
        for _ in range(size):
            for (head, _, goals, denies), side in zip(rules, sides, strict=True):
                if side and true.issuperset(goals) and not (denies and alarm):
                    true.add(head)
        yield 0.5 * prod(chances), [each in true for each in range(size)]


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(x, marks=pytest.mark.slow) for x in range(5, 60))]
)
def test_random_cyclic_rules_have_their_least_models(seed):
    size = 4 + 2 * (seed % 2)
    definitions, rules = recursive_programs.logic(seed, size)
    kept = [(chance, model) for chance, model in worlds(rules, size) if model[0] or not model[1]]
    chances, models = map(np.array, zip(*kept, strict=True))
    body = f"(condition (or (not (holds 1)) (holds 0))) (mapv holds (range {size}))"
    for algorithm in ["exact", "enumerate"]:
        found = inferred(body, definitions, algorithm=algorithm)
        assert found.log_evidence == pytest.approx(log(chances.sum()), abs=1e-12)
        assert found.mean() == pytest.approx(chances @ models / chances.sum())


SMOKERS = """
    (def friends {:a [:b :c] :b [:a :c] :c [:a :b]})
    (def smokes (tabled (fn smokes [x]
      (or (sample (flip 0.3)) (some #(and (smokes %) (sample (flip 0.4))) (friends x))))))"""


@pytest.mark.parametrize("algorithm", ["importance", "smc", "lmh", "rmh", "pgibbs"])
def test_tabled_means_the_same_to_samplers(algorithm):
    body = "(observe (flip (if (smokes :a) 0.9 0.2)) true) (smokes :b)"
    expected = inferred(body, SMOKERS, algorithm="exact").mean()
    found = inferred(body, SMOKERS, algorithm=algorithm, samples=6000)
    assert found.mean() == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("engine", ["graph", "native"])
def test_other_engines_refuse_tabled(engine):
    with pytest.raises(lambeth.Unsupported):
        inferred("(smokes :a)", SMOKERS, algorithm="lmh", engine=engine)


def test_tabled_works_outside_a_query():
    reach = (
        "(def reach (tabled (fn reach [x] (or (= x 3) (some reach ({0 [1] 1 [0 2 3] 2 [2]} x))))))"
    )
    assert printed(f"{reach} (mapv reach (range 4))") == "[true true false true]"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("(fn liar [] (not (liar)))", "its own negation"),
        ("(fn [] (observe (flip 0.5) true) true)", "more than once"),
        ("(fn [] (heads))", "wrap its function in mem"),
        ("inc", "written with fn"),
    ],
)
def test_a_predicate_with_no_meaning_is_an_error(function, message):
    heads = "(def heads (fn again [] (or (sample (flip 0.5)) (again))))"
    text = f"{heads} (def p (tabled {function})) (posterior (query [] (p)))"
    assert message in fault(text).message


def grid(size, wrapper):
    return f"""
        (def edge (mem (fn [from to] (sample (flip 0.6)))))
        (declare path)
        (def path ({wrapper} (fn [[x y :as here]]
          (or (= here [{size - 1} {size - 1}])
              (some #(and (< (apply max %) {size}) (edge here %) (path %))
                    [[(inc x) y] [x (inc y)]])))))"""


@pytest.mark.parametrize("wrapper", ["identity", "mem", "tabled"])
@pytest.mark.parametrize(("size", "chance"), [(4, 0.38426408340897933), (7, 0.26444110509301955)])
def test_reachability_agrees_with_problog(size, chance, wrapper):
    found = inferred("(boolean (path [0 0]))", grid(size, wrapper))
    assert found.algorithm == "exact"
    assert found.mean() == pytest.approx(chance, rel=1e-12)


CHAIN = """
    (def broken (mem (fn [i] (sample (flip (if (= i 17) 0.2 0.1))))))
    (def dark (mem (fn dark [i] (and (>= i 0) (or (broken i) (dark (dec i)))))))"""


def test_every_marginal_and_the_likeliest_explanation(tmp_path):
    body = "(condition (dark 39)) (into {} (for [i (range 40)] [i (if (broken i) 1 0)]))"
    found = inferred(body, CHAIN, algorithm="exact", engine="trace")
    evidence = 1 - 0.8 * 0.9**39
    assert found.log_evidence == pytest.approx(log(evidence))
    assert (found.mean(17), found.mean(3)) == pytest.approx((0.2 / evidence, 0.1 / evidence))
    assert [i for i, value in found.best.items() if value] == [17]
    found.save(tmp_path / "fit.npz")
    assert lambeth.load(tmp_path / "fit.npz").mean(17) == pytest.approx(0.2 / evidence)


def test_draws_fit_the_evidence():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""{CHAIN}
        (def fit (posterior (query [] (condition (dark 2)) (mapv broken (range 10)))
                            [] :algorithm :exact :engine :trace))""")
    draws = np.array(lisp.eval("(vec (repeatedly 2000 #(sample fit)))"))
    assert draws[:, :3].any(axis=1).all()
    assert draws.mean(axis=0)[[0, 9]] == pytest.approx([0.1 / 0.271, 0.1], abs=0.04)


RING = """
    (def coins (mem (fn [p] (sample (flip 0.2)))))
    (def copies (mem (fn [p q] (sample (flip 0.4)))))
    (def uses (tabled (fn uses [p]
      (or (coins p) (some #(and (copies p %) (uses %)) [(mod (inc p) 5) (mod (dec p) 5)])))))
    (defquery model []
      (condition (uses 0))
      (observe (flip (if (uses 2) 0.8 0.1)) false)
      {:third (uses 3) :users (count (filter uses (range 5)))})"""


def test_logic_sampling_agrees_with_the_diagrams(tmp_path):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(RING)
    exact, drawn = (lisp.infer("model", algorithm=each) for each in ("exact", "logic-sampling"))
    for key in ("third", "users"):
        assert drawn.mean(key) == pytest.approx(exact.mean(key), abs=0.045 * exact.sd(key))
    assert drawn.log_evidence == pytest.approx(exact.log_evidence, abs=0.045)
    drawn.save(tmp_path / "fit")
    predicted = lambeth.load(tmp_path / "fit").predict(seed=1)
    assert predicted.mean("third") == pytest.approx(exact.mean("third"), abs=0.06)


@pytest.mark.parametrize(
    "total",
    [
        "(count (filter on (range 40)))",
        "(count (filter true? (map on (range 40))))",
        "(reduce + (map #(if (on %) 1 0) (range 40)))",
        "(apply + (for [at (range 40)] (if (on at) 1 0)))",
        "(let [ones (map #(if (on %) 1 0) (range 40))] (reduce + 0 ones))",
    ],
)
def test_a_count_of_many_facts_is_a_running_total(total):
    lisp = lambeth.Interpreter()
    lisp.eval(f"""
        (def on (mem (fn [at] (sample (flip 0.3)))))
        (defquery model [] (doseq [at (range 14)] (condition (on at))) {total})""")
    fit = lisp.infer("model", algorithm="exact", engine="trace", max_edges=300_000)
    assert fit.mean() == pytest.approx(14 + 26 * 0.3)


FLOOD = """(let [up? (mem (fn [a b] (sample (flip 0.1))))
                 lit (loop [seen #{0} todo [0]]
                       (if-let [n (peek todo)]
                         (let [fresh (filterv #(and (not (seen %)) (up? n %)) (range 12))]
                           (recur (into seen fresh) (into (pop todo) fresh)))
                         seen))]
             (condition (< (count lit) 3))
             (count lit))"""


def test_a_first_try_soon_gives_up_on_a_visited_set():
    with pytest.raises(lambeth.Unsupported, match="too many states for logic"):
        inferred(FLOOD, algorithm="exact", engine="trace", patient=False, max_edges=400_000)


@pytest.mark.slow
def test_a_visited_set_is_sampled_and_the_summary_names_tabled():
    found = inferred(FLOOD)
    one, two = 0.9**11, 11 * 0.1 * 0.9**20
    assert found.mean() == pytest.approx(1 + two / (one + two), abs=0.03)
    assert "tabled" in found.diagnostics["reason"]
