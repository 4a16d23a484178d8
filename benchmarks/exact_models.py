"""Discrete programs of any size, for timing exact inference."""

import numpy as np

TRANSITIONS = [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.25, 0.5]]
MEANS = [-1.0, 0.5, 2.0]


def readings(steps):
    return np.random.default_rng(steps).normal(0.5, 1.5, steps).round(3).tolist()


def hmm(steps):
    """Every state of a hidden Markov model."""
    return f"""
      (defquery model []
        (rest (reduce (fn [states y]
                        (let [state (sample (discrete (nth {TRANSITIONS} (peek states))))]
                          (observe (normal (nth {MEANS} state) 1) y)
                          (conj states state)))
                      [0] {readings(steps)})))"""


def diamonds(count):
    """Whether a packet crosses a chain of diamonds, in each of which one route may drop it."""
    return f"""
      (defn diamond [arrived]
        (let [route (sample (flip 0.5))
              upper (and route arrived)
              lower (and (not route) arrived)
              dropped (sample (flip 0.001))]
          (or upper (and lower (not dropped)))))
      (defquery model [] (reduce (fn [arrived _] (diamond arrived)) true (range {count})))"""


def dice(count, total):
    """Each of some dice, given their sum."""
    return f"""
      (defquery model []
        (let [dice (vec (repeatedly {count} #(sample (uniform-discrete 1 7))))]
          (condition (= (reduce + dice) {total}))
          dice))"""


def network(size, seed, *, window=None):
    """A Bayesian network: each node's parents and its chances of being true, and some evidence.

    A node has one to three parents, among all earlier nodes or only the last `window` of them.
    """
    generator = np.random.default_rng(seed)
    parents, chances = [], []
    for node in range(size):
        earlier = np.arange(max(0, node - (window or size)), node)
        count = min(len(earlier), generator.integers(1, 4))
        parents.append(sorted(generator.choice(earlier, count, replace=False).tolist()))
        chances.append(generator.uniform(0.05, 0.95, (2,) * count).round(3).tolist())
    seen = generator.choice(size, size // 10, replace=False).tolist()
    return parents, chances, {node: bool(generator.integers(2)) for node in seen}


def network_program(parents, chances, evidence):
    def chance(table, given):
        if not given:
            return str(table)
        return f"(if x{given[0]} {chance(table[1], given[1:])} {chance(table[0], given[1:])})"

    bindings = [
        f"x{node} (sample (flip {chance(table, given)}))"
        for node, (given, table) in enumerate(zip(parents, chances, strict=True))
    ]
    conditions = [f"(condition (= x{node} {str(seen).lower()}))" for node, seen in evidence.items()]
    nodes = " ".join(f"x{node}" for node in range(len(parents)))
    return f"(defquery model [] (let [{' '.join(bindings)}] {' '.join(conditions)} [{nodes}]))"
