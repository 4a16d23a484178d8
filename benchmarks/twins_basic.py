"""Short programs that each lean on one thing: calls, arithmetic, sequences, maps or sorting."""

import math
from collections import Counter, defaultdict
from functools import cmp_to_key, reduce
from itertools import count, islice

from twins import program


@program(
    "recursion",
    27,
    "(defn fib [n] (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))) fib",
    linear=False,
)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@program(
    "recursion",
    7,
    """(defn tak [x y z] (if (< y x) (tak (tak (dec x) y z) (tak (dec y) z x) (tak (dec z) x y)) z))
    (fn [n] (tak (* 3 n) (* 2 n) n))""",
    linear=False,
)
def takeuchi(n):
    def tak(x, y, z):
        return tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y)) if y < x else z

    return tak(3 * n, 2 * n, n)


@program(
    "recursion",
    16,
    """(defn grow [n] (when (pos? n) [(grow (dec n)) (grow (dec n))]))
    (defn size [tree] (if-let [[left right] tree] (+ 1 (size left) (size right)) 0))
    (fn [n] (size (grow n)))""",
    linear=False,
)
def binary_trees(n):
    def grow(n):
        return (grow(n - 1), grow(n - 1)) if n > 0 else None

    def size(tree):
        return 1 + size(tree[0]) + size(tree[1]) if tree else 0

    return size(grow(n))


@program(
    "arithmetic",
    8000,
    """(defn steps [n]
      (loop [n n k 0] (cond (= n 1) k (even? n) (recur (quot n 2) (inc k))
                            :else (recur (inc (* 3 n)) (inc k)))))
    (fn [n] (loop [i 1 best 0] (if (< i n) (recur (inc i) (max best (steps i))) best)))""",
)
def collatz(n):
    def steps(n):
        k = 0
        while n != 1:
            n, k = n // 2 if n % 2 == 0 else 3 * n + 1, k + 1
        return k

    return max(map(steps, range(1, n)))


@program(
    "arithmetic",
    300_000,
    """(fn [n] (loop [i 0 total 0.0]
      (if (< i n)
        (let [x (/ (+ i 0.5) n)] (recur (inc i) (+ total (* (sqrt x) (exp (- (* x x)))))))
        total)))""",
)
def integral(n):
    total = 0.0
    for i in range(n):
        x = (i + 0.5) / n
        total += math.sqrt(x) * math.exp(-(x * x))
    return total


@program(
    "arithmetic",
    80,
    """(defn escapes [a b]
      (loop [x 0.0 y 0.0 i 0]
        (if (and (< i 100) (< (+ (* x x) (* y y)) 4.0))
          (recur (+ (- (* x x) (* y y)) a) (+ (* 2.0 x y) b) (inc i))
          i)))
    (fn [n] (reduce + (for [i (range n) j (range n)]
                        (escapes (- (/ (* 3.0 i) n) 2) (- (/ (* 2.0 j) n) 1)))))""",
    linear=False,
)
def mandelbrot(n):
    def escapes(a, b):
        x, y, i = 0.0, 0.0, 0
        while i < 100 and x * x + y * y < 4.0:
            x, y, i = x * x - y * y + a, 2.0 * x * y + b, i + 1
        return i

    return sum(escapes(3.0 * i / n - 2, 2.0 * j / n - 1) for i in range(n) for j in range(n))


@program("pipelines", 500_000, "(fn [n] (->> (range n) (filter odd?) (map #(* % %)) (reduce +)))")
def filter_map_reduce(n):
    return sum(x * x for x in range(n) if x % 2 == 1)


@program(
    "pipelines",
    200_000,
    "(fn [n] (->> (iterate inc 0) (map #(* 3 %)) (remove even?) (drop 5) (take n) last))",
)
def endless_stream(n):
    *_, last = islice((x for x in (3 * i for i in count()) if x % 2), 5, 5 + n)
    return last


@program(
    "pipelines",
    100_000,
    """(fn [n] (->> (range n) (mapcat (fn [x] [x (- x)])) (partition 2 1)
                    (map (fn [[a b]] (* a b))) (reduce max)))""",
)
def sliding_pairs(n):
    items = [y for x in range(n) for y in (x, -x)]
    return max(items[i] * items[i + 1] for i in range(len(items) - 1))


@program(
    "pipelines",
    500,
    """(fn [n] (let [xs (mapv double (range n))]
      (reduce + (mapv (fn [k] (reduce + (map * xs (drop k xs)))) (range n)))))""",
    linear=False,
)
def autocorrelation(n):
    xs = [float(i) for i in range(n)]
    return sum(sum(a * b for a, b in zip(xs, xs[k:], strict=False)) for k in range(n))


@program("pipelines", 300_000, "(fn [n] (count (reduce (fn [v x] (conj v (* x x))) [] (range n))))")
def growing_a_vector(n):
    def extended(items, x):
        items.append(x * x)
        return items

    return len(reduce(extended, range(n), []))


@program(
    "maps",
    200_000,
    "(fn [n] (get (reduce (fn [m x] (update m (mod (* x x) 17) (fnil inc 0))) {} (range n)) 1))",
)
def counting_few_keys(n):
    counts = {}
    for x in range(n):
        key = x * x % 17
        counts[key] = counts.get(key, 0) + 1
    return counts[1]


@program(
    "maps",
    100_000,
    """(fn [n] (let [m (reduce (fn [m x] (assoc m (str "k" x) x)) {} (range n))]
      (reduce + (map #(get m (str "k" %)) (range n)))))""",
)
def assoc_many_keys(n):
    table = {}
    for x in range(n):
        table["k" + str(x)] = x
    return sum(table["k" + str(x)] for x in range(n))


@program(
    "maps",
    200_000,
    """(fn [n] (let [m (into {} (for [x (range n)] [x (* 2 x)]))]
      (reduce-kv (fn [total k v] (+ total k v)) 0 m)))""",
)
def building_with_into(n):
    return sum(key + value for key, value in {x: 2 * x for x in range(n)}.items())


@program(
    "maps",
    200_000,
    """(fn [n] (+ (count (frequencies (map #(mod (* % %) 1009) (range n))))
                  (count (group-by #(mod % 101) (range n)))))""",
)
def frequencies_and_groups(n):
    groups = defaultdict(list)
    for x in range(n):
        groups[x % 101].append(x)
    return len(Counter(x * x % 1009 for x in range(n))) + len(groups)


@program(
    "maps",
    100_000,
    """(fn [n] (->> (range n) (map (fn [i] {:id i :score (mod i 7)})) (map #(update % :score inc))
                    (filter #(> (:score %) 3)) (map :id) (reduce +)))""",
)
def small_records(n):
    rows = ({"id": i, "score": i % 7} for i in range(n))
    rows = ({**row, "score": row["score"] + 1} for row in rows)
    return sum(row["id"] for row in rows if row["score"] > 3)


@program("sorting", 200_000, "(fn [n] (nth (sort (map #(mod (* % 7919) 100003) (range n))) 999))")
def sort_numbers(n):
    return sorted(x * 7919 % 100003 for x in range(n))[999]


@program(
    "sorting",
    50_000,
    """(fn [n] (->> (range n) (map (fn [i] {:id i :a (mod (* i 31) 97) :b (mod (* i 17) 1013)}))
                    (sort-by (juxt :a :b)) last :id))""",
)
def sort_by_two_keys(n):
    rows = ({"id": i, "a": i * 31 % 97, "b": i * 17 % 1013} for i in range(n))
    return sorted(rows, key=lambda row: (row["a"], row["b"]))[-1]["id"]


@program(
    "sorting",
    20_000,
    "(fn [n] (first (sort #(compare %2 %1) (map #(mod (* % 7919) 100003) (range n)))))",
)
def sort_with_comparator(n):
    order = cmp_to_key(lambda a, b: (b > a) - (b < a))
    return sorted((x * 7919 % 100003 for x in range(n)), key=order)[0]
