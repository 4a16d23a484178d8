"""Every snippet in the README and the manual runs, and every link leads somewhere."""

import contextlib
import io
import re
import shlex
import shutil
from pathlib import Path

import pytest

import lambeth
from lambeth.repl.cli import main
from lambeth.stdlib.errors import Document
from lambeth.stdlib.values import show

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: +(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if len(words) > 1 and words[0] == "lambeth":
            with contextlib.redirect_stdout(io.StringIO()):
                assert main(words[1:]) == 0, line


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    """A block marked with a file's name, as in ```csv data.csv, is first saved under it."""
    shutil.copytree(ROOT / "programs", tmp_path / "programs")
    monkeypatch.chdir(tmp_path)
    evaluator, scope = lambeth.Interpreter(seed=1).evaluator, {"__name__": "snippet"}
    for language, file, text in BLOCK.findall(page.read_text()):
        if file:
            Path(file).write_text(text)
        elif language == "clojure":
            with evaluator.active():
                for form, position in evaluator.read(Document(page.name, text)):
                    assert show(evaluator.evaluate(form, position), limit=20)
        elif language == "python":
            exec(compile(text, page.name, "exec"), scope)
        elif language == "sh":
            run_commands(text)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
