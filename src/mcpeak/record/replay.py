"""Finding the recorded answer to a request, or the nearest miss."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from urllib.parse import parse_qsl

from msgspec import UNSET, Struct

from mcpeak.formats.recording.model import Call, Request, Response
from mcpeak.formats.suite.fingerprint import canonical
from mcpeak.masking import MASK
from mcpeak.record.peer import Peer
from mcpeak.record.scrubbing import NAMED_MASK, Scrubber
from mcpeak.record.traffic import Transfer
from mcpeak.values import Json, JsonPath, compact, format_path, shorten

_DIFFERENCES_SHOWN = 8
# How many recordings of the most alike address a miss is compared with.
_CANDIDATES = 200


class Miss(Struct):
    request: Request
    explanation: str


def _leaves(value: Json, path: JsonPath) -> Iterator[tuple[str, str]]:
    if type(value) in (dict, list) and value:
        for step, item in value.items() if type(value) is dict else enumerate(value):
            yield from _leaves(item, (*path, step))
    else:
        yield format_path(path, "body $"), canonical(value).decode()


def _facts(request: Request) -> dict[str, str]:
    """Everything that tells one request from another, each under a label for people."""
    address, _, query = request.url.partition("?")
    facts = {"method": request.method, "address": address}
    values: dict[str, list[str]] = {}
    for name, value in parse_qsl(query, keep_blank_values=True, errors="backslashreplace"):
        values.setdefault(name, []).append(compact(value))
    facts |= {f"query {name}": ", ".join(given) for name, given in values.items()}
    # Accepting anything is the same as not saying what one accepts.
    headers = {name: value for name, value in request.headers.items() if value not in ("*", "*/*")}
    facts |= {f"header {name.lower()}": compact(value) for name, value in headers.items()}
    if (body := request.body) and body.json is not UNSET:
        facts |= _leaves(body.json, ())
    elif body and body.lines:
        facts |= {f"body line {n}": compact(line) for n, line in enumerate(body.lines, 1)}
    elif body:
        facts["body"] = f"{len(body.data)} bytes, SHA-256 {sha256(body.data).hexdigest()}"
    return {label: NAMED_MASK.sub(MASK, fact) for label, fact in facts.items()}


def _key(request: Request) -> str:
    return sha256(canonical(_facts(request))).hexdigest()


class Player:
    """The nth of equal requests gets the nth recording.

    Once those are used up, they start again for a new process, or at once if `looping`.
    """

    def __init__(self, calls: list[Call], variables: dict[str, str], secrets: list[str]) -> None:
        self.looping = False
        self._variables = variables
        self._scrubber = Scrubber(variables, secrets)
        self._has_legacy = any(call.legacy_key for call in calls)
        self._used: Counter[str] = Counter()
        self._calls: dict[str, list[Call]] = {}
        self._by_address: dict[str, list[Request]] = {}
        for call in calls:
            self._calls.setdefault(call.legacy_key or _key(call.request), []).append(call)
            self._by_address.setdefault(call.request.url.partition("?")[0], []).append(call.request)

    def rewind_finished(self) -> None:
        self._used = Counter({k: n for k, n in self._used.items() if n < len(self._calls[k])})

    def _keys(self, transfer: Transfer, request: Request) -> Iterator[str]:
        yield _key(request)
        # A dummy credential, such as "test", may also be an innocent part of the request.
        yield _key(Scrubber({}).request(transfer))
        if self._has_legacy:
            from mcpeak.formats.recording.legacy import legacy_keys

            headers = transfer.choosing_headers
            yield from legacy_keys(transfer.method, transfer.url, headers, transfer.body)

    def find(self, transfer: Transfer) -> Call | Miss:
        self._scrubber.learn_sent(transfer)
        request = self._scrubber.request(transfer)
        key = next((key for key in self._keys(transfer, request) if key in self._calls), None)
        if key is None:
            return Miss(request, self._nearest(request))
        calls, used = self._calls[key], self._used[key]
        if used >= len(calls) and not self.looping:
            times = "once" if len(calls) == 1 else f"{len(calls)} times"
            return Miss(request, f"It was recorded {times}, and the server sent it more often.")
        self._used[key] += 1
        return calls[used % len(calls)]

    def _nearest(self, request: Request) -> str:
        if not self._by_address:
            return "The recording holds no calls."
        sent = _facts(request)
        steps = set(enumerate(sent["address"].split("/")))
        address = min(self._by_address, key=lambda a: len(steps ^ set(enumerate(a.split("/")))))
        candidates = self._by_address[address][:_CANDIDATES]
        nearest = min(candidates, key=lambda other: len(sent.items() ^ _facts(other).items()))
        kept = _facts(nearest)
        differences = [
            f"{label}: sent {shorten(sent.get(label, 'none'))}, "
            f"recorded {shorten(kept.get(label, 'none'))}"
            for label in sent | kept
            if sent.get(label) != kept.get(label)
        ]
        lines = [f"nearest: {nearest.method} {shorten(nearest.url, 400)}"]
        return "\n".join(lines + differences[:_DIFFERENCES_SHOWN])

    async def play(self, call: Call, peer: Peer) -> None:
        response = call.response
        if response is None:
            if call.silent:
                await peer.gone.wait()
            peer.reset()
            return
        fields = [line.partition(":") for line in response.headers]
        headers = [(name, self._restored(value)) for name, _, value in fields]
        body = self._body(response)
        if response.end == "complete":
            await peer.respond(response.status, response.reason, headers, body)
            return
        await peer.begin(response.status, response.reason, headers)
        await peer.write(body)
        if response.end == "open":
            await peer.gone.wait()
        peer.writer.close()

    def _body(self, response: Response) -> bytes:
        data = response.body.data if response.body else b""
        return self._restored(data.decode("latin-1")).encode("latin-1")

    def _restored(self, text: str) -> str:
        """With the server's own variables back in place, where they need no escaping."""

        def value_of(name: str) -> str:
            value = self._variables.get(name, MASK)
            return value if value.isascii() and compact(value)[1:-1] == value else MASK

        return NAMED_MASK.sub(lambda match: value_of(match[1]), text)
