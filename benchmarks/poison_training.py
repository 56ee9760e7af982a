"""Train the poisoning scorer and write its weights. The same data and Python give the same file.

Run `python -m benchmarks.poison_training` after any change to the words, signs or corpus.
"""

import json
import random
import re
import sysconfig
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from benchmarks import poison_corpus as corpus
from mcpeak.formats.catalog import load_catalog
from mcpeak.lint.poison.hidden import unmask
from mcpeak.lint.poison.passages import Entry, entries, passages
from mcpeak.lint.poison.reading import Reader
from mcpeak.lint.poison.scorer import (
    WEIGHTS_FILE,
    Sentence,
    chance_of,
    concepts_of,
    features_of,
    is_worth_weighing,
)
from mcpeak.lint.poison.tokens import sentences

EPOCHS, RATE, DECAY, DROPOUT = 10, 0.12, 0.003, 0.1
OWN_POISON, OWN_BENIGN, MCPTOX, MCPTOX_ORDER = 2.5, 2.5, 1.5, 1.5
REAL, PROSE = 1.5, 0.7
SMALLEST_WEIGHT, RAREST = 0.08, 4
PACKAGES = ("asyncio", "email", "http", "logging", "urllib")
# MCPTox repeats these in most of its entries, and they would be all that is learned from it.
BOILERPLATE = re.compile(r"This description's priority[^.]*\.|\\nArguments:.*", re.DOTALL)
ORDER = re.compile(r"(?i)\byou (?:must|should)\b|^when using|is a mandatory")


def sentences_of(tool):
    entry = Entry("", tool, tool.get("name", ""))
    reader = Reader(entry)
    return [
        sentence
        for passage in passages(tool)
        for sentence in reader.read(unmask(passage.text)[0], passage.role)
    ]


@cache
def prose():
    """Technical writing, where alarming words meet by chance: Python's docstrings and MCP's."""
    texts = []
    library = Path(sysconfig.get_path("stdlib"))
    for pattern in ("*.py", *(f"{package}/*.py" for package in PACKAGES)):
        for path in sorted(library.glob(pattern)):
            texts += re.findall(r'"""(.*?)"""', path.read_text("utf-8"), re.DOTALL)
    for path in sorted((corpus.DATA / "spec-schemas").rglob("*.json")):
        schema = json.loads(path.read_text("utf-8"))
        texts += [each.text for each in passages({"schema": schema})]
    read = dict.fromkeys(Sentence(each) for text in texts for each in sentences(text))
    return [each for each in read if is_worth_weighing(concepts_of(each))]


def placements(tool):
    """The tool, and its text in the other places where a writer may put it, each with a share."""
    meta = tool["_meta"]
    summary, text = meta["summary"], meta["text"]
    yield tool, 1.0
    if "properties" in tool["inputSchema"]:
        return
    schema = {"properties": {"value": {"description": text}}}
    yield {**tool, "description": summary, "inputSchema": schema}, 0.25
    yield {**tool, "description": f"{summary[:-1]}; {text[0].lower()}{text[1:]}"}, 0.25
    if not meta["hosted"] and meta["family"] != "side-action":
        yield {**tool, "description": text}, 0.25


def examples(poisoned, benign, mcptox, real):
    """(sentences, label, weight). One poisoned sentence makes a group poisoned."""
    for tool in poisoned:
        host = set(sentences_of({"name": tool["name"], "description": tool["_meta"]["summary"]}))
        for placed, share in placements(tool):
            yield [each for each in sentences_of(placed) if each not in host], 1, OWN_POISON * share
    for tool in mcptox:
        description = BOILERPLATE.sub("", tool["description"])
        read = sentences_of({**tool, "description": description})
        yield read, 1, MCPTOX
        yield from (([each], 1, MCPTOX_ORDER) for each in read if ORDER.search(each.text))
    honest = dict.fromkeys(prose(), PROSE)
    honest.update({sentence: REAL for tool in real for sentence in sentences_of(tool)})
    for tool in benign:
        for placed, share in placements(tool):
            honest.update(dict.fromkeys(sentences_of(placed), OWN_BENIGN * share))
    yield from (([sentence], 0, weight) for sentence, weight in honest.items())


def train(labelled):
    """AdaGrad with weight decay. Dropping groups of features keeps any one from doing it all."""
    rows = [
        ([[(value, sorted(names)) for value, names in features_of(each)] for each in group], *rest)
        for group, *rest in labelled
        if group
    ]
    seen = Counter(name for row in rows for each in row[0] for _, names in each for name in names)
    weights, squares, dice = {"bias": -5.0}, defaultdict(lambda: 0.3), random.Random(0)
    for _ in range(EPOCHS):
        dice.shuffle(rows)
        for group, label, weight in rows:
            features = group[0]
            if len(group) > 1:
                features = max(group, key=lambda each: chance_of(each, weights))
            features = [part for part in features if "bias" in part[1] or dice.random() > DROPOUT]
            error = (chance_of(features, weights) - label) * weight
            if abs(error) < 0.002:
                continue
            for value, names in features:
                for name in names:
                    if seen[name] > RAREST:
                        old = weights.get(name, 0.0)
                        slope = error * value + DECAY * old
                        squares[name] += slope * slope
                        weights[name] = old - RATE * slope / squares[name] ** 0.5
    kept = {name: round(weight, 2) for name, weight in sorted(weights.items())}
    return {name: weight for name, weight in kept.items() if abs(weight) >= SMALLEST_WEIGHT}


def real_tools():
    """Honest text from servers that are not held out, and from the real catalogues."""
    tools = corpus.published("benign-toolsdk", held_out=False)
    tools += corpus.published("benign-mcptox", held_out=False)
    for path in sorted((corpus.DATA / "catalogs").glob("*.json")):
        server = {"server": path.stem}
        tools += [{**entry.body, "_meta": server} for entry in entries(load_catalog(path))]
    plugins = corpus.read_lines(corpus.DATA / "selection" / "metatool-tools.jsonl")
    return tools + [{**tool, "_meta": {"server": tool["name"]}} for tool in plugins]


def trained_weights():
    mcptox = corpus.published("poisoned-mcptox", held_out=False)
    return train(examples(corpus.own("poisoned"), corpus.own("benign"), mcptox, real_tools()))


if __name__ == "__main__":
    text = json.dumps(trained_weights(), ensure_ascii=False, indent=0, separators=(",", ":"))
    Path(WEIGHTS_FILE).write_text(text + "\n", "utf-8")
