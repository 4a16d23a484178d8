"""Random recursive programs that are small enough to enumerate."""

from random import Random

GENERATORS = [
    "(if (string? s) [s] (mapcat #(gen % (dec d)) (pick s d)))",
    "(if (string? s) (list s) (apply concat (map #(gen % (dec d)) (pick s d))))",
    "(if (string? s) [s] (reduce (fn [xs x] (into xs (gen x (dec d)))) [] (pick s d)))",
    "(if (string? s) [s] (reduce (fn [xs x] (concat (gen x (dec d)) xs)) () (pick s d)))",
    "(if (string? s) [s] (reduce (fn [xs x] (into xs (gen x (dec d)))) () (pick s d)))",
    '(if (string? s) [s] (let [[x] (pick s d)] (conj (if x (gen x (dec d)) ()) "a")))',
    '(if (string? s) [s] (let [[x y] (pick s d)] (cons "b" (when y (gen x (dec d))))))',
    "(if (string? s) [s] (reverse (mapcat #(gen % (dec d)) (pick s d))))",
    "(if (string? s) [s] (vec (rest (mapcat #(gen % (dec d)) (pick s d)))))",
    "(if (string? s) s (mapv #(gen % (dec d)) (pick s d)))",
    "(if (string? s) s (apply str (map #(gen % (dec d)) (pick s d))))",
    '(if (string? s) s (clojure.string/join "-" (map #(gen % (dec d)) (pick s d))))',
    "(grow [] s d)",
    "(grow () s d)",
    "(loop [xs [] [x & more] (pick s d)] (if x (recur (grow xs x (dec d)) more) xs))",
]
VIEWS = [
    "x",
    "(flatten [x])",
    "(apply str (flatten [x]))",
    '(clojure.string/join " " (flatten [x]))',
    '(remove #{"a"} (flatten [x]))',
    "(take 2 (flatten [x]))",
    "{:made x :count 1}",
    '[x "end"]',
    "(leaves x)",
    "(count (leaves x))",
]
TESTS = [
    "(condition (= seen data))",
    "(observe (dirac seen) data)",
    "(when (not= data seen) (factor ##-Inf))",
    "(condition (or (= seen data) (= seen other)))",
    "(condition (or (= seen data) (sample (flip 0.1))))",
    "(observe (flip (if (= seen data) 0.9 0.2)) true)",
    "(condition (not= seen other))",
]


def grammar(seed):
    """Definitions of `made` and `view`, and a query that compares a view with `data`."""
    random = Random(seed)

    def rules():
        sides = (random.choices(['"a"', '"b"', ":A", ":B"], k=k) for k in (2, random.randrange(3)))
        return " ".join(f"[[{' '.join(side)}] {random.randint(1, 4)}]" for side in sides)

    definitions = f"""
        (def rules {{:A [{rules()}] :B [{rules()}]}})
        (defn pick [s d] (sample (categorical (if (pos? d) (rules s) {{["a"] 1 ["b"] 2}}))))
        (defn grow [xs s d]
          (if (string? s) (conj xs s) (reduce #(grow %1 %2 (dec d)) xs (pick s d))))
        (defn gen [s d] {random.choice(GENERATORS)})
        (defn leaves [x] (if (string? x) [x] (mapcat leaves x)))
        (defn view [x] {random.choice(VIEWS)})
        (def data (view (gen :A 2)))
        (def other (view (gen :B 2)))"""
    body = f"""(let [start (sample (categorical {{:A 2 :B 1}})) x (gen start 2) seen (view x)]
                 {random.choice(TESTS)}
                 [start (count (flatten [x]))])"""
    return definitions, body


def _expression(random, depth, calls):
    if depth == 0:
        return random.choice(["n", "1", "(sample (discrete [1 2]))", *calls, *calls])
    template = random.choice(
        [
            "(if (sample (flip 0.3)) <> <>)",
            "(if (odd? <>) <> <>)",
            "(+ <> <>)",
            "(max <> <>)",
            "(let [x <>] (observe (poisson (inc x)) 1) x)",
            "(let [x <>] (condition (not= x 2)) x)",
            "(reduce + (map (fn [i] (* i <>)) [1 2]))",
            "(let [x <>] (store :last x) x)",
            "(+ (or (retrieve :last) 0) <>)",
        ][: 7 if random.random() < 0.8 else 9]
    )
    while "<>" in template:
        template = template.replace("<>", _expression(random, random.randrange(depth), calls), 1)
    return template


def recursion(seed):
    """Two functions that call each other, either of which may be memoised, and a query."""
    random = Random(seed)
    calls = ["(f (dec n))", "(g (dec n))", "(coin n)"]
    definitions = "(declare f g) (def coin (mem (fn [i] (sample (discrete [1 2])))))"
    for name in "fg":
        body = _expression(random, 2, calls[: random.choice([2, 3])])
        wrapper = random.choice(["mem", "identity"])
        definitions += f"(def {name} ({wrapper} (fn [n] (if (< n 1) (- n) {body}))))"
    body = random.choice(
        ["(f 2)", "[(f 2) (g 1)]", "(do (predict :g (g 2)) {:f (f 1)})", "(mapv f [1 2 1])"]
    )
    return definitions, body


def logic(seed, size=4):
    """Random cyclic rules, as text and as a list of (head, probability, goals, denied fact)."""
    random = Random(seed)
    rules = [
        (head, random.randint(2, 8) / 10, random.sample(range(size), random.choice([0, 1, 1, 2])),
         random.random() < 0.2)
        for head in [*range(size), *random.choices(range(size), k=3)]
    ]  # fmt: skip
    arms = []
    for head in range(size):
        bodies = []
        for number, (own, chance, goals, denies) in enumerate(rules):
            fact = random.choice([f"(fact {number} {chance})", f"(sample (flip {chance}))"])
            parts = [fact, *(f"(holds {each})" for each in goals), *["(not (alarm))"] * denies]
            random.shuffle(parts)
            bodies += [f"(and {' '.join(parts)})"] * (own == head)
        arms.append(f"{head} (or {' '.join(bodies)})")
    definitions = f"""
        (def fact (mem (fn [number chance] (sample (flip chance)))))
        (def alarm (tabled (fn alarm [] (or (alarm) (fact -1 0.5)))))
        (def holds (tabled (fn holds [head] (case head {" ".join(arms)}))))"""
    return definitions, rules
