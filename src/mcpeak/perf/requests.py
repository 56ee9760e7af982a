"""Waste in the outside requests of one tool call."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from mcpeak.perf.rules import REPEATED_REQUEST, SEQUENTIAL
from mcpeak.record.traffic import Transfer
from mcpeak.report.findings import Rule
from mcpeak.report.latency import milliseconds
from mcpeak.values import Json, compact, first_few, shorten

_LISTED = 5
_BYTES_READ = 1 << 20
_PAGING = r"(?i)page|offset|start|skip|cursor|after|before|since|from|^p$"


def waste_in(transfers: list[Transfer], arguments: Json) -> Iterator[tuple[Rule, str, str]]:
    """Each broken rule, with a message and the requests."""
    if repeated := _repeated(transfers):
        message = f"One call sent the same request {len(repeated)} times, for the same response."
        yield REPEATED_REQUEST, message, _listed(repeated[:1])
    if len(chain := _longest_chain(transfers, arguments)) > 1:
        times = [(each.ended or each.started) - each.started for each in chain]
        saving = milliseconds(sum(times) - max(times))
        message = (
            f"{len(chain)} requests went one after another, though none uses another's response. "
            f"Sent together, they would save about {saving:.0f} ms."
        )
        yield SEQUENTIAL, message, _listed(chain)


def _listed(transfers: list[Transfer]) -> str:
    """A query may hold a credential, under any name."""
    lines = [f"{each.method} {shorten(each.url.partition('?')[0])}" for each in transfers]
    return "\n".join(first_few(lines, _LISTED))


def _succeeded(transfer: Transfer) -> bool:
    answer = transfer.answer
    return answer is not None and answer.status < 300 and answer.end == "complete"


def _repeated(transfers: list[Transfer]) -> list[Transfer]:
    """Neither a retry nor polling, whose responses differ, nor a read around a write."""
    groups: dict[tuple[object, ...], list[Transfer]] = defaultdict(list)
    writes = 0
    for each in transfers:
        is_read = each.method in ("GET", "HEAD")
        writes += not is_read
        who = each.header("authorization")
        key = each.method, each.url, each.body, who, *each.choosing_headers.items()
        groups[*key, writes if is_read else 0].append(each)
    wasted = [
        group
        for group in groups.values()
        if len(group) > 1
        and all(map(_succeeded, group))
        and len({bytes(each.answer.body) for each in group if each.answer}) == 1
    ]
    return max(wasted, key=len, default=[])


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+(?:\.\d+)?", text.casefold()))


def _asked(transfer: Transfer) -> set[str]:
    return _words(" ".join([unquote(transfer.url), *(value for _, value in transfer.headers)]))


def _told(transfer: Transfer) -> set[str]:
    if (answer := transfer.answer) is None:
        return set()
    leads = r"(?i)link|location|cookie|token|etag|cursor|next"
    headers = [value for name, value in answer.headers if re.search(leads, name)]
    return _words(" ".join([*headers, answer.body[:_BYTES_READ].decode(errors="replace")]))


def _continues(earlier: Transfer, later: Transfer) -> bool:
    """Whether `later` is the same request again, or asks for the next page."""
    (address, _, query), (other, _, other_query) = (t.url.partition("?") for t in (earlier, later))
    changed = {name for name, _ in set(parse_qsl(query)) ^ set(parse_qsl(other_query))}
    return address == other and all(re.search(_PAGING, name) for name in changed)


def _longest_chain(transfers: list[Transfer], arguments: Json) -> list[Transfer]:
    """Reads in a row, of which none has a word that only an earlier one's response gave."""
    known = _words(compact(arguments))
    learned: set[str] = set()
    chains: list[list[Transfer]] = [[]]
    for each in transfers:
        chain, asked = chains[-1], _asked(each)
        is_read = each.method in ("GET", "HEAD") and _succeeded(each)
        if chain and not (
            is_read
            and (chain[-1].ended or each.started) <= each.started
            and not _continues(chain[-1], each)
            and learned.isdisjoint(asked - known)
        ):
            chains.append(chain := [])
        if not chain:
            known |= learned
            learned = set()
        known |= asked
        learned |= _told(each)
        if is_read:
            chain.append(each)
    return max(chains, key=len)
