"""Open-ended models whose answers are found by listing their structures."""

from itertools import product
from math import exp, factorial, lgamma, log

import numpy as np
from scipy import stats

YS = [-2.1, -1.2, 0.4, 1.9, 2.6]
DATA = "[-2.1 -1.2 0.4 1.9 2.6]"


def answer_of(pairs):
    """The mean and sd of some values with unnormalised weights."""
    values, weights = np.array([*pairs], float).T
    mean = values @ weights / weights.sum()
    sd = ((values - mean) ** 2 @ weights / weights.sum()) ** 0.5
    return {"mean": mean, "sd": sd, "log_evidence": None}


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for at, block in enumerate(rest):
            yield [*rest[:at], [items[0], *block], *rest[at + 1 :]]


def shared_mean(ys, loadings=None):
    """The density of points with unit noise about multiples of one mean, whose sd is 2."""
    loadings = np.ones(len(ys)) if loadings is None else np.array(loadings)
    return stats.multivariate_normal.pdf(ys, cov=np.eye(len(ys)) + 4 * np.outer(loadings, loadings))


def seatings(likelihood):
    for blocks in partitions([*range(len(YS))]):
        prior = np.prod([1.5 * factorial(len(block) - 1) for block in blocks])
        yield len(blocks), prior * likelihood(blocks)


def plain(blocks):
    return np.prod([shared_mean([YS[at] for at in block]) for block in blocks])


def sloped(blocks):
    return np.prod([shared_mean([YS[at] for at in block], block) for block in blocks])


def restaurant(mean="(centre k)", last=""):
    return f"""(let [centre (mem (fn [k] (sample (normal 0 2))))]
                 (loop [i 0 process (CRP 1.5) used #{{}}]
                   (if (= i 5)
                     (do {last} (count used))
                     (let [k (sample (produce process))]
                       (observe (normal {mean} 1) (nth {DATA} i))
                       (recur (inc i) (absorb process k) (conj used k))))))"""


SEATED_FIRST = f"""(let [centre (mem (fn [k] (sample (normal 0 2))))
                         ks (loop [ks [] process (CRP 1.5)]
                              (if (= (count ks) 5)
                                ks
                                (let [k (sample (produce process))]
                                  (recur (conj ks k) (absorb process k)))))]
                     (doseq [[k y] (map vector ks {DATA})] (observe (normal (centre k) 1) y))
                     (count (set ks)))"""


ATOMS = f"""(loop [ys {DATA} process (DP 1.5 (normal 0 2)) atoms #{{}}]
              (if (empty? ys)
                (count atoms)
                (let [atom (sample (produce process))]
                  (observe (normal atom 1) (first ys))
                  (recur (rest ys) (absorb process atom) (conj atoms atom)))))"""
VECTORS = restaurant("(first (centre k))").replace("(normal 0 2)", "(mvn [0 0] [[4 1] [1 1]])")


def finite_mixtures():
    """Weights that are gamma with shape 2 are Dirichlet once normalised."""
    listed = [(blocks, plain(blocks)) for blocks in partitions([*range(len(YS))])]
    for size, (blocks, likelihood) in product(range(1, 40), listed):
        if len(blocks) <= size:
            ways = lgamma(size + 1) - lgamma(size + 1 - len(blocks))
            chance = lgamma(2 * size) - lgamma(2 * size + len(YS))
            chance += sum(lgamma(2 + len(block)) for block in blocks)
            yield size, 0.5**size * exp(ways + chance) * likelihood


FINITE = f"""(let [more (fn more [] (cons [(sample (gamma 2 1)) (sample (normal 0 2))]
                                         (when (sample (flip 0.5)) (more))))
                   kinds (more)
                   which (discrete (map first kinds))]
               (doseq [y {DATA}] (observe (normal (second (nth kinds (sample which))) 1) y))
               (count kinds))"""
LAZY = f"""(let [size (inc (sample (geometric 0.5)))
                 which (discrete (repeatedly size #(sample (gamma 2 1))))
                 centre (mem (fn [k] (sample (normal 0 2))))]
             (doseq [y {DATA}] (observe (normal (centre (sample which)) 1) y))
             size)"""


def sums():
    return (
        (k, stats.poisson.pmf(k, 2) * stats.norm.pdf(5, k, (k + 0.25) ** 0.5)) for k in range(30)
    )


SUM = """(let [xs (repeatedly (sample (poisson 2)) #(sample (normal 1 1)))]
           (observe (normal (reduce + 0.0 xs) 0.5) 5.0)
           (count xs))"""
LOOPED = """(let [xs (loop [xs []]
                       (if (sample (flip 0.6))
                         (recur (conj xs [(sample (gamma 2 1)) (sample (exponential 1))]))
                         xs))]
              (observe (poisson (reduce + 1e-9 (flatten xs))) 7)
              (count xs))"""
PLACED = """(let [xs (vec (repeatedly (sample (poisson 2)) #(sample (uniform-discrete 0 3))))]
              (observe (normal (reduce + (map-indexed * xs)) 1) 4.0)
              (count xs))"""


def placings():
    for k in range(9):
        totals = np.array([*product(range(3), repeat=k)]) @ np.arange(k)
        yield k, stats.poisson.pmf(k, 2) * stats.norm.pdf(4, totals).mean()


COUNTS = [0, 1, 6, 5, 1]
CUTS = """(let [cuts (sort (distinct (repeatedly (sample (poisson 1.5)) #(sample (uniform-discrete 1 5)))))]
            (doseq [[from to] (partition 2 1 (concat [0] cuts [5]))]
              (let [rate (sample (gamma 2 1))]
                (doseq [y (subvec [0 1 6 5 1] from to)] (observe (poisson rate) y))))
            (count cuts))"""


def cuttings():
    for cut in product((0, 1), repeat=4):
        parts = np.split(COUNTS, np.flatnonzero(cut) + 1)
        logs = [lgamma(2 + each.sum()) - (2 + each.sum()) * log(1 + len(each)) for each in parts]
        yield sum(cut), (exp(1.5 / 4) - 1) ** sum(cut) * exp(sum(logs))


TREE = """(let [grow (fn grow [] (if (sample (flip 0.4))
                                   (let [[a b] (grow) [c d] (grow)] [(+ a c) (+ b d)])
                                   [1 (sample (normal 1 1))]))
                [leaves total] (grow)]
            (observe (normal total 1) 4.0)
            leaves)"""


def trees():
    for n in range(1, 40):
        catalan = factorial(2 * n - 2) / factorial(n) / factorial(n - 1)
        yield n, catalan * 0.4 ** (n - 1) * 0.6**n * stats.norm.pdf(4, n, (n + 1) ** 0.5)


def looped():
    return ((k, 0.6**k * stats.nbinom.pmf(7, 3 * k, 0.5)) for k in range(1, 40))


def penalised(blocks):
    return plain(blocks) * exp(-0.3 * len(blocks))


MODELS = {
    "restaurant": (restaurant(), lambda: seatings(plain), "a restaurant mixture"),
    "covariates": (
        restaurant("(* i (centre k))"),
        lambda: seatings(sloped),
        "a restaurant mixture",
    ),
    "inexact": (
        restaurant(last="(factor (* -0.3 (count used)))"),
        lambda: seatings(penalised),
        "a restaurant",
    ),
    "seated first": (SEATED_FIRST, lambda: seatings(plain), "a restaurant"),
    "vectors": (VECTORS, lambda: seatings(plain), "a restaurant mixture"),
    "atoms": (ATOMS, lambda: seatings(plain), "a Dirichlet process"),
    "finite": (FINITE, finite_mixtures, "a finite mixture"),
    "lazy": (LAZY, finite_mixtures, "a finite mixture"),
    "sum": (SUM, sums, "a collection"),
    "looped": (LOOPED, looped, "a collection"),
    "placed": (PLACED, placings, "a collection"),
    "cuts": (CUTS, cuttings, "conjugate parameters"),
    "tree": (TREE, trees, "a tree"),
}
