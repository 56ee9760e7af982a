"""Reading and extending definition files."""

import json

import pytest

from mcpeak.api.mock import Mock
from mcpeak.errors import FileError
from mcpeak.formats.documents import load_document
from mcpeak.formats.mock_editing import append_responses
from mcpeak.schema.validation import Validator
from tests.mock.helpers import SHOP, call, lines, one_tool, request, saved
from tests.support.cli import mcpeak
from tests.support.paths import ROOT

BAD = """\
mockVersion: 1
revisions: [2020-01-01]
tools:
  - name: search
    inputSchema: {type: object}
  - name: other
responses:
  - {tool: serach, result: 1}
  - {tool: search, result: 1, delayMS: 5}
  - {tool: search, fault: hangs}
  - {tool: search}
  - {tool: search, content: [{type: image, data: "!", mimeType: image/png}]}
  - {tool: search, sequence: [{error: {code: 1, message: m, dta: 2}}]}
resources:
  - {uri: no scheme, name: a}
"""
TOOL = {"name": "t", "inputSchema": {"type": "object"}}


def test_every_problem_is_listed_with_its_line(tmp_path):
    (tmp_path / "bad.yaml").write_text(BAD)
    run = mcpeak("mock", "bad.yaml")
    assert (run.status, run.stdout) == (2, "")
    found = [line.split(":")[1] for line in run.stderr.splitlines() if "bad.yaml:" in line]
    assert found == ["2", "6", "8", "9", "10", "11", "12", "13", "15"], run.stderr
    for name in ("search", "delayMs", "hang", "data"):
        assert f'Did you mean "{name}"?' in run.stderr


@pytest.mark.parametrize(
    "value", [[], {}, {"mockVersion": 2}, {"tools": {}}, {"tools": [], "responses": [3]}]
)
def test_other_values_are_refused(value):
    with pytest.raises(FileError, match="1 problem"):
        Mock(saved(value))


def test_without_a_version_other_keys_change_nothing():
    response = {"tool": "t", "result": 1, "fault": "crash", "note": 1}
    definition = saved({"tools": [TOOL], "responses": [response], "prompts": "mine"})
    run = mcpeak("mock", definition, stdin=lines(request(1, "tools/call", name="t")))
    assert run.json["result"]["content"] == [{"type": "text", "text": "1"}]
    assert 'Add "mockVersion": 1 for fault, prompts' in run.stderr


def test_the_published_schema_is_current_and_fits():
    published = json.loads((ROOT / "docs/schemas/mock.schema.json").read_text())
    assert published == mcpeak("mock", "--schema").json
    assert Validator(published).violations(load_document(SHOP).value) == []


@pytest.mark.parametrize("name", ["new.json", "new.yaml"])
def test_appending_starts_a_file(name):
    for n in (1, 2):
        append_responses(name, [{"tool": "t", "args": {"n": n}, "text": f"{n}\n\n#"}], tools=[TOOL])
    assert load_document(name).value["tools"] == [TOOL]
    assert [call(Mock(name), "t", {"n": n}).text for n in (1, 2)] == ["1\n\n#", "2\n\n#"]


def test_appending_keeps_every_line_of_yaml(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP.read_text())
    append_responses("shop.yaml", [{"tool": "t", "result": "no"}], tools=[TOOL])
    remaining = iter((tmp_path / "shop.yaml").read_text().splitlines())
    assert all(line in remaining for line in SHOP.read_text().splitlines())
    assert call(Mock("shop.yaml"), "t").text == '"no"'


def test_appending_adds_a_version_only_when_needed_and_keeps_the_behavior():
    name = saved({"tools": [TOOL]})
    append_responses(name, [{"tool": "t", "result": 1}])
    assert "mockVersion" not in load_document(name).value
    append_responses(name, [{"tool": "t", "text": "plain"}])
    assert call(Mock(name), "t").text == "plain"
    assert call(Mock(name), "ghost").is_error


def test_a_bad_addition_leaves_the_file_alone():
    name = saved(one_tool())
    with pytest.raises(FileError, match="not declared"):
        append_responses(name, [{"tool": "ghost", "result": 1}])
    assert load_document(name).value == one_tool()
