"""The work that a session asks of a server, within the policy. Many rules judge the same calls."""

from __future__ import annotations

import asyncio
import re
from math import inf
from typing import Any

from msgspec import Struct

from mcpeak import limits
from mcpeak.conform.opening import restart
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Fault, NotApplicable, Untested
from mcpeak.conform.session import GRACE_SECONDS, Session, once
from mcpeak.errors import CallTimeout, WireError
from mcpeak.probing.subject import AFTER_SILENCE
from mcpeak.schema.validation import SchemaError
from mcpeak.values import JsonObject, as_object
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.exchange import HeaderChanges
from mcpeak.wire.messages import MISSING_CAPABILITY

NO_TOOL = "no tool that may be called fits; add --sandbox or --allow-tool NAME"
NO_SUCCESS = "no call succeeded; give working arguments with --fixtures"
# The other layers of a check need the rest of a limited tool's calls.
_LIMITED_CALLS = 2
# Unless --timeout says otherwise. A slow tool is no fault, and other tools show the same rules.
_PATIENCE_SECONDS = 3.0
_SAMPLE = 10


class NoReply(Untested):
    """A valid request took longer than we wait."""


class Trial(Struct):
    """A valid call. `progress` holds the time at which each such notification came."""

    tool: JsonObject
    arguments: JsonObject
    outcome: Outcome
    seconds: float
    progress: list[float]

    @property
    def name(self) -> str:
        return str(self.tool["name"])

    @property
    def params(self) -> JsonObject:
        return {"name": self.name, "arguments": self.arguments}

    @property
    def wants_input(self) -> bool:
        reply = self.outcome.reply
        named = reply.refused and re.search(r"(?i)elicit|sampling|\broots\b", reply.text)
        return reply.needs_input or reply.code == MISSING_CAPABILITY or bool(named)

    def fault(self, message: str, **fields: object) -> Fault:
        return self.outcome.fault(message, tool=self.name, input=self.arguments, **fields)


def is_unlimited(session: Session, tool: JsonObject) -> bool:
    return session.subject.policy.allowance(tool) == inf


def may_call(session: Session, tool: JsonObject) -> bool:
    if is_unlimited(session, tool):
        return True
    spare = session.spent[tool["name"]] < _LIMITED_CALLS
    return session.newest and spare and session.subject.policy.remaining(tool) >= 1


def task_support(tool: JsonObject) -> str:
    return str(as_object(tool.get("execution")).get("taskSupport", "forbidden"))


def callable_tools(session: Session) -> list[tuple[JsonObject, JsonObject]]:
    """Each with valid arguments. This revision's own list must permit a tool too."""
    session.needs_calls()
    policy = session.subject.policy
    listed: dict[str, JsonObject] = {}
    for tool in sorted(session.catalog.tools, key=policy.allowance, reverse=True):
        listed[tool["name"]] = tool
    found = []
    for tool in session.subject.tools:
        own = listed.get(tool["name"])
        if own is None or not may_call(session, tool):
            continue
        # The first revision has no annotations, so the main list's stand in for them.
        own = {"annotations": tool.get("annotations"), **own}
        try:
            if policy.allowance(own) >= policy.allowance(tool):
                own["annotations"] = tool.get("annotations")
                found.append((own, session.subject.arguments_for(own)))
        except SchemaError:
            continue
    return found


def start_call(
    session: Session,
    tool: JsonObject,
    params: JsonObject,
    headers: HeaderChanges | None = None,
    client: Client | None = None,
) -> Call:
    if not may_call(session, tool):
        raise Untested(NO_TOOL)
    session.subject.spend(tool)
    session.spent[tool["name"]] += 1
    client = client or session.client
    request = client.build("tools/call", {"name": tool["name"], **params})
    return client.send(request, headers=headers, timeout=patience(session))


async def call(
    session: Session,
    tool: JsonObject,
    params: JsonObject,
    headers: HeaderChanges | None = None,
    client: Client | None = None,
) -> Outcome:
    started = start_call(session, tool, params, headers, client)
    return await _survive(session, started, tool=tool["name"], input=params.get("arguments"))


async def _survive(session: Session, started: Call, **blame: Any) -> Outcome:
    """Work that is slow or crashes is noted here, and leaves its rule untested."""
    try:
        return await session.outcome(started)
    except CallTimeout as error:
        reason = f"{error.message[:-1]}; raise --timeout"
        if "tool" in blame:
            session.ledger.skip(reason, tool=blame["tool"])
        try:
            await session.barrier(timeout=GRACE_SECONDS)
        except WireError:
            await restart(session)
        raise NoReply(reason) from None
    except WireError as error:
        session.crashes.append(Fault(error.message, error.message, stderr=error.stderr, **blame))
        await restart(session)
        raise Untested("the request ended the connection") from None


async def sample(session: Session, method: str, requests: list[JsonObject]) -> None:
    """Sends the first few, for the rules that watch their results."""
    for params in requests[:_SAMPLE]:
        started = session.client.start(method, params, timeout=patience(session))
        await _survive(session, started, location=f"messages/{method}", input=params)


def patience(session: Session) -> float:
    return session.subject.settings.timeout or _PATIENCE_SECONDS


@once
async def trials(session: Session) -> list[Trial]:
    """One valid call of each permitted tool, in turn, so that a crash names its tool."""
    session.needs("tools")
    if not session.catalog.tools:
        raise NotApplicable("the server lists no tools")
    clock = asyncio.get_running_loop().time
    session.first_call = len(session.frames)
    done, silent = list[Trial](), 0
    for tool, arguments in callable_tools(session):
        if task_support(tool) == "required":
            continue
        if silent >= limits.SILENT_TOOLS and not done:
            session.ledger.skip(AFTER_SILENCE, tool=tool["name"])
            continue
        began, progress = clock(), list[float]()

        def note(message: JsonObject, times: list[float] = progress, since: float = began) -> None:
            if message["method"] == "notifications/progress":
                times.append(clock() - since)

        listeners = session.client.on_notification
        listeners.append(note)
        meta = {"progressToken": f"mcpeak-{tool['name']}"}
        try:
            outcome = await call(session, tool, {"arguments": arguments, "_meta": meta})
            if has_room(session, tool, outcome):
                done.append(Trial(tool, arguments, outcome, clock() - began, progress))
        except NoReply:
            silent += 1
        except Untested:
            continue
        finally:
            listeners.remove(note)
    if not done:
        raise Untested("no call got a reply; raise --timeout" if silent else NO_TOOL)
    return done


def has_room(session: Session, tool: JsonObject, outcome: Outcome) -> bool:
    """Whether a reply may be kept for the rules to come. Those that watch have seen it anyway."""
    if not (kept := session.room_for_replies.takes(outcome.reply.size)):
        reason = "the replies are too large to keep them all; add --tool NAME"
        session.ledger.skip(reason, tool=tool["name"])
    return kept


async def repeatable(session: Session) -> list[Trial]:
    """The successful trials of tools that may be called at will."""
    found = [trial for trial in await trials(session) if is_unlimited(session, trial.tool)]
    if not found:
        raise Untested(NO_TOOL)
    if not (found := [trial for trial in found if trial.outcome.succeeded]):
        raise Untested(NO_SUCCESS)
    return found
