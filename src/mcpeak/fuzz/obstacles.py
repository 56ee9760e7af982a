"""Telling a tool that cannot work here from one that is faulty."""

from __future__ import annotations

from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.signs import pattern, starts_as_error
from mcpeak.fuzz.trials import Outcome
from mcpeak.schema.editing import leaves
from mcpeak.values import Json

NETWORK = "the network"
PROGRAM = "a program that is not installed"
_SIGNS = {
    NETWORK: r"ENOTFOUND|EAI_AGAIN|ECONN|ENETUNREACH|ETIMEDOUT|ConnectError|ConnectionError"
    r"|(?i:fetch failed|getaddrinfo|gaierror|urlopen|name resolution|service not known|tunnel"
    r"|network (?:error|is unr)|connection (?:attempts|refused|error|failed)|(?:not|to) connect\b"
    r"|socket hang up|proxy ?error|\bssl|bad gateway|status code [45])",
    "a credential": r"(?i)api.?key|(?:access|api|auth\w*|bearer)[ _]token|credential|unauthori"
    r"|environment variable|(?-i:'[A-Z]+_[A-Z_]+')",
    PROGRAM: r"(?i)\binstall(?:ed)?\b|command not found|executable|target closed|failed to launch",
    "a file": r"(?i:no such file|read-only file|permission denied|unable to open)|ENOENT|EACCES",
}


def obstacle_in(outcome: Outcome, sent: Json) -> str:
    """What a failed call says that the tool lacks, if anything. Not something that we named."""
    logged = exception_logged(outcome.log)
    said = outcome.reply.text[:4000]
    if outcome.succeeded and not starts_as_error(said) and '"error"' not in said[:100]:
        return ""
    said += f" {logged.text}" if logged else ""
    lacking = next((what for what, signs in _SIGNS.items() if pattern(signs).search(said)), "")
    ours = [leaf for _, leaf in leaves(sent) if isinstance(leaf, str) and leaf[3:]]
    unnamed_file = lacking == "a file" and ours and "/" not in said
    is_ours = unnamed_file or any(leaf in said for leaf in ours)
    return "" if lacking != NETWORK and is_ours else lacking
