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
from urllib.parse import parse_qsl, unquote, urlencode

from mcpeak.formats.recording.model import Body, Call, Request, Response, body_of, json_in
from mcpeak.masking import MASK, Masker, is_secret_name, secret_values
from mcpeak.record.aliases import Aliases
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
_DOUBTFUL = re.compile(
    r"(?i)(^|(?<!idempotency)[-_])(key|sig|signature|auth|appid|session|sessionid|sid|jwt)$"
)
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


def _is_distinct(value: str) -> bool:
    """Whether it can be sought elsewhere. A word, such as "required", would be found anywhere."""
    return len(value) >= (16 if value.replace(" ", "").isalpha() else _SEARCHED_LENGTH)


def _is_paging(name: str, value: str) -> bool:
    return bool(_PAGING.search(name)) and "://" not in value


def _says_more(name: str) -> bool:
    return is_secret_name(name) or bool(_PAGING.search(name))


class Scrubber:
    """`variables` are the server's, and `others` more values that it was given."""

    def __init__(self, variables: dict[str, str], others: Iterable[str] = ()) -> None:
        self._aliases = Aliases()
        self._page_tokens: set[str] = set()
        self._in_response = False
        self._masker = Masker()
        self._issued = 0
        secrets = secret_values(variables)
        for name, value in variables.items():
            if value in secrets:
                self._aliases.add(value, f"[REDACTED:{name}]")
            elif value.startswith(("http://", "https://")):
                # The path of a webhook is its credential.
                for part in filter(_OPAQUE.fullmatch, re.split("[/?&=]", value)[3:]):
                    self._aliases.add(part, MASK)
        for value in others:
            self._aliases.add(value, MASK)

    def _learn(self, value: str) -> str:
        if _is_distinct(value) and not _STAND_IN.fullmatch(value):
            self._aliases.add(value, MASK)
        return value

    def _issue(self, value: str) -> str:
        if _is_distinct(value) and self._aliases.get(value) is None:
            self._issued += 1
            self._aliases.add(value, f"redacted-{self._issued}")
        return value

    def _hide(self, value: str) -> str:
        return self._aliases.get(value) or MASK

    def _note_paging(self, name: str, value: str) -> str:
        if _is_paging(name, value):
            self._page_tokens.add(value)
        return value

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
            self._note_paging(name, value)
        _walk(json_in(transfer.body), self._learn, self._note_paging)

    def _text(self, name: str, text: str) -> str:
        known = self._aliases.applied(text)
        if _is_paging(name, text) or (self._in_response and text in self._page_tokens):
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
                base64=(self._text("", text) if is_text else self._aliases.applied(text)).encode(
                    "latin-1"
                )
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
        reason = self._aliases.applied(answer.reason)
        return Response(
            status=answer.status, reason=reason, headers=headers, body=body, end=answer.end
        )

    def calls(self, transfers: list[Transfer]) -> list[Call]:
        """Sorted by request, so that concurrent calls give the same file every time."""
        for transfer in transfers:
            self.learn_sent(transfer)
            if transfer.answer:
                self.learn_issued(transfer.answer)
        requests = [self.request(transfer) for transfer in transfers]
        # A replay cannot know every page token, so requests are scrubbed without them.
        self._in_response = True
        calls = [
            Call(
                request=request,
                response=self._response(each.answer, each.method) if each.answer else None,
                silent=not (each.answer or each.unreachable),
            )
            for request, each in zip(requests, transfers, strict=True)
        ]
        return sorted(calls, key=lambda call: NAMED_MASK.sub(MASK, compact(call.request)))


def _masked_parts(multipart: bytes) -> bytes:
    def mask(match: re.Match[bytes]) -> bytes:
        secret = is_secret_name(match[2].decode("latin-1"))
        return match[1] + MASK.encode() if secret else match[0]

    return re.sub(rb'(; name="([^"]{1,80})"\r\n\r\n)[^\r]*', mask, multipart)
