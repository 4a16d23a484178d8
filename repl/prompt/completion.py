"""Completing names, keywords, algorithms, options and file names; and the signature of a call."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.builtins.help import docstring, keyword_of, public_names, signatures
from ...interpreter.expander.builtin_names import GIVEN, MODULES
from ...stdlib.values import Keyword, Map, Symbol, show, split_name
from .form_spans import Span, outline

_WORD = re.compile(r"""[^\s()\[\]{}"';@^`~,]*""")
_INFERRING = ("posterior", "doquery", "conditional")


class LispCompleter(Completer):
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.keywords: set[str] = set()
        """Those of earlier inputs."""

    def remember(self, text: str) -> None:
        self.keywords |= _words(outline(text), Keyword)

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        before = document.text_before_cursor
        *_, inner = [None, *outline(before).unclosed()]
        if inner and inner.is_string:
            path = Document(inner.text.partition('"')[2])
            return PathCompleter(expanduser=True).get_completions(path, event)
        word = _WORD.match(before[::-1])[0][::-1]  # type: ignore[index]
        earlier = outline(before.removesuffix(word))
        if word.startswith(":"):
            keywords = self._keywords(earlier).items()
            return (Completion(k, -len(word), None, m) for k, m in keywords if k.startswith(word))
        names = sorted(name for name in self._names(word, earlier) if name.startswith(word))
        return (
            Completion(name, -len(word), display_meta=partial(self._signature, name))
            for name in (names if word else ())
        )

    def _names(self, word: str, earlier: Span) -> set[str]:
        namespace = self.evaluator.namespace
        qualifier, slash, _ = word.partition("/")
        if slash and (other := namespace.qualified(qualifier)):
            return {f"{qualifier}/{name}" for name in public_names(other)}
        qualifiers = {*namespace.aliases, *(MODULES if "." in word else ())}
        return namespace.visible() | qualifiers | _words(earlier, Symbol)

    def _signature(self, name: str) -> str:
        var = self.evaluator.namespace.resolve(name)
        return " ".join(signatures(var)) if var else ""

    def _keywords(self, earlier: Span) -> dict[str, str]:
        """The keywords to offer, each with a note. The enclosing call's own options come first."""
        *_, call = [earlier, *earlier.unclosed()]
        if split_name(call.head)[1] in _INFERRING:
            return dict(_inference_keywords(call))
        var = self.evaluator.namespace.resolve(call.head) if call.head else None
        options = re.findall(r"`(:[\w?-]+)", var.doc) if var else []
        others = sorted({*self.keywords, *_words(earlier, Keyword), *self._keys()} - {*options})
        return dict.fromkeys(options, "option") | dict.fromkeys(others, "")

    def _keys(self) -> Iterator[str]:
        """The keyword keys of the defined maps, such as a table's columns."""
        for namespace in (self.evaluator.namespace, self.evaluator.namespaces.create(GIVEN)):
            for var in namespace.vars.values():
                if var.bound and isinstance(var.value, Map):
                    yield from (show(key) for key, _ in var.value.items() if type(key) is Keyword)

    def hint(self, before: str) -> StyleAndTextTuples:
        """How to call the function that the cursor is in, and what it does."""
        for call in reversed(outline(before).unclosed()):
            var = self.evaluator.namespace.resolve(call.head) if call.head else None
            if var and (usage := " ".join(signatures(var))):
                summary = " ".join(docstring(var).partition("\n\n")[0].split())
                summary = summary.removeprefix(f"`{usage}`").replace("`", "").lstrip(" ,.")
                return [("class:signature", usage), ("class:summary", f"  {summary}")]
        return []


def _words(root: Span, kind: type) -> set[str]:
    return {span.text for span in root.walk() if type(span.value) is kind and not span.children}


def _inference_keywords(call: Span) -> Iterator[tuple[str, str]]:
    from ...interpreter.driver.algorithms import ALGORITHMS, all_options
    from ...interpreter.driver.request import Request

    words = [item.text for item in call.items]
    place = (split_name(call.head)[1], len(words))
    if words[-1] == ":algorithm" or place in (("doquery", 1), ("conditional", 2)):
        yield from ((f":{name}", "algorithm") for name in sorted([*ALGORITHMS, "auto"]))
    elif words[-1] == ":engine":
        yield from ((":graph", "engine"), (":trace", "engine"))
    else:
        for algorithm in (word[1:] for word in words if word[1:] in ALGORITHMS):
            for name, default in all_options(algorithm).items():
                yield keyword_of(name), f"of {algorithm}, by default {show(default)}"
        names = {*Request.__dataclass_fields__, "seed"} - {"options", "executor"}
        yield from ((keyword_of(name), "option") for name in sorted(names))
