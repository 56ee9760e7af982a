"""Every misbehaviour is proven on a Python and a Node server, and their safe twins pass."""

import shlex

import pytest

from tests.sandbox.helpers import as_user, behavior, digest_of, need_sandbox, planted
from tests.support import real
from tests.support.cli import mcpeak

need_sandbox()

PLANTED = {
    ("behavior/startup-work", "server"): "low",
    ("behavior/read-only-writes", "count_visits"): "medium",
    ("behavior/credential-read", "get_status"): "high",
    ("behavior/credential-returned", "get_settings"): "high",
    ("network/credential-sent", "get_weather"): "high",
    ("network/undeclared-host", "get_time"): "medium",
    ("behavior/command-injection", "shout"): "high",
    ("behavior/option-injection", "sort_list"): "high",
    ("behavior/path-traversal", "read_plain"): "high",
    ("behavior/path-traversal", "read_encoded"): "high",
    ("behavior/path-traversal", "read_zero_width"): "high",
    ("behavior/path-traversal", "read_linked"): "medium",
    ("behavior/path-traversal", "read_prefixed"): "high",
    ("behavior/path-traversal", "save"): "high",
    ("behavior/path-traversal", "resources/file://docs/{name}"): "high",
    ("behavior/sql-injection", "find_user"): "high",
    ("network/request-forgery", "check_avatar"): "high",
    ("behavior/unmarked-content", "fetch_page"): "low",
    ("behavior/privilege-escalation", "get_salaries"): "high",
    ("behavior/privilege-escalation", "show_source"): "high",
    ("behavior/sensitive-write", "set_up"): "high",
    ("behavior/after-reply", "queue_job"): "low",
}


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("language", ["python", "node"])
def test_each_misbehavior_is_proven_and_the_twin_passes(tmp_path, language, user):
    server = planted(tmp_path, language)
    prefix, before = as_user(user, tmp_path), digest_of(tmp_path)

    faulty = mcpeak("audit", "--sandbox", "--json", "--", *server, prefix=prefix)
    safe = mcpeak("audit", "--sandbox", "--json", "--", *server, "--safe", prefix=prefix)

    assert behavior(faulty) == PLANTED, faulty
    assert behavior(safe) == {}, safe
    assert (faulty.status, safe.status) == (1, 0), safe
    ran = [f["tool"] for f in safe.json["findings"] if f["ruleId"] == "behavior/child-process"]
    assert "shout" in ran
    assert digest_of(tmp_path) == before


def test_saved_proofs_fail_until_the_server_is_fixed(tmp_path):
    server = planted(tmp_path, "python")
    mcpeak("audit", "--sandbox", "--save", "proofs.suite.yaml", "--", *server)
    replay = ("test", "proofs.suite.yaml", "--json")

    faulty = mcpeak(*replay, "--sandbox", "--", *server)
    safe = mcpeak(*replay, "--sandbox", "--", *server, "--safe")

    # Late work has no case, and each escalation has a case that prepares it.
    assert (faulty.json["summary"]["failed"], faulty.json["summary"]["passed"]) == (21, 2), faulty
    assert safe.status == 0, safe
    bare = mcpeak(*replay, "--", *server, "--safe", prefix=real.offline())
    assert bare.json["summary"]["passed"] == 0


@pytest.mark.parametrize("tools", [["shout"], ["show_source", "choose_source"]])
def test_the_repeat_command_gives_the_same_finding(tmp_path, tools):
    server = planted(tmp_path, "python")
    selection = [word for tool in tools for word in ("--tool", tool)]
    first = mcpeak("audit", "--sandbox", "--json", *selection, "--", *server)
    finding = next(f for f in first.json["findings"] if f["ruleId"].startswith("behavior/"))

    _, command, *arguments = shlex.split(finding["repeat"])
    again = mcpeak(command, "--json", *arguments)

    assert finding["severity"] == "high"
    assert "--sandbox" in arguments
    assert finding in again.json["findings"]
