"""Names from Java and from old Anglican, and what to tell someone who uses one that we lack."""

from __future__ import annotations

from ...stdlib.errors import suggestion
from ...stdlib.values import Value, split_name

_SCHEME = {
    "defanglican": "(defquery name [parameters] body)",
    "anglican": "(query [parameters] body)",
    "defun": "(defm name [parameters] body)",
    "lambda": "(fn [parameters] body)",
    "assume": "(let [name value] body)",
    "define": "(let [name value] body), or def outside a query",
    "begin": "(do form ...)",
    "def-cps-fn": "(defm name [parameters] body)",
    "cps-fn": "(fn [parameters] body)",
}
_ELSEWHERE = {
    "uniform": "uniform-continuous or uniform-discrete",
    "gaussian": "normal",
    "lognormal": "log-normal",
    "multivariate-normal": "mvn",
    "multi-normal": "mvn",
    "uniform-draw": "(sample (categorical (for [x xs] [x 1])))",
    "random-integer": "(sample (uniform-discrete 0 n))",
    "expit": "inv-logit",
    "logistic": "inv-logit",
    "infer": "posterior or doquery",
}
"""What other probabilistic languages call things."""
_ABSENT = {
    **{name: f"use {ours}" for name, ours in _ELSEWHERE.items()},
    **dict.fromkeys(
        ("exec", "checkpoint"),
        "an algorithm is written against paused runs instead: see the manual's page on inference",
    ),
    "m!": "use (posterior query arguments :algorithm :smc), or the command lambeth infer",
    **dict.fromkeys(
        ("mutable", "mset!", "add!", "sub!", "mul!", "div!", "scale!", "assign!", "emap!"),
        "a matrix never changes; use the result of mset, add and the like",
    ),
    "proxy": "use reify",
    "defstruct": "use defrecord",
    "cl-format": "use format",
}


def not_java(form: str) -> str:
    return f"{form} is Java, which Lambeth does not run; use require-python to call a library"


def is_class_name(name: str) -> bool:
    return name.rpartition(".")[2][:1].isupper()


def is_static_field(call: Value, value: Value) -> bool:
    """Clojure reads `(Math/PI)` as `Math/PI`."""
    qualifier = split_name(getattr(call.cell().first, "text", ""))[0]
    return is_class_name(qualifier or "") and not callable(value)


def explanation(symbol: str, members: list[str]) -> str | None:
    """Why a name that is not defined is missing, if it is Clojure's, Anglican's or Java's."""
    qualifier, name = split_name(symbol)
    if name in _SCHEME:
        return f"{name} is Anglican's old Scheme-style syntax; write {_SCHEME[name]}"
    if name in _ABSENT:
        return f"{name} is not defined: {_ABSENT[name]}"
    if is_class_name(qualifier or name) and (qualifier or "." in name):
        hint = suggestion(name, members)
        return f"{symbol} is not defined{hint}" if hint else not_java(symbol)
    return None
