"""What a run tells a front end while it is going on."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from mcpeak.report.findings import Finding


class Progress(Struct, tag="progress"):
    """`stage` is a layer or a suite, and `total` is 0 where it is not known."""

    stage: str
    done: int = 0
    total: int = 0
    label: str = ""


class Found(Struct, tag="finding"):
    """An early sight of a finding. The report may regrade it, or know it as expected."""

    finding: Finding


Event = Progress | Found
Emit = Callable[[Event], None]
