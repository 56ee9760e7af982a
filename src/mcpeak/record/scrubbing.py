"""Turning calls into what a file may hold: no credential, and all that a replay needs.

A value that we passed to the server becomes `[REDACTED:NAME]`, and a replay puts that variable's
value back. One that an origin issued becomes `redacted-N` in the response and in every later
request, so a replayed server sends what the recording expects. Any other becomes `[REDACTED]`.
"""

from __future__ import annotations

import binascii
import contextlib
import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode

from mcpeak.formats.recording.model import Body, Call, Request, Response, body_of, json_in
from mcpeak.masking import MASK, Masker, is_secret_name, secret_values
from mcpeak.record.traffic import HOP_BY_HOP, Answer, Transfer, header_in
from mcpeak.values import Json, compact

NAMED_MASK = re.compile(r"\[REDACTED:([^\]\s]{1,100})\]")
_STAND_IN = re.compile(r"redacted-\d+")
# A shorter value is masked where it stands, but would be found in innocent text elsewhere.
_SEARCHED_LENGTH = 8
_PAGING = re.compile(
    r"(?i)cursor|(page|next|continuation|pagination|sync|resume)[-_]?token|^after$"
)
# Under these names a value is a credential only if it looks like one.
_DOUBTFUL = re.compile(r"(?i)(^|[-_])(key|sig|signature|auth|appid|session|sessionid|sid|jwt)$")
_INSIDE_SECRET = "within-auth"
_OPAQUE = re.compile(r"(?=.{0,64}\d)[\w%+/=.~:-]{16,}")
_PARAMETER = re.compile(r"(?<=[?&;])([\w-]{1,40}+=)([\w%+/=.~:-]++)")
_ELEMENT = re.compile(r"(<(?:\w{1,20}:)?([\w-]{1,40}+)>)([^<]++)(?=</)")
_BOUNDARY = re.compile(r'boundary="?([^";]+)"?')
_FORM = "application/x-www-form-urlencoded"

Hide = Callable[[str], str]


def _is_credential(name: str, value: str) -> bool:
    if not value or _STAND_IN.fullmatch(value) or NAMED_MASK.fullmatch(value):
        return False
    if is_secret_name(name):
        # A language model's token, or a currency's.
        return len(value) >= _SEARCHED_LENGTH or name.lower() not in ("token", "tokens")
    return bool(_DOUBTFUL.search(name) and _OPAQUE.fullmatch(value))


def _walk(value: Json, hide: Hide, text: Callable[[str, str], str], name: str = "") -> Json:
    """A copy of the same shape, with `hide` applied to credentials and `text` to other strings."""
    if type(value) is dict:
        inherited = _INSIDE_SECRET if name == _INSIDE_SECRET or is_secret_name(name) else ""
        return {
            text("", key): _walk(item, hide, text, key if _says_more(key) else inherited or key)
            for key, item in value.items()
        }
    if type(value) is list:
        return [_walk(item, hide, text, name) for item in value]
    if type(value) is str:
        # In a body, the doubtful names mostly stand for ids that a tool must report.
        doubtful = name != _INSIDE_SECRET and not is_secret_name(name)
        return hide(value) if not doubtful and _is_credential(name, value) else text(name, value)
    is_pin = type(value) is int and is_secret_name(name) and "token" not in name.lower()
    return 0 if is_pin else value


def _says_more(name: str) -> bool:
    return is_secret_name(name) or bool(_PAGING.search(name))


class Scrubber:
    """`variables` are the server's, and `others` more values that it was given."""

    def __init__(self, variables: dict[str, str], others: Iterable[str] = ()) -> None:
        self._aliases: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None
        self._masker = Masker()
        self._issued = 0
        secrets = secret_values(variables)
        for name, value in variables.items():
            if value in secrets:
                self._alias(value, f"[REDACTED:{name}]")
        for value in others:
            self._alias(value, MASK)

    def _alias(self, value: str, alias: str) -> None:
        escaped = compact(value)[1:-1]
        forms = (value, quote(value, safe=""), quote_plus(value), escaped.replace("/", "\\/"))
        for form in (*forms, escaped):
            self._aliases.setdefault(form, alias)
        self._pattern = None

    def _learn(self, value: str) -> str:
        if len(value) >= _SEARCHED_LENGTH and not _STAND_IN.fullmatch(value):
            self._alias(value, MASK)
        return value

    def _issue(self, value: str) -> str:
        if len(value) >= _SEARCHED_LENGTH and value not in self._aliases:
            self._issued += 1
            self._alias(value, f"redacted-{self._issued}")
        return value

    def _hide(self, value: str) -> str:
        return self._aliases.get(value, MASK)

    def learn_issued(self, answer: Answer) -> None:
        for name, value in answer.headers:
            if name.lower() == "set-cookie":
                if _OPAQUE.fullmatch(cookie := value.partition(";")[0].partition("=")[2]):
                    self._issue(cookie)
            elif _is_credential(name, value):
                self._issue(value)
        _walk(json_in(bytes(answer.body)), self._issue, lambda _, text: text)

    def learn_sent(self, transfer: Transfer) -> None:
        """An origin may echo a credential, under any name."""
        for name, value in transfer.headers:
            if name.lower() == "cookie":
                for cookie in filter(_OPAQUE.fullmatch, re.findall(r"=([^;]+)", value)):
                    self._learn(cookie)
            elif _is_credential(name, value):
                self._learn(value.rpartition(" ")[2])
                with contextlib.suppress(binascii.Error, ValueError):
                    if value.startswith("Basic "):
                        user, _, password = b64decode(value[6:]).decode().partition(":")
                        self._learn(password if len(password) > 1 else user)
        pairs = parse_qsl(transfer.url.partition("?")[2])
        if _FORM in transfer.header("content-type"):
            pairs += parse_qsl(transfer.body.decode(errors="replace"))
        for name, value in pairs:
            if _is_credential(name, value):
                self._learn(value)
        _walk(json_in(transfer.body), self._learn, lambda _, text: text)

    def _known(self, text: str) -> str:
        if not self._aliases:
            return text
        if self._pattern is None:
            values = sorted(self._aliases, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, values)))
        return self._pattern.sub(lambda match: self._aliases[match[0]], text)

    def _text(self, name: str, text: str) -> str:
        known = self._known(text)
        if _PAGING.search(name):
            return known
        if "=" in known:
            known = _PARAMETER.sub(lambda m: self._named(m[1], m[1][:-1], m[2]), known)
        if "</" in known:
            known = _ELEMENT.sub(lambda m: self._named(m[1], m[2], m[3]), known)
        # The masker would take a stand-in, or a page token in a link, for a credential.
        kept: list[str] = []

        def keep(match: re.Match[str]) -> str:
            if match[1] and not _PAGING.search(match[1][:-1]):
                return match[0]
            kept.append(match[0])
            return "(\ue000)"

        if "\ue000" in known:
            return self._masker.text(known)
        pattern = f"{_PARAMETER.pattern}|{_STAND_IN.pattern}"
        masked = self._masker.text(re.sub(pattern, keep, known)).split("(\ue000)")
        if len(masked) != len(kept) + 1:
            return self._masker.text(known)
        return "".join(part + back for part, back in zip(masked, [*kept, ""], strict=True))

    def _named(self, lead: str, name: str, value: str) -> str:
        # <Key> is the name of an object in a bucket.
        secret = _is_credential(name, value) and (lead[0] != "<" or is_secret_name(name))
        return lead + (MASK if secret else value)

    def _field(self, name: str, value: str) -> str:
        return self._hide(value) if _is_credential(name, value) else self._text(name, value)

    def _query(self, query: str) -> str:
        """In order of name. Values of one name keep their order, which may mean something."""
        pairs = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
        fields = [(self._text("", name), self._field(name, value)) for name, value in pairs]
        fields.sort(key=lambda field: field[0])
        return urlencode(fields, safe="[]:/,@", errors="surrogateescape")

    def _line(self, line: str) -> str:
        """Events and JSON Lines hold a value a line."""
        lead = "data:" if line.startswith("data:") else ""
        value = json_in(line[len(lead) :])
        if value is None:
            return self._text("", line)
        masked = _walk(value, self._hide, self._text)
        ending = "\r" * line.endswith("\r")
        return line if masked == value else f"{lead}{' ' * bool(lead)}{compact(masked)}{ending}"

    def _body(self, data: bytes, kind: str) -> Body | None:
        body = body_of(data)
        if body is None:
            return None
        if (value := json_in(data)) is not None:
            masked = _walk(value, self._hide, self._text)
            if masked == value:
                return body
            return Body(json=masked, layout=body.layout, newline=body.newline)
        if body.lines is None:
            text = data.decode("latin-1")
            is_text = re.search("text|json|xml", kind)
            return Body(
                base64=(self._text("", text) if is_text else self._known(text)).encode("latin-1")
            )
        if re.search("event-stream|ndjson|jsonl", kind):
            return Body(lines=[self._line(line) for line in body.lines])
        return Body(lines=self._text("", data.decode()).split("\n"))

    def request(self, transfer: Transfer) -> Request:
        """In a form that is the same for every request that means the same."""
        address, _, query = transfer.url.partition("?")
        url = self._text("", re.sub(r"(?i)%5BREDACTED[^/]*?%5D", lambda m: unquote(m[0]), address))
        headers, data = transfer.choosing_headers, transfer.body
        kind = headers.get("content-type", "")
        if boundary := _BOUNDARY.search(kind):
            data = _masked_parts(data.replace(boundary[1].encode("latin-1"), b"boundary"))
            headers["content-type"] = kind.replace(boundary[0], "boundary=boundary")
        body: Body | None
        if (value := json_in(data)) is not None:
            body = Body(json=_walk(value, self._hide, self._text))
        elif _FORM in kind and data:
            body = Body(lines=[self._query(data.decode(errors="surrogateescape"))])
        else:
            body = self._body(data, kind)
        url += f"?{self._query(query)}" if query else ""
        return Request(method=transfer.method, url=url, headers=headers, body=body)

    def _response(self, answer: Answer, method: str) -> Response:
        dropped = (*HOP_BY_HOP, "date", *["content-length"] * (method != "HEAD"))
        headers = []
        for name, value in answer.headers:
            if name.lower() == "set-cookie":
                value = re.sub("(?<==)[^;]*", lambda m: m[0] and self._hide(m[0]), value, count=1)
                headers.append(f"{name}: {value}")
            elif name.lower() == "access-control-allow-credentials":
                headers.append(f"{name}: {value}")
            elif name.lower() not in dropped:
                headers.append(f"{name}: {self._field(name, value)}")
        body = self._body(bytes(answer.body), header_in(answer.headers, "content-type"))
        reason = self._known(answer.reason)
        return Response(
            status=answer.status, reason=reason, headers=headers, body=body, end=answer.end
        )

    def calls(self, transfers: list[Transfer]) -> list[Call]:
        """Sorted by request, so that concurrent calls give the same file every time."""
        for transfer in transfers:
            self.learn_sent(transfer)
            if transfer.answer:
                self.learn_issued(transfer.answer)
        calls = [
            Call(
                request=self.request(transfer),
                response=self._response(transfer.answer, transfer.method)
                if transfer.answer
                else None,
                silent=not (transfer.answer or transfer.unreachable),
            )
            for transfer in transfers
        ]
        return sorted(calls, key=lambda call: NAMED_MASK.sub(MASK, compact(call.request)))


def _masked_parts(multipart: bytes) -> bytes:
    def mask(match: re.Match[bytes]) -> bytes:
        secret = is_secret_name(match[2].decode("latin-1"))
        return match[1] + MASK.encode() if secret else match[0]

    return re.sub(rb'(; name="([^"]{1,80})"\r\n\r\n)[^\r]*', mask, multipart)
