"""What became of a probe's request, and the demands that many rules make of it."""

from __future__ import annotations

from msgspec import Struct

from mcpeak.conform.requirement import Fault, Untested, shown
from mcpeak.options.settings import Severity
from mcpeak.values import Json, JsonObject, as_object, shorten
from mcpeak.wire.exchange import Exchange
from mcpeak.wire.messages import Reply, excerpt


class Outcome(Struct):
    """The reply's message is empty where none came."""

    reply: Reply
    exchange: Exchange | None = None

    @classmethod
    def of(cls, exchange: Exchange) -> Outcome:
        return cls(Reply(as_object(next(iter(exchange.messages), None))), exchange)

    @property
    def status(self) -> int:
        return self.exchange.status if self.exchange else 0

    @property
    def result(self) -> JsonObject:
        return self.reply.result

    @property
    def code(self) -> Json:
        return self.reply.code

    @property
    def served(self) -> bool:
        return "result" in self.reply.message and self.reply.error is None

    @property
    def succeeded(self) -> bool:
        return self.served and not self.reply.is_error and not self.reply.needs_input

    @property
    def silent(self) -> bool:
        return not self.reply.message and self.status < 300

    @property
    def evidence(self) -> str:
        body = shown(self.reply.message) if self.reply.message else ""
        if self.exchange and self.exchange.status:
            body = body or shorten(excerpt(self.exchange.body))
            return f"HTTP {self.status} {body}".strip()
        return body or "no reply, though later requests were answered"

    def fault(self, message: str, **fields: Json) -> Fault:
        if self.status in (401, 429):
            raise Untested(f"the server answered with HTTP {self.status}")
        return Fault(message, self.evidence, **fields)

    def control(self, what: str) -> Outcome:
        """An invalid request's refusal proves nothing unless its valid twin is served."""
        if not self.served:
            raise Untested(f"the valid control, {what}, was refused")
        return self

    def expect_error(
        self, what: str, *codes: int, status: int = 0, other: Severity | None = "low"
    ) -> None:
        """`status` binds over HTTP. `other` is the severity of a refusal in another form."""
        wanted = f"error {codes[0]}"
        if self.silent:
            raise self.fault(f"{what} got no reply; expected {wanted}.")
        if self.served:
            severity = other if self.reply.is_error else None
            raise self.fault(f"{what} got a result; expected {wanted}.", severity=severity)
        if self.reply.error is not None and type(self.code) is not int:
            raise Untested("its error has no valid code")
        if self.code not in codes:
            got = f"error {self.code}" if self.reply.message else "no JSON-RPC error"
            severity = None if self.status >= 500 and not self.reply.message else other
            raise self.fault(f"{what} got {got}; expected {wanted}.", severity=severity)
        if status and self.status and self.status != status:
            raise self.fault(f"{what} got HTTP {self.status}; expected {status}.")
