"""`exact` on recursive programs, against enumeration and against answers worked out by hand."""

from math import comb, exp, log
from pathlib import Path

import pytest
import recursive_programs
from helpers import inferred

import lambeth
from lambeth.stdlib.errors import Unsupported
from lambeth.stdlib.values import show

PROGRAMS = Path(__file__).parent / "programs"
TABLING = {"algorithm": "exact", "engine": "trace"}


def masses(posterior):
    draws, found = posterior.draws, {}
    for at, (value, weight) in enumerate(zip(draws.values, draws.log_weights, strict=True)):
        key = show(value), draws.predicts and show(draws.predicts[at])
        found[key] = found.get(key, 0) + exp(weight)
    return found


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize("kind", [recursive_programs.grammar, recursive_programs.recursion])
@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 200), marks=pytest.mark.slow)], ids=str
)
def test_random_programs_agree_with_enumeration(kind, seeds):
    compared = 0
    for seed in seeds:
        definitions, body = kind(seed)
        lisp = lambeth.Interpreter(seed=seed)
        lisp.eval(f"{definitions} (defquery model [] {body})")
        try:
            expected = lisp.infer("model", algorithm="enumerate", max_steps=3000)
        except lambeth.LambethError:
            continue
        found = lisp.infer("model", **TABLING)
        if found.answer.chains and not expected.diagnostics["left_out"]:
            assert masses(found) == pytest.approx(masses(expected), rel=1e-9), seed
            compared += 1
    assert compared > 0.7 * len(seeds)


@pytest.mark.parametrize(
    ("name", "mean", "sd", "log_evidence"),
    [
        ("parse", 1.1628344, 0.96209154, -24.130304),
        ("hairpin", 3.6508768, 0.83658168, -27.396466),
        ("tennis", 0.63174004, 0.48233242, -12.464043),
    ],
)
def test_the_default_solves_grammars_and_games(name, mean, sd, log_evidence):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{name}.clj")
    found = lisp.infer(name)
    assert found.algorithm == "exact"
    assert (found.mean(), found.sd(), found.log_evidence) == pytest.approx((mean, sd, log_evidence))


BINARY = '(defn pick [] (sample (categorical {[:S :S] 0.4 ["a"] 0.35 ["b"] 0.25})))'
STYLES = {
    "mapcat": ("[s] (if (string? s) [s] (mapcat gen (pick)))", "(= data (gen :S))"),
    "text": (
        "[s] (if (string? s) s (apply str (map gen (pick))))",
        "(= (apply str data) (gen :S))",
    ),
    "join": (
        '[s] (if (string? s) s (clojure.string/join " " (map gen (pick))))',
        '(= (gen :S) (clojure.string/join " " data))',
    ),
    "records": (
        "[s] (if (string? s) {:words [s]} {:words (mapcat :words (map gen (pick)))})",
        "(= data (:words (gen :S)))",
    ),
    "accumulator": (
        "[words s] (if (string? s) (conj words s) (reduce gen words (pick)))",
        "(= data (gen [] :S))",
    ),
    "consuming": (
        "[left s] (if (string? s) (do (condition (= s (first left))) (rest left))"
        " (reduce gen left (pick)))",
        "(empty? (gen data :S))",
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_parsing_takes_cubic_work_in_each_style(style):
    function, test = STYLES[style]
    edges = []
    for size in (10, 20):
        data = " ".join(f'"{each}"' for each in "abbabaaabbabbbaababa"[:size])
        found = inferred(
            f"(condition {test})", f"{BINARY} (def data [{data}]) (defn gen {function})"
        )
        trees = comb(2 * size - 2, size - 1) // size
        words = data.count("a") * log(0.35) + data.count("b") * log(0.25)
        assert found.log_evidence == pytest.approx(log(trees) + (size - 1) * log(0.4) + words)
        assert "left_out" not in found.diagnostics
        edges.append(found.diagnostics["edges"])
    assert edges[1] < 8 * edges[0]


@pytest.mark.slow
def test_the_default_parses_sixty_words():
    function, test = STYLES["consuming"]
    definitions = f'{BINARY} (def data (vec (repeat 60 "a"))) (defn gen {function})'
    expected = log(comb(118, 59) // 60) + 59 * log(0.4) + 60 * log(0.35)
    assert inferred(f"(condition {test})", definitions).log_evidence == pytest.approx(expected)


def test_a_tree_is_generated_only_where_its_leaves_match():
    definitions = f"""{BINARY}
        (defn tree [s] (if (string? s) s (into [s] (map tree (pick)))))
        (defn words [t] (if (string? t) [t] (mapcat words (rest t))))"""
    body = '(let [t (tree :S)] (condition (= (words t) ["a" "b" "b" "a" "b"])) (words (t 1)))'
    found = inferred(f"(count {body})", definitions, **TABLING)
    assert found.mean() == pytest.approx((5 * 1 + 2 * 2 + 2 * 3 + 5 * 4) / 14)


def test_a_cycle_is_solved_as_equations():
    walk = "(defn walk [x] (case x 0 0 500 1 (walk (+ x (if (sample (flip 0.5)) 1 -1)))))"
    found = inferred("(walk 50)", walk, algorithm="exact")
    assert found.mean() == pytest.approx(0.1)
    assert "left_out" not in found.diagnostics


def test_runs_that_never_end_have_no_weight():
    dies = "(defn dies [] (or (sample (flip 0.25)) (and (dies) (dies))))"
    with pytest.warns(lambeth.LambethWarning, match="never end with probability 0.67"):
        found = inferred("(dies)", dies, algorithm="exact")
    assert found.log_evidence == pytest.approx(log(1 / 3))


@pytest.mark.parametrize("wrapper", ["identity", "mem"])
def test_a_cycle_that_needs_tabled_is_not_taken_for_evidence(wrapper):
    definitions = f"""(def up (mem (fn [x] (sample (flip 0.5))))) (declare reach)
        (def reach ({wrapper} (fn [x] (boolean (or (up x) (reach (- 1 x)))))))"""
    with pytest.raises(Unsupported, match="tabled"):
        inferred("(observe (flip 0.5) true) (reach 0)", definitions, **TABLING)


def test_a_cycle_is_solved_below_the_smallest_float():
    body = """(loop [n 0] (cond (= n 200) true
                                (sample (flip 0.5)) (recur n)
                                :else (do (factor -10) (recur (inc n)))))"""
    assert inferred(body, **TABLING).log_evidence == pytest.approx(-2000)


COUNT = "(defn tries [] (if (sample (flip 0.5)) 0 (inc (tries))))"


def test_an_endless_count_says_what_is_left_out():
    found = inferred("(let [n (tries)] (condition (> n 200)) n)", COUNT, **TABLING)
    assert found.mean() == pytest.approx(202)
    assert 0 < found.diagnostics["left_out"] < 1e-12
    assert "left out" in str(found)


def test_an_endless_support_is_listed_as_far_as_it_matters():
    found = inferred("(let [n (sample (poisson 3))] (observe (binomial n 0.5) 60) n)", **TABLING)
    assert found.mean() == pytest.approx(61.5)


def test_weights_above_one_widen_the_search():
    found = inferred("(let [n (tries)] (factor (* n (log 1.6))) n)", COUNT, **TABLING)
    assert (found.mean(), found.log_evidence) == pytest.approx((4, log(2.5)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(+ (tries) (sample (normal 0 1)))", "cannot list"),
        ("(loop [] (when (sample (flip 0.5)) (factor 1) (recur)))", "no finite sum"),
        ("(let [n (tries)] (when (> n 5000) (factor 9000)) n)", "only very rare runs"),
        ("((fn tree [] (if (sample (flip 0.6)) (sample (discrete [1 1 1])) [(tree) (tree)])))",
         "seldom meet"),
        ("(+ (tries) (rand))", "outside `sample`"),
        ("(/ 1 (tries))", "zero"),
    ],
)  # fmt: skip
def test_a_query_that_does_not_suit_is_refused(body, message):
    with pytest.raises(Unsupported, match=message):
        inferred(body, COUNT, **TABLING, max_edges=1_000_000)


def test_impossible_evidence_is_an_error():
    text = '(defn text [] (if (sample (flip 0.5)) "" (str "a" (text))))'
    with pytest.raises(lambeth.LambethError, match="impossible"):
        inferred('(condition (= (text) "aab"))', text, algorithm="exact")


def test_each_call_makes_its_own_atom_and_mem_table():
    definitions = """(defn make [] (sample (flip 0.5)) [(atom 0) (mem #(sample (flip 0.5)))])"""
    body = "(let [[a f] (make) [b g] (make)] (swap! a inc) [@b (= (f) (g)) (= (f) (f))])"
    assert inferred(body, definitions, **TABLING).mean().tolist() == pytest.approx([0, 0.5, 1])


UNLISTABLE = {
    "a grammar": (
        """(defn words [] (if (sample (flip 0.45)) (concat (words) (words)) [(sample (flip 0.5))]))
           (defquery model [y]
             (let [coin (sample (flip 0.5))]
               (condition (= (words) (take 12 (cycle [true false false]))))
               (observe (flip (if coin 0.9 0.3)) y)
               coin))""",
        0.75,
    ),
    "logic": (
        """(def edge (mem (fn [a b] (sample (flip 0.5)))))
           (def path (tabled (fn path [a]
             (or (= a 14) (some #(and (edge a %) (path %)) (range (inc a) (min 15 (+ a 4))))))))
           (defquery model [y]
             (let [coin (sample (flip 0.5))]
               (condition (path 0))
               (observe (flip (if coin 0.9 0.3)) y)
               coin))""",
        0.75,
    ),
}


@pytest.mark.parametrize("name", ["a grammar", pytest.param("logic", marks=pytest.mark.slow)])
def test_an_answer_whose_runs_cannot_be_listed_predicts_and_is_saved(name, tmp_path):
    text, mean = UNLISTABLE[name]
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(text)
    fit = lisp.infer("model", True)
    assert (fit.algorithm, fit.mean()) == ("exact", pytest.approx(mean))
    fit.save(tmp_path / "fit")
    for each in (fit, lambeth.load(tmp_path / "fit")):
        assert each.predict(seed=1).mean() == pytest.approx(mean, abs=0.04)
