"""What `smoke` can find. Each failing one means: roll back."""

from mcpeak.report.findings import Rule

UNREACHABLE = Rule(
    "smoke/unreachable",
    "high",
    "The deployed server can be reached, and opens a conversation.",
    "Roll back, then look at the deployment's logs.",
)
PATH = Rule(
    "smoke/path",
    "high",
    "A valid call is answered without a protocol error, and an invalid one is refused.",
    "Roll back, then repeat the call against the release.",
)
LATENCY = Rule(
    "smoke/latency",
    "medium",
    "The 95th percentile of latency stays inside its budget. Twice the budget fails the gate.",
    "Find what became slower with mcpeak perf, or raise --p95-ms.",
)
TOKENS = Rule(
    "smoke/tokens",
    "medium",
    "A result stays inside its token budget. Twice the budget fails the gate.",
    "Page or shorten the result, or raise --max-result-tokens.",
)
AUDIT_LOG = Rule(
    "smoke/audit-log",
    "high",
    "Every tool call leaves a line that names the tool in the audit log, where one is configured.",
    "Log each call, refused ones too, and flush the file.",
)
FAILURE_RATE = Rule(
    "smoke/failure-rate",
    "high",
    "Under --watch, calls that passed at first keep passing, within --max-failure-rate.",
    "Roll back, then look at the deployment's logs.",
)
ERROR_RATE = Rule(
    "smoke/error-rate",
    "high",
    "Under --watch, no JSON-RPC or HTTP error code is commoner than --max-error-rate.",
    "Roll back, then look for that error in the logs of the server and its gateway.",
)
RULES = (UNREACHABLE, PATH, LATENCY, TOKENS, AUDIT_LOG, FAILURE_RATE, ERROR_RATE)
