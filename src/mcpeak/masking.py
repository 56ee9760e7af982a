"""Keeping secrets out of output: by the name they go under, by their shape and by their value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache

from mcpeak.values import Json, as_object, compact
from mcpeak.words import words_of

MASK = "[REDACTED]"
# An object's key may be a secret too, but the short ones are too many to search.
_SHORTEST_KEY = 12

_SECRET_ENDINGS = frozenset(
    "authorization apikey accesstoken refreshtoken authtoken token secret clientsecret password "
    "passwd passphrase cookie privatekey secretkey signingkey sessionkey accesskey accountkey "
    "encryptionkey masterkey licensekey credential pat".split()
)
_PLAIN_TOKENS = frozenset(
    "page next continuation cursor pagination sync progress resume max min total input output "
    "prompt completion num budget result list tool".split()
)
_SECRET_TOKENS = frozenset(
    "access refresh auth oauth api bearer session id secret admin github gitlab slack".split()
)

# Each branch starts at a word's edge and can match in one way only, which keeps a search linear.
_SHAPES = r"""
    -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY-----[A-Za-z0-9+/=\s\\:,]*+(?:-----END[A-Z ]{0,50}-----)?
  | (?<![\w-])(?:
        gh[pousr]_\w{16,} | github_pat_\w{20,} | glpat-[\w-]{16,} | hf_[A-Za-z0-9]{30,}
      | npm_[A-Za-z0-9]{30,} | xox[abeprs]-[\w-]{10,} | [sr]k_(?:live|test)_\w{10,}
      | sk-(?=[\w-]{0,60}[0-9A-Z])[\w-]{16,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,}
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
    )
  | (?<=[Bb]earer\ )(?![a-z]{1,15}\b[^\w.=+/~-]|[a-z]{1,15}\.?$|resource_metadata|[a-z_]{1,20}=\S)
    [\w.=+/~-]{6,}
  | (?<=Basic\ )(?=[A-Za-z+/]{0,60}[0-9=])[A-Za-z0-9+/]{12,}={0,2}
"""
_URL_PASSWORD = r"(?<=://)([^\s/:@]{0,200}+:)[^\s/@]{1,400}+(?=@)"
_ASSIGNMENT = r"""
    (?<![\w-])(?P<name>[\w-]{3,64}+)
    (?P<sign>(?:\\?["'])?[ \t]{0,3}[:=][ \t]{0,3}(?P<quote>\\?["'])?|[ \t]"?)
    (?:(?:Bearer|Basic|Token)\ )?
"""


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.VERBOSE | re.ASCII)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """`github_token` and `x-api-key` are; `nextPageToken` and `max_tokens` are not."""
    words = [word for word in words_of(name[-80:]) if word.isalpha()]
    if words and words[-1] in ("token", "tokens"):
        kind = words[-2] if len(words) > 1 else ""
        # Tokens in the plural are nearly always counted, not kept.
        return kind in _SECRET_TOKENS if words[-1] == "tokens" else kind not in _PLAIN_TOKENS
    endings = ("".join(words[start:]) for start in range(max(len(words) - 3, 0), len(words)))
    return any(ending.removesuffix("s") in _SECRET_ENDINGS for ending in endings)


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """The values of variables that may be credentials, whatever they are called."""
    return [
        value
        for name, value in variables.items()
        if (len(value) >= 4 and is_secret_name(name))
        or (
            len(value) >= 12 and re.fullmatch(r"[\w+=-][\w+=/.-]*", value) and "/" not in value[:12]
        )
    ]


def secrets_in(value: Json, is_secret: bool = False) -> Iterator[str]:
    """The texts that data holds under secret names."""
    if type(value) is dict:
        for key, item in value.items():
            yield from secrets_in(item, is_secret or is_secret_name(key))
    elif type(value) is list:
        for item in value:
            yield from secrets_in(item, is_secret)
    elif is_secret and type(value) is str and len(value) >= 4:
        yield value


def _mask_assignments(text: str) -> str:
    """`token=abc`, `"password": "abc"` and `--api-key abc`."""
    pieces, kept = [], 0
    for match in _pattern(_ASSIGNMENT).finditer(text):
        name, sign, quote = match.group("name", "sign", "quote")
        is_prose = ":" not in sign and "=" not in sign and not name.startswith("--")
        names_a_variable = text.endswith("--header-env ", 0, match.start())
        if is_prose or names_a_variable or match.start() < kept or not is_secret_name(name):
            continue
        extent = r"""[^"'\\\n]+""" if quote else r"""[^\s"'\\&,;<>{\[(-][^\s"'\\&,;<>)}]*"""
        value = _pattern(extent).match(text, match.end())
        # In "token: expired" or "password: Field required", the value is a word of a sentence.
        if value and (quote or ":" not in sign or not value[0].rstrip(".").isalpha()):
            pieces += [text[kept : value.start()], MASK]
            kept = value.end()
    return "".join([*pieces, text[kept:]]) if pieces else text


class Masker:
    """Masks known `secrets` too, and swaps what differs between runs for its alias."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._replacements: dict[str, str] = {}
        self.hide(secrets)

    def hide(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            self.alias(secret, MASK)
            self.alias(compact(secret)[1:-1], MASK)

    def alias(self, text: str, replacement: str) -> None:
        if text and text not in self._replacements:
            known = self._replacements | {text: replacement}
            self._replacements = dict(sorted(known.items(), key=lambda item: -len(item[0])))

    def knows(self, text: str) -> bool:
        """Whether `text` holds a secret that was named to us, whatever its shape."""
        return any(known in text for known, shown in self._replacements.items() if shown == MASK)

    def text(self, text: str) -> str:
        for known, replacement in self._replacements.items():
            if known in text:
                text = text.replace(known, replacement)
        if len(text) < 8 or text.isalpha():
            return text
        if len(text) >= 13:
            text = _pattern(_SHAPES).sub(MASK, text)
        if "://" in text:
            text = _pattern(_URL_PASSWORD).sub(rf"\1{MASK}", text)
        return _mask_assignments(text) if ":" in text or "=" in text or "--" in text else text

    def value(self, value: Json) -> Json:
        """A masked copy of data. For a schema, whose keys name no secrets, use `strings`."""
        if type(value) is dict:
            return {
                (key if len(key) < _SHORTEST_KEY else self.text(key)): (
                    MASK if item not in (None, "") and is_secret_name(key) else self.value(item)
                )
                for key, item in value.items()
            }
        if type(value) is list:
            return [self.value(item) for item in value]
        return self.text(value) if type(value) is str else value

    def message(self, message: Json) -> Json:
        """A masked copy of a JSON-RPC message, which may hold schemas."""
        fields = as_object(message)
        has_schemas = as_object(fields.get("result")).keys() & {"tools", "inputRequests"}
        if has_schemas or fields.get("method") == "elicitation/create":
            return self.strings(message)
        return self.value(message)

    def strings(self, value: Json) -> Json:
        if type(value) is dict:
            return {
                (key if len(key) < _SHORTEST_KEY else self.text(key)): self.strings(item)
                for key, item in value.items()
            }
        if type(value) in (list, tuple):
            return [self.strings(item) for item in value]
        return self.text(value) if type(value) is str else value
