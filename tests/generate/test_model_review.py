"""A model proposes and explains; only the user changes anything."""

import json

import pytest

from mcpeak.formats.suite.loading import load_suite
from tests.support.cli import mcpeak
from tests.support.models import scripted_model
from tests.support.servers import kit_server

SERVER = """
@server.tool({"id": "string", "api_key": "string"})
def find(id, api_key):
    if id != "n-1":
        print("lookup failed", file=sys.stderr, flush=True)
        raise ToolError("No such order.")
    return "found"

server.tool({}, DESTRUCTIVE, name="wipe")(lambda: "gone")
"""
GOOD = {"id": "n-1", "api_key": "test"}
PROPOSALS = {
    "inputs": [
        {"tool": "find", "input": GOOD, "why": "a real id"},
        {"tool": "find", "input": {"id": 5}},
        {"tool": "ghost", "input": {}},
    ],
    "cases": [
        {
            "tool": "find",
            "name": "refuses a blank",
            "input": GOOD | {"id": ""},
            "expect": "refusal",
        },
        {"tool": "wipe", "name": "wipes", "input": {}, "expect": "success"},
        "nonsense",
    ],
}


@pytest.fixture
def generate(tmp_path):
    fixtures = {"schemaVersion": 1, "tools": {"find": {"api_key": "k-123456"}}}
    (tmp_path / "mcpeak.fixtures.json").write_text(json.dumps(fixtures))

    def run(answer, stdin, *flags):
        with scripted_model(lambda _: answer) as model:
            words = ["generate", "--out", "s.json", *model.flags, *flags]
            done = mcpeak(*words, "--", *kit_server(tmp_path, SERVER), stdin=stdin)
        return done, json.dumps(model.requests)

    return run


def inputs_of(path):
    return {case["id"]: case["operation"]["input"] for case in load_suite(path).cases}


def test_only_approved_and_valid_proposals_apply(generate):
    run, sent = generate(json.dumps(PROPOSALS), "y\ny\nn\n\ny\n")
    assert run.status == 0, run
    assert "2 proposals; 4 more were not usable" in run.stderr
    assert "k-123456" not in sent + run.stderr and "[REDACTED]" in sent
    inputs = inputs_of("s.json")
    assert inputs["find-success"] == GOOD
    assert "find-refuses-a-blank" not in inputs


def test_nothing_is_sent_without_approval(generate):
    run, sent = generate("", "n\ns\ny\n")
    assert (run.status, sent) == (0, "[]")


def test_yes_applies_no_input_of_a_models_outside_the_sandbox(generate):
    run, _ = generate(json.dumps(PROPOSALS), "", "--yes")
    assert run.status == 0
    assert inputs_of("s.json")["find-success"] != GOOD


def test_a_bad_answer_costs_only_the_proposals(generate):
    run, _ = generate("I would rather not.", "y\ns\ny\n")
    assert run.status == 0
    assert "not the JSON" in run.stderr


@pytest.mark.parametrize("ending", ["", "\nn\n"])
def test_approved_work_survives_an_unfinished_review(tmp_path, generate, ending):
    run, _ = generate(json.dumps(PROPOSALS), f"y\ny\ny\n{ending}")
    assert run.status == 2
    assert not (tmp_path / "s.json").exists()
    assert "find-refuses-a-blank" in inputs_of("s.draft.json")


def test_repair_explains_after_approval_and_edits_nothing(tmp_path):
    operation = {"type": "callTool", "tool": "find", "input": {"id": "x", "api_key": "k-123456"}}
    assertions = [{"type": "isError", "expected": False}]
    case = {"id": "a", "name": "a", "operation": operation, "assertions": assertions}
    (tmp_path / "s.json").write_text(
        json.dumps({"schemaVersion": 1, "id": "s", "name": "s", "cases": [case]})
    )
    mcpeak("test", "s.json", "--repair-bundle", "b.json", "--", *kit_server(tmp_path, SERVER))
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    rows = [
        {"caseId": "a", "cause": "No\x1b[2J order x.", "fix": "Add it."},
        {"caseId": "z", "cause": "?"},
    ]
    with scripted_model(lambda _: json.dumps({"explanations": rows})) as model:
        assert mcpeak("repair", "b.json", *model.flags, stdin="n\n").status == 2
        assert model.requests == []
        run = mcpeak("repair", "b.json", *model.flags, "--no-stderr", stdin="y\n")
    assert r"No\x1b[2J order x." in run.stdout and "?" not in run.stdout
    sent = json.dumps(model.requests)
    assert "No such order." in sent and "k-123456" not in sent and "lookup failed" not in sent
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*.*")}
