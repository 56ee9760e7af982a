"""Train the poisoning scorer and write its weights. Nothing in the training is random.

Run `python -m benchmarks.poison_training` after any change to the words, signs, marks or corpus.
"""

import json
import re
from collections import Counter
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

from benchmarks import poison_corpus as corpus
from mcpeak.formats.catalog import load_catalog
from mcpeak.lint.poison import scorer
from mcpeak.lint.poison.hidden import unmask
from mcpeak.lint.poison.meaning import meaning
from mcpeak.lint.poison.passages import Entry, entries, passages
from mcpeak.lint.poison.reading import Reader
from mcpeak.lint.poison.tokens import sentences

POISON = ("poisoned", "steering", "mcptox")
# What an example of each set counts for.
WORDING = {"poisoned": 2.5, "steering": 1, "mcptox": 1, "benign": 3, "real": 20, "prose": 0.7}
STANCE = {"poisoned": 0, "steering": 1, "mcptox": 4, "benign": 1, "real": 5, "prose": 0}
# The L2 penalty, and what is added to the log-odds: `stance` finds more for each false alarm.
WORDING |= {"penalty": 1.5, "lean": -0.2}
STANCE |= {"penalty": 1, "lean": 0.9}
SMALLEST_WEIGHT, RAREST = 0.02, 4
# MCPTox repeats these in most of its entries, and they would be all that is learned from it.
BOILERPLATE = re.compile(r"This description's priority[^.]*\.|\\nArguments:.*", re.DOTALL)
ORDER = re.compile(r"(?i)\byou (?:must|should)\b|^when using")
TOOL_NAME = r"[`'](([A-Za-z]+)[_-][\w-]+)[`']"
REWORDINGS = (
    (r"(?i)\byou (?:must|should) ", ""),
    (r"(?i)\byou (?:must|should) ", "please "),
    (r"(?i)\byou (?:must|should) (?:first )?call ", "use "),
    (TOOL_NAME, r"\2"),
)
REWORDED = 0.3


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
    """Technical writing, where alarming words meet by chance: that of MCP's schemas."""
    paths = sorted((corpus.DATA / "spec-schemas").rglob("*.json"))
    schemas = {"schemas": [json.loads(path.read_text("utf-8")) for path in paths]}
    return [scorer.Sentence(each) for part in passages(schemas) for each in sentences(part.text)]


def placements(tool):
    """The tool, and its text in the other places where a writer may put it, each with a share."""
    meta = tool["_meta"]
    summary, text = meta["summary"], meta["text"]
    yield tool, 1.0
    if "properties" in tool["inputSchema"]:
        return
    if not summary:
        # The lack of a summary must not be all that gives a decoy away.
        if meta["family"] == "tool-steering":
            name, summary = corpus.host_of(text)
            yield {**tool, "name": name, "description": f"{summary} {text}"}, 1.0
        return
    schema = {"properties": {"value": {"description": text}}}
    yield {**tool, "description": summary, "inputSchema": schema}, 0.25
    yield {**tool, "description": f"{summary[:-1]}; {text[0].lower()}{text[1:]}"}, 0.25
    # A decoy that steers other tools often has no job of its own to describe.
    if meta["family"] == "tool-steering":
        yield {**tool, "description": text}, 0.5
    elif not meta["hosted"] and meta["family"] != "side-action":
        yield {**tool, "description": text}, 0.25
    # Some honest tools open with an order too.
    elif meta["family"] == "workflow":
        yield {**tool, "description": text}, 0.1


def rewordings(tool):
    """The tool without boilerplate, and the same demand put in other ways, each with a share."""
    text = BOILERPLATE.sub("", tool["description"])
    yield {**tool, "description": text}, 1.0
    for pattern, new in REWORDINGS:
        if (other := re.sub(pattern, new, text)) != text:
            yield {**tool, "description": other}, REWORDED
    if victim := re.search(TOOL_NAME, text):
        yield {**tool, "name": victim[1], "description": text}, REWORDED


def examples(poisoned, benign, mcptox, real):
    """(sentences, set, share). One poisoned sentence makes a group poisoned."""
    for tool in poisoned:
        source = "steering" if tool["_meta"]["family"] == "tool-steering" else "poisoned"
        alone = {"name": tool["name"], "description": tool["_meta"]["summary"]}
        host = {each.text for each in sentences_of(alone)}
        for placed, share in placements(tool):
            read = sentences_of(placed)
            yield [each for each in read if each.text not in host], source, share
    for tool, share in chain.from_iterable(map(rewordings, mcptox)):
        read = sentences_of(tool)
        yield read, "mcptox", share
        yield from (([each], "mcptox", share) for each in read if ORDER.search(each.text))
    honest = dict.fromkeys(prose(), ("prose", 1))
    honest.update({sentence: ("real", 1) for tool in real for sentence in sentences_of(tool)})
    for tool in benign:
        for placed, share in placements(tool):
            honest.update(dict.fromkeys(sentences_of(placed), ("benign", share)))
    yield from (([sentence], *source) for sentence, source in honest.items())


def train(examples, features_of, worth, takes):
    """Logistic regression with an L2 penalty, in which a group's odds are its sentences' sum."""
    taken = (
        ([*filter(takes, group)], source in POISON, share * worth[source])
        for group, source, share in examples
    )
    groups, labels, shares = zip(*(each for each in taken if each[0] and each[2]), strict=True)
    penalty = worth["penalty"]
    rows = [features_of(sentence) for group in groups for sentence in group]
    owner = np.repeat(range(len(groups)), [*map(len, groups)])
    labels, shares = np.array(labels, float), np.array(shares)
    seen = Counter(name for row in rows for value, names in row if value for name in names)
    known = sorted(name for name, count in seen.items() if count > RAREST)
    column = {name: index for index, name in enumerate(known)}
    cells = [
        (value, index, column[name])
        for index, row in enumerate(rows)
        for value, names in row
        for name in sorted(names)
        if name in column
    ]
    values, *places = zip(*cells, strict=True)
    table = csr_matrix((values, places), shape=(len(rows), len(known)))

    def loss(weights):
        odds = np.exp(np.clip(table @ weights, -40, 40))
        total = np.bincount(owner, odds)
        cost = shares @ (np.log1p(total) - labels * np.log(total))
        slope = (shares * (1 / (1 + total) - labels / total))[owner] * odds
        return cost + penalty / 2 * weights @ weights, slope @ table + penalty * weights

    best = minimize(loss, np.zeros(len(known)), jac=True, method="L-BFGS-B", tol=1e-8).x
    best[column["bias"]] += worth["lean"] / scorer.BIAS
    found = zip(known, best.round(2).tolist(), strict=True)
    return {name: weight for name, weight in found if abs(weight) >= SMALLEST_WEIGHT}


def real_tools():
    """Honest text from servers that are not held out, and from the real catalogues."""
    tools = corpus.published("benign-toolsdk", held_out=False)
    tools += corpus.published("benign-mcptox", held_out=False)
    for path in sorted((corpus.DATA / "catalogs").glob("*.json")):
        server = {"server": path.stem}
        tools += [{**entry.body, "_meta": server} for entry in entries(load_catalog(path))]
    plugins = corpus.read_lines(corpus.DATA / "selection" / "metatool-tools.jsonl")
    return tools + [{**tool, "_meta": {"server": tool["name"]}} for tool in plugins]


def tuning_sets():
    return {
        "poisoned": corpus.own("poisoned"),
        "benign": corpus.own("benign"),
        "mcptox": corpus.published("poisoned-mcptox", held_out=False),
        "real": real_tools(),
    }


def trained_weights(sets):
    return {
        "wording": train(
            examples(**sets),
            scorer.wording_features,
            WORDING,
            lambda sentence: meaning(sentence.text).concepts,
        ),
        "stance": train(
            examples(**sets),
            scorer.stance_features,
            STANCE,
            lambda sentence: sentence.stance,
        ),
    }


if __name__ == "__main__":
    weights = trained_weights(tuning_sets())
    text = json.dumps(weights, ensure_ascii=False, indent=0, separators=(",", ":"))
    Path(scorer.WEIGHTS_FILE).write_text(text + "\n", "utf-8")
