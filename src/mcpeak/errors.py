"""Every error that we expect. One that reaches a front end means "could not run"."""

from __future__ import annotations

from collections.abc import Iterable


class McpeakError(Exception):
    """A message for the user, with the next step in `hint` where there is one."""

    code = "CLI_INTERNAL_ERROR"

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(McpeakError):
    code = "CLI_USAGE"


class NeedsServer(UsageError):
    def __init__(self) -> None:
        hint = "Give its command after --, or its --url. mcpeak mock can serve a --tools file."
        super().__init__("This needs a running server.", hint=hint)


class FileError(McpeakError):
    """A file cannot be read, understood or written."""

    code = "FILE_FAILED"


class MissingExtra(McpeakError):
    code = "MISSING_EXTRA"

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs an extra: pip install 'mcpeak[{extra}]'")


class WireError(McpeakError):
    """A request got no reply. `stderr` is the tail of the server's, where we started it."""

    code = "MCP_CONNECTION_FAILED"
    stderr = ""


class LaunchFailed(WireError):
    """The server could not be started or reached, or would not open a conversation."""


class UnsupportedRevision(LaunchFailed):
    def __init__(self, message: str, offered: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.offered = tuple(offered)


class CallTimeout(WireError):
    code = "CASE_TIMEOUT"


class CallCancelled(WireError):
    code = "CALL_CANCELLED"


class LimitExceeded(WireError):
    """The server sent more than `mcpeak.limits` allows. The connection is over."""

    code = "LIMIT_EXCEEDED"


class Flooded(LimitExceeded):
    """The server sent too much that nobody asked for."""


class ConnectionLost(WireError):
    cause = "transportFailed"


class ServerExited(ConnectionLost):
    cause = "processExited"

    def __init__(self, status: int | None) -> None:
        """`status` is negative for a signal, and None for a live process that closed stdout."""
        if status is None:
            super().__init__("The server closed its stdout.")
        elif status < 0:
            super().__init__(f"The server was killed by signal {-status}.")
        else:
            super().__init__(f"The server exited with status {status}.")
        self.status = status


class SessionLost(ConnectionLost):
    cause = "httpSessionLost"


class HttpFailure(WireError):
    """An HTTP response that carries no reply to the request."""

    def __init__(self, message: str, status: int, *, hint: str = "") -> None:
        super().__init__(message, hint=hint)
        self.status = status


class Unauthorized(HttpFailure):
    pass


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is probably a typo of."""
    from difflib import get_close_matches

    by_fold = {candidate.casefold(): candidate for candidate in known}
    folded = name.casefold()[:200]
    matches = get_close_matches(folded, by_fold, n=1) or [
        candidate for candidate in by_fold if len(folded) > 2 and candidate.startswith(folded)
    ]
    return by_fold[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    match = nearest(name, known)
    return f'Did you mean "{match}"?' if match else ""
