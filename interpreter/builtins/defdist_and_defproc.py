"""`defdist` and `defproc`: distributions and random processes written in the language."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

from ...stdlib.core.collections import get
from ...stdlib.distributions import Distribution
from ...stdlib.distributions.base import ParameterValue
from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.random_processes import Process
from ...stdlib.registry import Library
from ...stdlib.values import (
    NUMBER_TYPES,
    Keyword,
    Seq,
    Symbol,
    Value,
    Vector,
    brief,
    map_of,
    realize,
    split_name,
    vector_of,
)
from ...stdlib.values.interfaces import Associative
from ..expander.destructuring import pairs
from ..expander.expander import Expander, form
from ..expander.macros import split_doc

define = Library("anglican.runtime")
Method = Callable[..., Value] | None


class RecordLike(ParameterValue, Associative):
    """A value that `assoc` can copy with a field changed. `remake` takes all the fields."""

    remake: Method = None

    def assoc(self, key: Value, value: Value) -> Value:
        if self.remake is None or type(key) is not Keyword or key.text not in self.fields:
            raise LambethError(f"{brief(self)} has no field {brief(key)} that assoc can change")
        fields = dict(zip(self.fields, self.parameters, strict=True))
        return self.remake(*(fields | {key.text: value}).values())


class UserDistribution(RecordLike, Distribution):
    """A distribution whose `draw` is a `sample*` method and `density` an `observe*`, or None."""

    def __init__(
        self,
        name: Symbol,
        fields: Vector,
        values: Vector,
        draw: Method,
        density: Method,
        bindings: Value = None,
    ) -> None:
        namespace, self.name = split_name(name.text)
        self.namespace = namespace or "user"
        self.fields, self.parameters = fields.items(), values.items()
        self.bindings = bindings
        self.draw = draw
        self.density = density
        self.family = name.text if density else None

    def lookup(self, key: Value, default: Value = None) -> Value:
        """A parameter, or one of the definition's bindings."""
        return super().lookup(key, get(self.bindings, key, default))

    def sample(self, source: Source) -> Value:
        if self.draw is None:
            raise LambethError(f"{self.name} has no sample* method")
        return self.draw(self)

    def log_density(self, value: Value) -> float:
        if self.density is None:
            raise LambethError(f"{self.name} has no observe* method")
        log_density = self.density(self, value)
        if type(log_density) not in NUMBER_TYPES:
            raise LambethError(f"observe* of {self.name} gave {brief(log_density)}, not a number")
        return float(log_density)

    def score(self, value: Value) -> float:
        return self.log_density(value) if self.density else 0.0


class UserProcess(RecordLike, Process):
    def __init__(
        self,
        name: Symbol,
        fields: Vector,
        values: Vector,
        produce: Method,
        absorb: Method,
        remake: Method = None,
    ) -> None:
        self.remake = remake
        self.namespace, _, self.name = name.text.partition("/")
        self.fields, self.parameters = fields.items(), values.items()
        self.methods = {"produce": produce, "absorb": absorb}

    def _call(self, method: str, *arguments: Value) -> Value:
        function = self.methods[method]
        if function is None:
            raise LambethError(f"{self.name} has no {method} method")
        return function(self, *arguments)

    def produce(self) -> Value:
        return self._call("produce")

    def absorb(self, value: Value) -> Value:
        return self._call("absorb", value)


define("%distribution")(UserDistribution)
define("%process")(UserProcess)


def _parts(
    expander: Expander, maker: str, methods: tuple[str, str], name: Value, forms: tuple[Value, ...]
) -> tuple[tuple[str, ...], Vector, Vector, Callable[..., Value]]:
    """A definition's docstring, parameters and bindings, and the form that makes an instance."""
    doc, forms = split_doc(forms)
    if type(name) is not Symbol or not forms or type(forms[0]) is not Vector:
        raise expander.fault("this takes a name, a vector of parameters, bindings and methods")
    parameters, *rest = forms
    bindings = rest.pop(0) if rest and type(rest[0]) is Vector else Vector()
    written = {}
    # The methods of other protocols may follow, each after its name, as in `reify`.
    own = list(takewhile(lambda each: type(each) is not Symbol, rest))
    for method in own:
        head, *body = realize(method) if isinstance(method, Seq) and method.cell() else (method,)
        if type(head) is not Symbol or split_name(head.text)[1] not in methods:
            raise expander.fault(
                f"the methods here are {' and '.join(methods)}, not {brief(head)}", method
            )
        written[split_name(head.text)[1]] = form("fn", *body)
    qualified = form("quote", Symbol(f"{expander.namespace.name}/{name.text}"))

    def instance(fields: Vector, *extra: Value) -> Value:
        made = form(
            maker,
            qualified,
            vector_of(each.text for each in fields),
            fields,
            *map(written.get, methods),
            *extra,
        )
        others = rest[len(own) :]
        return form("%implementing", made, *others) if others else made

    return doc, parameters, bindings, instance


def _names(*patterns: Value) -> Vector:
    return vector_of(each for each in patterns if type(each) is Symbol and each.text != "&")


@define("defdist", macro=True)
def defdist(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defdist name doc? [parameters] [bindings]? (sample* [this] ...) (observe* [this x] ...))`
    defines a distribution by its sampler and its log density."""
    doc, parameters, bindings, instance = _parts(
        expander, "anglican.runtime/%distribution", ("sample*", "observe*"), name, forms
    )
    bound = _names(*(pattern for pattern, _ in pairs(expander, bindings)))
    made = instance(_names(*parameters), map_of((Keyword(each.text), each) for each in bound))
    return form("defn", name, *doc, parameters, form("let", bindings, made))


@define("defproc", macro=True)
def defproc(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defproc name doc? [parameters] [bindings]? (produce [this] ...) (absorb [this x] ...))`
    defines a random process. Its bindings may also be given as further arguments."""
    doc, parameters, bindings, instance = _parts(
        expander, "anglican.runtime/%process", ("produce", "absorb"), name, forms
    )
    everything = vector_of((*parameters, *(each for each, _ in pairs(expander, bindings))))
    fields = _names(*everything)
    # Its own name is given in full, since a parameter may hide it.
    remake = Symbol(f"{expander.namespace.name}/{name.text}") if fields == everything else None
    made = instance(fields, remake)
    arities = [form(parameters, form("let", bindings, made)), form(everything, made)]
    return form("defn", name, *doc, *arities[: 1 + bool(bindings)])
