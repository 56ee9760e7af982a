"""What a sandboxed server was seen to do."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

# Reading this path from a watched sandbox gives a line for each effect so far.
EFFECTS_LOG = "/mcpeak/effects.log"
# This one gains the effects of start-up anew at each reading, so that any case can judge them.
STARTUP_LOG = "/mcpeak/startup.log"

Action = Literal["read", "write", "mkdir", "delete", "run", "lookup", "connect", "send", "exceed"]


class Effect(Struct, frozen=True, order=True):
    """`subject` is a path, a program, a host or a limit. Only reads of decoys are effects.

    `detail` is a program's arguments, or the text that was sent.
    """

    action: Action
    subject: str
    detail: str = ""

    def __str__(self) -> str:
        return " ".join(f"{self.action} {self.subject} {self.detail}".split())
