"""The library reference, from the docstrings: `python -m lambeth.repl.reference`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..interpreter.builtins.help import builtin_namespaces, docstring, public_vars, signatures
from ..interpreter.expander.builtin_names import REFERRED
from ..interpreter.syntax.vars import Var

_INTRODUCTION = """\
# Library reference

Every built-in name, as `(doc name)` gives it. In a signature, `x?` is optional and `& xs` is any
number more. `python -m lambeth.repl.reference > docs/library.md` writes this page.
"""


def page() -> str:
    sections = {each.name: list(public_vars(each)) for each in builtin_namespaces()}
    names = sorted(filter(sections.get, sections), key=lambda name: name not in REFERRED)
    lines = [_INTRODUCTION, "| Namespace | Names | Needs `require` |", "|---|---|---|"]
    for name in names:
        link, needs = (
            f"[{name}](#{name.replace('.', '').lower()})",
            "no" if name in REFERRED else "yes",
        )
        lines.append(f"| {link} | {len(sections[name])} | {needs} |")
    for name in names:
        lines += f"\n## {name}\n", *_entries(sections[name])
    return "\n".join(lines) + "\n"


def _entries(definitions: list[Var]) -> Iterator[str]:
    for var in definitions:
        usages, text = signatures(var) or [var.name], " ".join(docstring(var).split())
        # Outside code, these would be read as markup.
        text = re.sub(r"(`+).*?\1|[*<_\[]", lambda match: "\\" * (not match[1]) + match[0], text)
        heading = "" if text.startswith(f"`{usages[0]}`") else f"`{'` `'.join(usages)}`: "
        yield f"- {heading}{text}"


if __name__ == "__main__":
    print(page(), end="")
