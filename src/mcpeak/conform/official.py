"""The names of the official conformance suite, as far as they map to our rules."""

from __future__ import annotations

# A scenario's rules. A name that ends in a hyphen stands for all that start with it.
_SCENARIOS = {
    "server-initialize": "initialize-result session-ascii",
    "server-session-lifecycle": "notification-202 session-ended",
    "server-stateless": "discover unsupported-version meta-required client-info-optional "
    "server-info missing-capability version-header-match method-404 error-id capability-declared "
    "no-server-requests log-opt-in listen-ack listen-id listen-filter list-changed",
    "logging-set-level": "log-set-level",
    "ping": "ping",
    "completion-complete": "completion-limit",
    "tools-list": "lists-answer tool-names tools-order",
    "tools-call-with-logging": "log-capability",
    "tools-call-error": "tool-failure",
    "tools-call-with-progress": "progress-token progress-increases",
    "json-schema-2020-12": "schemas-valid",
    "server-sse-polling": "priming-event retry-field",
    "server-sse-multiple-streams": "stream-answers content-type",
    "resources-list": "lists-answer",
    "resources-read-binary": "resource-binary",
    "resources-subscribe": "resource-subscribe",
    "resources-unsubscribe": "resource-subscribe",
    "sep-2164-resource-not-found": "resource-missing resource-not-empty",
    "prompts-list": "lists-answer",
    "prompts-get-embedded-resource": "prompt-embedded",
    "prompts-get-with-image": "prompt-media",
    "dns-rebinding-protection": "origin-checked",
    "caching": "cache-hints",
    "http-header-validation": "method-header name-header header-case",
    "http-custom-header-server-validation": "param-header",
    "input-required-result-missing-input-response": "mrtr-responses",
    "input-required-result-ignore-extra-params": "mrtr-responses",
    "input-required-result-validate-input": "mrtr-responses",
    "input-required-result-result-type": "result-type",
    "input-required-result-unsupported-methods": "mrtr-methods",
    "input-required-result-tampered-state": "mrtr-tamper",
    "input-required-result-capability-check": "mrtr-capabilities",
    "input-required-result-": "mrtr-shape",
}
_CHECKS = {
    "wire-schema-valid": "wire-schema",
    "server-session-id-visible-ascii": "session-ascii",
    "server-session-initialized-accepted": "notification-202",
    "server-session-terminated-returns-404": "session-ended",
    "server-accepts-multiple-post-streams": "stream-answers",
    "server-sse-streams-functional": "stream-answers",
    "server-sse-content-type": "content-type",
    "server-sse-priming-event": "priming-event",
    "server-sse-retry-field": "retry-field",
    "tools-list": "lists-answer",
    "tools-name-format": "tool-names",
    "tools-list-deterministic-order": "tools-order",
    "localhost-host-rebinding-rejected": "origin-checked",
    "sep-2164-error-code": "resource-missing",
    "sep-2164-no-empty-contents": "resource-not-empty",
    "sep-2549-": "cache-hints",
    "sep-2243-header-name-case-insensitive": "header-case",
    "sep-2243-server-reject-invalid-headers": "method-header name-header",
    "sep-2243-server-reject-error-code": "method-header name-header",
    "sep-2243-server-decode-base64": "param-header",
    "sep-2243-server-validate-param-match": "param-header",
    "sep-2243-server-reject-param-mismatch": "param-header",
    "sep-2243-server-reject-invalid-param-chars": "param-header",
    "sep-2575-server-implements-discover": "discover",
    "sep-2575-discover-capabilities-match-handlers": "capability-declared",
    "sep-2575-server-declares-prompts-in-discover": "capability-declared",
    "sep-2575-server-identifies-in-result-meta": "server-info",
    "sep-2575-server-unsupported-version-error": "unsupported-version",
    "sep-2575-http-server-unsupported-version-400": "unsupported-version",
    "sep-2575-request-meta-client-info-optional": "client-info-optional",
    "sep-2575-request-meta-invalid-": "meta-required",
    "sep-2575-http-server-meta-invalid-400": "meta-required",
    "sep-2575-http-server-header-mismatch-400": "version-header-match",
    "sep-2575-http-server-method-not-found-404": "method-404",
    "sep-2575-http-server-method-not-found-404-": "method-404",
    "sep-2575-http-server-error-jsonrpc-id": "error-id",
    "sep-2575-http-server-no-independent-requests-on-stream": "no-server-requests",
    "sep-2575-server-rejects-undeclared-capability": "missing-capability",
    "sep-2575-missing-capability-http-400": "missing-capability",
    "sep-2575-server-no-log-without-loglevel": "log-opt-in",
    "sep-2575-server-sends-subscription-ack": "listen-ack",
    "sep-2575-server-tags-subscription-id": "listen-id",
    "sep-2575-server-honors-notification-filter": "listen-filter",
    "sep-2575-server-sends-": "list-changed",
}


def _look_up(table: dict[str, str], name: str) -> list[str]:
    families = (held for key, held in table.items() if key.endswith("-") and name.startswith(key))
    return (table.get(name) or next(families, "")).split()


def rules_for(scenario: str) -> tuple[str, ...]:
    """For `scenario` or `scenario:check-id`. It is empty for what needs the suite's fixtures."""
    name, _, check = scenario.partition(":")
    whole = _look_up(_SCENARIOS, name)
    found = _look_up(_CHECKS, check) or (whole if check in ("", name) or len(whole) == 1 else [])
    return tuple(f"conform/{rule}" for rule in found)
