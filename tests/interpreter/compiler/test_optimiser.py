"""Fusing sequences and changing collections in place never alters what a program does."""

import random
import re

import pytest
from helpers import inferred, printed

import lambeth
from lambeth.interpreter.compiler import query_compiler
from lambeth.interpreter.compiler.python import closures

STARTS = """[] | [1 2 3] | {} | {0 1 2 3} | #{} | #{1 2} | () | nil | (vec (range 90)) | (sorted-map 1 2)
    | (zipmap (range 90) (range)) | (set (range 90)) | (with-meta {1 2} {:a 1}) | shared"""
CHANGES = """(conj C N) | (conj C [N N]) | (assoc C N N) | (assoc C N N N N) | (into C [[N N]])
    | (pop C) | (dissoc C N) | (disj C N) | (update C N (fnil identity 0)) | (assoc-in C [N] N)
    | (if T C C) | (let [c C] C) | (let [a C] (if T a C)) | (let [c C n N] (if T c C)) | (or C [])
    | (reduce (fn [c j] C) C (range 3)) | (loop [c C j 0] (if (< j 2) (recur C (inc j)) C))
    | (try C (catch Exception e c)) | (do (note N) C) | (if (= i 7) (reduced C) C) | d"""
NUMBERS = """i | i | 1 | (mod i 3) | (count C) | (count (str (get C N))) | (if T 0 N) | (note N)
    | (count (str (peek C))) | (count (mapv (fn [x] N) C)) | (count (map (fn [x] N) [1 2]))
    | (reduce (fn [n x] (inc n)) 0 C) | (do (note C) 2) | (do (note (fn [] c)) 0) | (count d)
    | (count (str (nth C N nil))) | (count (str (get-in C [N 0]))) | (let [[x y] [N N]] y)"""
TESTS = "(even? i) | (empty? C) | (contains? C N) | (< N 2) | (nil? C) | (c N) | (last C)"
STAGES = """(map (fn [x] X) S) | (filter (fn [x] (odd? X)) S) | (remove (fn [x] (< X 2)) S)
    | (take 5 S) | (drop 2 S) | (take-while (fn [x] (< X 9)) S) | (drop-while (fn [x] (< X 2)) S)
    | (map + S S) | (map (fn [[i x]] (+ i X)) (map-indexed vector S)) | (distinct S) | (dedupe S)
    | (mapcat (fn [x] [x X]) S) | (for [x S :let [y X] :when (even? y)] y) | (reductions + S)
    | (for [x S :while (< x 8) y [1 2]] X) | (map first (partition 2 1 S)) | (mapv (fn [x] X) S)
    | (keep (fn [x] (when (pos? x) X)) S) | (let [s S] (concat s s)) | (take-nth 2 S)
    | (let [s S k K] (map (fn [x] (+ x k)) s)) | (let [s S] (for [y [1 2] x s] x)) | (interpose 0 S)
    | (let [s S] (if (even? K) (filter odd? s) [1])) | (take 6 (iterate (fn [x] X) 1))"""
ENDS = """(reduce + S) | (reduce (fn [t x] (if (> t 9) (reduced t) (+ t X))) K S) | (count S)
    | (vec S) | (some (fn [x] (when (> X 3) x)) S) | (every? (fn [x] (< X 5)) S) | (first S)
    | (into #{} S) | (apply + S) | (last S) | (frequencies S) | (reduce conj [] S) | (doall S)
    | (let [s S f (fn [] (count s))] [(f) (f)]) | (let [s S k K] (+ k (reduce + 0 s)))
    | (loop [s S t K] (if (empty? s) t (recur (rest s) (let [x (first s)] (+ t X)))))
    | (loop [t [] s S] (if (and (seq s) (< (count t) 4)) (recur (conj t (first s)) (rest s)) t))
    | (loop [s S] (if-let [c (seq s)] (let [x (first c)] (if (> X 4) c (recur (rest c)))) s))
    | (loop [s S t 0] (if (empty? s) t (recur (if (odd? t) s (rest s)) (inc t))))
    | (loop [s (seq (vec S)) t 0] (if s (recur (next s) (+ t (first s))) [t s]))
    | (loop [[x & more] (vec S) t 0] (if x (recur more (+ t X)) [t more]))
    | (loop [t 0 s (vec S)] (if (first s) (recur (+ t (first s)) (next s)) s))"""
ITEMS = "x | (inc x) | (* x x) | (mod x 3) | (note x) | (quot 12 (- x 6)) | (twice x) | (+ x K)"
PRELUDE = """(def log (atom [])) (def shared [5 6]) (defn twice [x] (* 2 x))
    (defn note [x] (swap! log conj x) x)"""


def written(rng, text, rules, depth):
    """A text whose capital letters are replaced by random choices from their rules."""

    def choice(match):
        options, simplest = rules[match[0]]
        chosen = options if depth > 0 and rng.random() < 0.8 else simplest
        return written(rng, rng.choice(chosen.split("|")), rules, depth - 1)

    return re.sub(r"\b[A-Z]\b", choice, text)


def changing(rng):
    unwanted = rng.choice(["disj|dissoc", "disj|peek|pop|nth", "dissoc|pop|peek|nth|assoc"])

    def usual(options):  # Most mixtures of operations only fail.
        return "|".join(each for each in options.split("|") if not re.search(unwanted, each))

    changes, numbers = (CHANGES, NUMBERS) if rng.random() < 0.3 else map(usual, (CHANGES, NUMBERS))
    rules = {"C": (changes, "c"), "N": (numbers, "0|i"), "T": (TESTS, "(odd? i)")}
    shape = rng.choice(
        [
            "(loop [i 0 c start d []] (if (< i 9) (recur (inc i) C (conj d N)) [C d (meta c)]))",
            "(loop [i 0 d {} c start] (if (< i 9) (recur (inc i) (assoc d i N) C) [c d]))",
            "(let [d start] (reduce (fn [c i] C) start (range 9)))",
        ]
    )
    loop = written(rng, shape, rules, rng.randrange(1, 4))
    return f"(let [start {rng.choice(STARTS.split('|'))}] [{loop} start])"


def pipeline(rng, choice="2"):
    sources = "(range 9) | [3 1 4 1 5] | [] | (take 70 (range)) | (map inc (range K 5))"
    items = ITEMS if choice == "2" else ITEMS.replace("(note x)", "x").replace("(- x 6)", "5")
    rules = {"E": (ENDS, ENDS), "S": (STAGES, sources), "X": (items, "x"), "K": (choice, "1")}
    return written(rng, "E", rules, rng.randrange(2, 5))


def outcome(text):
    """The value, or that there is none, and all that was noted on the way."""
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(PRELUDE)
    try:
        value = printed(text, lisp)
    except lambeth.LambethError:
        value = "fault"
    return value, printed("[shared (mapv #(if (fn? %) (%) %) @log)]", lisp)


def assert_unchanged(texts, monkeypatch):
    tight = [outcome(text) for text in texts]
    for module in query_compiler, closures:
        monkeypatch.setattr(module, "optimise", lambda body, pauses=None: body)
    for text, found in zip(texts, tight, strict=True):
        assert found == outcome(text), text
    assert sum(value != "fault" for value, _ in tight) > len(texts) / 4


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]


@pytest.mark.parametrize("seed", SEEDS)
def test_loops_that_change_collections(seed, monkeypatch):
    rng = random.Random(seed)
    assert_unchanged([changing(rng) for _ in range(250)], monkeypatch)


@pytest.mark.parametrize("seed", SEEDS)
def test_pipelines_make_the_same_items_in_the_same_order(seed, monkeypatch):
    rng = random.Random(seed)
    assert_unchanged([pipeline(rng) for _ in range(150)], monkeypatch)


@pytest.mark.parametrize("seed", SEEDS)
def test_pipelines_in_runs_that_resume_many_times(seed, monkeypatch):
    rng = random.Random(seed)
    choice = "(let [k (sample (uniform-discrete 0 3))] (observe (flip 0.9) (pos? k)) k)"
    texts = [
        f"""(mapv :result (take 30 (doquery {algorithm} (query [] {pipeline(rng, choice)}) []
                                            :engine :trace {options})))"""
        for algorithm, options in [(":lmh", ""), (":smc", ":number-of-particles 10")] * 20
    ]
    assert_unchanged(texts, monkeypatch)


@pytest.mark.parametrize("seed", SEEDS)
def test_changing_loops_in_runs_that_resume_many_times(seed, monkeypatch):
    rng = random.Random(seed)
    choice = "(mod (+ i (sample (uniform-discrete 0 2))) 3)"
    bodies = [changing(rng).replace("(mod i 3)", choice) for _ in range(60)]
    texts = [
        f"(mapv :result (take 10 (doquery :lmh (query [] {body}) [] :engine :trace)))"
        for body in bodies
    ]
    assert_unchanged(texts, monkeypatch)


def test_a_loop_that_pauses_keeps_every_version():
    body = """(let [v (reduce (fn [v i] (conj v (sample (bernoulli 0.5)))) [] (range 4))
                    w (reduce (fn [w x] (conj w (inc x))) v v)]
                (observe (normal (reduce + v) 1) 2)
                (+ (count v) (count w)))"""
    for algorithm in "lmh", "smc":
        assert inferred(body, algorithm=algorithm, engine="trace", samples=200).mean() == 12


@pytest.mark.parametrize("algorithm", ["lmh", "smc", "enumerate"])
def test_a_sequence_made_before_a_pause_is_whole_after_each_resumption(algorithm):
    body = """(let [xs (take (+ 70 (sample (bernoulli 0.5))) (range))
                    a (sample (bernoulli 0.5))]
                (observe (normal a 1) 0)
                (min 70 (count xs)))"""
    assert inferred(body, algorithm=algorithm, engine="trace", samples=200).mean() == pytest.approx(
        70
    )


def test_a_limit_on_endless_input_counts_only_what_is_gathered():
    rare = "(filter #(zero? (mod % 500000)) (take 1000001 (range)))"
    assert printed(f"(mapv inc {rare})") == "[1 500001 1000001]"
    assert printed("(mapv (fn [n] (reduce + (take n (repeat 1)))) [1000001])") == "[1000001]"


def test_a_recur_beside_a_reduction_goes_to_its_own_loop():
    text = """(defn f [xs ys]
                (loop [s xs, n 0]
                  (cond (seq s) (recur (rest s) (inc n))
                        (> n 4) n
                        (seq ys) (reduce + (first ys) (rest ys))
                        :else (recur [1 2] n))))
              [(f [1] []) (f [1] [3 4]) (mapv #(f [1 2] %) [nil [7]])]"""
    assert printed(text) == "[5 7 [6 7]]"
