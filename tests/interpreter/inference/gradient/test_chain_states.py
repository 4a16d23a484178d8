"""Hidden chains whose states are worked out from their choices, against exact inference."""

import pytest
from finite_differences import check_gradient

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def walk(start, step, end="(peek path)"):
    return f"""(let [path (reduce (fn [path y] (let [s (peek path) s {step}]
                                                 (observe (normal (* m s) 1) y) (conj path s)))
                                  [{start}] ys)]
                 {end})"""


SWITCH = "(if (sample (flip (if (= s 1) 0.8 0.6))) s (- 1 s))"
slow = lambda body: pytest.param(body, marks=pytest.mark.slow)  # noqa: E731
CHAINS = {
    "stay or switch": walk(0, SWITCH, "(nth path 2)"),
    "between walls": walk(1, "(max 0 (min 3 (+ s (sample (uniform-discrete -1 2)))))"),
    "absorbing": slow(walk(1, "(if (and (= s 1) (sample (flip 0.9))) 1 0)")),
    "categorical": slow(walk(0, "(sample (categorical [[s 0.7] [(- 1 s) 0.3]]))")),
    "stay or redraw": slow(walk(0, "(if (sample (flip 0.7)) s (sample (discrete [1 2 1])))")),
    "random start": slow(walk("(sample (bernoulli 0.3))", SWITCH, "(first path)")),
    "float states": slow(walk(1.0, "(if (sample (flip 0.7)) s (- s))")),
    "moved by data": slow(walk(0, "(if (sample (flip 0.6)) s (if (> y 1) 2 1))")),
    "seen at the end": slow(walk(0, SWITCH, "(observe (normal (peek path) 0.5) 0) (peek path)")),
    "observed later": slow(
        f"""(let [ys (take 20 (cycle ys))
                  path (reductions (fn [s _] {SWITCH}) (sample (bernoulli 0.3)) (rest ys))]
              (doseq [[s y] (map vector path ys)] (observe (normal (* m s) 1) y))
              (last path))"""
    ),
    "two chains": slow(
        """(first (reduce (fn [[a b] y] (let [a (sample (bernoulli (if (= a 1) 0.8 0.3)))
                                              b (sample (bernoulli (if (= b 1) 0.6 0.1)))]
                                          (observe (normal (* m (+ a b)) 1) y) [a b])) [0 0] ys))"""
    ),
    "several series": slow(f"(last (mapv (fn [ys] {walk(0, SWITCH)}) [[1 2 0] [0 0 2] [2 0 1]]))"),
    "only the result has a state": """(reduce (fn [x y] (let [z (sample (bernoulli 0.4))]
                                                 (observe (normal (* m z) 1) y) (+ z (* 0.5 x))))
                                              0.0 ys)""",
}


@pytest.mark.parametrize("body", CHAINS.values(), ids=CHAINS)
def test_a_chain_has_the_density_and_the_paths_of_exact_inference(body):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""(def ys [1.2 0.3 2.2 -0.4 1.9])
                  (defn chain [m] {body})
                  (defquery known [] (chain 1.5))
                  (defquery free [] (chain (sample (flat))))
                  (defquery pinned [] (chain (sample (normal 1.5 1e-6))))""")
    exact, density = lisp.infer("known", algorithm="exact"), lisp.log_density("free")
    assert density([1.5])[0] == pytest.approx(exact.log_evidence)
    check_gradient(density)
    posterior = lisp.infer("pinned", algorithm="nuts", samples=4000, chains=1, workers=1)
    assert posterior.mean() == pytest.approx(exact.mean(), abs=4 * exact.sd() / 4000**0.5)


@pytest.mark.slow
def test_tempering_is_no_judge_of_a_path_that_its_moves_cannot_change():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""(def ys (take 60 (cycle [1.2 0.3 2.2 -0.4 1.9])))
                  (defquery model [] (let [m (sample (normal 1 1))] {walk(0, SWITCH, "m")}))""")
    posterior = lisp.infer("model", workers=1)
    assert posterior.algorithm == "nuts"
    assert "mixes too slowly here" in " ".join(posterior.summary().split())
