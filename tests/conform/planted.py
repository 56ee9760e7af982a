"""Where each fault is planted, and how to judge the faulty server."""

import asyncio
import sys
from pathlib import Path

from mcpeak.api.conform import conform
from mcpeak.options.conform import ConformOptions
from mcpeak.options.settings import Settings
from mcpeak.wire.target import Target

FAULTY = [sys.executable, "-S", str(Path(__file__).parent / "faulty")]
A, B, C, D, E = "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"
TOKENS = {"OTHER": "other-token-2", "NARROW": "narrow-token-3"}

# A transport, a revision and features, with the rules whose fault of the same name shows there.
SETTINGS = {
    ("stdio", D, ""): """envelope wire-schema result-id error-id error-shape notification-silence
        server-ids utf8 unknown-method parse-error invalid-request meta-keys initialize-result
        version-counteroffer version-latest early-requests negotiated-only ping
        stdout-clean one-line capability-declared lists-answer list-changed tool-names
        tool-names-unique schemas-valid unknown-tool malformed-call input-validated
        input-error-form tool-failure output-schema structured-text embedded-capability
        resource-uris resource-binary resource-subscribe prompt-unknown prompt-arguments
        prompt-media prompt-embedded completion-limit completion-errors cursor-invalid
        cursor-stable log-capability log-set-level log-bad-level log-secrets progress-token
        progress-increases progress-stops cancel-invalid server-cancel elicit-mode elicit-secrets
        elicit-urls sampling-tools sampling-balance task-ignored compat/crash
        compat/before-handshake compat/second-initialize compat/outlives-stdin
        compat/endless-pages compat/raw-utf8 compat/dropped-request""",
    ("stdio", None, ""): "version-echo compat/discover-unanswered",
    ("stdio", "all", ""): "compat/large-message",
    ("stdio", B, ""): "batch-receive",
    (
        "stdio",
        D,
        "+tasks",
    ): "task-support task-states task-result task-list task-cancel task-errors",
    ("stdio", E, ""): """reserved-codes legacy-codes result-type discover unsupported-version
        meta-required client-info-optional server-info missing-capability stateless extension-ids
        exit-on-eof lists-stable tools-order header-annotation header-secrets resource-missing
        resource-not-empty resource-traversal cache-hints cache-pages log-opt-in log-scope
        listen-ack listen-id listen-filter no-server-requests mrtr-methods mrtr-shape
        mrtr-capabilities mrtr-tamper mrtr-replay mrtr-responses compat/unknown-revision
        compat/stale-list""",
    ("stdio", E, "+slow"): "cancel-silence",
    ("stdio", E, "+only-stateless"): "initialize-hint",
    ("sse", A, ""): "sse-endpoint sse-message",
    ("http", D, ""): """origin-checked origin-403 loopback-bind notification-202 content-type
        stream-answers stream-ends stream-related get-stream get-no-response no-broadcast event-ids
        replay-scope priming-event session-ascii session-random session-missing session-ended
        version-header-bad version-header-absent compat/post-redirect""",
    ("http", D, "+polling"): "retry-field",
    ("http", D, "+no-sessions +two"): "compat/instances-differ",
    ("http", E, "+slow"): "compat/buffered-stream",
    ("http", E, "+only-stateless +short-subscriptions"): """version-header-match
        version-header-required method-404 method-header name-header name-base64 header-case
        param-header param-header-absent param-header-number no-buffering legacy-traffic
        listen-close""",
    ("http", B, "+auth"): "auth-server-metadata",
    ("http", C, "+auth"): "auth-discovery",
    ("http", E, "+auth"): """auth-401 auth-bad-token auth-audience auth-metadata auth-scope-hint
        auth-scope-403 auth-offline""",
}
PLANTED = {fault: setting for setting, faults in SETTINGS.items() for fault in faults.split()}


def rule_id(fault):
    return fault if "/" in fault else f"conform/{fault}"


def target(transport, *words):
    env = {"API_TOKEN": "made-up-value"}
    if transport == "stdio":
        return Target(command=(*FAULTY, *words), env=env)
    return Target(
        command=(*FAULTY, "port={port}", *words),
        urls=(f"http://127.0.0.1:{{port}}/{'sse' if transport == 'sse' else 'mcp'}",),
        headers={"Authorization": "Bearer good-token-1"} if "+auth" in words else {},
        instances=2 if "+two" in words else 1,
    )


def judge(transport, revision, features="", *faults, rules=(), **settings):
    """Needs the variables of TOKENS for `+auth`, and writes a decoy into the current folder."""
    decoy = Path("decoy.txt").resolve()
    decoy.write_text("a decoy's text")
    options = ConformOptions(
        rule=tuple(rules),
        wrong_audience_env="OTHER",
        under_scoped_env="NARROW",
        outside_file=str(decoy),
    )
    given = Settings(spec_version=(revision,) if revision else (), groups=(options,), **settings)
    server = target(transport, *features.split(), *faults, f"decoy={decoy}")
    return asyncio.run(conform(server, given))


def faults_in(report):
    """The faulty server uses deprecated features, to exercise their rules."""
    return {each.rule_id for each in report.findings if not each.rule_id.startswith("deprecated/")}
