import json
from pathlib import Path

import pytest

from mcpeak.errors import FileError
from mcpeak.formats.suite.editors import suite_schema
from mcpeak.formats.suite.fingerprint import canonical
from mcpeak.formats.suite.loading import load_suite, suite_from_value
from mcpeak.formats.suite.writing import append_cases, approved, new_suite, write_suite
from mcpeak.schema.validation import Validator
from tests.suite.cases import call, case, that
from tests.support.paths import ROOT

FIRST = case("a", call("t"))
HEAD = "# mine é😀\nschemaVersion: 1\nid: s\nname: s\n"


def test_canonical_json():
    value = {"～": 1.0, "😀": -0.0, "10": 1e21, "9": 1e-7, "n": 2**53 + 1, "s": 0.00001}
    expected = '{"10":1e+21,"9":1e-7,"n":9007199254740992,"s":0.00001,"😀":0,"～":1}'
    assert canonical(value).decode() == expected
    assert canonical({"～": 1, "😀": 2}).decode() == '{"😀":2,"～":1}'
    assert canonical(["\x1f\x7f\n/", "\ud800"]) == b'["\\u001f\x7f\\n/","\\ud800"]'


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_a_written_suite_is_approved(name):
    write_suite(name, approved(new_suite("s", [case("a", call("t", a="no", b=1.5, c="1e3"))])))
    suite = load_suite(name)
    assert suite.approval["fingerprint"] == suite.fingerprint


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(new_suite("s", [FIRST]))),
        ("a.yaml", f"{HEAD}cases:\n  - {json.dumps(FIRST)} # é"),
        ("a.yaml", f"{HEAD}cases:\n- {json.dumps(FIRST)}\n# end\ndefaultTimeoutMs: 5\n"),
        ("a.yaml", f"{HEAD}cases: [{json.dumps(FIRST)}]\n"),
    ],
)
def test_appending_loses_nothing(name, text):
    Path(name).write_text(text, encoding="utf-8")
    append_cases(name, [FIRST, case("a", call("other"))])
    assert [each["id"] for each in load_suite(name).cases] == ["a", "a-2"]
    rest = iter(Path(name).read_text(encoding="utf-8"))
    assert all(character in rest for character in text)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (FIRST | {"timeoutMS": 1}, 'Did you mean "timeoutMs"?'),
        (case("a", call("t"), that("jsonpath")), 'Did you mean "jsonPath"?'),
        (case("a", call("t", x="${wrod}")), 'Did you mean "word"?'),
        (case("a", call("t"), that("jsonPath", path="a")), "not a JSONPath"),
        (case("a", call("t"), that("textMatches", pattern="(")), "not a regular expression"),
        (FIRST | {"after": ["a"]}, "No earlier case"),
    ],
)
def test_a_mistake_is_named(bad, said):
    with pytest.raises(FileError) as caught:
        suite_from_value(new_suite("s", [bad]) | {"variables": {"word": 1}})
    assert said in caught.value.message


def test_the_published_schema_is_current_and_agrees():
    assert json.loads((ROOT / "docs/schemas/suite.schema.json").read_text()) == suite_schema()
    validator = Validator(suite_schema())
    files = sorted((Path(__file__).parent / "samples").glob("*.suite.json"))
    verdicts = [validator.is_valid(json.loads(file.read_bytes())) for file in files]
    assert verdicts == [True] * 5 + [False]
