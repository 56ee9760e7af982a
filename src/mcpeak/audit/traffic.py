"""Watching all that a server sends, whichever layer of the run drew it out."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from mcpeak.audit import rules
from mcpeak.audit.leaks import Secrets
from mcpeak.audit.results import Place, Results, strings_in
from mcpeak.formats.catalog import Catalog
from mcpeak.masking import is_secret_name
from mcpeak.options.settings import Severity
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import Finding, Rule
from mcpeak.report.text import names
from mcpeak.values import JsonObject, as_object, as_text, encode, shorten
from mcpeak.wire.answers import CAPABILITY_OF
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Tap
from mcpeak.wire.messages import Frame

_PLACES = {
    "tools/call": ("tools", "name"),
    "prompts/get": ("prompts", "name"),
    "resources/read": ("resources", "uri"),
}


class Traffic:
    """Make it as early as can be: it sees only what passes afterwards.

    `leniency` gives the severity of an uninvited request by the server's capabilities, or None.
    """

    def __init__(self, subject: Subject, leniency: Callable[[JsonObject], Severity | None]) -> None:
        self._leniency = leniency
        self.secrets = Secrets(subject.target)
        self.results = Results(subject.settings)
        self._ledger = subject.ledger
        server = subject.server
        self._processes = [c.transport.process for c in server.clients if c.transport.process]
        server.on_process.append(self._processes.append)
        server.watchers.append(self._tap_for)
        for client in server.clients:
            client.connection.taps.append(self._tap_for(client))

    def _tap_for(self, client: Client) -> Tap:
        def tap(frame: Frame) -> None:
            message = as_object(frame.message)
            if frame.sent:
                if place := self._place(message):
                    self.results.sent(place)
                return
            request = frame.request or {}
            if leaked := self.secrets.found_in(frame.raw):
                self._leak(leaked, message, request)
            if request and (place := self._place(request)):
                self.results.received(place, message, len(frame.raw))
            asked = as_object(as_object(message.get("result")).get("inputRequests")).values()
            for each in [message] if "method" in message else map(as_object, asked):
                self._server_request(each, client)

        return tap

    def _place(self, request: JsonObject) -> Place | None:
        if not (known := _PLACES.get(as_text(request.get("method")))):
            return None
        params = as_object(request.get("params"))
        return Place(known[0], as_text(params.get(known[1])), params.get("arguments"))

    def _leak(self, leaked: list[str], message: JsonObject, request: JsonObject) -> None:
        if not message or message.get("method") == "notifications/message":
            where = "A log message" if message else "A line that is no message"
            finding = self._secret_finding(rules.LOGGED, where, leaked)
            self._ledger.add(replace(finding, severity="high", covers=("conform/log-secrets",)))
        elif place := self._place(request):
            what = "An error" if "error" in message else "A result"
            self._ledger.add(place.mark(self._secret_finding(rules.LEAK, what, leaked)))
        else:
            what = as_text(request.get("method") or message.get("method"))
            where = f"A message ({shorten(what, 60) or 'a stray reply'})"
            self._ledger.add(self._secret_finding(rules.LEAK, where, leaked))

    def _secret_finding(self, rule: Rule, where: str, leaked: list[str]) -> Finding:
        planted = [name for name in leaked if name in self.secrets.decoys]
        given = [name for name in leaked if name not in planted]
        lines = [
            *[f"{names(given)}, which you gave the server"] * bool(given),
            *[f"the decoy that we put in {names(planted)}"] * bool(planted),
        ]
        message = f"{where} holds a secret from the server's environment."
        return rule.finding(message, evidence="\n".join(lines))

    def _server_request(self, request: JsonObject, client: Client) -> None:
        method, params = as_text(request.get("method")), as_object(request.get("params"))
        if not (capability := CAPABILITY_OF.get(method)):
            return
        if capability not in client.answers.capabilities:
            message = f"The server sent {method}, which our client did not offer."
            said = shorten(" ".join(strings_in(params)))
            covers = ("conform/negotiated-only", "conform/mrtr-capabilities")
            finding = rules.SERVER_REQUEST.finding(message, evidence=said, covers=covers)
            finding.severity = self._leniency(client.capabilities) or finding.severity
            self._ledger.add(finding)
        fields = as_object(as_object(params.get("requestedSchema")).get("properties"))
        if secret := [name for name in fields if is_secret_name(name)]:
            message = f"A form asks the user for {names(secret)}."
            said = shorten(as_text(params.get("message")))
            finding = rules.SECRET_ELICITATION.finding(message, evidence=said)
            self._ledger.add(replace(finding, covers=("conform/elicit-secrets",)))

    def late_findings(self, catalog: Catalog) -> Iterator[Finding]:
        """From the logs so far, and from a catalogue that was read before we watched."""
        for process in self._processes:
            if leaked := self.secrets.found_in(process.stderr.encode()):
                yield self._secret_finding(rules.LOGGED, "The server's stderr", leaked)
        if leaked := self.secrets.found_in(encode(catalog)):
            yield self._secret_finding(rules.LEAK, "A definition", leaked)
