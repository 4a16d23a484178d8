"""Open-ended models whose answers are found by listing their structures."""

from itertools import product
from math import exp, factorial, lgamma, log

import numpy as np
from scipy import special, stats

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


def finite_mixtures(fit=plain, sizes=range(1, 40)):
    """Weights that are gamma with shape 2 are Dirichlet once normalised."""
    listed = [(blocks, fit(blocks)) for blocks in partitions([*range(len(YS))])]
    for size, (blocks, likelihood) in product(sizes, listed):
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


SPANS = """(let [spans (repeatedly (sample (poisson 1.5))
                                    #(vector (sample (uniform-discrete 0 6)) (sample (geometric 0.4))))]
             (observe (normal (reduce + (flatten spans)) 0.3) 7.0)
             (reduce + (map second spans)))"""


def spans():
    starts, lengths = np.ones(1), np.ones(1)
    for k in range(12):
        for (start, p), (length, q) in product(enumerate(starts[:10]), enumerate(lengths[:10])):
            yield (
                length,
                stats.poisson.pmf(k, 1.5) * p * q * exp(-((start + length - 7) ** 2) / 0.18),
            )
        starts = np.convolve(starts, [1 / 6] * 6)
        lengths = np.convolve(lengths, 0.4 * 0.6 ** np.arange(10))


COUNTS = [0, 1, 6, 5, 1]
CUTS = """(let [cuts (sort (distinct (repeatedly (sample (poisson 1.5)) #(sample (uniform-discrete 1 5)))))]
            (doseq [[from to] (partition 2 1 (concat [0] cuts [5]))]
              (let [rate (sample (gamma 2 1))]
                (doseq [y (subvec [0 1 6 5 1] from to)] (observe (poisson rate) y))))
            (count cuts))"""


def cuttings(odds):
    for cut in product((0, 1), repeat=4):
        parts = np.split(COUNTS, np.flatnonzero(cut) + 1)
        logs = [lgamma(2 + each.sum()) - (2 + each.sum()) * log(1 + len(each)) for each in parts]
        yield sum(cut), odds ** sum(cut) * exp(sum(logs))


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


BY_HAND = f"""(loop [ys {DATA} counts [] means []]
                (if (empty? ys)
                  (count counts)
                  (let [k (sample (discrete (conj counts 1.5)))
                        opens (= k (count counts))
                        means (if opens (conj means (sample (normal 0 2))) means)]
                    (observe (normal (means k) 1) (first ys))
                    (recur (rest ys) (if opens (conj counts 1) (update counts k inc)) means))))"""
SHARES = f"""(let [size (inc (sample (geometric 0.5)))
                   which (discrete (sample (dirichlet (repeat size 2.0))))
                   means (vec (repeatedly size #(sample (normal 0 2))))
                   ks (vec (repeatedly 5 #(sample which)))]
               (doseq [[k y] (map vector ks {DATA})] (observe (normal (means k) 1) y))
               size)"""
RELATIONAL = """(let [ks (loop [ks [] process (CRP 1.5)]
                           (if (= (count ks) 5)
                             ks
                             (let [k (sample (produce process))]
                               (recur (conj ks k) (absorb process k)))))
                      chance (mem (fn [a b] (sample (beta 0.5 0.5))))]
                  (doseq [i (range 5) j (range i)]
                    (observe (flip (chance (min (ks i) (ks j)) (max (ks i) (ks j))))
                             (= (< i 2) (< j 2))))
                  (count (set ks)))"""


def linked(blocks):
    table, links = {at: k for k, block in enumerate(blocks) for at in block}, {}
    for i in range(5):
        for j in range(i):
            links.setdefault(frozenset((table[i], table[j])), [0.5, 0.5])[(i < 2) == (j < 2)] += 1
    return np.prod([special.beta(*each) / np.pi for each in links.values()])


SEAT = """(fn [n] (loop [ks [] process (CRP 1.5)]
                    (if (= (count ks) n)
                      ks
                      (let [k (sample (produce process))] (recur (conj ks k) (absorb process k))))))"""
VISITS = [[0, 1, 6], [1, 0, 4], [5, 7, 0], [2, 6, 1]]
TWO_SIDED = f"""(let [seat {SEAT} rows (seat 4) columns (seat 3)
                      rates (mapv (fn [_] (vec (repeatedly (count (set columns)) #(sample (gamma 2 1)))))
                                  (set rows))]
                  (doseq [i (range 4) j (range 3)]
                    (observe (poisson (get-in rates [(rows i) (columns j)])) (get-in {VISITS} [i j])))
                  (+ (* 2 (count (set rows))) (count (set columns))))"""


def two_sided():
    for rows, columns in product(partitions([*range(4)]), partitions([*range(3)])):
        weight = np.prod([1.5 * factorial(len(table) - 1) for table in rows + columns])
        for block in (np.array(VISITS)[np.ix_(*pair)] for pair in product(rows, columns)):
            weight *= special.gamma(2 + block.sum()) / (1.0 + block.size) ** (2 + block.sum())
        yield 2 * len(rows) + len(columns), weight


def franchise(branch):
    """`branch` is an item's restaurant, given its number i and the dish before it."""
    return f"""(let [centre (mem (fn [k] (sample (normal 0 2))))]
                 (loop [i 0 last nil top (CRP 1.5) branches {{}} dishes {{}}]
                   (if (= i 5)
                     (+ (* 2 (count (set (vals dishes)))) (count dishes))
                     (let [b {branch} process (get branches b (CRP 2.0)) t (sample (produce process))
                           known (dishes [b t]) k (or known (sample (produce top)))]
                       (observe (normal (centre k) 1) (nth {DATA} i))
                       (recur (inc i) k (if known top (absorb top k))
                              (assoc branches b (absorb process t)) (assoc dishes [b t] k))))))"""


ONE_HELPER = f"""(let [draw (fn [name alpha]
                              (let [process (or (retrieve name) (CRP alpha)) k (sample (produce process))]
                                (store name (absorb process k))
                                k))
                       centre (mem (fn [k] (sample (normal 0 2))))
                       dish (mem (fn [b t] (draw :top 1.5)))
                       seats (mapv (fn [i]
                                     (let [b (quot i 3) t (draw b 2.0)]
                                       (observe (normal (centre (dish b t)) 1) (nth {DATA} i))
                                       [b t]))
                                   (range 5))]
                   (+ (* 2 (count (set (map #(apply dish %) seats)))) (count (set seats))))"""


def franchises(branch, tables=(), dishes=()):
    """Each table is its branch, dish and size."""
    if len(dishes) == len(YS):
        blocks = [[at for at, x in enumerate(dishes) if x == dish] for dish in set(dishes)]
        yield 2 * len(blocks) + len(tables), plain(blocks)
        return
    own, ordered = branch(len(dishes), dishes[-1] if dishes else None), [x[1] for x in tables]
    ways = [
        (size, dish, (*tables[:at], (own, dish, size + 1), *tables[at + 1 :]))
        for at, (where, dish, size) in enumerate(tables)
        if where == own
    ]
    room = sum(size for size, *_ in ways) + 2.0
    for dish in range(len(set(dishes)) + 1):
        chance = (ordered.count(dish) or 1.5) / (len(tables) + 1.5)
        ways.append((2.0 * chance, dish, (*tables, (own, dish, 1))))
    for chance, dish, later in ways:
        for value, weight in franchises(branch, later, (*dishes, dish)):
            yield value, weight * chance / room


DURATIONS = """(loop [from 0 cuts 0]
                 (let [to (min 5 (+ from 1 (sample (geometric 0.3)))) rate (sample (gamma 2 1))]
                   (doseq [y (subvec [0 1 6 5 1] from to)] (observe (poisson rate) y))
                   (if (< to 5) (recur to (inc cuts)) cuts)))"""
GAPS = """(let [times (loop [t 0.0 times []]
                        (let [t (+ t (sample (exponential 1.5)))]
                          (if (> t 2) times (recur t (conj times t)))))]
            (observe (normal (count (filter #(< % 1) times)) 0.7) 4.0)
            (count times))"""


def arrivals():
    for early, late in product(range(20), repeat=2):
        chance = stats.poisson.pmf([early, late], 1.5).prod()
        yield early + late, chance * stats.norm.pdf(4, early, 0.7)


ROW = "(observe (normal (reduce + 0.0 (map-indexed #(if %2 (weight %1) 0) row)) 0.5) y)"
BUFFET = f"""(let [weight (mem (fn [k] (sample (normal 0 1))))]
               (loop [i 1 [y & more] [2.5 -1.0 1.5] counts []]
                 (let [old (mapv #(sample (flip (/ % i))) counts)
                       new (sample (poisson (/ 1.2 i)))
                       row (into old (repeat new true))]
                   {ROW}
                   (if more
                     (recur (inc i) more (mapv #(if %2 (inc %1) %1) (into counts (repeat new 0)) row))
                     (count row)))))"""
FEATURES = f"""(let [size (sample (poisson 2))
                     weight (vec (repeatedly size #(sample (normal 0 1))))]
                 (doseq [y [2.5 -1.0 1.5]]
                   (let [row (vec (repeatedly size #(sample (flip 0.5))))] {ROW}))
                 size)"""


WIDE_BUFFET = """(let [zs (loop [zs [] counts []]
                            (if (= (count zs) 3)
                              zs
                              (let [i (inc (count zs)) new (sample (poisson (/ 1.2 i)))
                                    z (into (mapv #(sample (bernoulli (/ % i))) counts) (repeat new 1))]
                                (recur (conj zs z) (mapv + (into counts (repeat new 0)) z)))))
                       size (count (peek zs))
                       weights (vec (repeatedly size (fn [] (vec (repeatedly 2 #(sample (normal 0 1)))))))]
                   (doseq [[z ys] (map vector zs [[2.5 0.3] [-1.0 1.8] [1.5 2.0]]) d (range 2)]
                     (observe (normal (reduce + 0.0 (map #(* %1 (%2 d)) z weights)) 0.5) (ys d)))
                   size)"""


def features(rates, columns=((2.5, -1.0, 1.5),)):
    """The columns of each pattern are a Poisson number, whose rate goes by the pattern's sum."""
    patterns = np.array([*product((0, 1), repeat=3)])[1:]
    counts = np.indices([6] * 7).reshape(7, -1).T
    covariances = (counts @ (patterns[:, :, None] * patterns[:, None]).reshape(7, 9)).reshape(
        -1, 3, 3
    )
    covariances = covariances + 0.25 * np.eye(3)
    squares = sum(np.linalg.inv(covariances) @ ys @ ys for ys in np.array(columns))
    weights = np.exp(-0.5 * squares) / np.linalg.det(covariances) ** (len(columns) / 2)
    for pattern, column in zip(patterns, counts.T, strict=True):
        weights *= stats.poisson.pmf(range(6), rates[pattern.sum()])[column]
    totals = np.bincount(counts.sum(1), weights)
    return enumerate(np.convolve(totals, stats.poisson.pmf(range(9), rates[0])))


SYMPTOMS = [[1, 0, 0], [1, 0, 1], [0, 1, 7], [0, 1, 4], [1, 1, 3]]
DISCOUNTED = f"""(loop [rows {SYMPTOMS} sizes [] dishes []]
                   (if (empty? rows)
                     (count sizes)
                     (let [n (count sizes) [a b c] (first rows)
                           k (sample (discrete (conj (mapv #(- % 0.4) sizes) (+ 0.3 (* 0.4 n)))))
                           dishes (if (< k n)
                                    dishes
                                    (conj dishes [(sample (beta 0.5 0.7)) (sample (beta 0.5 0.7))
                                                  (sample (gamma 2 1))]))
                           [p q rate] (dishes k)]
                       (observe (bernoulli p) a) (observe (bernoulli q) b) (observe (poisson rate) c)
                       (recur (rest rows) (if (< k n) (update sizes k inc) (conj sizes 1)) dishes))))"""


def discounted(a=0.5, b=0.7):
    for blocks in partitions([*range(5)]):
        weight = np.prod(0.3 + 0.4 * np.arange(1, len(blocks)))
        for block in blocks:
            size, (*flags, total) = len(block), np.array(SYMPTOMS)[block].sum(0)
            weight *= special.poch(0.6, size - 1) * special.gamma(2 + total)
            weight /= (1.0 + size) ** (2 + total) * special.beta(a, b) ** 2
            weight *= np.prod([special.beta(a + x, b + size - x) for x in flags])
        yield len(blocks), weight


SPREADS = f"""(let [size (+ 2 (sample (geometric 0.5)))
                    shares (sample (dirichlet (repeat size 2.0)))
                    kinds (vec (repeatedly size #(let [sd (/ 1 (sqrt (sample (gamma 3 0.5))))]
                                                   (normal (sample (normal 0 (* 3 sd))) sd))))]
                (doseq [y {DATA}] (observe (kinds (sample (discrete shares))) y))
                size)"""


def spread(blocks):
    laws = (stats.multivariate_t(shape=(np.eye(len(x)) + 9) / 6, df=6) for x in blocks)
    return np.prod([law.pdf(np.array(YS)[x]) for law, x in zip(laws, blocks, strict=True)])


MEMOISED = SPREADS.replace("(vec (repeatedly size #(let", "(mem (fn [_] (let")
MODELS = {
    "memoised": (MEMOISED, lambda: finite_mixtures(spread, range(2, 40)), "a finite mixture"),
    "discounted": (DISCOUNTED, discounted, "a restaurant mixture"),
    "spreads": (SPREADS, lambda: finite_mixtures(spread, range(2, 40)), "a finite mixture"),
    "uneven shares": (
        SHARES.replace("(repeat size 2.0)", "(cons 9.0 (repeat (dec size) 0.5))").replace(
            "(observe (normal (means k) 1) y)", "(observe (normal 0 1) y)"
        ),
        lambda: ((size, 0.5**size) for size in range(1, 40)),
        "a finite mixture",
    ),
    "by hand": (BY_HAND, lambda: seatings(plain), "a restaurant mixture"),
    "relational": (RELATIONAL, lambda: seatings(linked), "a restaurant"),
    "franchise": (franchise("last"), lambda: franchises(lambda _, last: last), "franchise"),
    "shares": (SHARES, finite_mixtures, "a finite mixture"),
    "durations": (DURATIONS, lambda: cuttings(0.3 / 0.7), "collection"),
    "gaps": (GAPS, arrivals, "a collection"),
    "buffet": (BUFFET, lambda: features([0, 0.4, 0.2, 0.4]), "a buffet"),
    "features": (FEATURES, lambda: features([0.25] * 4), "a collection"),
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
    "spans": (SPANS, spans, "a collection"),
    "placed": (PLACED, placings, "a collection"),
    "cuts": (CUTS, lambda: cuttings(exp(1.5 / 4) - 1), "conjugate parameters"),
    "tree": (TREE, trees, "a tree"),
}
SUMMED_OUT = {
    "sparse": (
        DISCOUNTED.replace("0.5 0.7", "0.02 0.03"),
        lambda: discounted(0.02, 0.03),
        "mixture",
    ),
    "memoised": MODELS["memoised"],
    "discounted": MODELS["discounted"],
    "spreads": MODELS["spreads"],
    "relational": (RELATIONAL, lambda: seatings(linked), "a relational model"),
    "two-sided": (TWO_SIDED, two_sided, "a relational model"),
    "groups": (franchise("(quot i 3)"), lambda: franchises(lambda i, _: i // 3), "franchise"),
    "one helper": (ONE_HELPER, lambda: franchises(lambda i, _: i // 3), "franchise"),
    "from 0": (franchise("(or last 0)"), lambda: franchises(lambda _, x: x or 0), "franchise"),
    "buffet": (
        WIDE_BUFFET,
        lambda: features([0, 0.4, 0.2, 0.4], [(2.5, -1.0, 1.5), (0.3, 1.8, 2.0)]),
        "linear-Gaussian features",
    ),
}
"""Machine code has sweeps of its own for these."""
