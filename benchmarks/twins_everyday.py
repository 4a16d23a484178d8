"""Everyday programs, in many styles. Those of the kind "small" work on a few items at a time."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from twins import program


@program(
    "pipelines",
    7,
    """(defn safe? [placed column]
      (every? (fn [[row other]]
                (and (not= other column) (not= (abs (- other column)) (- (count placed) row))))
              (map-indexed vector placed)))
    (defn queens [n placed]
      (if (= (count placed) n)
        1
        (reduce + (for [column (range n) :when (safe? placed column)]
                    (queens n (conj placed column))))))
    #(queens % [])""",
    linear=False,
)
def queens(n, placed=()):
    def safe(column):
        return all(c != column and abs(c - column) != len(placed) - r for r, c in enumerate(placed))

    if len(placed) == n:
        return 1
    return sum(queens(n, (*placed, column)) for column in range(n) if safe(column))


@program(
    "pipelines",
    40,
    """(fn [n] (let [m (vec (for [i (range n)] (vec (for [j (range n)] (* 0.5 (- i j))))))
                     columns (apply map vector m)]
      (reduce + (flatten (for [row m] (for [column columns] (apply + (map * row column))))))))""",
    linear=False,
)
def matrix_product(n):
    m = [[0.5 * (i - j) for j in range(n)] for i in range(n)]
    columns = list(zip(*m, strict=True))
    product = [[sum(a * b for a, b in zip(r, c, strict=True)) for c in columns] for r in m]
    return sum(x for row in product for x in row)


@program(
    "pipelines",
    40_000,
    """(fn [n] (->> (range n) (map #(sin %)) (partition 5 1) (map #(/ (apply + %) (count %)))
                    (filter pos?) count))""",
)
def moving_average(n):
    xs = [math.sin(i) for i in range(n)]
    return sum(1 for i in range(n - 4) if sum(xs[i : i + 5]) / 5 > 0)


@program(
    "pipelines",
    60_000,
    """(fn [n] (->> (range n) (map #(quot (* % %) (* 7 n))) (partition-by identity)
                    (map (juxt first count)) (apply max-key second) second))""",
)
def run_lengths(n):
    runs = [(x, len(list(run))) for x, run in groupby(i * i // (7 * n) for i in range(n))]
    return max(runs, key=lambda run: run[1])[1]


@program(
    "pipelines",
    100_000,
    """(fn [n] (let [totals (reductions + (map #(- (mod (* % 37) 11) 5) (range n)))]
      (apply max (map - (reductions max totals) totals))))""",
)
def largest_drawdown(n):
    totals = list(accumulate(i * 37 % 11 - 5 for i in range(n)))
    return max(peak - x for peak, x in zip(accumulate(totals, max), totals, strict=True))


@program(
    "pipelines",
    60_000,
    """(fn [n] (loop [[x & more] (range n) evens [] odds []]
      (cond (nil? x) (- (count evens) (peek odds))
            (even? x) (recur more (conj evens x) odds)
            :else (recur more evens (conj odds x)))))""",
)
def head_and_tail(n):
    evens, odds = [], []
    for x in range(n):
        (evens if x % 2 == 0 else odds).append(x)
    return len(evens) - odds[-1]


@program(
    "pipelines",
    30_000,
    """(fn [n] (count (filter true?
      (reduce (fn [prime i]
                (if (prime i) (reduce #(assoc %1 %2 false) prime (range (* i i) n i)) prime))
              (vec (repeat n true)) (range 2 n)))))""",
)
def sieve(n):
    prime = [True] * n
    for i in range(2, n):
        if prime[i]:
            for j in range(i * i, n, i):
                prime[j] = False
    return sum(prime)


@program(
    "pipelines",
    150,
    """(defn distance [a b]
      (peek (reduce (fn [above [i x]]
                      (reduce (fn [row [j y]]
                                (conj row (min (inc (peek row)) (inc (nth above (inc j)))
                                               (+ (nth above j) (if (= x y) 0 1)))))
                              [(inc i)] (map-indexed vector b)))
                    (vec (range (inc (count b)))) (map-indexed vector a))))
    (fn [n] (distance (apply str (take n (cycle "kitten")))
                      (apply str (take n (cycle "sit")))))""",
    linear=False,
)
def edit_distance(n):
    a, b = ("kitten" * n)[:n], ("sit" * n)[:n]
    above = list(range(len(b) + 1))
    for i, x in enumerate(a):
        row = [i + 1]
        for j, y in enumerate(b):
            row.append(min(row[-1] + 1, above[j + 1] + 1, above[j] + (0 if x == y else 1)))
        above = row
    return above[-1]


@program(
    "pipelines",
    30_000,
    """(fn [n] (->> (range n) (map #(str "item-" % ":" (* % %))) (map clojure.string/upper-case)
                    (filter #(clojure.string/ends-with? % "6"))
                    (clojure.string/join ",") count))""",
)
def labels(n):
    texts = (f"item-{i}:{i * i}".upper() for i in range(n))
    return len(",".join(text for text in texts if text.endswith("6")))


@program(
    "maps",
    40_000,
    """(fn [n] (let [text (clojure.string/join " " (map #(str "w" (mod (* % %) 211)) (range n)))]
      (->> (re-seq #"\\w+" text) frequencies (sort-by val >) (take 10) (map val) (reduce +))))""",
)
def word_counts(n):
    text = " ".join(f"w{i * i % 211}" for i in range(n))
    return sum(count for _, count in Counter(re.findall(r"\w+", text)).most_common(10))


@program(
    "maps",
    30_000,
    """(fn [n] (-> (reduce (fn [m i] (update-in m [(mod i 13) (mod i 7) :total] (fnil + 0) i))
                           {} (range n))
                   (get-in [3 4 :total])))""",
)
def nested_totals(n):
    totals = {}
    for i in range(n):
        cell = totals.setdefault(i % 13, {}).setdefault(i % 7, {})
        cell["total"] = cell.get("total", 0) + i
    return totals[3][4]["total"]


@program(
    "maps",
    30_000,
    """(fn [n] (let [sales (for [i (range n)]
                             {:shop (mod i 50) :price (mod i 17) :units (mod i 5)})]
      (->> (group-by :shop sales)
           (map (fn [[shop rows]]
                  [shop (reduce + (map (fn [{:keys [price units]}] (* price units)) rows))]))
           (into {}) vals (apply max))))""",
)
def sales_report(n):
    shops = defaultdict(list)
    for sale in ({"shop": i % 50, "price": i % 17, "units": i % 5} for i in range(n)):
        shops[sale["shop"]].append(sale)
    totals = {shop: sum(r["price"] * r["units"] for r in rows) for shop, rows in shops.items()}
    return max(totals.values())


@program(
    "maps",
    20_000,
    """(fn [n] (loop [frontier [0] seen #{0} depth 0]
      (let [reached (set (remove seen
                                 (mapcat (fn [x] [(mod (* 2 x) n) (mod (+ x 7) n)]) frontier)))]
        (if (empty? reached) depth (recur (vec reached) (into seen reached) (inc depth))))))""",
)
def breadth_first(n):
    frontier, seen, depth = [0], {0}, 0
    while reached := {y for x in frontier for y in (2 * x % n, (x + 7) % n) if y not in seen}:
        frontier, depth = list(reached), depth + 1
        seen |= reached
    return depth


@program(
    "maps",
    100,
    """(defn around [[x y]]
      (for [dx [-1 0 1] dy [-1 0 1] :when (not= 0 dx dy)] [(+ x dx) (+ y dy)]))
    (defn step [alive]
      (set (for [[cell k] (frequencies (mapcat around alive))
                 :when (or (= k 3) (and (= k 2) (alive cell)))]
             cell)))
    (fn [n] (count (nth (iterate step #{[1 0] [2 0] [0 1] [1 1] [1 2]}) n)))""",
    linear=False,
)
def game_of_life(n):
    def around(x, y):
        return [(x + dx, y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]

    alive = {(1, 0), (2, 0), (0, 1), (1, 1), (1, 2)}
    for _ in range(n):
        counts = Counter(other for cell in alive for other in around(*cell))
        alive = {cell for cell, k in counts.items() if k == 3 or (k == 2 and cell in alive)}
    return len(alive)


@program(
    "maps",
    40_000,
    """(fn [n] (loop [i 0 x 1 seen #{} repeats 0]
      (if (< i n)
        (recur (inc i) (mod (+ (* x 75) i) n) (conj seen x)
               (if (contains? seen x) (inc repeats) repeats))
        repeats)))""",
)
def seen_before(n):
    x, seen, repeats = 1, set(), 0
    for i in range(n):
        repeats += x in seen
        seen.add(x)
        x = (x * 75 + i) % n
    return repeats


@program(
    "maps",
    20_000,
    """(defrecord Body [x v mass])
    (defn moved [{:keys [x v mass] :as body}] (assoc body :x (+ x (* 0.01 v)) :v (- v (/ x mass))))
    (fn [n] (:x (nth (iterate moved (->Body 1.0 0.0 200.0)) n)))""",
)
def records(n):
    @dataclass(frozen=True)
    class Body:
        x: float
        v: float
        mass: float

    body = Body(1.0, 0.0, 200.0)
    for _ in range(n):
        body = replace(body, x=body.x + 0.01 * body.v, v=body.v - body.x / body.mass)
    return body.x


@program(
    "maps",
    10_000,
    """(fn [n] (->> (range n) (map (fn [i] {(mod i 5) 1 (mod i 11) 2 :all i}))
                    (apply merge-with +) vals (reduce +)))""",
)
def merged_counts(n):
    totals = {}
    for row in ({i % 5: 1, i % 11: 2, "all": i} for i in range(n)):
        for key, value in row.items():
            totals[key] = totals[key] + value if key in totals else value
    return sum(totals.values())


@program(
    "maps",
    30_000,
    """(fn [n] (let [a (set (range 0 n 2)) b (set (map #(* 3 %) (range n)))]
      (count (clojure.set/union (clojure.set/intersection a b) (clojure.set/difference b a)))))""",
)
def set_algebra(n):
    a, b = set(range(0, n, 2)), {3 * i for i in range(n)}
    return len((a & b) | (b - a))


@program(
    "sorting",
    10_000,
    """(defn quick [[pivot & others :as xs]]
      (if (empty? xs)
        []
        (concat (quick (filter #(< % pivot) others)) [pivot] (quick (remove #(< % pivot) others)))))
    (fn [n] (nth (quick (map #(mod (* % % 7919) 1000003) (range n))) 99))""",
)
def quicksort(n):
    def quick(xs):
        if not xs:
            return []
        pivot, *others = xs
        lower, upper = [x for x in others if x < pivot], [x for x in others if x >= pivot]
        return [*quick(lower), pivot, *quick(upper)]

    return quick([i * i * 7919 % 1000003 for i in range(n)])[99]


@program(
    "sorting",
    20_000,
    """(fn [n] (->> (range n) (map (fn [i] [(keyword (str "k" (mod i 97))) (mod (* i 31) 1013)]))
                    distinct sort last second))""",
)
def distinct_pairs(n):
    return sorted(dict.fromkeys((f"k{i % 97}", i * 31 % 1013) for i in range(n)))[-1][1]


@program(
    "small",
    20_000,
    """(defn seat [counts table]
      (if (= table (count counts)) (conj counts 1) (update counts table inc)))
    (fn [n] (loop [i 0 counts [] total 0]
      (cond (= i n) total
            (= (count counts) 12) (recur (inc i) [] total)
            :else (recur (inc i) (seat counts (mod (* i 7) (inc (count counts))))
                         (+ total (reduce + (conj counts 1)))))))""",
)
def table_counts(n):
    counts, total = [], 0
    for i in range(n):
        if len(counts) == 12:
            counts = []
            continue
        total += sum([*counts, 1])
        if (table := i * 7 % (len(counts) + 1)) == len(counts):
            counts.append(1)
        else:
            counts[table] += 1
    return total


@program(
    "small",
    10_000,
    """(defn normalized [weights] (let [total (reduce + weights)] (map #(/ % total) weights)))
    (defn dot [xs ys] (reduce + (map * xs ys)))
    (fn [n] (reduce + (for [i (range n)] (dot (normalized [1.0 (+ i 0.5) 3.0 4.0]) [1 2 3 4]))))""",
)
def weighted_means(n):
    def normalized(weights):
        total = sum(weights)
        return [w / total for w in weights]

    def dot(xs, ys):
        return sum(x * y for x, y in zip(xs, ys, strict=True))

    return sum(dot(normalized([1.0, i + 0.5, 3.0, 4.0]), [1, 2, 3, 4]) for i in range(n))


@program(
    "small",
    20_000,
    """(defn step [{:keys [x y heading] :as state} turn]
      (-> state
          (assoc :x (+ x (cos heading)) :y (+ y (sin heading)))
          (update :heading + turn)
          (update :steps inc)))
    (fn [n] (:x (reduce step {:x 0.0 :y 0.0 :heading 0.0 :steps 0} (repeat n 0.1))))""",
)
def state_machine(n):
    def step(state, turn):
        heading = state["heading"]
        moved = {"x": state["x"] + math.cos(heading), "y": state["y"] + math.sin(heading)}
        return {**state, **moved, "heading": heading + turn, "steps": state["steps"] + 1}

    state = {"x": 0.0, "y": 0.0, "heading": 0.0, "steps": 0}
    for _ in range(n):
        state = step(state, 0.1)
    return state["x"]


@program(
    "small",
    8_000,
    """(defn calculate [tokens]
      (loop [tokens tokens stack []]
        (if (empty? tokens)
          (peek stack)
          (let [token (first tokens)]
            (recur (rest tokens)
                   (if (number? token)
                     (conj stack token)
                     (let [b (peek stack) a (peek (pop stack))]
                       (conj (pop (pop stack)) (case token :add (+ a b) :times (* a b))))))))))
    (fn [n] (reduce + (map #(calculate [% 2 :add 3 % :times :add]) (range n))))""",
)
def stack_calculator(n):
    def calculate(tokens):
        stack = []
        for token in tokens:
            if isinstance(token, int):
                stack.append(token)
            else:
                b, a = stack.pop(), stack.pop()
                stack.append(a + b if token == "add" else a * b)
        return stack[-1]

    return sum(calculate([i, 2, "add", 3, i, "times", "add"]) for i in range(n))


@program(
    "small",
    4_000,
    """(defn score [hand]
      (let [counts (sort > (vals (frequencies (map #(mod % 13) hand))))]
        (+ (* 10 (first counts)) (count (distinct (map #(quot % 13) hand)))
           (if (some #{0 13} hand) 1 0) (last (take 3 (reverse hand))))))
    (fn [n] (reduce + (for [i (range n)] (score (mapv #(mod (* i %) 52) [3 5 7 11 17])))))""",
)
def poker_hands(n):
    def score(hand):
        counts = sorted(Counter(card % 13 for card in hand).values(), reverse=True)
        suits = len({card // 13 for card in hand})
        return 10 * counts[0] + suits + any(card in {0, 13} for card in hand) + hand[::-1][:3][-1]

    return sum(score([i * k % 52 for k in (3, 5, 7, 11, 17)]) for i in range(n))


@program(
    "small",
    8_000,
    """(defn slide [window x] (vec (concat (rest window) [x])))
    (fn [n] (loop [i 0 window [0 0 0 0] total 0]
      (if (< i n)
        (let [named (zipmap [:a :b :c :d] window)]
          (recur (inc i) (slide window i)
                 (+ total (apply max window) (:b (merge named {:e i}))
                    (count (into [] (filter even? window))))))
        total)))""",
)
def short_windows(n):
    window, total = [0, 0, 0, 0], 0
    for i in range(n):
        named = dict(zip("abcd", window, strict=True))
        total += max(window) + (named | {"e": i})["b"] + len([x for x in window if x % 2 == 0])
        window = [*window[1:], i]
    return total
