"""Serving overlays, and refusing those that have gone stale."""

import json

import pytest

from tests.proxy.helpers import NEW, OLD, notes, overlay_for, piped, request, said
from tests.proxy.test_relay import ERAS, PAIRS
from tests.support import real
from tests.support.cli import mcpeak


@PAIRS
def test_the_overlays_tools_are_listed(tmp_path, revision, spoken):
    target = notes(tmp_path, page=3, revisions=[spoken])
    overlay = overlay_for(target, "lean")
    with piped(overlay, *target, revision=revision) as client:
        assert said(client.call("echo", text="hi")) == "hi"
        result = client.ask("tools/list")["result"]
        assert result["tools"] == json.loads((tmp_path / overlay).read_text())["tools"]
        assert "title" not in result["tools"][0]["inputSchema"]["properties"]["text"]
        assert "nextCursor" not in result
        assert client.heard == []
        assert client.leave() == 0


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ('tools[0]["description"] = "Other."', '"echo" has another description'),
        ('tools[0]["inputSchema"]["required"] = []', '"echo" has another inputSchema'),
        ('tools[0]["annotations"] = WRITES', '"echo" has another annotations'),
        ("del tools[0]", '"echo" is gone'),
        ('tools.append({"name": "more", "inputSchema": {}})', '"more" is new'),
    ],
)
def test_a_stale_overlay_is_refused(tmp_path, change, complaint):
    overlay = overlay_for(notes(tmp_path))
    run = mcpeak(
        "proxy", overlay, *notes(tmp_path, f'\ntools = server.listed["tools"]\n{change}\n')
    )
    assert (run.status, run.stdout) == (2, "")
    assert complaint in run.stderr


@PAIRS
def test_a_change_of_the_list_stops_calls(tmp_path, revision, spoken):
    target = notes(tmp_path, revisions=[spoken])
    with piped(overlay_for(target, "lazy"), *target, revision=revision) as client:
        assert said(client.call("call_read_tool", name="mutate")) == "changed"
        refused = client.call("call_read_tool", name="echo", arguments={"text": "hi"})
        assert '"echo" has another annotations' in refused["error"]["message"]
        assert "no longer matches" in client.ask("tools/list")["error"]["message"]
        assert "result" in client.ask("resources/read", uri="notes://motto")
        assert len(client.heard) == (revision == OLD)


@ERAS
def test_lazy_tools_find_describe_and_keep_effects_apart(tmp_path, revision):
    target = notes(tmp_path)
    with piped(overlay_for(target, "lazy"), *target, revision=revision) as client:
        found = json.loads(said(client.call("search_tools", query="delete everything")))[0]
        assert (found["name"], found["callWith"]) == ("wipe", "call_destructive_tool")
        described = json.loads(said(client.call("describe_tool", name="add_note")))
        assert described["annotations"]["destructiveHint"] is False
        assert described["inputSchema"]["required"] == ["text"]
        callers = {"echo": "read", "add_note": "write", "wipe": "destructive"}
        for tool, right in callers.items():
            for kind in callers.values():
                given = {"text": "x"} if tool != "wipe" else {}
                reply = client.call(f"call_{kind}_tool", name=tool, arguments=given)
                assert reply["result"].get("isError", False) == (kind != right), reply
        assert 'Did you mean "echo"' in said(client.call("describe_tool", name="ecko"))
        assert "add_note" in said(client.call("search_tools", query="zebra"))
        assert client.call("call_read_tool", name=["echo"])["result"]["isError"]


def test_a_credential_stays_out_of_the_overlay(tmp_path):
    leak = '\nserver.listed["tools"][0]["description"] = "As " + os.environ["API_KEY"]\n'
    target = ["--env", "API_KEY=decoy-12345", *notes(tmp_path, leak)]
    overlay = overlay_for(target, "lean")
    assert "decoy" not in (tmp_path / overlay).read_text()
    with piped(overlay, *target) as client:
        assert client.ask("tools/list")["result"]["tools"][0]["description"] == "As decoy-12345"


def test_a_batch_gets_the_overlay_too(tmp_path):
    target = notes(tmp_path)
    with piped(overlay_for(target, "lazy"), *target, revision="2025-03-26") as client:
        client.send([request("list", "tools/list", {}), request("ping", "ping", {})])
        replies = {reply["id"]: reply["result"] for reply in client.next()}
        assert (replies["list"]["tools"][0]["name"], replies["ping"]) == ("search_tools", {})


def test_tools_that_depend_on_the_clients_capabilities_pass():
    target = ["--", *real.everything()]
    with piped(overlay_for(target), *target, capabilities={"sampling": {}}) as client:
        client.ask("ping")
        names = [tool["name"] for tool in client.ask("tools/list")["result"]["tools"]]
        assert {"echo", "trigger-sampling-request"} <= set(names)


@pytest.mark.parametrize("revision", [OLD, NEW])
def test_an_overlay_of_the_typescript_mcpeak_is_served(tmp_path, revision):
    target = notes(tmp_path)
    tools = json.loads((tmp_path / overlay_for(target)).read_text())["tools"]
    sizes = {"changes": [], "bytes": {"before": 2, "after": 1}}
    old = {
        "schemaVersion": 1,
        "instructions": "text: what to say.",
        "source": {"toolNames": [tool["name"] for tool in tools]},
        "tools": [{"name": t["name"], "inputSchema": t["inputSchema"], **sizes} for t in tools],
    }
    (tmp_path / "old.json").write_text(json.dumps(old))
    with piped("old.json", *target, revision=revision) as client:
        greeting = client.greeting if revision == OLD else client.ask("server/discover")
        assert greeting["result"]["instructions"] == "text: what to say."
        echo = client.ask("tools/list")["result"]["tools"][0]
        assert echo == {key: held for key, held in tools[0].items() if key != "description"}
    old["tools"][0]["inputSchema"]["required"] = []
    (tmp_path / "old.json").write_text(json.dumps(old))
    assert "another inputSchema" in mcpeak("proxy", "old.json", *target).stderr


@pytest.mark.parametrize("text", ["[]", "{", '{"overlayVersion": 2}', '{"overlayVersion": 1}'])
def test_a_bad_overlay_is_named(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    run = mcpeak("proxy", "bad.json", *notes(tmp_path))
    assert run.status == 2 and "bad.json" in run.stderr
