"""Habits of Anglican's programs, each against its exact answer."""

import math

import pytest
from helpers import fault, inferred, printed

import lambeth

DICE = """(defquery dice []
            (let [a (sample (uniform-discrete 1 7))
                  _ (observe (flip (if (> a 3) 1.0 0.0)) true)
                  b (sample (uniform-discrete 1 7))]
              (observe (flip (if (= b 6) 0.5 0.0)) true)
              (predict :b b)
              [a b]))"""


@pytest.fixture
def lisp():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(DICE)
    return lisp


def test_an_invalid_run_goes_on_to_its_end(lisp):
    rows = lisp.eval("""(for [s (take 500 (doquery :importance dice [] :drop-invalid false))]
                          (conj (:result s) (:b (get-predicts s)) (:log-weight s)))""")
    for a, b, predicted, log_weight in rows:
        assert predicted == b
        assert log_weight == (math.log(0.5) if a > 3 and b == 6 else -math.inf)


@pytest.mark.parametrize(
    "algorithm",
    [":importance", ":smc", ":smc :number-of-particles 4", ":smc :number-of-particles 50"],
)
def test_invalid_samples_count_towards_the_evidence(lisp, algorithm):
    name, _, options = algorithm.partition(" ")
    lisp.eval(f"(def all (take 20000 (doquery {name} dice [] {options} :drop-invalid false)))")
    assert math.exp(lisp.eval("(log-marginal all)")) == pytest.approx(1 / 24, abs=0.003)
    assert lisp.eval("(empirical-mean (collect-by (comp first :result) all))") == pytest.approx(
        5, abs=0.15
    )


@pytest.mark.parametrize("algorithm", [":importance", ":smc", ":pcascade"])
def test_impossible_evidence_gives_invalid_samples_when_asked(algorithm):
    text = f"""(defquery never [] (let [x (sample (dirac 3))] (condition (= x 4)) (factor 1) x))
               (map (juxt :result :log-weight)
                    (take 2 (doquery {algorithm} never [] :drop-invalid false)))"""
    assert printed(text) == "([3 ##-Inf] [3 ##-Inf])"


def test_a_weight_of_nan_is_an_error_even_among_invalid_samples():
    text = "(first (doquery :importance (query [] (factor ##NaN)) [] :drop-invalid false))"
    assert "NaN" in fault(text).message


def test_setting_the_generators_seed_repeats_the_draws(lisp):
    draws = "(do (.setSeed RNG {}) [(sample* (normal 0 1)) (take 9 (doquery :lmh dice []))])"
    first, again, other = (printed(draws.format(seed), lisp) for seed in (7, 7, 8))
    assert first == again != other


def test_print_method_leaves_built_in_classes_alone():
    assert "defrecord" in fault('(defmethod print-method Double [x w] (.write w "x"))').message


def test_a_flip_of_an_exponential_is_a_factor():
    body = """(let [heads (sample (flip 0.5)) weight (exp (if heads (log 6) (log 2)))]
                (observe (flip weight) true)
                heads)"""
    posterior = inferred(body, algorithm="enumerate")
    assert posterior.mean() == pytest.approx(0.75)
    assert posterior.log_evidence == pytest.approx(math.log(4))


@pytest.mark.parametrize("form", ["(flip (+ 1 x)) true", "(flip (exp x)) false"])
def test_any_other_flip_above_one_is_an_error(form):
    assert "flip" in fault(f"(let [x (sample (gamma 9 1))] (observe {form}) x)").message


def test_a_process_converts_functions_to_and_from_anglicans_convention():
    definitions = """
      (defn plain [f] (fn [& xs] (trampoline (apply f (fn [x _] x) nil xs))))
      (defn continued [f] (fn [k $state & xs] #(k (apply f xs) $state)))
      (defproc shifted [f] [g (plain f)]
        (produce [this] (continued (fn [a b] (flip (g (+ a b))))))
        (absorb [this x] this))"""
    body = "(sample ((produce (shifted (fn [x] (/ x 10)))) 1 2))"
    assert inferred(body, definitions, algorithm="enumerate").mean() == pytest.approx(0.3)


@pytest.mark.parametrize(
    "text",
    [
        "(defm add [a b] (+ a b)) (trampoline add (fn [v _] v) nil 1 2)",
        "(defm add [a b] (+ a b)) (trampoline (add (fn [v _] v) {} 1 2))",
        "(defm add [a b] (+ a b)) (defn back [v _] v) (trampoline (add back nil 1 2))",
        "(defm add [a b] (+ a b)) (defn back [v _] v) (trampoline #(add back nil 1 2))",
        "(defm add [a b] (+ a b)) (defn via [k] (trampoline add k nil 1 2)) (via (fn [v _] v))",
        "(defm add [a b] (+ a b)) (trampoline (apply add (comp first vector) nil [1 2]))",
        "(defn add [& xs] #(apply + xs)) (def one 1) (trampoline add one one one)",
        "(defn add [k s a b] #(k (+ a b) s)) (trampoline add (fn [v _] v) nil 1 2)",
        "(defn add [k $state a b] #(k (+ a b) $state)) (trampoline (add (fn [v _] v) nil 1 2))",
        "(defn add [k $state a b] #(k (+ a b) $state)) ((add (fn [v _] v) nil 1 2))",
        "(defn fold [f x xs] #(reduce f x xs)) (trampoline fold (fn [a b] (+ a b)) 0 [1 2])",
    ],
)
def test_a_function_may_be_given_a_continuation(text):
    assert printed(text) == "3"


@pytest.mark.parametrize(
    "definition",
    [
        """(defproc urn [] [counts [1 1]]
             (produce [_] (discrete counts))
             (absorb [this x] (update-in this [:counts x] inc)))""",
        """(defrecord Urn [counts] random-process
             (produce [_] (discrete counts))
             (absorb [this x] (assoc this :counts (update counts x inc))))
           (defn urn [] (Urn. [1 1]))""",
    ],
)
def test_a_process_absorbs_by_changing_its_field(definition):
    body = "(sample (produce (-> (urn) (absorb 1) (absorb 1))))"
    assert inferred(body, definition, algorithm="enumerate").mean() == pytest.approx(0.75)
    assert "no field :other" in fault(f"{definition} (assoc (urn) :other 1)").message


def test_distributions_have_classes_and_fields():
    text = """(ns my-work (:import [anglican.runtime flip-distribution]))
              (defdist point [x] (sample* [_] x))
              (defmulti spread class)
              (defmethod spread anglican.runtime.normal-distribution [d] (.sd d))
              (defmethod spread flip-distribution [d] (.-p d))
              (defmethod spread point-distribution [d] 0)
              (defmethod spread anglican.runtime.CRP-process [d] (:alpha d))
              (map spread [(normal 0 2) (flip 0.5) (point 1) (CRP 3)])"""
    assert printed(text) == "(2 0.5 0 3)"


def test_a_program_knows_its_file_and_manages_others(tmp_path):
    (tmp_path / "main.clj").write_text(
        """(require '[clojure.java.io :as io])
           (def folder (.getParent (io/file *file*)))
           (with-open [w (io/writer (io/file folder "a"))] (.write w "x") (.newLine w))
           (io/copy (io/file folder "a") (io/file folder "b"))
           [(.delete (io/file folder "a")) (.delete (io/file folder "a"))
            (.length (io/file folder "b")) (map #(.getName %) (.listFiles (io/file folder)))]"""
    )
    text = f'(load-file "{tmp_path.as_posix()}/main.clj")'
    assert printed(text) == '[true false 2 ("b" "main.clj")]'


def test_documentation_goes_where_printing_does():
    assert "sample*" in printed("(with-out-str (doc sample*))")


@pytest.mark.parametrize("algorithm", [":smc", ":pimh", ":pgibbs", ":pgas", ":ipmcmc", ":pcascade"])
def test_the_weights_of_many_particles_may_be_ignored(algorithm):
    text = f"""(defquery coin []
                 (let [x (sample (bernoulli 0.5))] (observe (flip (+ 0.3 (* x 0.5))) true) x))
               (double (mean (map :result
                 (take 5000 (doquery {algorithm} coin [] :number-of-particles 100)))))"""
    assert float(printed(text)) == pytest.approx(8 / 11, abs=0.04)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[(ereduce + B) (ereduce + 1 B) (slice-map esum B) (slice-count B)]", "[21 22 [6 15] 2]"),
        ("(emap-indexed (fn [[i j] x] (+ (* 10 i) j x)) B)", "[[1 3 5] [14 16 18]]"),
        ("[(add-scaled v v 2) (add-product v v v) (lerp v [3 6] 1/2)]", "[[3 6] [2 6] [2 4]]"),
        ("(map #(% v 2) [lt le gt ge eq ne])", "([1 0] [1 1] [0 0] [0 1] [0 1] [1 0])"),
        ("[(eif [1 0] v 9) (non-zero-count [0 3]) (same-shape? v B)]", "[[1 9] 1 false]"),
        ("[(order B 1 [2 0]) (swap-rows B 0 1)]", "[[[3 1] [6 4]] [[4 5 6] [1 2 3]]]"),
        ("[(conjoin [v] v) (conjoin v 3) (assign v 7)]", "[[[1 2] [1 2]] [1 2 3] [7 7]]"),
        ("[(select-indices B [[0 0] [1 1]]) (set-indices v [1] 5)]", "[[1 5] [1 5]]"),
        ("(block-diagonal-matrix [[[1]] [[2]]])", "[[1.0 0.0] [0.0 2.0]]"),
        ("(identity-matrix 2 2)", "[[1.0 0.0] [0.0 1.0]]"),
        ("(mmul (permutation-matrix [2 0 1]) [1 2 3])", "[3.0 1.0 2.0]"),
        ("[(zero-vector :vectorz 1) (identity-matrix :vectorz 1)]", "[[0.0] [[1.0]]]"),
        ("(with-out-str (pm [[1 -2] [3 4]]))", r'"[[ 1.000 -2.000]\n [ 3.000  4.000]]\n"'),
        ("(shape (clojure.core.matrix.random/sample-normal [2 3]))", "[2 3]"),
    ],
)
def test_the_matrix_functions_that_are_made_of_others(text, expected):
    start = "(use 'clojure.core.matrix) (def v [1 2]) (def B [[1 2 3] [4 5 6]])"
    assert printed(f"{start} {text}") == expected


def test_a_matrix_is_not_a_function():
    assert "a matrix cannot be called" in fault("((clojure.core.matrix/matrix [1]) 0)").message


@pytest.mark.parametrize("algorithm", [":auto", ":exact", ":enumerate"])
def test_a_stream_from_an_exact_answer_has_its_predicts(algorithm):
    text = f"""(defquery coin [] (let [x (sample (bernoulli 0.3))] (predict :twice (* 2 x)) x))
               (def rows (map (juxt :result (comp :twice get-predicts))
                              (take 2000 (doquery {algorithm} coin []))))
               [(sort (distinct rows)) (< 0.26 (mean (map first rows)) 0.34)]"""
    assert printed(text) == "[([0 0] [1 2]) true]"


def test_a_shared_mvn_niw_gives_each_point_its_own_posterior():
    text = """(def prior (mvn-niw [0 0] 1 4 [[1 0] [0 1]]))
              (def kept (mapv #(absorb prior %) [[2 4] [2 4] [4 2] [2 4]]))
              [(map :mu kept) (:psi (last kept)) (:mu (absorb (first kept) [4 2]))]"""
    means = "([1.0 2.0] [1.0 2.0] [2.0 1.0] [1.0 2.0])"
    assert printed(text) == f"[{means} [[3.0 4.0] [4.0 9.0]] [2.0 2.0]]"


def test_an_option_may_gather_values_and_be_checked_afterwards():
    text = """(require '[clojure.tools.cli :refer [parse-opts]])
      ((juxt :options :errors)
       (parse-opts ["-fa" "-fb" "-fc"]
                   [["-f" "--file F" :multi true :default [] :update-fn conj :post-validation true
                     :validate [#(< (count %) 3) #(str (count %) " files")]]]))"""
    assert printed(text) == r'[{:file ["a" "b"]} ["Failed to validate \"-f c\": 3 files"]]'
