"""Special forms, macros and functions, outside inference."""

import pytest
from helpers import fault, printed

import lambeth


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(let [x 1 x (+ x 1) [a b & more :as all] [1 2 3]] [x a b more all])", "[2 1 2 (3) [1 2 3]]"),
        ('(let [{:keys [a b] :or {b 2} {c :c} :m :strs [s]} {:a 1 :m {:c 3} "s" 4}] [a b c s])', "[1 2 3 4]"),
        ("((fn [a & {:keys [b]}] [a b]) 1 :b 2)", "[1 2]"),
        ("(defn f ([] 0) ([a] 1) ([a b c] 3) ([a b c d & e] e)) (mapv #(apply f (range %)) [0 1 3 4 5])", "[0 1 3 nil (4)]"),
        ("(defn f ([a b] :two) ([a & more] more)) (mapv #(apply f %) [[1] [1 2] [1 2 3]])", "[nil :two (2 3)]"),
        ("(loop [a 1 b 2 n 3] (if (= n 0) [a b] (recur b a (dec n))))", "[2 1]"),
        ("(loop [[x & xs] [1 2 3] total 0] (if x (recur xs (+ total x)) total))", "6"),
        ("(loop [n 4] (if (= n 0) 1 (* n (recur (dec n)))))", "24"),
        ("((fn [n total] (if (= n 0) total (recur (dec n) (+ total n)))) 100000 0)", "5000050000"),
        ("(map (fn [f] (f)) (loop [i 0 fs []] (if (< i 3) (recur (inc i) (conj fs #(* i i))) fs)))", "(0 1 4)"),
        ("[(case 2 (1 2) :low 3 :high) (case :z :a 1 :none) (cond false 1)]", "[:low :none nil]"),
        ("[(and) (or) (and 1 nil 2) (or false 0) (if 0 :yes :no) (if [] :yes :no)]", "[true nil nil 0 :yes :yes]"),
        ("(for [x (range 4) :let [y (* x x)] :when (pos? x) z (range) :while (< z x)] [y z])", "([1 0] [4 0] [4 1] [9 0] [9 1] [9 2])"),
        ("(defmacro twice [form] `(let [x# ~form] (+ x# x#))) (let [x 2 + *] (twice (+ x 5)))", "20"),
        ("(do (defmacro m [& xs] `[~@xs ~(count xs)]) (m :a :b))", "[:a :b 2]"),
        ("[(-> 5 (- 2) inc) (->> 5 (- 2) inc) (#(vector %2 %&) 1 2 3)]", "[4 -2 [2 (3)]]"),
        ("(letfn [(even [n] (or (= n 0) (odd (dec n)))) (odd [n] (and (> n 0) (even (dec n))))] (even 50001))", "false"),
        ("[(try (/ 1 0) (catch Exception e :caught)) (try 1 (finally 2))]", "[:caught 1]"),
        ("(catch :a (catch :b (throw :a 1)) 2)", "1"),
        ("[(/ 1 2) (/ 4 2) (/ 1.0 0.0) (/ 1 4.0) (= 1 1.0) (== 1 1.0) (= [1] '(1))]", "[1/2 2 ##Inf 0.25 false true true]"),
        ("(defn from [n] (lazy-seq (cons n (from (inc n))))) (nth (from 0) 50000)", "50000"),
        ("(def fibs (cons 0 (cons 1 (lazy-seq (map + fibs (rest fibs)))))) (nth fibs 50)", "12586269025"),
        ("(reduce (fn [total x] (if (> x 3) (reduced total) (+ total x))) (range))", "6"),
        ("(defn f [] 1) (defn g [] (f)) (defn f [] 2) (g)", "2"),
        ("(defn map [x] (inc x)) (defn next [x] (map x)) (next 1)", "2"),
        ("(let [f (mem (fn [x] (sample (normal 0 1))))] [(= (f 1) (f 1)) (= (f 1) (f 1.0))])", "[true false]"),
    ],
)  # fmt: skip
def test_value(text, expected):
    assert printed(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "(defn down [n] (if (= n 0) 0 (inc (down (dec n))))) (down 200000)",
        "(defn down [n] (if (= n 0) 0 (inc (apply down [(dec n)])))) (down 200000)",
        "(defn down [n] (reduce (fn [_ m] (inc (down m))) 0 (if (pos? n) [(dec n)] []))) (down 200000)",
        "(defn down [n] (if (= n 0) (throw :end 200000) (inc (down (dec n))))) (catch :end (down 9000))",
        "(defn down [n] (if (= n 0) (/ 1 0) (try (inc (down (dec n))) (catch Exception e 1)))) (down 200000)",
        "((reduce (fn [f _] (fn [x] (inc (f x)))) identity (range 200000)) 0)",
    ],
)  # fmt: skip
def test_recursion_goes_far_beyond_pythons_stack(text):
    assert printed(text) == "200000"


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("(let [x 1]\n  (noraml x 1))", "noraml is not defined; did you mean normal?", (2, 4)),
        ("(defn f [a b] a)\n(f 1 2 3)", "f takes 2 arguments, but was given 3", (2, 1)),
        ("(defn f [a b] a)\n(f 1)", "f needs 1 more argument: b", (2, 1)),
        ("(defn f ([] 0) ([a b] 2))\n(f 1)", "f takes 0 or 2 arguments, but was given 1", (2, 1)),
        ("(mapv (fn [a b] a) [1])", "takes 2 arguments, but was given 1", (1, 1)),
        ("(normal 0 1 2)", "normal takes 2 arguments, but was given 3", (1, 1)),
        ("(inc (sample (normal 0 -1)))", "(normal 0 -1) is not a distribution", (1, 14)),
        ("(sample 3)", "3 is not a distribution", (1, 1)),
        ("(defn f [x]\n  (* 2 (+ x 1)))\n(f nil)", "expected a number, but got nil", (2, 8)),
        ('(defn f [a b] (+ a b)) (f "1" "2")', "expected a number, but got a string", (1, 15)),
        ('(defn f [a] (* a 2)) (f "1")', "expected a number, but got a string", (1, 13)),
        ("(nth [1 2] 2)", "index 2 is out of range for 2 items", (1, 1)),
        ("(1 2)", "a number cannot be called as a function", (1, 1)),
        ("(declare x) (inc x)", "declared but has no value", (1, 18)),
        ("(if)", "wrong number of forms in if", (1, 1)),
        ("(let [x] x)", "bindings are a vector", (1, 1)),
        ("(loop [a 1] (recur))", "recur needs 1 values", (1, 13)),
        ("(map when [1])", "is a macro", (1, 6)),
        ('(load-file "no-such-file.clj")', "No such file", (1, 1)),
        ("(def x (sample (normal 0 1)))\n(observe (normal x 1) 2)", "no random choice", (2, 1)),
    ],
)
def test_a_fault_has_one_clear_message_and_leaves_the_interpreter_usable(text, message, place):
    lisp = lambeth.Interpreter()
    error = fault(text, lisp)
    assert message in error.message
    assert (error.line, error.column) == place
    assert lisp.eval("(+ 1 2)") == 3


@pytest.mark.slow
@pytest.mark.parametrize("body", ["(inc (f n))", "(f (inc n))"])
def test_endless_recursion_is_an_error(body):
    error = fault(f"(defn f [n]\n  {body}) (f 0)")
    assert "does this recursion end?" in error.message


def test_a_fault_lists_the_calls_in_progress():
    error = fault("(defn inner [x] (/ x 0))\n(defn outer [xs] (mapv inner xs))\n(outer [1])")
    assert [(each.function, each.position.line) for each in error.stack] == [
        ("inner", 1),
        ("outer", 2),
        ("top level", 3),
    ]


def test_a_definition_that_fails_hides_nothing():
    lisp = lambeth.Interpreter()
    fault("(defn count [xs] (oops xs))", lisp)
    assert lisp.eval("(count [1 2])") == 2


def test_testing_a_bernoulli_draw_warns():
    with pytest.warns(lambeth.LambethWarning, match="use flip"):
        printed("(let [k (sample (bernoulli 0.5))] (if k 1 0))")


@pytest.mark.parametrize(
    "text",
    [
        "(if (flip 0.5) 1 0)",
        "(query [] (let [rain (flip 0.2)] (when rain 1)))",
        "(query [p] (condition (flip p)))",
        "(query [] (or (flip 0.1) (flip 0.2)))",
    ],
)
def test_a_coin_that_was_not_tossed_is_no_test(text):
    assert "toss it with (sample" in fault(text).message


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("(let [p (sample (beta 1 1))] (observe (flip p) 1) p)", "for 1 and 0, use bernoulli"),
        ("(sample (gaussian 0 1))", "use normal"),
        ("(posterior (query [] 1) [] :sample 10)", "did you mean samples?"),
        ("(doquery :hmc (query [] 1) [])", "did you mean nuts?"),
    ],
)
def test_habits_from_other_languages_get_advice(text, advice):
    assert advice in fault(text).message


def test_a_caught_type_error_has_the_message_of_an_uncaught_one():
    text = '((fn [x y] (try (< x y) (catch Exception e (ex-message e)))) "a" "b")'
    assert printed(text) == '"expected a number, but got a string"'
