"""Finding the secrets that a server was given in what it sends, plain or encoded."""

from __future__ import annotations

from mcpeak.audit.decoys import MARK, decoys_in, forwarded_secrets
from mcpeak.sandbox.decoys import spellings
from mcpeak.values import encode
from mcpeak.wire.target import Target


class Secrets:
    def __init__(self, target: Target) -> None:
        decoys = decoys_in(target.env)
        forwarded = forwarded_secrets(target.env | target.headers)
        self.forms = {name: _forms(value) for name, value in (decoys | forwarded).items()}
        self.decoys = set(decoys)
        # All decoys share a mark, so clean traffic costs a few searches however many there are.
        signs = [*[MARK] * bool(decoys), *forwarded.values()]
        self._signs = [form for sign in signs for form in _forms(sign)]

    def found_in(self, data: bytes) -> list[str]:
        """The names of those that `data` holds."""
        if not any(map(data.__contains__, self._signs)):
            return []
        return [name for name, forms in self.forms.items() if any(map(data.__contains__, forms))]


def _forms(secret: str) -> set[bytes]:
    spelt = {each.encode(errors="replace") for each in spellings(secret)}
    return spelt | {encode(secret)[1:-1], secret.encode(errors="replace")[::-1]}
