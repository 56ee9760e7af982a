"""The usual slips of a server without an SDK: each is one finding, under its own rule."""

import pytest

from tests.support.cli import mcpeak
from tests.support.servers import kit_server

OLD = "2025-06-18"
TOOL = "import json\nserver.tool(name='status')(lambda: 'fine')\nsend = server.send\n"


def judge(tmp_path, body, command="conform", revision=OLD):
    server = kit_server(tmp_path, TOOL + body, revisions=(revision,))
    return mcpeak(command, "--json", "--", *server)


def failing(run):
    return [f["ruleId"] for f in run.json["findings"] if f["severity"] in ("high", "medium")]


def writes(line):
    return f"server.send = lambda m: server.write(({line}).encode() + b'\\n')"


@pytest.mark.parametrize("command", ["conform", "check"])
@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ("result-id", "json.dumps(m | {'id': str(m['id'])})"),
        ("one-line", "json.dumps(m, indent=2)"),
        ("stdout-clean", "repr(m)"),
    ],
)
def test_a_greeting_that_no_client_can_read(tmp_path, command, rule, line):
    run = judge(tmp_path, writes(line), command)
    assert (run.status, failing(run)) == (1, [f"conform/{rule}"])


def test_a_logged_greeting_does_not_end_the_run(tmp_path):
    run = judge(tmp_path, writes("f'sending {m}\\n' + json.dumps(m)"))
    assert failing(run) == ["conform/stdout-clean"]
    assert sum(check["status"] == "passed" for check in run.json["checks"]) > 20


def test_each_reply_twice(tmp_path):
    run = judge(tmp_path, "server.send = lambda m: (send(m), send(m))")
    assert failing(run) == ["conform/result-id"]


def test_an_empty_result_for_any_method(tmp_path):
    body = """
@server.on("*")
def anything(request, usual):
    known = request["method"].startswith(("initialize", "tools/"))
    return usual() if known else {}
"""
    assert failing(judge(tmp_path, body)) == ["conform/unknown-method"]


@pytest.mark.parametrize("version", ["1.0", "2025-01-01"])
def test_a_version_that_is_no_revision(tmp_path, version):
    body = f"server.on('initialize')(lambda _, usual: usual() | {{'protocolVersion': {version!r}}})"
    assert failing(judge(tmp_path, body)) == ["conform/version-counteroffer"]


@pytest.mark.parametrize(
    ("revision", "rules"),
    [
        (OLD, {"lint/invalid-schema", "lint/duplicate-name"}),
        ("2025-11-25", {"conform/schemas-valid", "conform/tool-names-unique"}),
    ],
)
def test_check_finds_a_faulty_definition_once_in_any_revision(tmp_path, revision, rules):
    body = """
server.tool({"a": "text"}, WRITES, name="odd")(lambda a: "")
server.listed["tools"].append(server.listed["tools"][0])
"""
    found = judge(tmp_path, body, "check", revision).rules
    assert {rule for rule in found if "schema" in rule or "name" in rule} == rules
