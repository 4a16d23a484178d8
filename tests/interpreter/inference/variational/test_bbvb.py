"""bbvb on conjugate models, and the searches for a mode."""

import pytest

import lambeth

CONJUGATE = [
    ("(normal 0 1)", "(observe (normal x 1) 3.0)", {"mean": 1.5, "sd": 0.5**0.5}),
    ("(normal 0 1000)", "(observe (normal x 0.1) 700.0)", {"mean": 700, "sd": 0.1}),
    ("(beta 2 3)", "(observe (binomial 20 x) 15)", {"alpha": 17, "beta": 8}),
    ("(gamma 2 1)", "(observe (poisson x) 9)", {"shape": 11, "rate": 2}),
    ("(exponential 2)", "(observe (poisson x) 4)", {"shape": 5, "rate": 3}),
    ("(flip 0.2)", "(observe (flip (if x 0.9 0.1)) true)", {"p": 9 / 13}),
    ("(dirichlet [1 2 3])", "(observe (multinomial 9 x) [6 0 3])", {"alpha": [7, 2, 6]}),
    ("(mvn [0 0] [[1 0.5] [0.5 1]])", "(observe (normal (first x) 1) 2.0)", {"mean": [1, 0.5]}),
]


@pytest.mark.parametrize(("prior", "likelihood", "expected"), CONJUGATE)
def test_bbvb_finds_a_conjugate_posterior(prior, likelihood, expected):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""(defquery q [] (let [x (sample :x {prior})] {likelihood} x))
                  (def learned (anglican.bbvb/get-variational (nth (doquery :bbvb q []) 8000)))""")
    for field, value in expected.items():
        assert lisp.eval(f"(:{field} (first (vals (:x learned))))") == pytest.approx(value, 1e-3)


def test_bbvb_learns_what_it_is_told_to_and_goes_on_from_there():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(require '[anglican.bbvb :refer [get-variational]])
                 (defquery q []
                   (let [a (sample :a (normal 0 1)) b (sample :b (normal 0 1))]
                     (observe (normal a 1) 4.0)
                     (+ a b)))
                 (defn learned [& options] (get-variational (first (apply doquery :bbvb q [] options))))
                 (def fit (get-variational (posterior q [] :algorithm :bbvb :samples 3000)))""")
    assert set(lisp.eval("(learned :only [:a])")) == {"a"}
    assert set(lisp.eval("(learned :exclude [:a])")) == {"b"}
    mean = lisp.eval("(:mean (get-in (learned :initial-proposals fit) [:a [0 'normal]]))")
    assert mean == pytest.approx(2, abs=1e-3)


MODES = """
(defquery smooth []
  (let [x (sample (normal 0 1))]
    (observe (normal x 1) 3.0)
    x))

(defquery hidden-states []
  (reduce (fn [states y]
            (let [state (sample (flip (if (peek states) 0.8 0.3)))]
              (observe (normal (if state 1 0) 0.5) y)
              (conj states state)))
          [false]
          [0.9 0.3 1.2 1.1 -0.2 0.1 0.7 -0.4]))

(defquery two-peaks []
  (let [x (sample (uniform-continuous -10 10))]
    (observe (mixture [0.7 0.3] [(normal -5 2) (normal 6 0.2)]) x)
    x))

(defquery prior-matters []
  (let [n (sample (poisson 2.5))]
    (condition (odd? n))
    (observe (normal n 3) 6.0)
    n))
"""


@pytest.fixture
def lisp():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(MODES)
    return lisp


@pytest.mark.parametrize("algorithm", ["siman", "bamc"])
def test_the_known_mode_is_found(lisp, algorithm):
    def mode(query):
        posterior = lisp.infer(query, algorithm=algorithm, samples=4000)
        assert posterior.values == [posterior.best]
        return posterior.best

    assert mode("smooth") == pytest.approx(1.5, abs=0.02)
    assert mode("two-peaks") == pytest.approx(6, abs=0.03)
    assert mode("prior-matters") == 3
    assert mode("hidden-states") == lisp.infer("hidden-states", algorithm="enumerate").best


@pytest.mark.parametrize("algorithm", ["siman", "bamc"])
def test_a_stream_gives_improvements_and_ends(lisp, algorithm):
    samples = lisp.eval(
        f"(doquery :{algorithm} hidden-states [] :patience 1000 :predict-trace true)"
    )
    weights = [each["log-weight"] for each in samples]
    assert weights == sorted(set(weights))
    assert samples[-1]["predicts"] == [["trace", samples[-1]["result"][1:]]]
    every = lisp.stream(
        "smooth", algorithm=algorithm, predict_candidates=True, number_of_samples=50
    )
    assert len(list(every)) == 50
    assert lisp.infer("prior-matters", algorithm=algorithm, predict_candidates=False).best == 3
