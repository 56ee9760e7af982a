import json
import os

import pytest

from mcpeak.errors import FileError
from mcpeak.formats.catalog import load_catalog
from mcpeak.formats.documents import load_document, parse_document
from mcpeak.formats.files import write_file
from mcpeak.formats.yaml import dump_yaml

TOOLS = [{"name": "검색", "description": "Café"}, {"name": "b"}]
LINES = "\n\n".join(json.dumps(tool, ensure_ascii=False) for tool in TOOLS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tools.json", json.dumps(TOOLS, indent="\t")),
        ("result.json", json.dumps({"tools": TOOLS})),
        ("response.json", json.dumps({"id": 1, "result": {"tools": TOOLS}})),
        ("my tools.jsonl", LINES),
        ("lines.json", LINES),
        ("tools.yaml", dump_yaml({"tools": TOOLS})),
    ],
)
def test_a_catalogue_reads_the_same_however_it_was_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text + "\n", encoding=encoding, newline="\r\n")
    assert load_catalog(name).tools == TOOLS


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.json", b'{\n"a": [1,]}', r"a.json:2:\d+: .*comma"),
        ("a.json", b'{\n// note\n"a": 1}', "a.json:2:1: .*no comments"),
        ("a.json", "{“a”: 1}".encode(), "straight double quotes"),
        ("a.json", b'{"NaN":\n NaN}', "a.json:2:2: .*NaN"),
        ("a.json", b"[1, 1e999]", "a.json:1:5: .*1e999"),
        ("a.json", b'{"a":\n"caf\xe9"}', "a.json:2: .*not UTF-8"),
        ("a.json", b" \n", "empty"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.jsonl", b'{"a": 1}\n\n{oops}\n', "a.jsonl:3:2"),
        ("a.yaml", b"a: 1\na: 2", 'a.yaml:2:1: .*"a" stands twice'),
        ("a.yaml", b"a:\n\tb: 1", "a.yaml:2:1"),
        ("a.yaml", b"[" * 100_000, "nest"),
        ("a.yaml", b"a: 1\n---\nb: 2", "more than one document"),
        (
            "a.yaml",
            b"a0: &a0 [x]\n"
            + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(60)),
            "aliases",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_its_cause(tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=complaint):
        load_document(name)


def test_yaml_scalars_mean_what_they_do_in_json():
    text = "[no, on, 12:30, 2024-01-01, 007, 1e3, '1', -2, .5, true, ~, 0x10]"
    expected = ["no", "on", "12:30", "2024-01-01", "007", 1000.0, "1", -2, 0.5, True, None, 16]
    assert parse_document("a.yaml", text).value == expected
    awkward = [*expected, "1e3", "null", "0o7", "", "a\u2028b", {"1": 1e-7}]
    assert parse_document("a.yaml", dump_yaml(awkward)).value == awkward


def test_yaml_anchors_and_merges():
    text = "base: &base {a: 1, b: 2}\ncase: {<<: *base, b: 3}"
    assert parse_document("a.yaml", text).value["case"] == {"a": 1, "b": 3}


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.json", '{"é": "]}", "rows": [\n{"id": 1},\n  {"id": 2}]}', 4),
        ("a.yaml", "rows:\n- é: 1\n- id: 2", 3),
    ],
)
def test_places(name, text, column):
    document = parse_document(name, text)
    assert str(document.place(("rows", 1, "id"))) == f"{name}:3:{column}"
    assert document.place(("rows", 1, "absent")).line == 3


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    write_file("kept.txt", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(FileError, match="No space left"):
        write_file("kept.txt", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.txt", "old")]
