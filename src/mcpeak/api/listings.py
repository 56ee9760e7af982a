"""For commands that store what a server lists, where a part must not pass for the whole."""

from __future__ import annotations

from collections.abc import Collection

from mcpeak.errors import LaunchFailed
from mcpeak.probing.subject import Subject


def require_whole_lists(subject: Subject, kinds: Collection[str] = ("tools",)) -> None:
    """A refusal of the first page means an empty list, unless it is of tools that are declared."""
    for kind, listing in subject.listings.items():
        if kind not in kinds:
            continue
        if listing.endless:
            raise LaunchFailed(f"The server's list of {kind} never ends.")
        is_owed = listing.pages[1:] or (kind == "tools" and kind in subject.catalog.capabilities)
        if listing.refusal and is_owed:
            reason = listing.refusal.describe()
            raise LaunchFailed(f"The server refused to list its {kind}: {reason}")
