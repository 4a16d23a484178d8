"""Random programs whose choices each have finitely many values."""

from random import Random


class Writer:
    def __init__(self, seed, *, faults=False):
        self.random = Random(seed)
        self.faults = faults
        self.names = {"test": [], "integer": [], "real": [], "label": []}
        self.choices_left = 7

    def filled(self, templates, depth):
        text = self.random.choice(templates)
        for kind in self.names:
            while f"<{kind}>" in text:
                text = text.replace(f"<{kind}>", self.expression(kind, depth - 1), 1)
        while "<p>" in text:
            text = text.replace("<p>", f"{self.random.uniform(0.05, 0.95):.2f}", 1)
        return text

    def expression(self, kind, depth):
        if depth > 0 and self.random.random() < 0.7:
            return self.filled(COMPOUND[kind] + RISKY.get(kind, []) * self.faults, depth)
        if self.names[kind] and self.random.random() < 0.8:
            return self.random.choice(self.names[kind])
        return self.choice(kind)

    def choice(self, kind):
        self.choices_left -= 1
        return self.filled(CHOICES[kind] if self.choices_left >= 0 else CONSTANTS[kind], 1)

    def program(self):
        bindings = []
        for place in range(self.random.randint(3, 9)):
            kind = self.random.choice(["test", "test", "integer", "integer", "real", "label"])
            value = self.choice(kind) if place < 2 else self.expression(kind, 2)
            bindings.append(f"v{place} {value}")
            self.names[kind].append(f"v{place}")
            if self.random.random() < 0.4:
                bindings.append(f"_ {self.filled(EVIDENCE, 2)}")
        return f"(let [{' '.join(bindings)}] {self.filled(RESULTS, 2)})"


CONSTANTS = {"test": ["true"], "integer": ["1", "-2"], "real": ["<p>"], "label": [":a"]}
CHOICES = {
    "test": ["(sample (flip <p>))", "(sample (flip (if <test> <p> <p>)))"],
    "integer": [
        "(sample (uniform-discrete -1 3))",
        "(sample (binomial 2 <p>))",
        "(sample (discrete [<p> 0 (if <test> 2 <p>)]))",
        "(sample (uniform-discrete 0 (if <test> 2 3)))",
    ],
    "real": ["(sample (categorical {0.5 <p> -1.25 <p>}))"],
    "label": ["(sample (categorical {:a <p> :b <p> :c <p>}))"],
}
COMPOUND = {
    "test": [
        "(and <test> <test>)", "(or <test> <test> <test>)", "(not <test>)", "(= <test> <test>)",
        "(< <integer> <integer>)", "(= <integer> <integer>)", "(>= <real> <integer>)",
        "(even? <integer>)", "(= <label> <label>)",
    ],
    "integer": [
        "(+ <integer> <integer> <integer>)", "(- <integer> <integer>)", "(* <integer> <integer>)",
        "(max <integer> <integer>)", "(mod <integer> 3)", "(if <test> <integer> <integer>)",
        "({:a 1 :b 40 :c 900} <label>)", "(count (filter identity [<test> <test>]))",
    ],
    "real": ["(+ <real> <integer>)", "(* <real> <real>)", "(if <test> <real> <real>)"],
    "label": ["(if <test> <label> :b)", "(nth [:a :b :c] (mod <integer> 3))"],
}  # fmt: skip
RISKY = {
    "test": ["(sample (flip <real>))"],
    "integer": ["(quot 6 <integer>)", "(nth [1 2 3] <integer>)"],
}
EVIDENCE = [
    "(condition (or <test> <test>))",
    "(when <test> (condition (and <test> <test>)))",
    "(observe (normal <real> 1.5) 0.3)",
    "(when <test> (observe (poisson (inc (abs <integer>))) 2))",
    "(observe (flip <p>) <test>)",
    "(factor (* 0.1 <integer>))",
    "(observe (mixture [<p> <p>] [(dirac <real>) (normal 0 1)]) 0.5)",
]
RESULTS = [
    "<test>", "<integer>", "<label>", "[<integer> <test>]", "{:x <real> :y [<label> <test>]}",
    "(when <test> <integer>)",
]  # fmt: skip
