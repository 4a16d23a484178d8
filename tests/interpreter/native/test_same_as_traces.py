"""Machine code gives the trace engine's results, weights and errors, on the same choices."""

import random

import pytest
from both_engines import outcomes

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.traces.runner import Runner
from lambeth.interpreter.runtime.pauses import RESULT, Mode
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import Vector

VALUES = """[nil true false 0 1 2 3 -1 7 40 -33 562949953421311 -562949953421311 562949953421312
  94906267 1/2 -7/3 0.0 -0.0 1.0 2.5 -3.75 1e300 ##Inf ##NaN :a :b "a" \\a 'x inc < +
  [] [1] [1 2] [:a 1.5] [3 1 2 1] [[:a 1] [:b 2]] [[1 2] [3 4]] [0 1] (vec (range 70)) (conj (vec (range 40)) 1)
  () '(1 2) '(3 2.5 1) (cons 1 [2]) (range 4) (range 9 0 -2) (rest [1 2 3]) (map inc [1 2]) (repeat 3 :a)
  {} {:a 1} {:a {:b 2} 1 2} {[1 2] 3 "a" 4 1.0 5} (zipmap (range 20) (range 20)) #{} #{1 2} #{:a [1 2]} (set (range 30))
  (sorted-map 1 2) (clojure.core.matrix/array [1.0 2.0]) (normal 0 1) (flip 0.5) (CRP 1) (discrete [1 2]) (categorical {:a 1 :b 3})]"""
ARITIES = {
    1: """- inc dec abs zero? pos? neg? even? odd? int round not nil? some? boolean count empty? not-empty
      seq first second rest next last butlast peek pop reverse vec set keys vals key val distinct
      frequencies sort doall vector? list? map? set? seq? sequential? coll? fn? number? integer? float?
      keyword? symbol? string? discrete categorical CRP produce flip poisson""",
    2: """+ - * / quot rem mod max min < <= > == = not= get contains? nth conj cons concat into merge dissoc
      disj take drop nthnext subvec get-in zipmap list vector hash-map hash-set apply normal
      observe* absorb mixture""",
    3: "+ < get nth assoc assoc-in get-in subvec concat",
}
CALLS = [(name, count) for count, names in ARITIES.items() for name in names.split()]


def check_primitive(name, count, trials):
    lisp, rng = lambeth.Interpreter(), random.Random(name)
    names = " ".join("abc"[:count])
    values = lisp.eval(f"(require 'clojure.core.matrix) (query [] {VALUES})")
    values = Runner(Model(values, None), Source(0), Mode.NEVER)
    with values.running() as run:
        values = values.start(run)[RESULT]
    query = lisp.eval(f"(query [{names}] ({name} {names}))")
    for _ in range(trials):
        given = Vector(tuple(rng.choice(values.items()) for _ in range(count)))
        expected, found = outcomes(query, given)
        if found != expected and not (found and found[0].startswith("only the trace engine")):
            yield given, expected, found


@pytest.mark.parametrize(("name", "count"), CALLS[::6])
def test_a_primitive_on_any_values(name, count):
    assert [*check_primitive(name, count, 60)] == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), CALLS)
def test_each_primitive_on_many_values(name, count):
    assert [*check_primitive(name, count, 100 * count**2)] == []


PRELUDE = """
(defn tree [p] (if (sample (flip p)) [(tree (/ p 2)) (tree (/ p 2))] (sample (poisson 2))))
(defn leaves [t] (if (vector? t) (mapcat leaves t) [t]))
(defn total ([] 0) ([x] x) ([x & more] (+ x (apply total more))))
(defrecord Point [x y])
(defdist shifted [low] (sample* [_] (+ low (sample* (exponential 1)))) (observe* [_ x] (observe* (exponential 1) (- x low))))
"""
RULES = {
    "N": """x|k|2|0.5|1/3|(sample (normal <N> 1))|(sample (poisson 2))|(sample (discrete [1 2 3]))|(+ <N> <N>)
      |(- <N> <N>)|(* <N> <N>)|(/ <N> (inc (abs <N>)))|(max <N> <N>)|(count <S>)|(count <M>)|(if <B> <N> <N>)|(<F> <N>)
      |(reduce + 0 <S>)|(apply total <S>)|(nth <S> k 7)|(get <M> <K> 1)|(:a <M> 2)|(let [x <N>] <N>)|(let [[x k] (concat <S> [1 2])] <N>)
      |(let [{x :a :or {x 1}} <M>] <N>)|(do (observe (normal <N> 2) 1) <N>)|(do (factor (- (abs <N>))) <N>)|(do (store :s <K> <N>) <N>)
      |(or (retrieve :s <K>) 3)|(do (predict :p <S>) <N>)|(loop [i 0 x <N>] (if (< i 3) (recur (inc i) <N>) x))
      |(catch :out (+ <N> (if <B> (throw :out <N>) 1)))|(try (+ <N> (nth <S> 2)) (catch Exception e -1))
      |(let [a (atom <N>)] (doseq [x <S>] (swap! a + x)) @a)|(:y (->Point <N> <N>))|(sample (shifted <N>))|(sqrt (abs <N>))
      |(sample (produce (absorb (CRP 1) 0)))|(* 99999999999 k k 99999999999)|(first <S>)|(do (condition (or <B> <B>)) <N>)""",
    "B": "(sample (flip 0.5))|(< <N> <N>)|(empty? <S>)|(= <S> <S>)|(contains? <M> <K>)|(and <B> <B>)|(not <B>)|(every? pos? <S>)",
    "K": """:a|:b|k|"s"|[k 1]|(sample (categorical {:a 1 :b 2 :c 1}))|(str "s" (int k))|<B>""",
    "F": """inc|remembered|(fn [x] <N>)|(mem (fn [x] <N>))|(partial + <N>)|(comp <F> <F>)|(if <B> <F> -)|(constantly <N>)
      |(fn [x] (let [y <N>] (+ x y)))""",
    "S": """[1 2 3]|(range k)|[<N> <N>]|(list <N> <N>)|(map <F> <S>)|(mapv + <S> (range))|(filter (fn [x] <B>) <S>)|(conj (vec <S>) <N>)
      |(cons <N> <S>)|(rest <S>)|(concat <S> <S>)|(take 3 (let [all (iterate inc <N>)] all))|(repeatedly 3 (fn [] <N>))|(sort <S>)
      |(leaves (tree 0.7))|(vals <M>)|(for [x <S> k [0 1] :when <B>] <N>)|(reductions + <S>)|(distinct <S>)|(into [] (set <S>))
      |(reduce conj [] (range 40))|(take-while pos? <S>)|(sort-by - <S>)""",
    "M": """{:a 1}|{:a <N> :b <N>}|(assoc <M> <K> <N>)|(dissoc <M> <K>)|(frequencies <S>)|(merge <M> <M>)|(zipmap (range 15) (repeat <N>))
      |(update <M> <K> (fnil inc 0))|(reduce (fn [m x] (assoc m x <N>)) {} <S>)""",
}
RULES = {kind: [each.strip() for each in text.split("|")] for kind, text in RULES.items()}


def expression(rng, kind, depth):
    if rng.random() < 0.01:
        kind = rng.choice([*RULES])  # Most often a fault.
    text = rng.choice(RULES[kind] if depth > 0 else [r for r in RULES[kind] if ">" not in r])
    for hole in RULES:
        while f"<{hole}>" in text:
            text = text.replace(f"<{hole}>", expression(rng, hole, depth - 1).replace("<", "\0"), 1)
    return text.replace("\0", "<")


def program(seed):
    rng = random.Random(seed)
    parts = "\n".join(expression(rng, kind, 3) for kind in "NSM")
    return f"""(query [] (let [x (sample (normal 0 1)) k (sample (uniform-discrete 0 4))
      remembered (mem (fn [x] (sample (normal 0 1))))] [{parts}]))"""


def differences(seed):
    lisp = lambeth.Interpreter()
    query = lisp.eval(PRELUDE + program(seed))
    pairs = (outcomes(query, seed=run) for run in range(8))
    return [(expected, found) for expected, found in pairs if expected != found]


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 200))]
)
def test_a_generated_program(seed):
    assert differences(seed) == []
