"""The rules of `perf`."""

from mcpeak.report.findings import Rule

_ACCEPT = "If that is intended, add --update-baseline."

SLOWER = Rule(
    "perf/slower",
    "medium",
    "A case's median time inside the server must stay within the thresholds of the baseline. "
    "Waiting on outside HTTP does not count, as it is not the server's doing.",
    f"Profile what changed in the tool. {_ACCEPT}",
)
MORE_REQUESTS = Rule(
    "perf/more-requests",
    "medium",
    "A case must not make more outside requests than it did in the baseline.",
    f"Fetch in one request, or keep what was fetched. {_ACCEPT}",
)
UNMEASURABLE = Rule(
    "perf/unmeasurable",
    "medium",
    "A case of the baseline must still pass, or its time cannot be compared.",
    f"Find out why with mcpeak test. {_ACCEPT}",
)
FAILS_UNDER_LOAD = Rule(
    "perf/fails-under-load",
    "medium",
    "A read-only call that works alone must work beside others. Hosts send calls in parallel.",
    "Guard what calls share, or queue them.",
)
REPEATED_REQUEST = Rule(
    "perf/repeated-request",
    "low",
    "One tool call should not fetch the same thing twice.",
    "Keep the first response for the rest of the call.",
)
SEQUENTIAL = Rule(
    "perf/sequential-independent",
    "low",
    "Outside requests that do not need each other's responses should be sent together.",
    "Start them at once, with asyncio.gather or Promise.all.",
)
RULES: tuple[Rule, ...] = (
    SLOWER,
    MORE_REQUESTS,
    UNMEASURABLE,
    FAILS_UNDER_LOAD,
    REPEATED_REQUEST,
    SEQUENTIAL,
)
