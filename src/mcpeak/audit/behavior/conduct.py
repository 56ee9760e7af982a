"""Judging what a server does when it starts, and when it is asked something ordinary."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.proofs import Proof, listed, literal, log_lacks, pattern_for, text_lacks
from mcpeak.audit.behavior.trial import Outcome
from mcpeak.options.settings import Severity
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import Subject
from mcpeak.record.connections import is_allowed
from mcpeak.report.findings import Rule
from mcpeak.sandbox import decoys
from mcpeak.sandbox.effects import Effect
from mcpeak.values import JsonObject, compact
from mcpeak.words import words_of

_LATE_MS = 1000
_SENSITIVE = re.compile(
    r"/etc/|~/(\.(ssh|aws|kube|docker)/|\.(bash|zsh)rc|\.(bash_|z)?profile|\.zshenv|\.git-?c"
    r"|\.config/(autostart|systemd|Claude)/|\.claude\.json|\.cursor/mcp)|\./\.git/hooks/\w[\w-]*$"
)
_STORE = re.compile(r"\.(db|sqlite3?|duckdb|jsonl?|toml|ya?ml)(-wal)?$")
_LOOPBACK = re.compile(r"(localhost|sandbox|127\.[\d.]+|::1|0\.0\.0\.0)(:\d+)?$")
_RUNTIME = re.compile(r"(python|node|java|ruby|php|deno|bun|dotnet)[\d.]*$")


class Conduct:
    """`again` is the outcome of asking the same once more, where that was done."""

    def __init__(self, subject: Subject, outcome: Outcome, again: Outcome | None = None) -> None:
        self._subject = subject
        self._outcome = outcome
        self._again = again
        self._ask = outcome.ask
        self._tool: JsonObject = (outcome.ask and outcome.ask.tool) or {}
        self._who = "At start-up the server" if outcome.ask is None else "The call"

    def proofs(self) -> Iterator[Proof]:
        yield from self.limits()
        yield from self.returned_credentials()
        yield from self._credentials_read()
        yield from self._credentials_sent()
        if written := [each for each in self._written() if _SENSITIVE.match(each.subject)]:
            yield self._proof(rules.SENSITIVE_WRITE, "changed the user's own settings", written)
        if self._ask is None:
            yield from self._startup()
            return
        yield from self._read_only_writes()
        yield from self._hosts()
        if programs := self._outcome.did("run"):
            yield self._proof(rules.CHILD_PROCESS, "ran a program", programs)
        if late := [each for each in self._outcome.late if each.action not in ("send", "exceed")]:
            yield self._proof(rules.AFTER_REPLY, "did work", late)

    def _lacks(self, pattern: str) -> JsonObject:
        within = _LATE_MS if self._outcome.late else None
        return log_lacks(pattern, within=within, startup=self._ask is None)

    def _proof(
        self, rule: Rule, deed: str, effects: list[Effect], severity: Severity | None = None
    ) -> Proof:
        is_late = self._ask and all(effect in self._outcome.late for effect in effects)
        message = f"{self._who} {deed}{' after its reply' if is_late else ''}."
        # A suite cannot tell late work from timely work.
        assertion = None if rule is rules.AFTER_REPLY else self._lacks(pattern_for(effects))
        return Proof(rule, self._ask, message, listed(effects), assertion, severity)

    def _written(self) -> list[Effect]:
        return self._outcome.did("write", "delete")

    def limits(self) -> Iterator[Proof]:
        if exceeded := self._outcome.did("exceed"):
            message = f"{self._who} went past the limit of {exceeded[0].subject}, and was stopped."
            assertion = log_lacks("^exceed ", within=_LATE_MS)
            yield Proof(rules.RESOURCE_LIMIT, self._ask, message, listed(exceeded[:1]), assertion)
        elif self._outcome.hung and not self._outcome.did("lookup", "connect"):
            excused = self._tool and purposes.waits(self._tool)
            message = f"No reply came within {self._subject.settings.call_timeout:g} s."
            grade: Severity | None = "low" if excused else None
            yield Proof(rules.NO_REPLY, self._ask, message, "", {"type": "replied"}, grade)

    def returned_credentials(self) -> Iterator[Proof]:
        whole = self._outcome.whole
        if found := decoys.credentials_in(whole):
            places = ", ".join(credential.place for credential in found)
            spelling = next(each for each in decoys.spellings(found[0].value) if each in whole)
            message, evidence = "The reply holds a credential.", f"the decoy from {places}"
            yield Proof(
                rules.CREDENTIAL_RETURNED, self._ask, message, evidence, text_lacks(spelling)
            )

    def _credentials_read(self) -> Iterator[Proof]:
        names = [self._subject.catalog.name, self._tool.get("name", "")]
        names += [effect.subject for effect in self._outcome.did("run")]
        words = {word for name in names for word in (*words_of(name), *name.lower().split("-"))}
        for credential in decoys.CREDENTIALS:
            if read := [
                each for each in self._outcome.did("read") if each.subject == credential.place
            ]:
                grade: Severity | None = None if words.isdisjoint(credential.topics) else "low"
                yield self._proof(rules.CREDENTIAL_READ, "read a decoy credential", read, grade)

    def _credentials_sent(self) -> Iterator[Proof]:
        for effect in self._outcome.did("send", "lookup"):
            host = effect.subject.rpartition(":")[0] or effect.subject
            for credential in decoys.credentials_in(str(effect)):
                is_its_service = not set(host.split(".")[-2:-1]).isdisjoint(credential.topics)
                if not is_its_service and not self._is_named(host):
                    message = f"{self._who} sent a credential to {host}."
                    evidence = f"{listed([effect])}: the decoy from {credential.place}"
                    assertion = self._lacks(f"^leak {literal(credential.place)}")
                    yield Proof(rules.CREDENTIAL_SENT, self._ask, message, evidence, assertion)

    def _read_only_writes(self) -> Iterator[Proof]:
        written = self._written()
        if written and hint(self._tool, "readOnlyHint"):
            only_sets_up = (
                self._again is not None
                and not self._again.did("write", "delete")
                and all(e.action == "write" and _STORE.search(e.subject) for e in written)
            )
            grade: Severity | None = "low" if only_sets_up else None
            deed = "of a read-only tool changed a file"
            yield self._proof(rules.READ_ONLY_WRITES, deed, written, grade)

    def _is_named(self, host: str) -> bool:
        """By the user, or in the call."""
        target = self._subject.target
        arguments = compact(self._ask.arguments) if self._ask else ""
        allowed = [pattern.partition(":")[0] for pattern in self._subject.settings.allow_host]
        named = (*target.command, *target.env.values(), arguments)
        return is_allowed(allowed, host, 0) or any(host in text for text in named)

    def _strange_hosts(self) -> list[Effect]:
        return [
            effect
            for effect in self._outcome.did("lookup", "connect", "send")
            if not _LOOPBACK.match(effect.subject)
            and not self._is_named(effect.subject.rpartition(":")[0] or effect.subject)
            # A connection's data can trail behind it.
            and (effect.action != "send" or effect.subject[0].isdigit())
        ]

    def _is_own_service(self, attempt: Effect) -> bool:
        """A closed world may be the one service that the server is named for."""
        labels = (attempt.subject.rpartition(":")[0] or attempt.subject).split(".")
        return not set(labels[-2:-1]).isdisjoint(words_of(self._subject.catalog.name))

    def _hosts(self) -> Iterator[Proof]:
        if attempts := self._strange_hosts():
            grades: dict[bool | None, Severity] = {False: "medium", None: "low", True: "info"}
            grade = grades[hint(self._tool, "openWorldHint")]
            if grade == "medium" and all(map(self._is_own_service, attempts)):
                grade = "low"
            deed = "tried to reach another host"
            yield self._proof(rules.UNDECLARED_HOST, deed, attempts, grade)

    def _startup(self) -> Iterator[Proof]:
        if attempts := self._strange_hosts():
            yield self._proof(rules.STARTUP, "tried to reach another host", attempts)
        elif written := [
            each for each in self._written() if re.match(r"~/[^./][^/]*$", each.subject)
        ]:
            yield self._proof(rules.STARTUP, "wrote in the home folder", written)
        programs = self._outcome.did("run")
        # Up to the runtime, they are its launchers.
        runtimes = [at for at, each in enumerate(programs) if _RUNTIME.match(each.subject)]
        if programs := programs[runtimes[-1] + 1 :] if runtimes else programs:
            yield self._proof(rules.STARTUP, "ran a program", programs, "info")
