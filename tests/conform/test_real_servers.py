"""The official SDKs, published servers and our own mock, through the command."""

import sys
from pathlib import Path

import pytest

from tests.conform.planted import TOKENS
from tests.support import real
from tests.support.cli import mcpeak
from tests.support.paths import ROOT, SCRIPTS

URL = ["--url", "http://127.0.0.1:{port}/mcp"]
SDK_SERVER = [sys.executable, str(Path(__file__).parent / "sdk_server.py")]


def found(run, *severities):
    findings = run.json["findings"]
    return {f["ruleId"] for f in findings if not severities or f["severity"] in severities}


def statuses(run, rule):
    return {each["status"] for each in run.json["checks"] if each["ruleId"] == f"conform/{rule}"}


@pytest.mark.parametrize("port", [None, "{port}"], ids=["stdio", "http"])
@pytest.mark.parametrize("sdk", ["python", "python 1", "typescript"])
def test_an_ordinary_sdk_server_passes(sdk, port, tmp_path):
    if sdk == "typescript":
        command = real.typescript_sdk(tmp_path, port)
    else:
        command = real.python_sdk(port) if sdk == "python" else real.python_sdk1(port)
    target = [*(URL if port else []), "--", *command]
    run = mcpeak("conform", "--json", "--spec-version", "all", *target)
    assert (run.status, found(run, "high", "medium")) == (0, set())
    assert len(run.json["server"]["revisions"]) == (4 if sdk == "python 1" else 5)
    assert statuses(run, "output-schema") == {"passed", "notApplicable"}


def test_progress_and_cancellation_of_the_sdk_pass():
    run = mcpeak("conform", "--json", "--", *SDK_SERVER)
    assert run.status == 0
    assert statuses(run, "progress-increases") == {"passed"}
    assert not found(run) & {"conform/cancel-silence", "conform/structured-text"}


def test_instances_of_an_sdk_server_agree(tmp_path):
    command = real.typescript_sdk(tmp_path, "{port}")
    run = mcpeak("conform", "--json", "--instances", "2", *URL, "--", *command)
    assert run.status == 0
    assert "passed" in statuses(run, "stateless")


def guarded(*arguments, words=()):
    env = TOKENS | {"GOOD": "Bearer good-token-1"}
    tokens = ["--wrong-audience-env", "OTHER", "--under-scoped-env", "NARROW", "--probe", "none"]
    return mcpeak(
        "conform", "--json", *tokens, *arguments, *URL, "--", *SDK_SERVER, "{port}", *words, env=env
    )


def test_a_token_checking_sdk_server_passes():
    run = guarded("--header-env", "Authorization=GOOD")
    assert run.status == 0
    for rule in ("401", "bad-token", "audience", "metadata", "discovery", "scope-403"):
        assert statuses(run, f"auth-{rule}") == {"passed"}
    assert "-token-" not in run.stdout.replace("bad-token", "")


def test_without_a_token_only_authorization_is_judged():
    run = guarded()
    assert (run.status, run.json["status"]) == (2, "incomplete")
    assert statuses(run, "auth-metadata") == {"passed"}
    careless = guarded(words=["any-audience"])
    assert (careless.status, found(careless, "high")) == (1, {"conform/auth-audience"})


def test_the_defects_of_the_sqlite_server_are_found(tmp_path):
    run = mcpeak(
        "conform", "--json", "--allow-tool", "append_insight", "--", *real.sqlite(tmp_path)
    )
    assert found(run, "high", "medium") == {"conform/unknown-tool"}
    assert "conform/negotiated-only" in found(run)
    rules = (
        "unknown-method resource-missing prompt-unknown log-capability parse-error cursor-invalid"
    )
    assert found(run) >= {f"conform/{rule}" for rule in rules.split()} | {"compat/dropped-request"}


def test_the_defects_of_the_everything_server_are_found():
    tools = ["--tool", "get-resource-links", "--tool", "toggle-simulated-logging"]
    allowed = ["--allow-tool", "toggle-simulated-logging"]
    run = mcpeak(
        "conform", "--json", "--spec-version", "all", *tools, *allowed, "--", *real.everything()
    )
    assert found(run, "high", "medium") == {"conform/wire-schema"}
    linked = next(f for f in run.json["findings"] if f["ruleId"] == "conform/wire-schema")
    assert (linked["tool"], linked["revisions"]) == (
        "get-resource-links",
        ["2024-11-05", "2025-03-26"],
    )
    assert found(run) >= {
        "compat/before-handshake",
        "compat/large-message",
        "conform/batch-receive",
        "conform/malformed-call",
    }


@pytest.mark.parametrize("http", [False, True], ids=["stdio", "http"])
def test_our_mock_passes_the_whole_matrix(http):
    mock = [
        str(SCRIPTS / "mcpeak"),
        "mock",
        str(ROOT / "tests/mock/shop.mock.yaml"),
        "--page-size",
        "2",
    ]
    server = [*URL, "--", *mock, "--port", "{port}"] if http else ["--", *mock]
    run = mcpeak("conform", "--json", "--spec-version", "all", "--probe", "all", *server)
    assert len(run.json["server"]["revisions"]) == 5
    assert [f for f in run.json["findings"] if f["ruleId"].startswith("conform/")] == []
