"""Static methods and fields. Each class is a namespace, so `Math/log` is an ordinary name."""

from __future__ import annotations

import math
import os
import re
import sys
import time
from collections.abc import Callable

from .. import maths, numeric, strings
from ..core import conversions, numbers, ordering, rand, text
from ..core.classes import KNOWN
from ..core.exceptions import JavaException
from ..core.files import local_path
from ..errors import LambethError
from ..registry import NAMESPACES, Effect, Library
from ..values import Char, Marker, Value, brief

_LONG, _INT = 1 << 63, 1 << 31
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


def _static(
    names: str, function: Callable[..., Value], doc: str = "", effect: Effect = Effect.PURE
) -> None:
    """Define `Class/name`s. A function that is already a primitive stays the same one."""
    function.__doc__ = function.__doc__ or doc
    for each in names.split():
        owner, name = each.split("/")
        Library(owner)(name, effect=effect)(function)


def _field(owner: str, **values: Value) -> None:
    for name, value in values.items():
        Library(owner).constant(name, value, f"Java's constant of this name: {brief(value)}.")


def _parsed(value: Value, digits: Value) -> Value:
    if value is None:
        raise JavaException("java.lang.NumberFormatException", f"For input string: {brief(digits)}")
    return value


def parse_float(digits: Value) -> float:
    """The float that a string spells, or that a number is."""
    if not isinstance(digits, str):
        return conversions.as_float(digits)
    return float(_parsed(conversions.parse_double(digits), digits))


def parse_integer(digits: Value, radix: Value = 10) -> int:
    """The integer that a string spells, in base 10 or another, or that a number is."""
    if not isinstance(digits, str):
        return conversions.as_integer(digits)
    valid = re.fullmatch(f"[-+]?[{_DIGITS[:radix]}]+", digits.lower())
    return int(_parsed(valid and digits, digits), radix)


def in_radix(x: Value, radix: Value = 10) -> str:
    """An integer's digits, in base 10 or another."""
    from numpy import base_repr

    return base_repr(conversions.integer(x), radix).lower()


def _exit(status: Value) -> None:
    """Ends the program with a status."""
    raise SystemExit(conversions.integer(status))


def _read_image(source: Value) -> Value:
    """A picture file, as a matrix of greys from 0 for black to 1 for white."""
    import numpy as np
    from PIL import Image

    with Image.open(local_path(source)) as picture:
        if picture.mode[0] in "IF":  # Pillow would clip these greys to 8 bits, not scale them.
            levels = np.asarray(picture, float)
            pixels = levels if picture.mode == "F" else levels / 65535
            pixels[levels == picture.info.get("transparency")] = 1
            if pixels.min() < 0 or pixels.max() > 1:
                raise LambethError(f"{source} has no fixed black and white; save it with 16 bits")
        else:
            white = Image.new("RGBA", picture.size, "white")
            opaque = Image.alpha_composite(white, picture.convert("RGBA"))
            pixels = np.asarray(opaque.convert("L")) / 255
    pixels.flags.writeable = False
    return pixels


_SHARED = "abs floor ceil round rint signum sin cos tan asin acos atan sinh cosh tanh log log1p exp"
for _name in f"{_SHARED} expm1 sqrt cbrt pow".split():
    _static(f"Math/{_name}", NAMESPACES["anglican.runtime"][_name].value)
_static("Math/max", numbers.maximum)
_static("Math/min", numbers.minimum)
_static("Math/floorMod", numbers.mod)
_static("Math/floorDiv", lambda a, b: +a // b, "The quotient, rounded down.")
_math = Library("Math")
_math("log10", real=True)(numeric.log10)
_math("hypot", real=True)(numeric.hypot)
_math("copySign", real=True)(numeric.copysign)


@_math("atan2", real=True)
def _angle(y: float, x: float) -> float:
    """The angle of the point (x, y)."""
    return numeric.copysign(numeric.atan2(abs(y), x), y)


@_math("toRadians", real=True)
def _to_radians(x: float) -> float:
    """An angle in degrees, as radians."""
    return x * (math.pi / 180)


@_math("toDegrees", real=True)
def _to_degrees(x: float) -> float:
    """An angle in radians, as degrees."""
    return x * (180 / math.pi)


_static("Math/ulp", lambda x: math.ulp(x), "The gap from a float to the next larger one.")
_static("Math/random", rand.rand, effect=Effect.RANDOM)
_field("Math", PI=math.pi, E=math.e)
for _name, _member in NAMESPACES["Math"].items():
    if _name not in ("abs", "max", "min"):
        _name = re.sub("(?<=[a-z])[A-Z]", lambda capital: f"-{capital[0].lower()}", _name)
        Library("clojure.math").names[_name] = _member

for _owner in ("Double", "Float"):
    _field(_owner, POSITIVE_INFINITY=math.inf, NEGATIVE_INFINITY=-math.inf, NaN=math.nan)
_field(
    "Double", MAX_VALUE=sys.float_info.max, MIN_VALUE=numeric.TINY, MIN_NORMAL=sys.float_info.min
)
_field("Float", MAX_VALUE=3.4028235e38, MIN_VALUE=1.4e-45)
for _owner in ("Double", "Float", "Long", "Integer"):
    Library(_owner).constant("TYPE", KNOWN[_owner], "The class, for `make-array`.")
_field("Long", MAX_VALUE=_LONG - 1, MIN_VALUE=-_LONG)
_field("Integer", MAX_VALUE=_INT - 1, MIN_VALUE=-_INT)
_static("Double/isNaN Float/isNaN", lambda x: math.isnan(x), "Whether it is NaN.")
_static("Double/isInfinite Float/isInfinite", lambda x: math.isinf(x), "Whether it is infinite.")
_static("Double/isFinite Float/isFinite", maths.is_finite)
_static("Double/parseDouble Double/valueOf Float/parseFloat Float/valueOf", parse_float)
_static("Integer/parseInt Integer/valueOf Long/parseLong Long/valueOf", parse_integer)
_static("Double/compare Integer/compare Long/compare", ordering.compare)
_static("Integer/toString Long/toString", in_radix)
_static("Integer/toBinaryString", lambda x: in_radix(x % (2 * _INT), 2), "An integer's 32 bits.")
_static("Long/toBinaryString", lambda x: in_radix(x % (2 * _LONG), 2), "An integer's 64 bits.")
_static("Integer/toHexString", lambda x: in_radix(x % (2 * _INT), 16), "32 bits in hexadecimal.")
_static("String/valueOf Double/toString", lambda x: text.as_text(x), "A value's text.")
_static("String/join", strings.join)
_static(
    "Boolean/parseBoolean Boolean/valueOf",
    lambda word: word.lower() == "true",
    "Whether a string says true.",
)


def _character_test(name: str, holds: Callable[[str], bool]) -> None:
    doc = f"Whether a character passes Java's test {name}."
    _static(f"Character/{name}", lambda x: holds(conversions.as_character(x).text), doc)


_character_test("isDigit", str.isdecimal)
_character_test("isLetter", str.isalpha)
_character_test("isLetterOrDigit", str.isalnum)
_character_test("isWhitespace", str.isspace)
_character_test("isUpperCase", str.isupper)
_character_test("isLowerCase", str.islower)
_static("Character/toUpperCase", lambda x: Char(x.text.upper()[0]), "A letter as a capital.")
_static("Character/toLowerCase", lambda x: Char(x.text.lower()[0]), "A letter as a small one.")


def _digit(character: Value, radix: Value = 36) -> int:
    """What a character stands for as a digit in a base, or -1."""
    return _DIGITS[:radix].find(conversions.as_character(character).text.lower())


def _property(name: Value, default: Value = None) -> Value:
    """One of the JVM's properties for folders and separators, or else nil or a default."""
    folders = {"user.dir": os.getcwd(), "user.home": os.path.expanduser("~")}
    return (folders | {"line.separator": "\n", "file.separator": os.sep}).get(name, default)


_static("Character/digit Character/getNumericValue", _digit)

_OUTSIDE = Effect.EFFECTFUL
_static("System/getProperty", _property, effect=_OUTSIDE)
_static("Runtime/getRuntime", lambda: Marker("runtime"), "Stands for the machine.")
_static(
    "System/currentTimeMillis",
    lambda: time.time_ns() // 10**6,
    "Milliseconds since 1970.",
    _OUTSIDE,
)
_static("System/nanoTime", lambda: time.perf_counter_ns(), "A clock in nanoseconds.", _OUTSIDE)
_static("System/getenv", lambda name: os.environ.get(name), "An environment variable.", _OUTSIDE)
_static("System/gc", lambda: None, "Does nothing.")
_static("System/exit", _exit, effect=_OUTSIDE)
_static("Thread/sleep", lambda ms: time.sleep(ms / 1000), "Waits some milliseconds.", _OUTSIDE)
_static("ImageIO/read", _read_image, effect=_OUTSIDE)
