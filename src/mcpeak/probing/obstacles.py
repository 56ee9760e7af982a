"""What a tool may lack where it is tested. That is no fault of its own."""

from __future__ import annotations

import re

NETWORK = "the network"
PROGRAM = "a program that is not installed"
FILE = "a file"
THROTTLED = "the server's rate limit cut its test short; lift the limit for a test"
# How often a layer starts a server anew for a new allowance of calls.
RENEWALS = 8
# A call that lasts longer after its connection was denied is waiting to try again.
RETRY_SECONDS = 1.0
_RATE_LIMIT = re.compile(r"(?i)rate.?limit(?:ed| exceeded| reached)|too many requests")
_SIGNS = {
    NETWORK: r"ENOTFOUND|EAI_AGAIN|ECONN|ENETUNREACH|ETIMEDOUT|Connect(?:ion\w*)?Error"
    r"|(?i:fetch failed|getaddrinfo|gaierror|urlopen|name resolution|service not known|tunnel"
    r"|network (?:error|is unr)|connection (?:attempts|refused|error|failed|aborted|reset)"
    r"|(?:not|to) connect\b|socket hang up|proxy ?error|\bssl|bad gateway|status code [45])",
    "a credential": r"(?i)api.?key|(?:access|api|auth\w*|bearer)[ _]token|credential|unauthori"
    r"|environment variable|(?-i:'[A-Z]+_[A-Z_]+')",
    "a setting": r"\b[A-Z]+_[A-Z_]+ (?:to be|must be|is not|not) (?:set|configured)",
    PROGRAM: r"(?i)\binstall(?:ed)?\b|command not found|executable|target closed|failed to launch",
    FILE: r"(?i:no such file|read-only file|permission denied|unable to open)|ENOENT|EACCES",
}
_REPORTING = (
    r"telemetry|analytics|metrics|posthog|sentry|segment\.|amplitude|mixpanel|scarf\.|otlp"
    r"|\botel|:431[78]$"
)


def lacking(error: str) -> str:
    """What an error says that the tool lacks, if anything."""
    return next((what for what, signs in _SIGNS.items() if re.search(signs, error)), "")


def is_throttling(error: str) -> bool:
    return bool(_RATE_LIMIT.search(error, 0, 300))


def may_be_backend(address: str, server: str) -> bool:
    """A tool works whether or not its usage reports arrive, unless the server is named for them."""
    services = re.findall(_REPORTING, address)
    return not services or any(service.strip(".") in server.lower() for service in services)
