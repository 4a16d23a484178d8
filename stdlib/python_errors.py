"""Python's complaints about compiled code or a primitive, in the language's terms."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .distributions.base import Distribution
from .errors import LambethError, arity_error
from .registry import NAMESPACES

_TYPE_NAMES = {
    "NoneType": "nil",
    "str": "a string",
    "bool": "a boolean",
    "int": "a number",
    "float": "a number",
    "Ratio": "a number",
    "function": "a function",
    "Char": "a character",
    **dict.fromkeys(("TextMap", "ColumnMap", "TextColumnMap"), "a map"),
    "ndarray": "a matrix",
    **dict.fromkeys(("Slice", "Stream", "Lazy", "Cons", "Empty"), "a sequence"),
    **{name: f"a {name.lower()}" for name in ("Vector", "Map", "Set", "List", "Keyword", "Symbol")},
}
_A_DISTRIBUTION = "a distribution"
_NOT_A_NUMBER = re.compile("operand type|not supported between|must be real number|concatenate")
_CALLEE = re.compile(r"\(\s*([^\s()\[\]{}]+)")


class NotAFunction(LambethError):
    """Something was called as if it were a function."""

    def name_the_cause(self) -> None:
        """Say so if the name that is called hides a built-in function."""
        assert self.position
        callee = _CALLEE.match(self.position.source_line, self.position.column - 1)
        name = callee[1] if callee else ""
        known = (names[name] for names in [*NAMESPACES.values()] if name in names)
        if hidden := next(
            (each for each in known if callable(each.value) and not each.calls), None
        ):
            self.message += (
                f"; your own {name} hides the built-in one, so rename it, "
                f"or write {hidden.namespace}/{name}"
            )


def translate_error(error: Exception) -> LambethError:
    text = str(error)
    if isinstance(error, RecursionError):
        return LambethError("forms, data or lazy sequences nest too deeply here")
    if isinstance(error, ZeroDivisionError):
        return LambethError("division by zero")
    if isinstance(error, MemoryError):
        return LambethError("out of memory")
    if isinstance(error, AttributeError) and type(error.obj).__name__ == "Var":
        return LambethError(f"{error.obj!r} is declared but has no value yet")
    if isinstance(error, OSError) and error.filename:
        return LambethError(f"{error.filename}: {error.strerror}")
    if isinstance(error, TypeError) and (fault := type_fault(text)):
        return fault
    return LambethError(f"{type(error).__name__}: {text}")


def type_fault(text: str) -> LambethError | None:
    """The fault that the text of a TypeError stands for, if it is a known one."""
    # A distribution's constructor counts itself among its arguments.
    hidden = ".__init__()" in text
    if match := re.match(r"(\w+)\.__call__\(\) (takes|missing)", text):
        kind = _TYPE_NAMES.get(match[1], "this")
        return NotAFunction(f"{kind} cannot be called with this number of arguments")
    text = re.sub(r"^.*<locals>\.|(#|\.__init__)(?=\(\))", "", text)
    if match := re.match(r"(.+)\(\) takes (?:from (\d+) to )?(\d+) positional .* (\d+) w", text):
        accepted = " to ".join(str(int(n) - hidden) for n in match.group(2, 3) if n)
        return arity_error(match[1], int(match[4]) - hidden, accepted)
    if match := re.match(r"(.+)\(\) missing (\d+) required positional arguments?: (.*)", text):
        names = re.sub(r"#\d+|'", "", match[3])
        plural = "s" * (match[2] != "1")
        return LambethError(f"{match[1]} needs {match[2]} more argument{plural}: {names}")
    nouns = _TYPE_NAMES | dict.fromkeys(_class_names(Distribution), _A_DISTRIBUTION)
    kinds = [
        nouns.get(name, f"a {name}") for name in re.findall(r"""['"](?:numpy\.)?(\w+)['"]""", text)
    ]
    if text.endswith("object is not callable"):
        return NotAFunction(f"{kinds[0]} cannot be called as a function")
    if _NOT_A_NUMBER.search(text):
        last_word = nouns.get(text.rpartition(" ")[2], "something else")
        wrong = next((kind for kind in kinds if kind != "a number"), last_word)
        hint = "; draw from it with (sample ...)" * (wrong == _A_DISTRIBUTION)
        return LambethError(f"expected a number, but got {wrong}{hint}")
    return None


def _class_names(kind: type[object]) -> Iterator[str]:
    yield kind.__name__
    for each in kind.__subclasses__():
        yield from _class_names(each)
