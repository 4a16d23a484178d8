"""The generator that a query hands to a simulator: NumPy's, with its usual draws made from noise.

Whatever is not recorded is left to NumPy, and follows from the noise's seed. NumPy makes `choice`,
`permutation` and `multivariate_normal` from the methods here, so those are recorded too.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from math import prod
from typing import Any

import numpy as np
from numpy.random import Generator

from ...stdlib.noise.quantiles import METHODS, GeneratorMethod
from ...stdlib.noise.streams import MOST_DRAWS, NOISE, Floats, Noise, RecordedCall, seeded_bits
from ...stdlib.python_objects import RunCopies

_PLAIN = frozenset({float, int})
_SCALARS = frozenset({float, int, np.float64, np.int64})
_READ_AHEAD = 64


class SeededGenerator(Generator):
    """A generator that has stopped recording, and so is as quick as any other."""

    noise: Noise
    room: int
    """How many more draws it may record."""
    counts: dict[str, int]
    numbers: dict[str, list[float]]

    def spawn(self, n_children: int) -> list[Generator]:
        return [*map(Generator, self._bit_generator.spawn(n_children))]  # type: ignore[attr-defined]

    def __deepcopy__(self, memo: dict[int, Any]) -> Generator:
        """Copies of a particle must part, so each goes on with new noise, outside the trace."""
        if isinstance(memo, RunCopies) and (memo.run.forks or self.noise.has_forked):
            self.noise.has_forked = True
            return generator_of(NOISE.sample(memo.run.random))
        own = self._bit_generator  # type: ignore[attr-defined]
        bits = type(own)(copy(own.seed_seq))
        bits.state = own.state
        vars(twin := type(self)(bits)).update(vars(self), counts=self.counts.copy())
        self.noise.used = twin.counts
        return twin


class RecordingGenerator(SeededGenerator):
    def _stop_recording(self) -> None:
        self.room, self.__class__ = 0, SeededGenerator  # type: ignore[assignment]

    @property
    def bit_generator(self) -> Any:
        """A simulator may save and restore this state, which must then fix all that follows."""
        self._stop_recording()
        return self.bit_generator

    def shuffle(self, x: Any, axis: int = 0) -> None:
        is_plain = type(x) is list or (type(x) is np.ndarray and x.ndim and x.flags.writeable)
        if not (is_plain and axis == 0 and 1 < len(x) <= self.room):
            return Generator.shuffle(self, x, axis)
        order = self.random(len(x)).argsort()
        x[:] = [x[at] for at in order.tolist()] if type(x) is list else x[order]
        return None

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, *rest: Any, **more: Any
    ) -> Any:
        if not (replace or rest or more) and p is None and type(size) is int:
            items = np.arange(a) if type(a) is int and a <= self.room else np.asarray(a)
            if items.ndim and 0 < size <= len(items) <= self.room:
                return self.permutation(items)[:size]
        return Generator.choice(self, a, size, replace, p, *rest, **more)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        shape, chance = np.asarray(n), np.asarray(p)
        if not np.all((shape > 0) & (shape < 1e9) & (chance > 1e-6) & (chance < 1)):
            return Generator.negative_binomial(self, n, p, size)
        return self.poisson(self.gamma(n, (1 - chance) / chance, size), size)

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        shapes = np.asarray(alpha, float)
        if shapes.ndim != 1 or not (len(shapes) and shapes.min() > 0.1):  # Gammas may underflow.
            return Generator.dirichlet(self, alpha, size)
        parts = self.standard_gamma(shapes, (*_shape(size), len(shapes)))
        return parts / parts.sum(-1, keepdims=True)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        chances = np.asarray(pvals, float)
        is_plain = type(n) in (int, np.int64) and n >= 0 and chances.ndim == 1
        is_short = is_plain and 0 < chances.size * prod(_shape(size)) <= self.room
        if not (is_short and chances.min() >= 0 and abs(chances.sum() - 1) < 1e-12):
            return Generator.multinomial(self, n, pvals, size)
        counts = np.empty((*_shape(size), len(chances)), np.int64)
        tails = chances[::-1].cumsum()[::-1].tolist()
        for at, chance in enumerate(chances[:-1].tolist()):
            counts[..., at] = taken = self.binomial(n, chance and chance / tails[at], size)
            n = n - taken
        counts[..., -1] = n
        return counts


def generator_of(noise: Noise) -> Generator:
    generator = RecordingGenerator(seeded_bits(noise.seed))
    generator.noise, generator.room, generator.numbers = noise, MOST_DRAWS, {}
    generator.counts = noise.used = {}
    return generator


def _shape(size: Any) -> tuple[int, ...]:
    return () if size is None else np.broadcast_shapes(size)


def _read_ahead(generator: SeededGenerator, name: str, at: int) -> list[float]:
    """A stream as a list, from which one number at a time is far quicker to read."""
    wanted = max(4 * at, len(generator.noise.heads.get(name, ())) or _READ_AHEAD)
    generator.numbers[name] = generator.noise.stream(name, wanted).tolist()
    return generator.numbers[name]


def _next_numbers(generator: SeededGenerator, name: str, count: int) -> Floats:
    at = generator.counts.get(name, 0)
    generator.counts[name], generator.room = at + count, generator.room - count
    return generator.noise.stream(name, at + count)[at : at + count]


def _draw_array(
    generator: SeededGenerator, name: str, method: GeneratorMethod, size: Any, parameters: list[Any]
) -> Any:
    """The draws of a call with arrays or a size, or None if it is to be left to NumPy."""
    arrays = [each if type(each) in _PLAIN else np.asarray(each) for each in parameters]
    given = [each for each in arrays if type(each) is np.ndarray]
    try:
        shape = (size,) if type(size) is int and size >= 0 else _shape(size)
        whole = np.broadcast_shapes(shape, *(each.shape for each in given)) if given else shape
    except (TypeError, ValueError):
        return None
    if (count := prod(whole)) > generator.room:
        RecordingGenerator._stop_recording(generator)  # type: ignore[arg-type]
        return None
    if (size is not None and whole != shape) or any(each.dtype.kind not in "iuf" for each in given):
        return None
    arrays = [each.astype(float) if type(each) is np.ndarray else each for each in arrays]
    if (is_valid := method.valid(*arrays)) is not True and not np.all(is_valid):
        return None
    values = method.quantile(_next_numbers(generator, name, count).reshape(whole), *arrays)
    if size is None and not whole:
        return method.kind(values)
    return np.asarray(values, float if method.kind is float else np.int64)


def _recorded(name: str, method: GeneratorMethod) -> Callable[..., Any]:
    plain, (bind, valid, quantile, _, kind) = getattr(Generator, name), method

    def draw(self: RecordingGenerator, *given: Any, **named: Any) -> Any:
        if not self.room:  # A simulator may have kept the bound method.
            RecordingGenerator._stop_recording(self)
            return plain(self, *given, **named)
        try:
            size, *parameters = bind(*given, **named)
        except TypeError:
            return plain(self, *given, **named)
        is_plain = size is None and (not parameters or _PLAIN.issuperset(map(type, parameters)))
        if not is_plain and size is None and _SCALARS.issuperset(map(type, parameters)):
            is_plain, parameters = True, [*map(float, parameters)]
        if is_plain and valid(*parameters):
            counts, numbers = self.counts, self.numbers.get(name, ())
            counts[name] = (at := counts.get(name, 0)) + 1
            self.room -= 1
            z = numbers[at] if at < len(numbers) else _read_ahead(self, name, at)[at]
            value = kind(quantile(z, *parameters))
        elif is_plain or (value := _draw_array(self, name, method, size, parameters)) is None:
            return plain(self, *given, **named)
        if watch := self.noise.watch:
            first = self.counts[name] - (1 if is_plain else np.size(value))
            return watch(RecordedCall(name, first, parameters, value))
        return value

    draw.__name__, draw.__doc__ = name, plain.__doc__
    return draw


for _name, _method in METHODS.items():
    setattr(RecordingGenerator, _name, _recorded(_name, _method))
