"""Capabilities, lists, pages and caching."""

from __future__ import annotations

import re

from mcpeak.conform.calls import trials
from mcpeak.conform.opening import another
from mcpeak.conform.requirement import Fault, NotApplicable, Stage, Untested, raise_all, rule, shown
from mcpeak.conform.rules.prompts import completable
from mcpeak.conform.rules.subscriptions import subscribed
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED, Session, once
from mcpeak.conform.types import B
from mcpeak.errors import CallTimeout, HttpFailure
from mcpeak.values import Json, as_list, as_object, compact, shorten
from mcpeak.wire import messages
from mcpeak.wire.client import Listing
from mcpeak.wire.messages import CACHEABLE, CHANGING_LISTS, LISTS


def names(items: list[Json]) -> list[str]:
    entries = map(as_object, items)
    return [compact(e.get("uri") or e.get("uriTemplate") or e.get("name")) for e in entries]


def whole_lists(session: Session) -> dict[str, Listing]:
    """Those that were read to their end."""
    found = {
        kind: listing
        for kind, listing in session.listings.items()
        if listing.pages and not listing.refusal and not listing.endless
    }
    if not found:
        raise NotApplicable("the server has no list that can be read")
    return found


@rule("capability-declared", "MUST", "A-E", "tools#capabilities")
async def capability_declared(session: Session) -> None:
    """A server that has tools, prompts, resources or completions declares them.

    Add the capability: clients do not ask for what is not declared.
    """
    declared = session.client.capabilities
    if type(session.client.greeting.result.get("capabilities")) is not dict:
        raise Untested("the server's greeting has no capabilities")
    for kind in CHANGING_LISTS:
        if kind not in declared:
            outcome = await session.refusal(LISTS[kind][0])
            if as_list(outcome.result.get(kind)):
                raise outcome.fault(f"The server lists {kind}, but does not declare them.")
    if session.revision >= B and "completions" not in declared:
        for params in completable(session)[:1]:
            outcome = await session.refusal("completion/complete", params)
            if as_object(outcome.result.get("completion")).get("values"):
                raise outcome.fault("The server completes arguments, but does not declare it.")


@rule("lists-answer", "MUST", "A-E", "tools#capabilities")
async def lists_answer(session: Session) -> None:
    """Each list of a declared capability is served.

    Implement the list, even if it is empty, or stop declaring the capability.
    """
    declared = [kind for kind in session.listings if LISTS[kind][1] in session.client.capabilities]
    faults = []
    for kind in declared:
        listing, method = session.listings[kind], LISTS[kind][0]
        if listing.refusal or not listing.pages:
            evidence = shown(listing.refusal.message) if listing.refusal else "no reply"
            # No keyword demands templates, and the SDKs' low-level servers leave them out.
            severity = "low" if kind == "resourceTemplates" else None
            faults.append(Fault(f"{method} fails.", evidence, location=kind, severity=severity))
    raise_all(faults)
    if not declared:
        raise NotApplicable("the server declares no list")


@once
async def _read_again(session: Session) -> dict[str, Listing]:
    return {kind: await session.client.list(kind) for kind in whole_lists(session)}


@rule("lists-stable", "MUST", "E", "tools#capabilities")
async def lists_stable(session: Session) -> None:
    """Two connections with the same credentials see the same tools, prompts and resources.

    Let a list depend on the caller's authorization at most, never on the connection.
    """
    first = session.subject.listings
    # The run's first lists save a launch. They are older, so a difference proves nothing yet.
    comparable = session.kind == "stdio" and session.newest and first is not session.listings
    lists = whole_lists(session)
    if comparable and all(
        first.get(kind, each).items == each.items for kind, each in lists.items()
    ):
        return
    client = await another(session)
    for kind, listing in lists.items():
        ours = set(names(listing.items))
        if differing := ours ^ set(names((await client.list(kind)).items)):
            if ours != set(names((await _read_again(session))[kind].items)):
                raise Untested(f"the list of {kind} changes over time")
            evidence = shorten(f"only one has {', '.join(sorted(differing))}")
            # Resources often name things of the process, such as its temporary files.
            severity = "low" if kind == "resources" else None
            raise Fault(f"Two connections list different {kind}.", evidence, severity=severity)


@rule("tools-order", "SHOULD", "E", "tools#capabilities")
async def tools_order(session: Session) -> None:
    """Tools are listed in the same order each time, which lets clients and models cache them.

    Sort the list.
    """
    if "tools" not in whole_lists(session):
        raise NotApplicable("the server lists no tools")
    first = names(session.listings["tools"].items)
    for listing in ((await _read_again(session))["tools"], await session.client.list("tools")):
        again = names(listing.items)
        if again != first and sorted(again) == sorted(first):
            raise Fault("The order of the tools changes.", "two lists had them in different orders")


@once
async def after_calls(session: Session) -> dict[str, tuple[Listing, bool]]:
    """Each list that declares changes, read again, and whether a change of it was announced."""
    lists = whole_lists(session)
    declared = session.client.capabilities
    changing = [kind for kind in CHANGING_LISTS if as_object(declared.get(kind)).get("listChanged")]
    kinds = [kind for kind in changing if kind in lists]
    if not kinds:
        raise NotApplicable("the server does not declare listChanged")
    if not await subscribed(session):
        raise Untested("the server offers no stream for notifications")
    await trials(session)
    try:
        listings = {kind: await session.client.list(kind) for kind in kinds}
    except (CallTimeout, HttpFailure) as error:
        raise Untested(error.message) from None
    await session.barrier()
    if session.restarted:
        raise Untested("the server had to be restarted")
    heard = [message.get("method") for message in session.messages(session.first_call)]
    return {k: (each, f"notifications/{k}/list_changed" in heard) for k, each in listings.items()}


@rule("list-changed", "SHOULD", "A-E", "tools#list-changed-notification", stage=Stage.CALLS)
async def list_changed(session: Session) -> None:
    """A server that declares `listChanged` announces each change of that list.

    Send the list_changed notification whenever you add or remove an entry.
    """
    changed = False
    for kind, (listing, announced) in (await after_calls(session)).items():
        if differing := set(names(listing.items)) ^ set(names(session.listings[kind].items)):
            changed = True
            if not announced:
                evidence = shorten(f"changed: {', '.join(sorted(differing))}")
                raise Fault(f"The list of {kind} changed without a notification.", evidence)
    if not changed:
        raise Untested("no call that may be made changed a list")


@rule("cursor-invalid", "SHOULD", "A-E", "pagination#error-handling")
async def cursor_invalid(session: Session) -> None:
    """A cursor that the server never issued gets error -32602.

    Refuse it, rather than starting from the first page.
    """
    kinds = [kind for kind, each in session.listings.items() if each.pages and not each.refusal]
    if not kinds:
        raise NotApplicable("the server has no list that can be read")
    method = LISTS[kinds[0]][0]
    outcome = await session.refusal(method, {"cursor": INVENTED})
    outcome.expect_error(f"{method} with an invented cursor", messages.INVALID_PARAMS)


def _paged(session: Session) -> dict[str, Listing]:
    found = {kind: each for kind, each in whole_lists(session).items() if len(each.pages) > 1}
    if not found:
        raise NotApplicable("no list has a second page")
    return found


@rule("cursor-stable", "SHOULD", "A-E", "pagination#implementation-guidelines")
async def cursor_stable(session: Session) -> None:
    """A cursor that is used again gives the same page.

    Put the position in the cursor itself, so that a client can retry.
    """
    for kind, listing in _paged(session).items():
        first, second = (page.result for page in listing.pages[:2])
        outcome = await session.ask(LISTS[kind][0], {"cursor": first["nextCursor"]})
        if names(as_list(outcome.result.get(kind))) != names(as_list(second.get(kind))):
            raise outcome.fault(f"A cursor of the {kind} gave another page when used again.")


@rule(
    "cache-hints",
    "MUST",
    "E",
    "caching#cacheable-results",
    on=" ".join(f"result:{method}" for method in CACHEABLE),
)
def cache_hints(seen: Seen) -> None:
    """Discovery, lists and reads carry a `ttlMs` of 0 or more, and a `cacheScope`.

    Add them. "ttlMs": 0 with "cacheScope": "private" is always safe.
    """
    if re.search("ttlMs|cacheScope", seen.mistyped):
        raise seen.fault(f"The result of {seen.asked} has no valid cache hints: {seen.mistyped}.")


@rule("cache-pages", "MUST", "E", "caching#interaction-with-pagination")
async def cache_pages(session: Session) -> None:
    """All pages of a list have one `cacheScope`.

    If any page is private, mark them all so.
    """
    for kind, listing in _paged(session).items():
        scopes = [page.result.get("cacheScope") for page in listing.pages]
        if "public" in scopes and "private" in scopes:
            raise Fault(f"The pages of the {kind} differ in cacheScope.", shorten(compact(scopes)))
