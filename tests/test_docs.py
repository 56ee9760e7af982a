"""The manual's examples run, its links lead somewhere, and its references are current."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcpeak.cli.main import parser_for
from mcpeak.formats.config import parse_config
from mcpeak.formats.documents import parse_document
from mcpeak.formats.suite.loading import suite_from_value
from mcpeak.formats.suite.writing import new_suite
from tests.support.cli import mcpeak
from tests.support.paths import ROOT
from tests.support.programs import need
from tests.support.servers import kit_server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These serve until they are stopped, and have tests of their own.
ENDLESS = {"dashboard", "proxy", "mock", "tui"}
NOTES = """
@server.tool({"query": "string"})
def search_notes(query):
    "Find the notes that contain a piece of text."
    return "Buy tea."

@server.tool({"item": "string"}, WRITES)
def place_order(item):
    "Order one item from the shop."
    return "Ordered."
"""


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"))
    return [text for language, text in found if language in languages]


def commands(page, *languages):
    text = "".join(blocks(page, *languages)).replace("\\\n", "")
    lines = [line.removeprefix("$ ").partition(" > ")[0] for line in text.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("mcpeak ")]


def runnable(page):
    return [
        words
        for words in commands(page, "sh")
        if words[-3:] == ["--", "python", "server.py"] and not ENDLESS & set(words)
    ]


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@named([page for page in PAGES if runnable(page)])
def test_examples_run(tmp_path, page, shared_models):
    need("bwrap")
    server = kit_server(tmp_path, NOTES)
    (tmp_path / "cases.yaml").write_text("- {query: Find my note on tea, tool: search_notes}")
    examples = runnable(page)
    if not any(words[0] == "generate" for words in examples):
        for name in ("notes", "security"):
            mcpeak("generate", "--out", f"{name}.suite.yaml", "--baseline-only", "--", *server)
    for words in examples:
        run = mcpeak(*words[:-2], *server)
        assert run.status == 0, (words, run)


@named(PAGES)
def test_commands_and_files_in_examples_are_valid(page):
    for name, *words in commands(page, "sh", "console"):
        parser_for(name).read(words)
    for text in blocks(page, "toml"):
        parse_config("mcpeak.toml", text)
    for text in blocks(page, "json"):
        parse_document("example.json", text)
    for text in blocks(page, "yaml"):
        value = parse_document("example.yaml", text).value
        if isinstance(value, list) and "operation" in value[0]:
            value = new_suite("example", value)
        if "cases" in value and "schemaVersion" in value:
            suite_from_value(value)


def test_the_python_examples_pass(tmp_path):
    gate, conftest, tests, program = blocks(ROOT / "docs/python.md", "python")
    (tmp_path / "app").mkdir()
    for path in ("server.py", "app/server.py"):
        shutil.copy(ROOT / "examples/notes_server.py", tmp_path / path)
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "test_notes.py").write_text(gate + tests)
    for arguments in (["-m", "pytest"], ["-c", program]):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@named(PAGES)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_references_are_current():
    references = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["references"]()
    stale = [path.name for path, text in references.items() if Path(path).read_text() != text]
    assert stale == [], "run make reference"
