"""The TypeScript MCPeak's recordings: SQLite files, whose calls are found by a hash."""

from __future__ import annotations

import json
import re
import sqlite3
from contextlib import closing
from hashlib import sha256
from urllib.parse import parse_qsl, quote_plus, urlsplit

import msgspec

from mcpeak.errors import FileError
from mcpeak.formats.recording.model import Body, Call, Request, Response
from mcpeak.formats.suite.fingerprint import as_javascript_sorts
from mcpeak.values import Json, JsonObject, parse_or_none

_REDACTED = "[redacted]"
# Its list, which decides the hash and so cannot follow ours.
_SENSITIVE = frozenset(
    "authorization apikey accesstoken refreshtoken token secret password passwd cookie privatekey "
    "secretkey signingkey sessionkey credential".split()
)
_CALLS = """SELECT match_key, request_json, outcome_json FROM interactions
    WHERE status = 'complete' ORDER BY ordinal"""


def load_legacy(name: str, data: bytes) -> list[Call]:
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            # A copy in memory leaves the file alone, and cannot be in write-ahead mode.
            database.deserialize(data[:18] + b"\1\1" + data[20:])
            version = database.execute("SELECT value FROM meta WHERE key = 'store_version'")
            if (found := str(version.fetchone()[0])) != "1":
                raise FileError(f"{name} has store version {found}, and only 1 can be read.")
            return [_call(*row) for row in database.execute(_CALLS)]
    except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"{name} is damaged, or is not a recording: {error}."
        raise FileError(message, hint="Record it again with --record-session.") from error


def _call(key: str, request_json: str, outcome_json: str) -> Call:
    shown, outcome = json.loads(request_json)["display"], json.loads(outcome_json)
    sent = shown["body"]
    request = Request(
        method=str(shown["method"]),
        url=str(shown["url"]),
        body=Body(json=sent["value"]) if sent["kind"] == "json" else None,
    )
    if outcome["kind"] != "response":
        silent = outcome.get("failureKind") in ("abort", "timeout")
        return Call(request=request, silent=silent, legacy_key=key)
    # The body was stored decoded.
    stale = ("content-encoding", "content-length", "transfer-encoding", "connection")
    response = {
        "status": outcome["status"],
        "reason": outcome.get("statusText", ""),
        "headers": [f"{n}: {value}" for n, value in outcome["headers"] if n.lower() not in stale],
        "body": {"json": outcome["body"]},
    }
    return Call(request=request, response=msgspec.convert(response, Response), legacy_key=key)


def legacy_keys(method: str, url: str, headers: dict[str, str], body: bytes) -> list[str]:
    """The hashes that a request may have. Its `fetch` was seen before it added default headers."""
    value = parse_or_none(body)
    sent: JsonObject = {"kind": "json", "value": _redacted(value)} if body else {"kind": "none"}
    defaults = {"accept": "*/*", "accept-language": "*", "content-type": "text/plain;charset=UTF-8"}
    choices = [{name: [text] for name, text in headers.items()}]
    for name, default in defaults.items():
        if headers.get(name) == default:
            choices += [{n: text for n, text in each.items() if n != name} for each in choices]
    matches = [
        {"method": method, "url": address, "headers": chosen, "body": sent}
        for address in _redacted_urls(url)
        for chosen in choices
    ]
    frame = {"domain": "mcpeak.external.http", "schemaVersion": 1}
    return [sha256(as_javascript_sorts(frame | {"match": match})).hexdigest() for match in matches]


def _is_sensitive(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name[-200:])
    words = [word.rstrip("0123456789") for word in re.split(r"[-_ ]+", spaced.lower())]
    endings = ["".join(words[start:]) for start in range(len(words))]
    return any(end in _SENSITIVE or end.removesuffix("s") in _SENSITIVE for end in endings)


def _redacted(value: Json) -> Json:
    if type(value) is dict:
        return {k: _REDACTED if _is_sensitive(k) else _redacted(v) for k, v in value.items()}
    return [_redacted(item) for item in value] if type(value) is list else value


def _redacted_urls(url: str) -> list[str]:
    """With the rest of the query as it was sent, and as URLSearchParams writes it."""
    query = urlsplit(url).query
    if not query:
        return [url]

    def escape(text: str) -> str:
        return quote_plus(text, safe="*").replace("~", "%7E")

    hidden = escape(_REDACTED)
    as_sent = [
        f"{name}={hidden}" if _is_sensitive(name := pair.partition("=")[0]) else pair
        for pair in query.split("&")
    ]
    rewritten = [
        f"{escape(name)}={hidden if _is_sensitive(name) else escape(text)}"
        for name, text in parse_qsl(query, keep_blank_values=True)
    ]
    return [f"{url.partition('?')[0]}?{'&'.join(pairs)}" for pairs in (as_sent, rewritten)]
