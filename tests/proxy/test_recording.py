"""Traffic becomes a suite or a mock, which then runs green."""

import json

import pytest

from tests.proxy.helpers import OLD, notes, piped, said
from tests.proxy.test_relay import ERAS
from tests.support.cli import MCPEAK, mcpeak
from tests.support.processes import wait_until


def use(client):
    for text in ("milk", "milk"):
        key = json.loads(said(client.call("add_note", text=text)))["id"]
    assert said(client.call("get_note", id=key)) == "milk"
    client.call("get_note", id="none")
    client.call("unknown")
    client.call("login", password="hunter2-x")
    client.ask("resources/list")
    client.ask("resources/read", uri="notes://motto")
    client.ask("resources/read", uri="notes://none")
    client.ask("prompts/get", name="greet", arguments={"who": "Ada"})


@ERAS
@pytest.mark.parametrize("name", ["notes.suite.yaml", "notes.json"])
def test_a_recorded_suite_passes(tmp_path, revision, name):
    target = notes(tmp_path)
    with piped("--record", name, *target, revision=revision) as client:
        use(client)
        assert client.leave() == 0
    text = (tmp_path / name).read_text()
    assert "hunter2" not in text and "${value_" in text
    run = mcpeak("test", name, "--json", *target)
    assert run.status == 0, run
    assert run.json["summary"]["passed"] == 10


def test_the_clients_answers_are_recorded(tmp_path):
    target = notes(tmp_path)
    with piped("--record", "a.suite.json", *target, capabilities={"elicitation": {}}) as client:
        key = client.start("tools/call", name="confirm")
        client.send({"jsonrpc": "2.0", "id": client.next()["id"], "result": {"action": "decline"}})
        client.reply_to(key)
        client.leave()
    assert "decline" in (tmp_path / "a.suite.json").read_text()
    assert mcpeak("test", "a.suite.json", *target).status == 0


@ERAS
def test_a_recorded_mock_stands_in(tmp_path, revision):
    with piped("--record", "notes.mock.yaml", *notes(tmp_path), revision=revision) as client:
        use(client)
        client.leave()
    assert "hunter2" not in (tmp_path / "notes.mock.yaml").read_text()
    with piped("--", MCPEAK, "mock", "notes.mock.yaml", revision=OLD) as client:
        use(client)
        assert "Welcome" in said(client.call("login", password="other"))
        motto = client.ask("resources/read", uri="notes://motto")["result"]["contents"][0]
        assert motto["text"] == "Write it down."
        assert "Ada" in json.dumps(
            client.ask("prompts/get", name="greet", arguments={"who": "Ada"})
        )


@pytest.mark.parametrize("name", ["a.suite.yaml", "a.mock.yaml"])
def test_a_recording_is_saved_as_it_goes_and_adds_to_its_file(tmp_path, name):
    file, target = tmp_path / name, notes(tmp_path)
    for word in ("first", "second"):
        with piped("--record", name, *target) as client:
            client.call("echo", text=word)
            wait_until(lambda word=word: file.exists() and word in file.read_text())
        file.write_text(f"# after the {word}\n{file.read_text()}")
    assert all(
        part in file.read_text() for part in ("# after the first", "text: first", "text: second")
    )


def test_a_file_of_another_kind_is_left_alone(tmp_path):
    (tmp_path / "package.json").write_text('{"name": "mine"}')
    assert mcpeak("proxy", "--record", "package.json", *notes(tmp_path)).status == 2
    assert (tmp_path / "package.json").read_text() == '{"name": "mine"}'
