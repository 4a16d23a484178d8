"""Lazy sequences let go of their heads, and loops over them build no chains."""

import random
import tracemalloc

import pytest
from helpers import fault, inferred, printed

import lambeth

N = 30_000
STREAM = "(map vector (range))"


@pytest.mark.parametrize(
    "walk",
    [
        "(nth (drop N STREAM) 0)",
        "(nth STREAM N)",
        "(first (nthnext STREAM N))",
        "(second (take-nth N STREAM))",
        "(last (take N STREAM))",
        "(take-last 2 (take N STREAM))",
        "(dorun (take N STREAM))",
        "(count (take N (concat [1] STREAM)))",
        "(first (drop-while #(< (% 0) N) STREAM))",
        "(nth (partition 2 1 STREAM) N)",
        "(nth (partition-all 2 STREAM) N)",
        "(nth (interleave STREAM (repeat 1)) N)",
        "(nth (drop-last (mapcat identity STREAM)) N)",
        "(nth (reductions (fn [_ x] x) STREAM) N)",
        "(nth (iterate (fn [[x]] [(inc x)]) [0]) N)",
        "(frequencies (map count (take N STREAM)))",
        "(run! count (take N STREAM))",
        "(loop [xs (take N STREAM) n 0] (if (empty? xs) n (recur (rest xs) (inc n))))",
        "(reduce (fn [_ x] x) (take N STREAM))",
        "(nth (drop N (doquery :lmh (query [] (sample (normal 0 1))) [])) 0)",
    ],
)
def test_a_walk_takes_constant_memory(walk):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"(defn walk [N] {walk.replace('STREAM', STREAM)}) (walk 10)")
    tracemalloc.start()
    lisp.eval(f"(walk {N})")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * N


@pytest.mark.parametrize(
    ("start", "step", "finish", "expected"),
    [
        ("(map inc (range))", "(drop 2 xs)", "(first xs)", 2 * N + 1),
        ("(map inc (range))", "(seq (drop 2 xs))", "(first xs)", 2 * N + 1),
        ("(map inc (range))", "(rest xs)", "(first xs)", N + 1),
        ("(map inc (range))", "(seq (drop-while #(<= % i) xs))", "(first xs)", N),
        ("[]", "(concat xs [i])", "(count xs)", N),
        ("[]", "(concat [i] xs)", "(last xs)", 0),
        ("[]", "(seq (concat xs (map inc [i])))", "(last xs)", N),
        ("(range 100)", "(concat (rest xs) [i])", "(first xs)", N - 100),
        ("(vec (range 2000))", "(conj (subvec xs 1) i)", "(first xs)", N - 2000),
        (f"(vec (range {N + 1}))", "(pop xs)", "(count xs)", 1),
        ("(sorted-set)", "(conj xs (- i))", "(first xs)", 1 - N),
    ],
)
def test_a_long_loop_takes_no_stack(start, step, finish, expected):
    loop = f"(loop [i 0 xs {start}] (if (< i {N}) (recur (inc i) {step}) {finish}))"
    assert printed(loop) == str(expected)


@pytest.mark.parametrize("make", ["set", "#(into (sorted-set) %)", "#(zipmap % %)"])
def test_taking_the_first_of_a_large_table_does_not_read_it_all(make):
    text = f"""(loop [left ({make} (range {N})) total 0]
      (if (seq left)
        (let [k (if (map? left) (first (keys left)) (some identity left))]
          (recur ((if (map? left) dissoc disj) left k) (+ total k)))
        total))"""
    assert printed(text) == str(sum(range(N)))


def test_parts_of_a_sorted_collection_agree_with_filtering_it():
    draw, lisp = random.Random(2), lambeth.Interpreter()
    lisp.eval(
        "(def s (into (sorted-set) (range 0 4000 2))) (def m (into (sorted-map) (zipmap s s)))"
    )
    for _ in range(30):
        a, b = (draw.choice([-1, 0, 511, 512, 3998, 4001, draw.randrange(4000)]) for _ in range(2))
        low, high = draw.choice([">", ">="]), draw.choice(["<", "<="])
        bounds = draw.choice([[(low, a)], [(high, b)], [(low, a), (high, b)]])
        given = " ".join(f"{test} {key}" for test, key in bounds)
        passes = " ".join(f"({test} % {key})" for test, key in bounds)
        assert lisp.eval(f"""(= (seq (filter #(and {passes}) s)) (subseq s {given})
          (rseq (vec (rsubseq s {given}))) (keys (subseq m {given})))""")


def test_recursion_through_concat_takes_no_stack():
    ones = "(defn ones [] (lazy-seq (concat [1] (ones))))"
    assert printed(f"{ones} [(nth (ones) {N}) (first (nthnext (ones) {N}))]") == "[1 1]"


@pytest.mark.parametrize(
    ("walk", "made"),
    [
        ("(take 3 xs)", 3),
        ("(take 2 (drop 5 xs))", 7),
        ("(take 2 (take-nth 3 xs))", 4),
        ("(take 2 (partition 3 2 xs))", 5),
        ("(take 2 (partition-all 2 3 xs))", 5),
        ("(take 3 (concat [:a] xs))", 2),
        ("(take 2 (distinct xs))", 2),
        ("(take-while #(< % 2) xs)", 3),
        ("(take 0 (drop 5 xs))", 0),
    ],
)
def test_only_the_items_that_are_needed_are_made(walk, made):
    text = f"(let [n (atom 0) xs (map #(do (swap! n inc) %) (range))] (doall {walk}) @n)"
    assert printed(text) == str(made)


def test_a_failed_sequence_fails_again():
    lisp = lambeth.Interpreter()
    lisp.eval("(def xs (drop 2 (map #(/ 1 (- % 1)) (range))))")
    assert [fault("(first xs)", lisp).message for _ in range(2)] == ["division by zero"] * 2


def test_collections_agree_with_python_under_random_changes():
    draw, lisp = random.Random(1), lambeth.Interpreter()
    items = list(range(3000))
    members = set(items)
    lisp.eval("(def v (vec (range 3000))) (def xs (seq v)) (def s (into (sorted-set) v))")
    for _ in range(40):
        start, end = draw.randrange(70), len(items) - draw.randrange(70)
        extra = [draw.randrange(-500, 4000) for _ in range(draw.randrange(140))]
        lisp.define("extra", extra)
        members = (members | set(extra)) - set(items[:start])
        items = items[start:end] + extra
        lisp.eval(f"""(def s (reduce disj (into s extra) (take {start} v)))
          (def v (reduce conj (subvec v {start} {end}) extra))
          (def xs (concat (drop {start} (take {end} xs)) extra))""")
        assert lisp.eval("[v xs (seq s) (count s)]") == [
            items,
            items,
            sorted(members),
            len(members),
        ]


UNREAD_FAULT = """(let [k (sample (uniform-discrete 0 4))
                        ys (for [i (range 4)] (nth [1 2 3 4] (+ i k)))]
                    (observe (flip (/ (first ys) 5)) true)
                    (+ k (sample (normal 0 0.1))))"""


@pytest.mark.parametrize("algorithm", ["auto", "smc", "lmh"])
def test_a_fault_in_an_item_that_is_never_read_does_not_count(algorithm):
    posterior = inferred(UNREAD_FAULT, algorithm=algorithm, samples=8000)
    assert posterior.mean() == pytest.approx(2, abs=0.15)


def test_a_stream_outlives_a_fault_in_an_item_that_is_never_read():
    draws = f"(take 8000 (doquery :lmh (query [] {UNREAD_FAULT}) []))"
    assert float(printed(f"(mean (map :result {draws}))")) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize(
    "end",
    [
        "(last (take 4 (iterate step 0.0)))",
        "(nth (iterate step 0.0) 3)",
        "(last (take 3 (rest (iterate step 0.0))))",
        "(->> 0.0 (iterate step) (map -) (drop 2) (take 2) last)",
        "(apply + (take 3 (repeatedly #(step 0))))",
        "(apply + (take 3 (map #(- (step %) %) (range))))",
    ],
)
def test_a_bounded_iteration_may_sample(end, engine):
    body = f"(let [step #(sample (normal % 1)) x {end}] (observe (normal x 1) 2) x)"
    posterior = inferred(body, algorithm="importance", engine=engine, samples=4000)
    assert posterior.mean() == pytest.approx(1.5, abs=0.08)


def test_a_bounded_iteration_is_still_lazy_and_exact():
    text = "[(take 0 (iterate inc 0)) (take 1 (iterate / 0)) (take 2.5 (iterate inc 0))]"
    assert printed(text) == "[() (0) (0 1 2)]"
    assert printed("(first (take 3 (iterate / 0)))") == "0"
    text = "(for [n [-1 0 1.5]] [(take n (next (range))) (take n (drop 2 (map - (range))))])"
    assert printed(text) == "([() ()] [() ()] [(1 2) (-2 -3)])"
    assert "out of range" in fault("(nth (iterate inc 0) -1)").message
