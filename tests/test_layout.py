"""Imports run one way, class names are unique, code reads no messages, and all is packaged."""

import ast
import graphlib
import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FILES = [path for top in ("stdlib", "interpreter", "repl") for path in (ROOT / top).rglob("*.py")]
INTERPRETER = """syntax runtime compiler expander graph staging llvm native posterior inference prediction
    continualize driver builtins session""".split()  # noqa: SIM905
LAYERS = [("stdlib",), *(("interpreter", name) for name in INTERPRETER), ("repl",)]


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return parts[:-1] if parts[-1] == "__init__" else parts


MODULES = {module_of(path): path for path in FILES}


@cache
def nodes_of(path):
    return [*ast.walk(ast.parse(path.read_text()))]


def imports_of(path):
    """The project's modules that a file imports, even inside a function."""
    package = path.relative_to(ROOT).parent.parts
    for node in nodes_of(path):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*package[: len(package) - node.level + 1], *(node.module or "").split("."))
            base = tuple(filter(None, base))
            for alias in node.names:
                yield (*base, alias.name) if (*base, alias.name) in MODULES else base


def layer_of(module):
    return next((n for n, layer in enumerate(LAYERS) if module[: len(layer)] == layer), -1)


def test_each_layer_imports_only_those_before_it():
    assert [module for module in MODULES if layer_of(module) < 0] == [("interpreter",)]
    upward = [
        (".".join(module), ".".join(imported))
        for module, path in MODULES.items()
        for imported in imports_of(path)
        if layer_of(imported) > layer_of(module)
    ]
    assert upward == []


def test_imports_have_no_cycles():
    graph = {module: set(imports_of(path)) - {module} for module, path in MODULES.items()}
    assert len([*graphlib.TopologicalSorter(graph).static_order()]) >= len(MODULES)


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {".".join(("lambeth", *path.relative_to(ROOT).parent.parts)) for path in FILES}
    assert sorted(listed) == sorted({"lambeth", *folders})


def test_no_class_name_is_used_twice():
    classes = (node for path in FILES for node in nodes_of(path) if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


MESSAGE = re.compile(
    r"\b(str|repr)\(\w*(error|exception|fault|warning|refusal)\w*\)"
    r"|\.(message|warnings|not_staged)\b|\['warnings'\]"
)
SEARCHES = {"startswith", "endswith", "find", "search", "match", "fullmatch", "findall"}
READ_PYTHONS_MESSAGES = {"stdlib/python_errors.py", "stdlib/core/exceptions.py"}
"""Only its words tell one of Python's own `TypeError`s from another."""


def searched_by(node):
    """The expressions whose text a node looks into."""
    match node:
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            return node.comparators
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant(str())]):
            return [node.left]
        case ast.Call(func=ast.Attribute(attr=method, value=owner)) if method in SEARCHES:
            return [owner, *node.args]
    return []


def lines_that_read_messages(nodes):
    """Where a function searches a message, or a variable that it has set to one."""
    for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
        inside = [*ast.walk(function)]
        if searched := [each for node in inside for each in searched_by(node)]:
            variables = {
                ast.unparse(node.targets[0])
                for node in inside
                if isinstance(node, ast.Assign) and MESSAGE.search(ast.unparse(node.value))
            }
            for each in searched:
                if MESSAGE.search(text := ast.unparse(each)) or text in variables:
                    yield each.lineno


def test_nothing_branches_on_the_text_of_a_message():
    found = [
        f"{name}:{line}"
        for path in FILES
        if (name := path.relative_to(ROOT).as_posix()) not in READ_PYTHONS_MESSAGES
        for line in lines_that_read_messages(nodes_of(path))
    ]
    assert found == []


@pytest.mark.parametrize(
    "body",
    [
        "return 'diverged' in str(health.warnings)",
        "return OVERFLOW.search(error.message)",
        "text = str(error).lower(); return text.startswith('no')",
        "return finding.message == 'stuck'",
    ],
)
def test_a_branch_on_a_message_is_seen(body):
    assert [*lines_that_read_messages(ast.parse(f"def f(): {body}").body)] == [1]


def test_no_test_module_imports_another():
    importing = re.compile(r"^\s*(from|import) test_", re.MULTILINE)
    assert [path for path in ROOT.glob("tests/**/*.py") if importing.search(path.read_text())] == []


def walks_plates(node):
    match node:
        case ast.Name(id="Plate") | ast.Attribute(attr="Plate" | "recurrences"):
            return True
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in ("statements", "stores_made")
    return False


def test_engines_read_factors_and_never_walk_plates():
    walkers = {
        module[:2] for module, path in MODULES.items() if any(map(walks_plates, nodes_of(path)))
    }
    assert walkers == {("interpreter", "graph"), ("interpreter", "staging")}
