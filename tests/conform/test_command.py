"""Revisions, the policy, reports, and the passive rules in other commands."""

import shlex
import subprocess
import sys

import pytest

from mcpeak.conform.official import _CHECKS, _SCENARIOS, rules_for
from mcpeak.conform.rules import RULES
from tests.conform.planted import FAULTY, A, D, E, faults_in, judge
from tests.support.cli import mcpeak
from tests.support.network import free_port, http_server

# A server of one revision, which logs each call. A second copy ends at once if told to lock.
PLAIN = """
import fcntl, json, sys
if "locks" in sys.argv:
    fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
HINTS = {"write": {}, "limited": {"readOnlyHint": True}}
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
seen = []
for line in sys.stdin:
    try:
        message = json.loads(line)
        method, reply = message["method"], {"jsonrpc": "2.0", "id": message["id"]}
    except (ValueError, KeyError, TypeError):
        seen.append(line)
        continue
    if "strict" in sys.argv and method not in ("initialize", "server/discover") and not seen:
        sys.exit(1)
    if method == "initialize":
        info = {"name": "plain", "version": "1"}
        offer = {"protocolVersion": sys.argv[1], "capabilities": {"tools": {}}}
        reply["result"] = offer | {"serverInfo": info}
    elif method == "tools/list":
        tools = [{"name": n, "inputSchema": SCHEMA, "annotations": h} for n, h in HINTS.items()]
        reply["result"] = {"tools": tools}
    elif method == "tools/call":
        print(message["params"].get("name"), file=open("calls", "a"))
        reply["result"] = {"content": [], "isError": not message["params"].get("arguments")}
    elif method == "ping":
        reply["result"] = {}
    else:
        reply["error"] = {"code": -32601, "message": "No"}
    print(json.dumps(reply), flush=True)
"""


@pytest.fixture
def plain(tmp_path):
    (tmp_path / "plain.py").write_text(PLAIN)
    return ["--", sys.executable, "plain.py"]


def test_serving_json_that_is_almost_a_request_fails_no_run():
    report = judge("http", D, "", "invalid-request", rules=["invalid-request"])
    assert (faults_in(report), report.status) == ({"conform/invalid-request"}, "passed")


def test_by_default_the_newest_revision_of_each_era_is_judged():
    assert judge("stdio", None).server.revisions == [D, E]
    assert judge("stdio", None, "+only-stateless").server.revisions == [E]


@pytest.mark.parametrize("habit", ["none", "locks", "strict"])
def test_an_older_server_passes_in_its_own_revision(plain, habit):
    run = mcpeak("conform", "--json", *plain, A, habit)
    assert (run.status, run.json["server"]["revisions"]) == (0, [A])
    assert sum(check["status"] == "passed" for check in run.json["checks"]) > 15


def test_a_revision_that_is_not_spoken_fails_only_when_named(plain):
    assert mcpeak("conform", "--spec-version", "all", *plain, D).status == 0
    for revision in (A, E):
        run = mcpeak("conform", "--json", "--spec-version", revision, *plain, D)
        assert run.status == 1 and "compat/named-revision" in run.rules


def test_a_revision_that_we_do_not_know_is_reported_and_not_failed(plain):
    run = mcpeak("conform", "--json", *plain, "2031-01-01")
    assert run.status == 0 and "compat/unknown-revision" in run.rules


def test_calls_keep_to_the_policy(plain, tmp_path):
    mcpeak("conform", "--probe", "none", *plain, D)
    assert not (tmp_path / "calls").exists()
    mcpeak("conform", "--spec-version", "all", *plain, D)
    calls = (tmp_path / "calls").read_text().split()
    assert (calls.count("limited"), calls.count("write")) == (2, 0)


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_the_matrix_has_a_verdict_for_each_rule_and_revision(transport):
    report = judge(transport, "all")
    assert faults_in(report) == set()
    assert len(report.checks) == len(RULES) * len(report.server.revisions)
    assert all(check.reason for check in report.checks if check.status == "untested")
    rows = {row[0]: row[1:] for row in report.tables[0].rows}
    assert rows["conform/ping"][:4] == ["pass"] * 4
    assert rows["conform/discover"][4] == ("not spoken" if transport == "sse" else "pass")


def test_deprecated_features_are_named_with_their_removal():
    notes = {each.rule_id: each for each in judge("sse", A, "", "negotiated-only").findings}
    for feature in ("logging", "sampling", "roots"):
        assert "2027-07-28" in notes[f"deprecated/{feature}"].message
    assert notes["deprecated/http-sse"].severity == "info"


@pytest.mark.parametrize(
    "url", [[], ["--url", "http://127.0.0.1:{port}/mcp"]], ids=["stdio", "http"]
)
def test_a_report_repeats_itself_and_its_commands_repeat_their_findings(url):
    faults = ["output-schema", "progress-increases", "server-info", "cursor-invalid"]
    arguments = ["conform", "--json", *url, "--", *FAULTY, *["port={port}"] * bool(url), *faults]
    run = mcpeak(*arguments)
    assert run.status == 1 and run.stdout == mcpeak(*arguments).stdout
    for finding in run.json["findings"][:2]:
        again = mcpeak("conform", "--json", *shlex.split(finding["repeat"])[2:])
        assert [each["ruleId"] for each in again.json["findings"]] == [finding["ruleId"]]


def test_several_urls_must_agree():
    ports = [free_port(), free_port()]
    one, other = ([*FAULTY, f"port={port}", "+only-stateless", "+two"] for port in ports)
    with (
        http_server(one, ports[0]) as first,
        http_server([*other, "tool-names"], ports[1]) as second,
    ):
        arguments = ["conform", "--json", "--rule", "stateless", "--url", first, "--url"]
        assert mcpeak(*arguments, first).status == 0
        assert mcpeak(*arguments, second).status == 1


def test_a_server_that_we_cannot_restart_costs_one_finding():
    port = free_port()
    with http_server([*FAULTY, f"port={port}", "unknown-method-crash"], port) as url:
        run = mcpeak("conform", "--json", "--url", url)
    assert [each["ruleId"] for each in run.json["findings"]] == ["conform/unknown-method"]


def test_what_cannot_run_is_no_verdict():
    assert mcpeak("conform", "--", sys.executable, "-c", "pass").status == 2
    run = mcpeak("conform", "--rule", "pign", "--", *FAULTY)
    assert run.status == 2 and 'Did you mean "ping"' in run.stderr


def test_a_leaked_credential_stays_out_of_the_report():
    assert "made-up-value" not in repr(judge("stdio", D, "", "log-secrets"))


WATCHED = """
import asyncio, sys
from mcpeak.conform.passive import watcher
from mcpeak.masking import Masker
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target

async def main():
    ledger = Ledger(Settings(), Masker())
    ledger.examined.add("tools/echo")
    async with Server(Target(command=tuple(sys.argv[2:]))) as server:
        server.watchers.append(watcher(ledger))
        client = await server.connect(sys.argv[1])
        await client.list("tools")
        await client.call_tool("echo", {"text": "a"})
        await client.call_tool("absent", {})
    found = [(each.rule_id, each.tool) for each in ledger.findings.values()]
    print(found, len(ledger.checks), "mcpeak.conform.rules" in sys.modules)

asyncio.run(main())
"""


@pytest.mark.parametrize("revision", [D, E])
def test_passive_rules_load_only_for_traffic_that_may_be_at_fault(revision):
    def watch(*faults):
        command = [sys.executable, "-c", WATCHED, revision, *FAULTY, *faults]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    assert watch() == "[] 0 False"
    assert watch("wire-schema") == "[('conform/wire-schema', 'echo')] 1 True"


def test_the_official_suites_names_map_to_our_rules():
    assert rules_for("ping") == ("conform/ping",)
    assert rules_for("server-stateless:sep-2575-server-implements-discover") == (
        "conform/discover",
    )
    assert rules_for("caching:sep-2549-ttl-non-negative") == ("conform/cache-hints",)
    assert rules_for("tools-call-audio") == ()
    named = " ".join([*_SCENARIOS.values(), *_CHECKS.values()]).split()
    assert {f"conform/{name}" for name in named} <= {rule.id for rule in RULES}
