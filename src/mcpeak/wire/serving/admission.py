"""Which revision a request is served in, and the checks of its `_meta` and headers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from mcpeak.values import Json, JsonObject, as_object, as_text, equal, parse_or_none
from mcpeak.wire import messages
from mcpeak.wire.answers import CAPABILITY_OF
from mcpeak.wire.headers import (
    METHOD,
    PARAM,
    VERSION,
    ParamHeaders,
    argument_at,
    decode_value,
    mirrored,
)
from mcpeak.wire.messages import INVALID_PARAMS, INVALID_REQUEST, LOG_LEVELS, meta_of
from mcpeak.wire.revisions import HANDSHAKE, REVISIONS, STATELESS, Revision
from mcpeak.wire.serving.service import Refusal, quoted

Headers = Mapping[str, str]

# What a POST without a version header is taken to speak.
_HEADERLESS = "2025-03-26"


def is_marked(message: Json) -> bool:
    """Whether a request's own `_meta` says that it is of a stateless revision."""
    meta = meta_of(message)
    return messages.META_VERSION in meta or messages.META_CAPABILITIES in meta


def askable(capabilities: Json) -> JsonObject:
    """Those of a client's capabilities that let a server ask it something."""
    declared = as_object(capabilities)
    return {name: declared[name] for name in CAPABILITY_OF.values() if name in declared}


class Admission:
    def __init__(
        self, param_headers: Callable[[str], ParamHeaders], revisions: Sequence[str]
    ) -> None:
        self._param_headers = param_headers
        self.handshake = [name for name in HANDSHAKE if name in revisions]
        self.stateless = [name for name in STATELESS if name in revisions]

    def revision_of(
        self, message: JsonObject, headers: Headers | None, agreed: Revision | None
    ) -> Revision:
        """`agreed` is what this conversation's handshake settled. Raises Refusal."""
        method, params = message["method"], as_object(message.get("params"))
        meta = as_object(params.get("_meta"))
        marked = is_marked(message)
        if method == "initialize" and not (marked and self.stateless):
            return self._negotiate(params)
        if self.stateless and (
            marked or not self.handshake or (headers and headers.get(VERSION) in self.stateless)
        ):
            return self._admit_stateless(message, meta, headers)
        if revision := self.settled(headers, agreed):
            return revision
        if method == "ping" or (method == "server/discover" and not self.stateless):
            return REVISIONS[self.handshake[-1]]
        if self.stateless:
            needs = f"Send initialize first, or give {messages.META_VERSION} in _meta."
            raise Refusal(INVALID_PARAMS, needs)
        raise Refusal(INVALID_REQUEST, "Send initialize first.")

    def settled(self, headers: Headers | None, agreed: Revision | None) -> Revision | None:
        """The handshake revision in force. Without sessions, only a header can tell it."""
        if headers is None or not self.handshake:
            return agreed
        name = headers.get(VERSION)
        if name is None:
            name = _HEADERLESS if _HEADERLESS in self.handshake else self.handshake[-1]
        if name in self.handshake:
            return REVISIONS[name]
        known = ", ".join([*self.handshake, *self.stateless])
        raise Refusal(INVALID_REQUEST, f"{VERSION} must be one of {known}.", status=400)

    def _negotiate(self, params: JsonObject) -> Revision:
        asked = params.get("protocolVersion")
        if not self.handshake:
            raise self._unsupported(as_text(asked))
        if type(asked) is not str:
            raise Refusal(INVALID_PARAMS, "initialize needs a protocolVersion.")
        return REVISIONS[asked if asked in self.handshake else self.handshake[-1]]

    def _admit_stateless(
        self, message: JsonObject, meta: JsonObject, headers: Headers | None
    ) -> Revision:
        version = meta.get(messages.META_VERSION)
        if type(version) is not str:
            raise Refusal(INVALID_PARAMS, f"_meta needs {messages.META_VERSION}.", status=400)
        if headers is not None and headers.get(VERSION) != version:
            raise _mismatch(VERSION)
        if version not in self.stateless:
            raise self._unsupported(version)
        if type(meta.get(messages.META_CAPABILITIES)) is not dict:
            raise Refusal(INVALID_PARAMS, f"_meta needs {messages.META_CAPABILITIES}.", status=400)
        if meta.get(messages.META_LOG_LEVEL, "info") not in LOG_LEVELS:
            levels = ", ".join(LOG_LEVELS)
            raise Refusal(INVALID_PARAMS, f"The log level must be one of {levels}.", status=400)
        if headers is not None:
            is_call = message["method"] == "tools/call"
            tool = as_text(message["params"].get("name"))
            _check_headers(message, headers, self._param_headers(tool) if is_call else {})
        return REVISIONS[version]

    def _unsupported(self, asked: str) -> Refusal:
        message = f"Unsupported protocol version {quoted(asked)}; use {', '.join(self.stateless)}."
        data = {"supported": self.stateless, "requested": asked}
        return Refusal(messages.UNSUPPORTED_VERSION, message, data, status=400)


def _check_headers(message: JsonObject, headers: Headers, params: ParamHeaders) -> None:
    expected = mirrored(message, params)
    if headers.get(METHOD) != expected[METHOD]:
        raise _mismatch(METHOD)
    for name in (*expected, *params):
        given, wanted = headers.get(name), expected.get(name)
        if given == wanted:
            continue
        if given is None or wanted is None or not given.isascii():
            raise _mismatch(name)
        try:
            given, wanted = decode_value(given), decode_value(wanted)
        except ValueError:
            raise _mismatch(name) from None
        if given != wanted and not (
            name.startswith(PARAM) and _is_same_number(given, message, params[name])
        ):
            raise _mismatch(name)


def _is_same_number(text: str, message: JsonObject, path: tuple[str, ...]) -> bool:
    value = argument_at(message["params"]["arguments"], path)
    return type(value) in (int, float) and equal(parse_or_none(text), value)


def _mismatch(header: str) -> Refusal:
    message = f"Header mismatch: {header} is missing, malformed or differs from the body."
    return Refusal(messages.HEADER_MISMATCH, message, status=400)
