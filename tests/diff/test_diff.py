import json

import pytest

from tests.support import real
from tests.support.cli import mcpeak
from tests.support.servers import kit_server

NOTES = '''
@server.tool({"id": "integer"})
def get_note(id):
    """Read one note."""
@server.prompt("topic")
def draft(topic): ...
'''


def serve(tmp_path, body=NOTES):
    return ["--", *kit_server(tmp_path, body)]


def test_each_kind_of_change_has_its_rule_and_verdict(tmp_path):
    assert mcpeak("diff", "--save", "v1.json", *serve(tmp_path)).status == 0
    another = "server.tool(name='more')(lambda: '')"
    cases = [
        (NOTES, set(), 0),
        (NOTES.replace("integer", "number"), {"diff/compatible"}, 0),
        (NOTES.replace("Read one", "Show a"), {"diff/wording"}, 0),
        (NOTES + another, {"diff/new-tool"}, 0),
        (NOTES.replace("integer", "string"), {"diff/breaking"}, 1),
        (NOTES.replace('"integer"}', '"integer"}, WRITES'), {"diff/hints-loosened"}, 1),
        (NOTES.partition("@server.prompt")[0], {"diff/removed"}, 1),
    ]
    for body, rules, status in cases:
        run = mcpeak("diff", "v1.json", "--json", *serve(tmp_path, body))
        assert (run.rules - ({"diff/compatible"} - rules), run.status) == (rules, status), run


def test_snapshots_and_tool_lists_compare_with_each_other(tmp_path):
    mcpeak("diff", "--save", "v1.json", *serve(tmp_path))
    saved = json.loads((tmp_path / "v1.json").read_text())
    assert saved["snapshotVersion"] == 1
    (tmp_path / "plain.json").write_text(json.dumps(saved["tools"]))
    (tmp_path / "empty.json").write_text("[]")
    run = mcpeak("diff", "v1.json", "--tools", "plain.json", "--json")
    assert (run.rules, run.json["skipped"][0]["family"]) == (set(), "prompts")
    assert mcpeak("diff", "plain.json", "--json", *serve(tmp_path)).rules == set()
    assert mcpeak("diff", "v1.json", "empty.json", "--json").rules == {"diff/removed"}
    assert mcpeak("lint", "--tools", "v1.json").status == 0


def test_a_snapshot_holds_no_secret_and_still_matches(tmp_path):
    body = "server.tool(description='Uses ' + os.environ['API_KEY'])(lambda: '')"
    mcpeak("diff", "--save", "v1.json", "--env", "API_KEY=first-value", *serve(tmp_path, body))
    assert "first-value" not in (tmp_path / "v1.json").read_text()
    run = mcpeak("diff", "v1.json", "--json", "--env", "API_KEY=next-value", *serve(tmp_path, body))
    assert run.rules == set()


def test_saving_replaces_only_a_snapshot(tmp_path):
    (tmp_path / "package.json").write_text('{"name": "mine"}')
    run = mcpeak("diff", "--save", "package.json", *serve(tmp_path))
    assert (run.status, (tmp_path / "package.json").read_text()) == (2, '{"name": "mine"}')
    assert [mcpeak("diff", "--save", "v.json", *serve(tmp_path)).status for _ in "ab"] == [0, 0]


def test_a_missing_or_newer_snapshot_is_an_error(tmp_path):
    (tmp_path / "new.json").write_text('{"snapshotVersion": 2, "tools": []}')
    for arguments, told in [([], "--save"), (["no.json"], "no.json"), (["new.json"], "Upgrade")]:
        run = mcpeak("diff", *arguments, *serve(tmp_path))
        assert run.status == 2 and told in run.stderr


def test_a_real_server_matches_its_own_snapshot():
    mcpeak("diff", "--save", "v1.json", "--", *real.everything())
    run = mcpeak("diff", "v1.json", "--json", "--", *real.everything())
    assert (run.status, run.rules) == (0, set())


@pytest.mark.parametrize("command", ["diff --save", "generate --yes --out"])
@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ("return {'tools': server.listed['tools'], 'nextCursor': 'again'}", "never ends"),
        ("raise RpcError(-32603, 'Try later.')", "refused to list its tools"),
    ],
)
def test_part_of_a_list_is_not_stored_as_the_whole(tmp_path, command, answer, told):
    body = f"{NOTES}\n@server.on('tools/list')\ndef listing(*_, **__): {answer}"
    run = mcpeak(*command.split(), "out.json", *serve(tmp_path, body))
    assert run.status == 2 and told in run.stderr, run
    assert not (tmp_path / "out.json").exists()
