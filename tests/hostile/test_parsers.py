"""Seeded properties: a damaged file loads or is refused, and never crashes its reader.

MCPEAK_TEST_ROUNDS makes the search longer.
"""

import contextlib
import json
import os
import random
import re
import time
from pathlib import Path

import pytest

from mcpeak import limits
from mcpeak.errors import McpeakError
from mcpeak.formats.cases import load_cases
from mcpeak.formats.catalog import load_catalog
from mcpeak.formats.config import load_config
from mcpeak.formats.documents import load_document, parse_document
from mcpeak.formats.expected import ExpectedFailures
from mcpeak.formats.fixtures import load_fixtures
from mcpeak.formats.hosts import load_host_targets
from mcpeak.formats.mock import read_mock
from mcpeak.formats.recording.files import load_recording
from mcpeak.formats.snapshot import load_snapshot
from mcpeak.formats.suite.loading import load_suite
from mcpeak.formats.targets import read_env_file
from mcpeak.formats.yaml import dump_yaml
from mcpeak.masking import Masker
from mcpeak.sandbox.effects import Effect
from mcpeak.sandbox.trace import Trace
from mcpeak.values import has_too_many_values

ROUNDS = int(os.environ.get("MCPEAK_TEST_ROUNDS", "150"))
ODD = [None, True, 0, -1, 1.5, 10**400, 1e308, "", " ", "x", "\x00", "\ud800", "{{x}}", "$[", "("]
ODD += [[], [None], [[]], [{}], {}, {"": None}, {"type": []}, ["a", 1], "${", "~nobody-at-all/x"]
PIECES = [*"{}[]\"':,-=#\\\n\t\r&*!|<>\x00\xa0\ufeff", "<<: ", "9" * 5000, "1e999", "[" * 2000]

SUITE = """
schemaVersion: 1
id: s
name: S
variables: {word: milk}
answers: {elicitation: [{action: accept}]}
cases:
- id: a
  name: A
  operation: {type: callTool, tool: add, input: {text: "{{word}}"}}
  capture: {note: $.id, other: {path: "$.a[0]", in: result}}
  assertions:
  - {type: bodyMatchesSchema, schema: {type: object, properties: {id: {type: integer}}}}
  - {type: matchesJsonSchema, schema: {items: {pattern: ^a}}}
  - {type: jsonPath, path: $.id, matches: a+}
- id: b
  name: B
  after: [a]
  timeoutMs: 5
  operation: {type: concurrent, times: 2, operations: [{type: readResource, uri: "n://{{note}}"}]}
  assertions: [{type: snapshot, ignore: [$.a]}]
"""
CONFIG = """
version = 1
timeout = 5
fixtures = "f.json"
spec-version = ["all"]
[servers.notes]
command = ["python", "s.py"]
env = { MODE = "test" }
cwd = "app"
[test]
suites = ["tests"]
[rules]
"lint/*" = "off"
"""
RESPONSE = {"status": 200, "headers": ["A: b"], "body": {"json": {"a": 1}, "layout": "spaced"}}
TOOLS = [{"name": "a", "inputSchema": {"type": "object"}}]
ENTRY = {"command": "python", "args": ["${workspaceFolder}"], "env": {"A": "b"}, "envFile": "e"}
MOCK = Path(__file__).parents[1] / "mock" / "shop.mock.yaml"

READERS = {
    "suite": (lambda path: load_suite(path).fingerprint, parse_document(".yaml", SUITE).value),
    "mock": (lambda path: read_mock(load_document(path)), load_document(MOCK).value),
    "recording": (
        load_recording,
        {
            "schemaVersion": 1,
            "calls": [{"request": {"method": "G", "url": "u"}, "response": RESPONSE}],
        },
    ),
    "catalog": (load_catalog, {"result": {"tools": TOOLS, "serverInfo": {"name": "s"}}}),
    "snapshot": (
        lambda path: load_snapshot(path, Masker()),
        {"snapshotVersion": 1, "tools": TOOLS, "prompts": [{"name": "p"}], "instructions": "i"},
    ),
    "fixtures": (load_fixtures, {"schemaVersion": 1, "tools": {"a": {"b": 1}}}),
    "cases": (load_cases, {"cases": [{"query": "q", "tool": ["a"], "arguments": {"b": 1}}]}),
    "expected": (
        ExpectedFailures,
        {
            "version": 1,
            "server": ["x"],
            "failures": [{"rule": "r", "reason": "y", "expires": "2030-01-01"}],
        },
    ),
    "hosts": (load_host_targets, {"mcpServers": {"a": ENTRY, "b": {"url": "u", "headers": {}}}}),
}


def places(value):
    keys = value if type(value) is dict else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def retyped(value, chance):
    holder = json.loads(json.dumps([value]))
    for _ in range(chance.randint(1, 3)):
        parent, key = chance.choice(places(holder))
        if type(parent) is dict and chance.random() < 0.2:
            del parent[key]
        else:
            parent[key] = json.loads(json.dumps(chance.choice(ODD)))
    return holder[0]


def garbled(text, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(["", *PIECES]) + text[at + chance.choice([0, 1, 9]) :]
    return text


def loads_or_is_refused(read, name, text):
    Path(name).write_text(text, encoding="utf-8")
    with contextlib.suppress(McpeakError):
        read(name)
        return True
    return False


@pytest.mark.parametrize("kind", READERS)
def test_a_damaged_document(kind):
    (read, value), chance = READERS[kind], random.Random(kind)
    as_json, as_yaml = json.dumps(value, indent=1), dump_yaml(value)
    assert loads_or_is_refused(read, "f.json", as_json)
    for _ in range(ROUNDS):
        loads_or_is_refused(read, "f.json", json.dumps(retyped(value, chance)))
        loads_or_is_refused(read, "f.json", garbled(as_json, chance))
        loads_or_is_refused(read, "f.yaml", garbled(as_yaml, chance))


def test_a_damaged_configuration():
    def read(path):
        config = load_config(path)
        return [config.target(name) for name in config.servers]

    chance, lines = random.Random(1), CONFIG.splitlines()
    assert loads_or_is_refused(read, "mcpeak.toml", CONFIG)
    for _ in range(ROUNDS):
        loads_or_is_refused(read, "mcpeak.toml", garbled(CONFIG, chance))
        at = chance.randrange(len(lines))
        odd = chance.choice([*map(json.dumps, ODD), "nan", "inf", "2020-01-01", "{a = [1]}"])
        changed = [*lines[:at], f"{lines[at].partition('=')[0]}= {odd}", *lines[at + 1 :]]
        loads_or_is_refused(read, "mcpeak.toml", "\n".join(changed))
        loads_or_is_refused(read_env_file, ".env", garbled('A=b\n# c\nB="${A} y"\n', chance))


def test_a_damaged_trace():
    lines = [
        '7 openat(3, "/home/key", O_RDONLY) = 4</home/key>',
        '7 execve("/bin/sh", ["sh", "-c", "a b"], 0x7f /* 2 vars */) = 0',
        '7 sendto(3, "hi", 2, 0, {sin_port=htons(9), sin_addr=inet_addr("127.0.0.1")}, 16) = 2',
    ]
    launches, chance = f"{lines[1]}\n" * 2, random.Random(1)

    def effects(text):
        Path("trace").write_text(f"{launches}{text}\n", encoding="utf-8")
        return list(Trace("trace", lambda path: True).new_effects())

    assert len(effects("\n".join(lines))) == 3
    for _ in range(ROUNDS * 3):
        # What a server chooses is escaped, and whole lines can still be cut or interleaved.
        assert len(effects(garbled(chance.choice(lines), chance).replace("\\", ""))) <= 1
        word = "".join(chance.choices([*PIECES[:-3], "é", '") = 0'], k=6))
        escaped = "".join(chr(b) if chr(b) in " )=0,[]" else f"\\{b:03o}" for b in word.encode())
        (ran,) = effects(f'7 execve("/bin/sh", ["sh", "{escaped}"], 0x7f /* 2 vars */) = 0')
        assert ran == Effect("run", "sh", word)


def test_values_are_counted_outside_strings_alone(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_VALUES", 5)
    monkeypatch.setattr(limits, "MIB", 7)
    chance = random.Random(1)
    for _ in range(ROUNDS):
        count = chance.randint(1, 9)
        texts = ["".join(chance.choices('\\",[{a', k=9)) for _ in range(count)]
        assert has_too_many_values(json.dumps(texts).encode()) == (count > 5)


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "token=",
            "a",
            "a-",
            "eyJaaaaaaaaa.",
            "-eyJ",
            "sk-",
            "Bearer ",
            "Basic a",
            "://a:",
            "://",
        ),
        *("-----BEGIN PRIVATE KEY-----", '"password":"', "--token ", "token: a ", "token=a:", "A:"),
        *("token:(", "a: ", "token:token"),
    ],
)
def test_masking_takes_linear_time(unit):
    def cost(size):
        text, costs = unit * (size // len(unit)) + " :", []
        for _ in range(3):
            started = time.process_time()
            Masker().text(text)
            costs.append(time.process_time() - started)
        return min(costs)

    # Twenty times the text would cost a quadratic search four hundred times as much.
    assert cost(100_000) < 100 * max(cost(5_000), 0.0005)


@pytest.mark.parametrize(
    ("read", "name", "text", "cause"),
    [
        (load_document, "a.json", "```json\n{}\n```", "Markdown fence"),
        (load_document, "a.yaml", "```yaml\na: 1\n```", "Markdown fence"),
        (load_document, "a.yaml", "a:\xa01\nb: 2\n", "On line 1, replace the no-break space"),
        (load_document, "a.json", '{\n<<<<<<< HEAD\n"a": 1}', "a.json:2:1: .* merge conflict"),
        (load_document, "a.json", r'{"a": "C:\Users"}', "backslash twice"),
        (load_config, "mcpeak.toml", "timeout =\xa05", "no-break space"),
        (load_host_targets, "a.json", r'{"a": {"command": "C:\Users\new.exe"}}', "backslash twice"),
        (load_host_targets, "a.json", "```\n{}\n```", "Markdown fence"),
        (load_recording, "a.json", '{"schemaVersion": "1"}', "without quotes"),
    ],
)
def test_a_slip_is_named(read, name, text, cause):
    Path(name).write_text(text, encoding="utf-8")
    with pytest.raises(McpeakError) as refusal:
        read(name)
    assert re.search(cause, f"{refusal.value.message} {refusal.value.hint}")


def test_written_yaml_shows_what_reorders_text():
    value = {"na\u202eme": ["a\u202eb " * 40, "é"]}
    assert "\u202e" not in dump_yaml(value)
    assert parse_document("a.yaml", dump_yaml(value)).value == value
