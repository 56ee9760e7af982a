"""Variables that we add to a server's own, to see more of it."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from mcpeak.probing.repeat import plain_flags
from mcpeak.wire.target import Target


def with_variables(target: Target, variables: Mapping[str, str]) -> Target:
    """The user's values stand, and a command that repeats the run does not name ours."""
    if not target.command:
        return target
    flags = target.flags or tuple(plain_flags(target))
    return replace(target, env={**variables, **target.env}, flags=flags)


def unbuffered(target: Target) -> Target:
    """A stray `print` otherwise waits in Python's buffer, and breaks the stream only hours later.

    This would also hide a server that never flushes its replies, so `check` first launches one
    as a host does.
    """
    return with_variables(target, {"PYTHONUNBUFFERED": "1"})
