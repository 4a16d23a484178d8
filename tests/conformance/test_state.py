"""No run sees what another has done to a cache, a place or a Python object."""

import math
import threading

import numpy as np
import pytest
from helpers import fault, inferred, printed

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

YS = [1.0, 0.9, 0.8, 1.0, 0.7]
HEADS = sum(1 / (1 + math.exp(2 - 4 * y)) for y in YS)
"""The posterior mean of how many of the coins behind YS are 1."""


class Tally:
    def __init__(self, items=None):
        self.items = bytearray() if items is None else items

    def add(self, x):
        self.items.append(x)
        return self

    __call__ = add

    def total(self):
        return sum(self.items)


class Locked(Tally):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Aliased:
    def __init__(self):
        self.state, self.items = np.zeros((2, 3)), []
        self.corner, self.append = self.state[1:, 2], self.items.append
        self.count = lambda: sum(self.items)

    def add(self, x):
        self.corner += x

    def total(self):
        return self.state[1, 2]


def closures():
    total = 0

    def add(x):
        nonlocal total
        total += x

    return add, lambda: total


def counting(make, add, total, outside=""):
    lisp = lambeth.Interpreter(seed=1)
    for name, value in {
        "bytes": bytearray,
        "tally": Tally,
        "locked": Locked,
        "aliased": Aliased,
        "closures": closures,
        "py-sum": sum,
    }.items():
        lisp.define(name, value)
    lisp.define("push", lambda items, x: items.append(x))
    lisp.eval(f"""{outside} (defquery q []
      (let [{make}]
        (doseq [y {YS}] (let [x (sample (bernoulli 0.5))] {add} (observe (normal x 0.5) y)))
        {total}))""")
    return lisp


STATES = {
    "method": ("a (bytes)", "(.append a x)", "(py-sum a)"),
    "argument": ("a (bytes)", "(push a x)", "(py-sum a)"),
    "callable": ("a (tally)", "(a x)", "(.total a)"),
    "bound method": ("a (bytes) f (.-append a)", "(f x)", "(py-sum a)"),
    "part": ("a (tally) b (.-items a)", "(.append b x)", "(.total a)"),
    "whole": ("b (bytes) a (tally b)", "(.add a x)", "(py-sum b)"),
    "view": ("a (aliased)", "(.add a x)", "(.total a)"),
    "held method and lambda": ("a (aliased)", "(.append a x)", "(.count a)"),
    "closures": ("[add total] (closures)", "(add x)", "(total)"),
    "outer atom": ("", "(swap! n + x)", "@n", "(def n (atom 0))"),
    "outer array": ("", "(aset n 0 (+ x (aget n 0)))", "(reduce + n)", "(def n (int-array 1))"),
    "array": ("n (int-array 1)", "(aset n 0 (+ x (aget n 0)))", "(aget n 0)"),
    "transient": ("t (atom (transient []))", "(swap! t conj! x)", "(reduce + (persistent! @t))"),
}


@pytest.mark.parametrize("algorithm", ["smc", "lmh"])
@pytest.mark.parametrize("name", STATES)
def test_each_run_has_its_own_state(name, algorithm):
    samples = 1500 if algorithm == "smc" else 4000
    fit = counting(*STATES[name]).infer("q", algorithm=algorithm, samples=samples, workers=1)
    assert fit.mean() == pytest.approx(HEADS, abs=0.17)
    assert max(fit.values) <= 5


def test_a_returned_object_is_as_its_run_left_it():
    fit = counting("a (bytes)", "(.append a x)", "a").infer("q", algorithm="smc", samples=200)
    assert {len(each) for each in fit.values} == {5}


def test_a_seeded_generator_is_a_function_of_its_seed():
    body = """(let [g (rng 3) a (.random g)]
                (observe (normal (sample (normal 0 1)) 1) 2) (sample (flip 0.5)) (.random g))"""
    values = inferred(body, algorithm="lmh", samples=200).values
    assert set(values) == {np.random.default_rng(3).random(2)[1]}


def test_an_object_that_cannot_be_copied_serves_only_one_run():
    lisp = counting("a (locked)", "(.add a x)", "(.total a)")
    with pytest.raises(lambeth.LambethError, match="Locked cannot be copied"):
        lisp.infer("q", algorithm="smc", samples=200)
    fit = lisp.infer("q", algorithm="importance", samples=2000, workers=1)
    assert fit.mean() == pytest.approx(HEADS, abs=0.2)


def test_runs_may_not_change_an_object_from_outside():
    lisp = counting("", "(.add a x)", "(.total a)", "(def a (tally))")
    with pytest.raises(lambeth.LambethError, match="add changes a Tally that was made outside"):
        lisp.infer("q", algorithm="smc", samples=200)


def test_an_object_from_outside_may_draw_from_its_own_generator():
    class Simulator:
        def __init__(self):
            self.rng = np.random.default_rng(0)

        def run(self):
            return self.rng.normal()

    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulator", Simulator())
    lisp.eval("(defquery q [] (.run simulator))")
    assert len(set(lisp.infer("q", algorithm="importance", samples=100).values)) == 100


CACHES = {
    "memoize": "(def rate-of (memoize (fn [shop] (sample (gamma 2 1))))) (rate-of :north)",
    "hidden draw": "(def rate-of (memoize (fn [shop] (sample* (gamma 2 1)))))",
    "argument": """(def call (memoize (fn [f] (f)))) (defn draw [] (sample (gamma 2 1)))
                   (defn rate-of [shop] (call draw))""",
    "in a map": """(def call (memoize (fn [how] ((first (:steps how))))))
                   (def how {:steps [(mem #(sample (gamma 2 1)))]}) (defn rate-of [shop] (call how))""",
    "by hand": """(def known (atom {}))
                  (defn rate-of [k] (or (@known k) ((swap! known assoc k (sample (gamma 2 1))) k)))""",
}


@pytest.mark.parametrize("name", CACHES)
def test_a_cache_does_not_freeze_a_choice(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""{CACHES[name]} (defquery q []
      (doseq [n [6 8 7]] (observe (poisson (rate-of :north)) n)) (rate-of :north))""")
    for algorithm in ("smc", "lmh"):
        fit = lisp.infer("q", algorithm=algorithm, samples=8000, workers=1)
        assert (fit.mean(), fit.sd()) == pytest.approx((5.75, 1.199), abs=0.2)


def test_all_runs_share_what_a_pure_function_gave():
    text = """(def calls (atom 0))
      (def fib (memoize (fn [n] (swap! calls inc) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))))
      (posterior (query [] (fib (sample (uniform-discrete 30 41)))) :algorithm :lmh :samples 400)
      @calls"""
    assert printed(text) == "41"


@pytest.mark.parametrize("items", ["(range n 1000000000000)", "[(iterate inc n)]"])
def test_a_cached_value_is_not_walked_to_its_end(items):
    definitions = f"(def f (memoize (fn [n] {items})))"
    body = "(nil? (f (sample (uniform-discrete 0 3))))"
    assert not any(inferred(body, definitions, algorithm="importance", samples=20).values)


def test_a_cached_function_reads_its_own_runs_atom():
    definitions = "(def a (atom 0)) (def f (memoize (fn [] @a)))"
    body = "(let [x (sample (normal 0 1))] (reset! a x) (= x (f)))"
    assert all(inferred(body, definitions, algorithm="importance", samples=50).values)


def test_an_outer_atom_counts_runs_that_do_not_see_the_count():
    text = """(def runs (atom 0)) (defquery q [] (sample (flip 0.5)) (swap! runs inc))
      [(set (map :result (take 30 (doquery :importance q [])))) (>= @runs 30)]"""
    assert printed(text) == "[#{1} true]"


def test_a_later_swap_does_not_hand_one_runs_draw_to_other_runs():
    text = """(def cache (atom {}))
      (defquery q [] (or (:x @cache) (:x (swap! cache assoc :x (sample (bernoulli 0.5))))))
      (posterior q) (swap! cache assoc :other 0)
      [(mean (posterior q)) (contains? @cache :x) (mean (posterior (query [] (count @cache))))]"""
    assert printed(text) == "[0.5 true 1.0]"


def test_an_outer_delay_may_not_hold_a_choice():
    query = "(posterior (query [] (+ @d (sample (bernoulli 0.5)))))"
    assert "(mem (fn []" in fault(f"(def d (delay (sample (normal 0 1)))) {query}").message
    forced = printed(f"(def d (delay (sample (normal 0 1)))) @d (sd {query})")
    assert float(forced) == pytest.approx(0.5)


def test_a_lazy_sequence_of_draws_belongs_to_its_run():
    body = """(let [xs (repeatedly 2 #(rand)) d (delay (sample (normal 0 1)))]
                (observe (normal (sample (normal 0 1)) 1) 0) (+ @d (second xs)))"""
    fit = inferred(body, algorithm="smc", samples=4000)
    assert (fit.mean(), fit.sd()) == pytest.approx((0.5, math.sqrt(13 / 12)), abs=0.08)
