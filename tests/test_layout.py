"""Imports run one way, and everything is packaged."""

import ast
import graphlib
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
FILES = [path for top in ("stdlib", "interpreter", "repl") for path in (ROOT / top).rglob("*.py")]
INTERPRETER = """syntax runtime compiler expander graph staging llvm posterior inference prediction
    continualize driver builtins session""".split()  # noqa: SIM905
LAYERS = [("stdlib",), *(("interpreter", name) for name in INTERPRETER), ("repl",)]


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return parts[:-1] if parts[-1] == "__init__" else parts


MODULES = {module_of(path): path for path in FILES}


def imports_of(path):
    """The project's modules that a file imports, even inside a function."""
    package = path.relative_to(ROOT).parent.parts
    for node in ast.walk(ast.parse(path.read_text())):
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
