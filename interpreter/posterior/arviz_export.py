"""A posterior as ArviZ's groups of labelled arrays."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...stdlib.errors import LambethError, LambethWarning, Unsupported, suggestion
from ...stdlib.values import Char, Keyword, Map, Symbol, Value, realize, show, vector_of
from ..syntax.core_tree import Fn, Observe
from .algorithm_output import Answer
from .diagnostics import Diagnostics
from .estimates import is_nil
from .exports import EqualDraws, ObservedVariable, Pointwise, import_optional, unused_name
from .result_parts import Array
from .sampled_parts import SampledPart, has_end, is_data, roots_of, stack_numbers

_NAMES = (Keyword, Symbol, Char)


def inference_data(
    fit: Any,
    prior: Any,
    dims: Mapping[str, Sequence[str]],
    coords: Mapping[str, Any],
    *,
    pointwise: bool,
) -> Any:
    """ArviZ's data for a `Posterior`, and for another that holds draws from its prior."""
    if prior is not None and getattr(prior, "algorithm", None) != "prior":
        raise LambethError("prior must be what infer gives with prior=True")
    export = _ArvizExport(dims, coords)
    if fit.algorithm == "prior":
        export.add_prior(fit, {})
        return export.data(fit.health)
    found = Pointwise(fit.answer if fit.answer.chains else Answer([fit.draws], exact=True), {})
    if pointwise and fit.replayer:
        try:
            found = fit.pointwise()
        except Unsupported as error:
            warnings.warn(f"no log likelihoods for ArviZ: {error}", LambethWarning, stacklevel=1)
    export.add_posterior(fit.health, *found)
    if prior is not None:
        export.add_prior(prior, found.variables)
    return export.data(fit.health)


class _ArvizExport:
    """Gathers the groups. `dims` names each variable's dimensions, and `coords` labels those."""

    def __init__(self, dims: Mapping[str, Sequence[str]], coords: Mapping[str, Any]) -> None:
        self.groups: dict[str, dict[str, Array]] = {}
        self.dims = {name: [*own] for name, own in dims.items()}
        self.coords = {name: [*labels] for name, labels in coords.items()}
        self.named = set(dims)

    def add_posterior(
        self, fitted: Diagnostics, answer: Answer, variables: Mapping[str, ObservedVariable]
    ) -> None:
        draws = EqualDraws(fitted, answer)
        groups, extras = self.groups, draws.health.draws.extras
        groups["posterior"] = self._variables(draws, self._roots(draws))
        groups["sample_stats"] = {name: draws.chains(each) for name, each in extras.items()}
        for name, each in variables.items():
            groups.setdefault("log_likelihood", {})[name] = draws.chains(each.log_likelihood)
            if each.predicted is not None:
                groups.setdefault("posterior_predictive", {})[name] = draws.chains(each.predicted)
            if each.observed is not None:
                groups.setdefault("observed_data", {})[name] = each.observed
            if each.labels is not None and name not in groups["posterior"]:
                self._label(name, 0, each.labels)

    def add_prior(self, prior: Any, variables: Mapping[str, ObservedVariable]) -> None:
        """What the prior drew for its observations is parted as a fit's `variables` are."""
        draws, labels = EqualDraws(prior.health, prior.answer), _observed_labels(prior.model)
        roots = self._roots(draws)
        predicts = self._variables(draws, roots[-1:]) if draws.health.draws.predicts else {}
        named = {name: predicts.pop(name) for name in sorted(labels & predicts.keys())}
        if (drawn := predicts.pop("observed", None)) is not None:
            alike = drawn.shape[2:3] == (sum(len(each.places) for each in variables.values()),)
            parted = {name: drawn[:, :, each.places] for name, each in variables.items() if alike}
            all_named = drawn.shape[2] == sum(each.shape[2] for each in named.values())
            self.groups["prior_predictive"] = parted or (
                named if all_named else {"observed": drawn} | named
            )
        results = roots[:-1] if draws.health.draws.predicts else roots
        self.groups["prior"] = predicts | self._variables(draws, results)

    @staticmethod
    def _roots(draws: EqualDraws) -> list[SampledPart]:
        roots = roots_of(draws.health.draws, draws.health.weights)
        return roots[len(roots) > 1 and is_nil(roots[0]) :]

    def _variables(self, draws: EqualDraws, roots: list[SampledPart]) -> dict[str, Array]:
        group: dict[str, Array] = {}
        for root in roots:
            for name, column, labels in self._arrays(root, len(draws.health.draws)):
                group[name := unused_name(name, ("chain", "draw", *group))] = draws.chains(column)
                for axis, own in enumerate(labels):
                    self._label(name, axis, own)
        return group

    def _arrays(
        self, part: SampledPart, size: int
    ) -> Iterator[tuple[str, Array, list[list[Value]]]]:
        """Each variable in a part, with the labels of its first dimensions."""
        if table := _labelled_array(part, size, forced=part.name in self.named):
            yield part.name, *table
        elif not part.numeric and part.is_vector and (whole := _stacked(part)) is not None:
            yield part.name, whole, []
        elif not part.numeric and part.children and all(issubclass(x, Map) for x in part.kinds):
            for child in part.children.values():
                yield from self._arrays(child, size)
        else:
            for block in part.blocks():
                yield from ((block.name + end, x, []) for end, x in _dense_arrays(block, size))

    def _label(self, name: str, axis: int, labels: Sequence[Value]) -> None:
        """A dimension with no name takes that of one with the same labels, if there is one."""
        texts = [each.text if type(each) in _NAMES else each for each in labels]
        dims = self.dims.setdefault(name, [])
        if len(dims) == axis:
            same = (dim for dim, own in self.coords.items() if own == texts and dim not in dims)
            dims.append(next(same, f"{name}_dim_{axis}"))
        self.coords.setdefault(dims[axis], texts)

    def data(self, fitted: Diagnostics) -> Any:
        arviz = import_optional("arviz")
        groups = {name: each for name, each in self.groups.items() if each or name == "posterior"}
        known = {name for group in groups.values() for name in group}
        for name in self.named - known:
            raise LambethError(f"dims names {name}, which is no variable{suggestion(name, known)}")
        labels = {"dims": self.dims, "coords": self.coords}
        old = arviz.__version__ < "1"
        data = arviz.from_dict(**groups, **labels) if old else arviz.from_dict(groups, **labels)
        if fitted.findings and groups.get("posterior"):
            data.posterior.attrs["findings"] = [each.kind.value for each in fitted.findings]
            data.posterior.attrs["warnings"] = fitted.warnings
        return data


def _observed_labels(model: Any) -> set[str]:
    """The ids that a model's observes have. A loaded posterior has no model."""
    functions = (model.query.closure.node, *model.reached()) if model else ()
    nodes = (node for each in functions if isinstance(each, Fn) for node in each.walk())
    return {node.site.label for node in nodes if isinstance(node, Observe) and node.site.label}


def _stacked(part: SampledPart) -> Array | None:
    """Nested vectors of numbers as one array. A graph gives a short vector's items separately."""
    if part.rows is not None:
        return None
    if part.numeric:
        return part.numbers.astype(int) if part.numbers.dtype == bool else part.numbers
    items = [*map(_stacked, part.children.values())] if part.is_vector else []
    shapes = {None if each is None else each.shape for each in items}
    is_regular = len(shapes) == 1 and None not in shapes and has_end(part.column[0])
    return np.stack([each for each in items if each is not None], axis=1) if is_regular else None


def _labelled_array(
    part: SampledPart, size: int, *, forced: bool
) -> tuple[Array, list[list[Value]]] | None:
    """A map from labels to numbers of one shape, or to such maps, as one array with its labels.

    Keywords name fields and the keys of the whole result name variables, unless `forced`.
    """
    if part.numeric or not part.children or not all(issubclass(x, Map) for x in part.kinds):
        return None
    keys = [*part.children]
    if not (forced or (part.path and all(type(key) in (str, int) for key in keys))):
        return None
    tables = [
        (next(_dense_arrays(each, size))[1], [])
        if each.numeric
        else _labelled_array(each, size, forced=forced)
        for each in part.children.values()
    ]
    found = [each for each in tables if each]
    if len(found) < len(tables) or any(
        (x.shape, own) != (found[0][0].shape, found[0][1]) for x, own in found
    ):
        return None
    return np.stack([array for array, _ in found], axis=1), [keys, *found[0][1]]


def _dense_arrays(part: SampledPart, size: int) -> Iterator[tuple[str, Array]]:
    """A part as arrays, with NaN where a draw lacks a number. What holds no numbers is text."""
    rows = np.arange(size) if part.rows is None else part.rows
    if part.numeric:
        numbers = part.numbers.astype(int) if part.numbers.dtype == bool else part.numbers
        yield "", numbers if part.rows is None else _scatter_rows(numbers, rows, size, np.nan)
    elif (padded := _padded_array(part.items)) is not None:
        yield "", _scatter_rows(padded, rows, size, np.nan)
    elif columns := _fields(part.items):
        for key, column in columns.items():
            inner = SampledPart((), column, part.weights, part.rows)
            yield from ((f".{key}{suffix}", each) for suffix, each in _dense_arrays(inner, size))
    elif not all(each is None or (callable(each) and not is_data(each)) for each in part.items):
        texts = [each.text if type(each) in _NAMES else each for each in part.items]
        texts = [each if type(each) is str else show(each, limit=10_000) for each in texts]
        yield "", _scatter_rows(np.array(texts), rows, size, "")


def _scatter_rows(column: Array, rows: Array, size: int, absent: Any) -> Array:
    filled = np.full((size, *column.shape[1:]), absent, np.result_type(column, np.array(absent)))
    filled[rows] = column
    return filled


def _padded_array(items: Sequence[Value]) -> Array | None:
    """Numbers, nil, and sequences of them with any lengths, as one array of floats."""
    rows = np.flatnonzero([each is not None for each in items])
    present = [each for each in items if each is not None]
    if not present:
        return None
    if not all(map(has_end, present)):
        numbers = stack_numbers(present)
        return None if numbers is None else _scatter_rows(numbers, rows, len(items), np.nan)
    sequences = [*map(realize, present)]
    width = max(map(len, sequences))
    cells = [cell for each in sequences for cell in (*each, *[None] * (width - len(each)))]
    if (flat := _padded_array(cells)) is None:
        return None
    return _scatter_rows(flat.reshape(len(rows), width, *flat.shape[1:]), rows, len(items), np.nan)


def _fields(items: Sequence[Value]) -> dict[str, list[Value]]:
    """Maps that are sometimes nil or in sequences, as a column for each keyword."""

    def maps(item: Value) -> list[Value]:
        return [m for each in realize(item) for m in maps(each)] if has_end(item) else [item]

    def field(item: Value, key: Value) -> Value:
        if has_end(item):
            return vector_of(field(each, key) for each in realize(item))
        return None if item is None else item.lookup(key)

    found = [each for item in items for each in maps(item) if each is not None]
    if not all(isinstance(each, Map) for each in found):
        return {}
    keys = dict.fromkeys(key for each in found for key, _ in each.items())
    if not all(type(key) is Keyword for key in keys):
        return {}
    return {key.text: [field(item, key) for item in items] for key in keys}
