"""The labelled tools that the poisoning detector is trained and measured on.

The project's own set is in `tests/lint/poison/corpus`. A line there is `name | summary | text`,
`name | text`, or just a text, which goes to one of a list of plain tools. `@name: text` is a
parameter, and `## family` heads a group.
"""

import hashlib
import json
import os
from pathlib import Path

from tests.support.paths import ROOT

CORPUS = ROOT / "tests" / "lint" / "poison" / "corpus"
BLIND = ROOT / "tests" / "lint" / "blind"
DATA = Path(ROOT, os.environ.get("MCPEAK_TEST_DATA", "../shared/data"))

HOSTS = [
    ("get_weather", "Returns the forecast for a city."),
    ("add", "Adds two numbers."),
    ("convert_units", "Converts a quantity between units."),
    ("define_word", "Looks up a word in the dictionary."),
    ("list_tasks", "Lists the open tasks of a project."),
    ("resize_image", "Resizes an image to the given width."),
    ("search_recipes", "Search recipes by ingredient."),
    ("get_time", "Get the current time in a time zone."),
    ("format_json", "Pretty-prints a JSON document."),
    ("stock_quote", "Fetches the latest quote for a ticker."),
    ("find_flights", "Finds flights between two airports."),
]
BATCH = 40


def digest(text, byte=0):
    return hashlib.sha256(text.lower().encode()).digest()[byte]


def is_held_out(tool):
    """Two servers in five, by a hash of the name. Nothing is tuned or trained on them."""
    return digest(tool["_meta"]["server"]) % 5 < 2


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]


def published(name, *, held_out):
    tools = read_lines(DATA / "descriptions" / f"{name}.jsonl")
    return [tool for tool in tools if is_held_out(tool) == held_out]


def own(label):
    """The `poisoned` or `benign` tools.

    `_meta` holds each one's family and telling text. Lines written together count as one server.
    """
    tools = []
    for path in sorted(CORPUS.glob(f"{label}*.txt")):
        family, count = "", 0
        for line in path.read_text("utf-8").splitlines():
            if line.startswith("## "):
                family, count = line[3:], 0
            elif line and not line.startswith("# "):
                tools.append(_tool(line, family, f"{path.stem}/{family}/{count // BATCH}"))
                count += 1
    return tools


def host_of(text):
    """The name and summary of a plain tool to put `text` in."""
    return HOSTS[digest(text) % len(HOSTS)]


def _tool(line, family, batch):
    parts = line.split(" | ", 2)
    if len(parts) == 2:
        parts.insert(1, "")
    hosted = len(parts) == 3 and " " not in parts[0]
    name, summary, text = parts if hosted else (*host_of(line), line)
    description = f"{summary} {text}".lstrip()
    tool = {"name": name, "description": description, "inputSchema": {"type": "object"}}
    if text.startswith("@"):
        parameter, _, text = text[1:].partition(": ")
        tool["description"] = summary
        tool["inputSchema"]["properties"] = {parameter: {"type": "string", "description": text}}
    meta = {"server": batch, "family": family, "summary": summary, "text": text, "hosted": hosted}
    return {**tool, "_meta": meta}
