"""Each rule catches its planted fault, as one finding, and passes the correct twin."""

import pytest

from mcpeak.conform.rules import RULES
from tests.conform.planted import (
    FAULTY,
    PLANTED,
    SETTINGS,
    TOKENS,
    B,
    D,
    E,
    faults_in,
    judge,
    rule_id,
)
from tests.support import real
from tests.support.cli import mcpeak


@pytest.fixture(autouse=True)
def tokens(monkeypatch):
    for name, value in TOKENS.items():
        monkeypatch.setenv(name, value)


def test_no_rule_lacks_its_fault():
    ids = [rule.id for rule in RULES]
    assert len(ids) == len(set(ids))
    assert sum(name.startswith("conform/") for name in ids) == 148
    elsewhere = {name for name in ids if name.startswith("deprecated/")} | {"compat/named-revision"}
    assert set(map(rule_id, PLANTED)) == set(ids) - elsewhere
    assert all(rule.text and rule.fix and rule.source and rule.facts for rule in RULES)


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: "-".join(map(str, setting)))
def test_the_correct_twin_passes(setting):
    report = judge(*setting)
    assert faults_in(report) == set(), report.findings
    passed = {check.rule_id for check in report.checks if check.status == "passed"}
    assert set(map(rule_id, SETTINGS[setting].split())) - passed == set()


@pytest.mark.parametrize("fault", [fault for fault in PLANTED if fault != "loopback-bind"])
def test_a_planted_fault_trips_its_rule_and_no_other(fault):
    report = judge(*PLANTED[fault], fault)
    assert faults_in(report) == {rule_id(fault)}, report.findings
    found = next(each for each in report.findings if each.rule_id == rule_id(fault))
    assert found.evidence and found.revisions and f"--rule {found.rule_id}" in found.repeat


def test_a_server_that_listens_everywhere_is_told():
    server = ["--url", "http://127.0.0.1:{port}/mcp", "--", *FAULTY, "port={port}", "loopback-bind"]
    run = mcpeak("conform", "--json", "--rule", "loopback-bind", *server, prefix=real.offline())
    assert [each["evidence"] for each in run.json["findings"]] == ["it is bound to 0.0.0.0"]


@pytest.mark.parametrize(
    ("setting", "fault", "rule"),
    [
        (("stdio", E, ""), "stateless-capabilities", "stateless"),
        (("http", E, "+two"), "stateless-answer", "stateless"),
        (("http", E, "+two"), "stateless-retry", "stateless"),
        (("stdio", D, ""), "log-capability", "log-capability"),
        (("stdio", D, ""), "negotiated-only", "negotiated-only"),
        (("stdio", D, ""), "parse-error-crash", "parse-error"),
        (("stdio", D, ""), "unknown-method-crash", "unknown-method"),
        (("http", E, ""), "unknown-method-crash", "unknown-method"),
        (("stdio", D, ""), "unknown-method-silence", "unknown-method"),
    ],
)
def test_a_grave_fault_fails_the_run_once(setting, fault, rule):
    report = judge(*setting, fault)
    assert faults_in(report) == {rule_id(rule)}, report.findings
    assert report.status == "failed"
    assert sum(check.status == "passed" for check in report.checks) > 50


@pytest.mark.parametrize(("revision", "status"), [("all", "passed"), (B, "failed")])
def test_taking_no_batch_fails_only_a_run_that_names_its_revision(revision, status):
    report = judge("stdio", revision, "", "batch-receive", rules=["batch-receive"])
    assert (faults_in(report), report.status) == ({"conform/batch-receive"}, status)
