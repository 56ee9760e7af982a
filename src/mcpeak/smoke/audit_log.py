"""Whether the calls that were made show in the server's audit log."""

from __future__ import annotations

import asyncio
import os
import re
from collections import Counter

from mcpeak.errors import FileError
from mcpeak.report.ledger import Ledger
from mcpeak.smoke.rules import AUDIT_LOG

_FLUSH_SECONDS = 2.0
_POLL_SECONDS = 0.05


class AuditLog:
    """Reads only what the file gains, since a live log can be very large."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._start = os.path.getsize(path) if os.path.isfile(path) else 0

    def _lacking(self, calls: Counter[str]) -> Counter[str]:
        lacking = calls.copy()
        # Longest first, so that a line about get_notes is not taken for one about get_note.
        names = re.compile("|".join(map(re.escape, sorted(calls, key=len, reverse=True))))
        try:
            with open(self._path, "rb") as log:
                # A log that has shrunk was rotated.
                log.seek(self._start if os.path.getsize(self._path) >= self._start else 0)
                for line in log:
                    lacking.subtract(set(names.findall(line.decode(errors="replace"))))
        except FileNotFoundError:
            pass
        except OSError as error:
            raise FileError(f"Cannot read {self._path}: {error.strerror}.") from error
        return +lacking

    async def judge(self, calls: Counter[str], ledger: Ledger) -> None:
        if not calls:
            ledger.check(AUDIT_LOG.id, "untested", reason="no tool was called")
            return
        for _ in range(round(_FLUSH_SECONDS / _POLL_SECONDS)):
            if not (lacking := self._lacking(calls)):
                break
            await asyncio.sleep(_POLL_SECONDS)
        ledger.check(AUDIT_LOG.id, "passed")
        for name, count in lacking.items():
            message = f"{count} of its {calls[name]} calls left no line in {self._path}."
            ledger.add(AUDIT_LOG.finding(message, tool=name))
