"""The library's functions may be given functions that sample and observe, and state is per run."""

import math

import pytest
from helpers import fault, inferred, printed

import lambeth

COIN = "(defn coin [& _] (if (sample (flip 0.5)) 1 0))"
# Each is 1 or 0 by one fair coin, flipped where the library calls back.
ONE_COIN = [
    "(:a (update {} :a coin))",
    "(get-in (update-in {} [:a :b] coin) [:a :b])",
    "(:a (update-vals {:a 0} coin))",
    "(:a (merge-with coin {:a 5} {:a 6}))",
    "(reduce-kv coin 0 {:a 1})",
    "(ffirst (group-by coin [:x]))",
    "(first (sort-by #(if (= % 1) (- (coin) 0.5) 0) [0 1]))",
    "(first (sort (fn [a b] (= 1 (coin))) [0 1]))",
    "(first (sort-by identity (fn [a b] (= 1 (coin))) [0 1]))",
    "(max-key #(if (= % 1) (coin) 0.5) 0 1)",
    "(first (mapcat #(list (coin %)) [1]))",
    "(first (map-indexed coin [1]))",
    "(first (keep coin [1]))",
    "(count (take-while #(= % (coin)) [1]))",
    "(count (drop-while #(= % (coin)) [1]))",
    "(count (remove #(= % (coin)) [1]))",
    "(dec (count (partition-by #(if (= % 1) (coin) 0) [0 1])))",
    "(if (every? #(= % (coin)) [1]) 1 0)",
    "(last (reductions coin 0 [1]))",
    "(first ((juxt coin inc) 1))",
    "((fnil coin 1) nil)",
    "(trampoline (fn [] coin))",
    "(swap! (atom 5) coin)",
    "(let [d (delay (coin))] (* @d @d))",
    "(let [f (memoize coin)] (* (f 1) (f 1)))",
    "(first (clojure.walk/postwalk #(if (number? %) (coin) %) [7]))",
    '(parse-long (clojure.string/replace "a" #"a" #(str (coin %))))',
    "(count (clojure.set/select #(= % (coin)) #{1}))",
    "(transduce (map coin) + [1])",
    "(first (into [] (comp (map coin) (take 1)) (range)))",
    "(ffirst (sequence (comp (partition-all 2) (map #(mapv coin %))) [1]))",
    "(dec (count (into [] (comp (map #(* % (coin))) (dedupe)) [0 1])))",
    "(toss (->Penny))",
    "(toss (reify Tossed (toss [_] (coin))))",
    "(toss given)",
    "(by-kind :penny)",
    "(binding [*side* (coin)] (observe (flip 0.5) true) *side*)",
    "(let [a (int-array 1)] (aset a 0 (coin)) (observe (flip 0.5) true) (aget a 0))",
]
DEFINITIONS = f"""{COIN}
(defprotocol Tossed (toss [this]))
(defrecord Penny [] Tossed (toss [_] (coin)))
(def given (->Penny))
(defmulti by-kind identity)
(defmethod by-kind :penny [_] (coin))
(def ^:dynamic *side* 7)
"""


@pytest.mark.parametrize("expression", ONE_COIN)
def test_a_choice_in_a_callback_is_traced(expression):
    body = f"(let [x {expression}] (observe (flip (if (= x 1) 0.9 0.3)) true) x)"
    assert inferred(body, DEFINITIONS, algorithm="enumerate").mean() == pytest.approx(0.75)


@pytest.mark.parametrize("algorithm", ["enumerate", "smc", "lmh", "importance"])
def test_copies_of_a_run_do_not_share_an_atom(algorithm):
    body = """(let [heads (atom 0)]
                (dotimes [_ 3]
                  (swap! heads + (coin))
                  (factor (* 0.5 @heads)))
                @heads)"""
    exact = sum(1 / (1 + math.exp(-0.5 * later)) for later in (1, 2, 3))
    mean = inferred(body, COIN, algorithm=algorithm, samples=8000).mean()
    assert mean == pytest.approx(exact, abs=0.08)


def test_a_returned_atom_holds_its_last_value():
    text = "(let [a (atom 0)] (swap! a inc) (sample (flip 0.5)) {:a a :b (double-array [@a])})"
    draw = f"(:result (first (doquery :importance (query [] {text}) [])))"
    assert printed(f"(let [r {draw}] [@(:a r) (vec (:b r)) (swap! (:a r) inc)])") == "[1 [1.0] 2]"


def test_a_query_sees_the_bindings_around_it():
    text = """(def ^:dynamic *mean* 0) (defquery q [] (sample (flip 0.5)) *mean*)
    (binding [*mean* 3] (:result (first (doquery :lmh q []))))"""
    assert printed(text) == "3"
    assert "binding" in fault("(def x 1) (posterior (query (with-redefs [x 2] x)))").message


@pytest.mark.parametrize(
    "made",
    [
        "(->Bent 0.2)",
        "(reify distribution (sample* [_] (< (rand) 0.2)) (observe* [_ x] (log (if x 0.2 0.8))))",
    ],
)
def test_records_and_reify_make_distributions(made):
    definitions = """(defrecord Bent [p] distribution
      (sample* [_] (sample* (flip p))) (observe* [_ x] (observe* (flip p) x)))"""
    body = f"(let [d {made} x (sample d)] (observe (if x (flip 0.8) d) true) x)"
    posterior = inferred(body, definitions, algorithm="importance", samples=8000)
    assert posterior.mean() == pytest.approx(0.5, abs=0.04)
    assert printed(f"{definitions} (satisfies? distribution {made})") == "true"


def test_defdist_and_defproc_are_like_records():
    text = """(defprotocol Seen (seen [this]))
    (defproc tally [alpha] [counts {}]
      (produce [this] (categorical-crp counts alpha))
      (absorb [this x] (tally alpha (update counts x (fnil inc 0))))
      Seen (seen [this] (reduce + (vals counts))))
    (defdist wide [sd] [variance (* sd sd)] (sample* [this] 0) Seen (seen [this] variance))
    (let [process (reduce absorb (tally 1) [0 0 1])]
      [(seen process) (pdf (produce process) 0) (:variance (wide 3)) (seen (wide 2)) (wide 2)])"""
    assert printed(text) == "[3 0.5 9 4 (user/wide 2)]"


def test_a_query_can_be_rewritten_from_its_source():
    text = """(defquery q [] (let [x (sample (flip 0.5))] x))
    (def fixed (eval (clojure.walk/postwalk-replace {0.5 1.0} (:source (meta q)))))
    [(mean (posterior fixed)) (query named [] 1)]"""
    assert printed(text) == "[1.0 #<query named>]"


def test_randomness_follows_the_seed():
    text = "[(rand) (rand-int 1000) (rand-nth (range 99)) (shuffle (range 9)) (Math/random)]"
    first, again, other = (lambeth.Interpreter(seed=seed).eval(text) for seed in (1, 1, 2))
    assert first == again != other
    counts = lambeth.Interpreter(seed=1).eval(
        "(vals (frequencies (repeatedly 6000 #(apply str (shuffle [1 2 3])))))"
    )
    assert len(counts) == 6
    assert max(abs(count - 1000) for count in counts) < 120


@pytest.mark.filterwarnings("ignore::lambeth.stdlib.errors.LambethWarning")
def test_library_values_reach_workers():
    body = """(let [m (assoc (sorted-map-by > 1 :a) 2 :b)]
                (+ (toss given) (by-kind :penny) (ffirst m) *side* (Math/abs -1) @(atom 0)))"""
    draws = [
        list(inferred(body, DEFINITIONS, algorithm="lmh", samples=80, workers=workers).values)
        for workers in (1, 2)
    ]
    assert draws[0] == draws[1]
    assert set(draws[0]) == {10, 11, 12}


def test_anglib_processes():
    same = inferred("(let [seat (anglib.crp/crp 3)] (= (seat) (seat)))", algorithm="enumerate")
    assert same.mean() == pytest.approx(1 / 4)
    body = "(let [f (anglib.crp/DPmem 1 coin)] (= (f) (f)))"
    assert inferred(body, COIN, algorithm="enumerate").mean() == pytest.approx(3 / 4)
    body = "(let [urn (XRP (dirichlet-discrete [1 1]))] (OBSERVE urn 1) (SAMPLE urn))"
    urn = inferred(body, "(use 'anglib.xrp)", algorithm="enumerate")
    assert urn.mean() == pytest.approx(2 / 3)


def test_the_kalman_filter_gives_the_joint_density():
    # x1 ~ N(1, 2), x2 = x1 / 2 + N(0, 3), and y = 2 x + N(0, 1).
    filtered, joint = lambeth.Interpreter().eval("""(use 'anglib.state-space)
      (let [start (LDS [1.] [[2.]] [[2.]] [[1.]] [[0.5]] [[3.]])]
        [(+ (observe* (produce start) [3.]) (observe* (produce (absorb start [3.])) [-1.]))
         (observe* (mvn [2. 1.] [[9. 4.] [4. 15.]]) [3. -1.])])""")
    assert filtered == pytest.approx(joint)


def test_anglib_data():
    assert (
        printed("""(use '(anglib iris-data beaver-data))
        [(frequencies (map peek iris-data)) (count beaver1) (beaver-temperature (first beaver2))]""")
        == "[{:setosa 50, :versicolor 50, :virginica 50} 114 36.58]"
    )
