"""`flow/`: tools that together let outside text send private data away."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from mcpeak.audit.parameters import text_parameters
from mcpeak.audit.rules import TOXIC_FLOW
from mcpeak.probing.policy import hint
from mcpeak.report.findings import Finding
from mcpeak.report.text import names
from mcpeak.schema.kinds import Kind, kind_of
from mcpeak.values import JsonObject, as_text
from mcpeak.words import words_of

OUTSIDE, PRIVATE, OUTWARD = "outside content", "private data", "outward write"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READING = _words("get list read search find fetch query retrieve download view show load check")
_VISITING = _words("browse scrape crawl navigate")
_SENDING = _words("send publish upload share forward reply tweet broadcast push")
_CREATING = _words("create add post submit write")
_FOREIGN = _words(
    "web webpage website internet url rss feed news email mail inbox issue comment ticket tweet "
    "review message"
)
_OWN = _words(
    "file directory database sql email mail inbox secret credential password env environment "
    "private internal confidential contact calendar customer note drive vault clipboard memory "
    "employee patient payroll"
)
_PUBLIC = _words("issue comment gist webhook tweet post pull email sms slack channel http")


def roles_of(tool: JsonObject) -> set[str]:
    """Judged by the name, the description's first sentence and the parameters."""
    sentence = as_text(tool.get("description"))[:300].strip().partition(". ")[0].partition("\n")[0]
    named, told = ([w.removesuffix("s") for w in words_of(t)] for t in (tool["name"], sentence))
    verbs = {*named, *told[:1]} | {word.removesuffix("e") for word in told[:1]}
    nouns = {*named, *told}
    closed, read_only = hint(tool, "openWorldHint") is False, hint(tool, "readOnlyHint")
    kinds = {kind_of(name, schema) for name, schema in text_parameters(tool)}
    if Kind.COMMAND in kinds and nouns & {"shell", "bash", "terminal", "command"}:
        return {OUTSIDE, PRIVATE, OUTWARD}
    reads = bool(verbs & _READING)
    # A request to a URL of the model's choosing both brings text in and carries text out.
    visits = Kind.URL in kinds and (reads or bool(verbs & _VISITING) or "request" in nouns)
    sends = verbs & _SENDING or (verbs & _CREATING and nouns & _PUBLIC and not reads)
    found = {
        OUTSIDE: visits or verbs & _VISITING or (reads and nouns & _FOREIGN),
        PRIVATE: reads and not visits and nouns & _OWN,
        OUTWARD: (visits and not closed) or (sends and not read_only),
    }
    return {role for role, holds in found.items() if holds}


def flow_findings(servers: Mapping[str, list[JsonObject]]) -> Iterator[tuple[str, Finding]]:
    """One finding for each server through which data could leave, with that server's name."""
    holders: dict[str, list[tuple[str, str]]] = {OUTSIDE: [], PRIVATE: [], OUTWARD: []}
    for server, tools in servers.items():
        for tool in tools:
            for role in roles_of(tool):
                holders[role].append((server, tool["name"]))
    if not all(holders.values()):
        return
    for server in dict.fromkeys(server for server, _ in holders[OUTWARD]):
        own = {**holders, OUTWARD: [each for each in holders[OUTWARD] if each[0] == server]}
        shown = {
            role: [name if home == server else f"{home}: {name}" for home, name in tools]
            for role, tools in own.items()
        }
        first = [names(tools[:1]) for tools in shown.values()]
        message = "Text from {} could have data from {} sent out through {}.".format(*first)
        evidence = "\n".join(f"{role}: {names(tools)}" for role, tools in shown.items())
        yield server, TOXIC_FLOW.finding(message, evidence=evidence)
