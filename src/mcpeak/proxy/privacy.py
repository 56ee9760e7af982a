"""A secret that was once an argument is masked wherever it comes back."""

from __future__ import annotations

from mcpeak.masking import Masker, secrets_in
from mcpeak.values import Json

# A shorter one would also be masked in innocent text, which spoils a recording.
_SHORTEST = 6


def learn_secrets(masker: Masker, value: Json) -> None:
    masker.hide(secret for secret in secrets_in(value) if len(secret) >= _SHORTEST)
