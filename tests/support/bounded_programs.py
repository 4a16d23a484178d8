"""Random programs that make a bounded number of choices."""

import random
import re

FORMS = {
    "float": [
        "(sample (normal {number} {scale}))",
        "(sample (gamma 2 {scale}))",
        "(sample (uniform-continuous -1 {scale}))",
        "(sample (if {bool} (normal {float} 1) (exponential {scale})))",
        "(sample (nth [(normal 0 1) (laplace {float} 2) (normal {number} 3)] {index}))",
        "(sample (truncated (normal {float} 9) 0 nil))",
        "(sample (mixture [1 {scale}] [(normal {float} 1) (cauchy 0 1)]))",
        "(+ {float} {number})",
        "(* {number} {float})",
        "(/ {number} (+ 1.5 (abs {number})))",
        "(tanh {number})",
        "(max {float} {float})",
        "(nth {floats} {index})",
        "(nth [0.5 1.5 2.5] {int})",
        "(get {:a {float} :b 1.0 :c {float}} {keyword})",
        "(reduce + 0.0 {floats})",
        "(reduce (fn [{bind:float} {bind:float}] (do {effect} {float})) {float} {floats})",
        "(observe* (normal {number} 2) {float})",
        "(level {index})",
        "(or (:y (nth rows {index})) {float})",
    ],
    "int": [
        "(sample (poisson {scale}))",
        "(sample (uniform-discrete 0 (+ 1 {index})))",
        "(sample (binomial 3 0.4))",
        "(- {int} {int})",
        "(* {index} {int})",
        "(mod {int} 3)",
        "(quot {int} (- {index} 3))",
        "(rem {int} 2)",
        "(min {int} 2)",
        "(round (tanh {float}))",
        "(count (filter (fn [{bind:float}] {bool}) {floats}))",
        "(case {keyword} :a 1 :b {int} 7)",
        "(reduce (fn [{bind:int} {bind:float}] (if {bool} (inc {name0}) {name0})) 0 {floats})",
    ],
    "index": [
        "(sample (discrete [1 {scale} 2]))",
        "(sample (bernoulli 0.5))",
        "(mod {int} 3)",
        "(:g (nth rows {index}))",
    ],
    "number": ["{int}", "{float}", "(if {bool} {int} {float})", "(/ {int} 2)", "(/ 1 {index})",
               "(+ {number} {number})", "(max {number} {number})", "(- {number})"],
    "scale": ["(+ 0.5 (abs (tanh {number})))", "(exp (tanh {float}))", "(tanh {float})", "2"],
    "bool": [
        "(sample (flip 0.6))",
        "(sample (flip (inv-logit {number})))",
        "(< {number} {number})",
        "(= {index} {number})",
        "(= {keyword} :a)",
        "(= [{index} {bool}] [1 true])",
        "(and {bool} {bool})",
        "(or {bool} (not {bool}))",
        "(nil? {any})",
        "(integer? {number})",
        "(contains? #{:a :b} {keyword})",
        "(every? (fn [{bind:float}] {bool}) {floats})",
    ],
    "keyword": ["(sample (categorical {:a 1 :b {scale} :c 2}))", "(nth [:a :c :a] {index})"],
    "floats": [
        "[{float} {float} {float}]",
        "(mapv (fn [{bind:float}] (do {effect} {float})) {floats})",
        "(mapv (fn [{bind:float} {bind:index}] {float}) {floats} [0 2 1 1])",
        "(vec (repeatedly 4 (fn [] {float})))",
        "(conj {floats} {float})",
        "(assoc {floats} {index} {float})",
        "(vec (reverse {floats}))",
        "(into [0.5 1.0 2.0] (rest {floats}))",
        "(sample (dirichlet [1 2 {scale}]))",
        "(reduce (fn [v {bind:float}] (conj v (+ (peek v) {float}))) [{float}] {floats})",
        "(vec (reductions (fn [{bind:float} {bind:float}] {float}) {float} {floats}))",
        "(loop [i 0 v []] (if (< i 4) (recur (inc i) (conj v (+ i {float}))) v))",
    ],
    "any": ["{number}", "{keyword}", "(when {bool} {any})", "[{any} {any}]", "{:k {any}}",
            "(if {bool} {any} {any})", "{floats}", "(filter pos? {floats})", "(retrieve :kept)",
            "(take {index} {floats})", "(for [{bind:float} data :when {bool}] {any})"],
    "effect": [
        "(observe (normal {number} {scale}) {float})",
        "(observe (poisson {scale}) {index})",
        "(observe (flip 0.3) {bool})",
        "(observe (categorical {:a 1 :b 2 :c {scale}}) {keyword})",
        "(observe (mixture [1 2] [(dirac 1.0) (normal {float} 1)]) (nth [1.0 2.0 1] {index}))",
        "(when {bool} {effect})",
        "(factor (tanh {number}))",
        "(condition (or {bool} {bool}))",
        "(predict :p {any})",
        "(store :kept {any})",
        "(doseq [{bind:float} {floats}] {effect})",
        "(doseq [{:keys [y]} rows] (when y (observe (normal {float} 1) y)))",
        "(loop [l data] (when (seq l) (let [{bind:float} (first l)] {effect}) (recur (rest l))))",
    ],
}  # fmt: skip
LEAVES = {
    "float": ["0.5", "-1.25", "(sample (normal 0 1))"],
    "int": ["1", "-2", "(sample (uniform-discrete -1 3))"],
    "index": ["0", "2", "(sample (discrete [1 1 1]))"],
    "number": ["1", "0.25", "1/2"],
    "scale": ["1", "0.5"],
    "bool": ["true", "(sample (flip 0.5))"],
    "keyword": [":a", ":b"],
    "floats": ["data", "[1.0 2.0 -3.0]"],
    "any": ["nil", "1"],
    "effect": ["nil", "(observe (normal 0 1) 0.5)"],
}
PRELUDE = """
(def data [0.3 -0.7 1.1 2.0 -0.1])
(def rows [{:g 1 :y 0.5} {:g 0 :y nil} {:g 2 :y -1.0} {:g 1 :y 2.5}])
"""


class Programs:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.names = 0

    def form(self, kind, scope, depth):
        chance = self.chance
        known = [name for name, each in scope if each == kind]
        if known and chance.random() < (0.3 if depth else 0.8):
            return chance.choice(known[-4:])
        if not depth:
            return chance.choice(LEAVES[kind])
        if chance.random() < 0.15:
            branch = f"(if {{bool}} {{{kind}}} {{{kind}}})"
            return self.filled(branch, scope, depth - 1)
        return self.filled(chance.choice(FORMS[kind]), scope, depth - 1)

    def filled(self, template, scope, depth):
        """Only the holes in the same function or `let` as a binding see it."""
        bound, text, at = [], "", 0
        for hole in HOLE.finditer(template):
            text += template[at : hole.start()]
            at, (binding, kind) = hole.end(), hole.groups()
            level = text.count("(") - text.count(")")
            bound = [each for each in bound if each[2] <= _least_level(text, each[3])]
            if binding:
                self.names += 1
                bound.append((f"v{self.names}", kind, level, len(text)))
                text += bound[-1][0]
            elif kind == "name0":
                text += bound[0][0]
            else:
                # A binding vector's own initial values do not see it.
                visible = [each[:2] for each in bound if "]" in text[each[3] :]]
                text += "\n" + self.form(kind, [*scope, *visible], depth)
        return text + template[at:]

    def query(self):
        scope, steps = [], []
        for _ in range(self.chance.randint(2, 5)):
            kind = self.chance.choice([*FORMS, "effect", "effect", "floats"])
            steps.append(
                f"v{(name := self.names + 1000 * (len(steps) + 1))} {self.form(kind, scope, 3)}"
            )
            scope.append((f"v{name}", kind))
        level = "level (mem (fn [k] (sample (normal k 1))))"
        result = " ".join(name for name, _ in scope)
        return f"{PRELUDE} (defquery model [] (let [{level} {' '.join(steps)}] [{result}]))"


def _least_level(text, start):
    """The fewest parentheses that are open anywhere from a place on."""
    level = least = text[:start].count("(") - text[:start].count(")")
    for character in text[start:]:
        level += (character == "(") - (character == ")")
        least = min(least, level)
    return least


HOLE = re.compile(r"\{(bind:)?([a-z]+0?)\}")
