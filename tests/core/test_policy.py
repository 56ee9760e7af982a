"""Which tools `check` calls, as the server itself records it."""

import json
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.support.cli import mcpeak
from tests.support.servers import kit_server

TOOLS = """
def add(name, annotations):
    server.tool({"text": "string"}, annotations, name=name, description=f"The {name} kind.")(
        lambda text: "ok"
    )

add("closed", READ_ONLY)
add("unsaid", {"readOnlyHint": True})
add("open", {"readOnlyHint": True, "openWorldHint": True})
add("writer", WRITES)
add("bare", None)

@server.on("tools/call")
def record(request, usual):
    with open("calls", "a") as log:
        print(request.get("params", {}).get("name"), file=log)
    return usual()
"""
NAMES = {"closed", "unsaid", "open", "writer", "bare"}


def check(tmp_path, *flags, body=TOOLS):
    run = mcpeak("check", "--json", "--no-sandbox", *flags, "--", *kit_server(tmp_path, body))
    log = tmp_path / "calls"
    names = log.read_text().splitlines() if log.exists() else []
    return run, Counter(name for name in names if name in NAMES)


def test_by_default_only_read_only_tools_that_stay_inside(tmp_path):
    run, calls = check(tmp_path)
    assert run.status == 0, run
    assert set(calls) == {"closed", "unsaid"}
    assert calls["unsaid"] <= 5
    skipped = {entry["tool"]: entry["reason"] for entry in run.json["skipped"] if "tool" in entry}
    assert set(skipped) == NAMES - {"closed"}
    assert skipped["writer"] == "it may write; add --sandbox to test it safely"


@pytest.mark.parametrize(
    ("flags", "called"),
    [
        (["--probe", "none"], set()),
        (["--probe", "all"], NAMES),
        (["--allow-tool", "writer"], {"closed", "unsaid", "writer"}),
        (["--tool", "closed", "--tool", "writer"], {"closed"}),
    ],
)
def test_flags(tmp_path, flags, called):
    run, calls = check(tmp_path, *flags)
    assert run.status == 0, run
    assert set(calls) == called


def test_a_run_that_could_call_nothing_is_incomplete(tmp_path):
    run, calls = check(tmp_path, "--tool", "writer")
    assert (run.status, run.json["status"], calls) == (2, "incomplete", {})


BROKEN = """
@server.tool({"n": "integer"}, outputSchema={"type": "object", "required": ["total"]})
def count(n):
    return {"totl": "<b>\\x1b[2J", "password": "hunter2"}
"""


def test_a_finding_has_the_contracts_fields_and_the_same_bytes_twice(tmp_path):
    run, _ = check(tmp_path, "--junit", "out/junit.xml", "--env", "API_KEY=k-98765", body=BROKEN)
    assert (run.status, run.json["status"]) == (1, "failed")
    [finding] = [found for found in run.json["findings"] if found["severity"] == "high"]
    assert (finding["tool"], finding["location"]) == ("count", "tools/count")
    assert {"ruleId", "message", "evidence", "input", "fix", "repeat"} <= finding.keys()
    assert "--env API_KEY --" in finding["repeat"]
    assert "k-98765" not in run.stdout and "hunter2" not in run.stdout
    assert ElementTree.parse("out/junit.xml").getroot().get("failures") == "1"
    assert check(tmp_path, "--env", "API_KEY=k-98765", body=BROKEN)[0].stdout == run.stdout


def test_rules_can_be_regraded_or_switched_off(tmp_path):
    rule = json.dumps(check(tmp_path, body=BROKEN)[0].json["findings"][0]["ruleId"])
    (tmp_path / "mcpeak.toml").write_text(f"[rules]\n'*' = 'off'\n{rule} = 'low'\n")
    run, _ = check(tmp_path, body=BROKEN)
    assert (run.status, run.json["counts"]["low"], len(run.json["findings"])) == (0, 1, 1)
    assert check(tmp_path, "--fail-on", "low", body=BROKEN)[0].status == 1
