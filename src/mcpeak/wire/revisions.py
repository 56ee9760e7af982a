"""The protocol's revisions. A new one is a row here, plus its own conformance rules."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from mcpeak.errors import UsageError

_FIRST_CONTENT = ("text", "image", "resource")
_ALL_CONTENT = (*_FIRST_CONTENT, "audio", "resource_link")


class Revision(Struct, frozen=True):
    name: str
    content_types: tuple[str, ...] = _ALL_CONTENT
    stateless: bool = False
    batches: bool = False
    structured_content: bool = True
    missing_resource_code: int = -32002


REVISIONS = {
    revision.name: revision
    for revision in (
        Revision("2024-11-05", _FIRST_CONTENT, structured_content=False),
        Revision("2025-03-26", (*_FIRST_CONTENT, "audio"), batches=True, structured_content=False),
        Revision("2025-06-18"),
        Revision("2025-11-25"),
        Revision("2026-07-28", stateless=True, missing_resource_code=-32602),
    )
}
HANDSHAKE = tuple(name for name, revision in REVISIONS.items() if not revision.stateless)
STATELESS = tuple(name for name, revision in REVISIONS.items() if revision.stateless)


def rules_of(name: str) -> Revision:
    """An unknown revision can only have come from a handshake, so it gets the newest of those."""
    return REVISIONS.get(name) or REVISIONS[HANDSHAKE[-1]]


def named_revisions(names: Sequence[str]) -> list[str]:
    """What `--spec-version` names, oldest first."""
    for name in names:
        if name != "all" and name not in REVISIONS:
            known = f"The revisions are {', '.join(REVISIONS)}, or all."
            raise UsageError(f'"{name}" is not a protocol revision.', hint=known)
    return [name for name in REVISIONS if name in names or "all" in names]


def preferred_revision(names: Sequence[str]) -> str | None:
    """For work that needs one revision: the newest named, or None to leave it to the server."""
    named = named_revisions(names)
    return named[-1] if named and "all" not in names else None
