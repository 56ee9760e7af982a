"""The experimental tasks of 2025-11-25."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from mcpeak.conform.calls import (
    NO_TOOL,
    call,
    callable_tools,
    is_unlimited,
    patience,
    repeatable,
    task_support,
)
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import NotApplicable, Stage, Untested, rule
from mcpeak.conform.session import INVENTED, Session, once
from mcpeak.errors import CallTimeout
from mcpeak.limits import LIST_PAGES
from mcpeak.values import JsonObject, as_list, as_object, as_text
from mcpeak.wire import messages

_TASK = {"task": {"ttl": 60_000}}
_TERMINAL = ("completed", "failed", "cancelled")
_RELATED = "io.modelcontextprotocol/related-task"
_LATE = Stage.AFTER_CALLS


class Task(Struct):
    tool: str
    created: Outcome

    @property
    def fields(self) -> JsonObject:
        return as_object(self.created.result.get("task"))

    @property
    def reference(self) -> JsonObject:
        return {"taskId": self.fields.get("taskId")}


def _runs_tasks(session: Session) -> bool:
    requests = as_object(as_object(session.client.capabilities.get("tasks")).get("requests"))
    return "call" in as_object(requests.get("tools"))


def _tools(session: Session, *supports: str) -> list[tuple[JsonObject, JsonObject]]:
    if not _runs_tasks(session):
        raise NotApplicable("the server does not declare tasks for tool calls")
    return [
        (tool, {"arguments": arguments})
        for tool, arguments in callable_tools(session)
        if task_support(tool) in supports and is_unlimited(session, tool)
    ]


async def _create(session: Session) -> Task:
    for tool, params in _tools(session, "optional", "required")[:3]:
        task = Task(tool["name"], await call(session, tool, params | _TASK))
        if as_text(task.fields.get("taskId")):
            return task
    raise Untested(NO_TOOL)


@once
async def _finished(session: Session) -> tuple[Task, Outcome, Outcome]:
    """A task, its result, and its state just after that."""
    task = await _create(session)
    timeout = patience(session)
    try:
        result = await session.outcome(
            session.client.start("tasks/result", task.reference, timeout=timeout)
        )
    except CallTimeout:
        raise Untested("the task did not end in time; raise --timeout") from None
    return task, result, await session.ask("tasks/get", task.reference)


@rule("task-ignored", "MUST", "D", "tasks#task-support-and-handling", stage=_LATE)
async def task_ignored(session: Session) -> None:
    """A server that does not declare tasks handles a call with a `task` parameter as any other.

    Pass over the parameter.
    """
    if _runs_tasks(session):
        raise NotApplicable("the server declares tasks")
    trial = min(await repeatable(session), key=lambda each: each.seconds >= 0.2)
    outcome = await call(session, trial.tool, trial.params | _TASK)
    if "content" in outcome.result and not outcome.reply.refused:
        return
    if not (await call(session, trial.tool, trial.params)).succeeded:
        raise Untested("the valid control, the same call without a task, was refused")
    # A client must not send this, and the TypeScript SDK refuses it by itself.
    severity = "low" if outcome.reply.refused else None
    raise outcome.fault("A call with a task parameter was not handled normally.", severity=severity)


@rule("task-support", "MUST", "D", "tasks#tool-level-negotiation", stage=_LATE)
async def task_support_kept(session: Session) -> None:
    """A call that contradicts a tool's `taskSupport` gets error -32601.

    Refuse a plain call where a task is required, and a task where it is forbidden.
    """
    codes = messages.METHOD_NOT_FOUND, messages.INVALID_REQUEST
    required, forbidden = _tools(session, "required")[:1], _tools(session, "forbidden")[:1]
    for tool, params in required:
        outcome = await call(session, tool, params)
        outcome.expect_error(f"A plain call of {tool['name']}, which requires a task,", *codes)
    for tool, params in forbidden:
        outcome = await call(session, tool, params | _TASK)
        if outcome.code not in codes:
            message = "A task for a tool that forbids them did not get error -32601."
            raise outcome.fault(message, tool=tool["name"], severity="low")
    if not required and not forbidden:
        raise Untested(NO_TOOL)


@rule("task-states", "MUST", "D", "tasks#behavior-requirements", stage=_LATE)
async def task_states(session: Session) -> None:
    """A task has a unique id and ISO 8601 times, starts as `working`, and never leaves its end.

    Create each task with a new id and that status, and make the terminal statuses final.
    """
    first, second = await _create(session), await _create(session)
    if first.reference == second.reference:
        raise second.created.fault("Two tasks have one id.", tool=second.tool)
    if first.fields.get("status") != "working":
        raise first.created.fault("A task does not start as working.", tool=first.tool)
    try:
        for key in ("createdAt", "lastUpdatedAt"):
            datetime.fromisoformat(as_text(first.fields.get(key)) or "2000-01-01")
    except ValueError:
        raise first.created.fault("A task's time is not ISO 8601.", tool=first.tool) from None
    task, _, ended = await _finished(session)
    later = await session.ask("tasks/get", task.reference)
    status = ended.result.get("status")
    if status in _TERMINAL and later.served and later.result.get("status") != status:
        raise later.fault(f"A task left the status {status}.", tool=task.tool)


@rule("task-result", "MUST", "D", "tasks#result-retrieval", stage=_LATE)
async def task_result(session: Session) -> None:
    """`tasks/result` waits for the task's end, and names the task in its `_meta`.

    Hold the response until the status is terminal, and add io.modelcontextprotocol/related-task.
    """
    task, result, state = await _finished(session)
    if state.served and state.result.get("status") not in _TERMINAL:
        raise result.fault("tasks/result was answered before the task had ended.", tool=task.tool)
    related = as_object(as_object(result.result.get("_meta")).get(_RELATED))
    if result.served and related.get("taskId") != task.reference["taskId"]:
        raise result.fault("The result of a task does not name it in _meta.", tool=task.tool)


@rule("task-list", "MUST", "D", "tasks#task-listing", stage=_LATE)
async def task_list(session: Session) -> None:
    """A server that declares `tasks.list` lists every task that can be retrieved.

    Return them all from tasks/list, in pages if need be.
    """
    if "list" not in session.needs("tasks"):
        raise NotApplicable("the server does not declare tasks.list")
    task = await _create(session)
    params = None
    for _ in range(LIST_PAGES):
        page = await session.ask("tasks/list", params)
        listed = [as_object(each).get("taskId") for each in as_list(page.result.get("tasks"))]
        if task.reference["taskId"] in listed:
            return
        if not (cursor := page.result.get("nextCursor")):
            break
        params = {"cursor": cursor}
    (await session.ask("tasks/get", task.reference)).control("tasks/get")
    raise page.fault("A task that can be retrieved is not listed.")


@rule("task-cancel", "MUST", "D", "tasks#task-cancellation", stage=_LATE)
async def task_cancel(session: Session) -> None:
    """A task is `cancelled` by the time its cancellation is answered, and stays so.

    Set the status before you reply, and do not let the finished work overwrite it.
    """
    if "cancel" not in session.needs("tasks"):
        raise NotApplicable("the server does not declare tasks.cancel")
    task = await _create(session)
    reply = await session.ask("tasks/cancel", task.reference)
    if reply.code == messages.INVALID_PARAMS:
        raise Untested("the task ended before it could be cancelled")
    for outcome in (reply, await session.ask("tasks/get", task.reference)):
        if (outcome is reply or outcome.served) and outcome.result.get("status") != "cancelled":
            raise outcome.fault("A cancelled task does not have that status.", tool=task.tool)


@rule("task-errors", "MUST", "D", "tasks#protocol-errors", stage=_LATE)
async def task_errors(session: Session) -> None:
    """An unknown task, a bad cursor, and cancelling a task that has ended get error -32602.

    Answer each with that code.
    """
    declared = session.needs("tasks")
    outcome = await session.refusal("tasks/get", {"taskId": INVENTED})
    outcome.expect_error("An unknown task", messages.INVALID_PARAMS)
    if "list" in declared:
        outcome = await session.refusal("tasks/list", {"cursor": INVENTED})
        outcome.expect_error("tasks/list with an invented cursor", messages.INVALID_PARAMS)
    try:
        task, _, state = await _finished(session)
    except Untested:
        return
    if "cancel" in declared and state.result.get("status") in _TERMINAL:
        outcome = await session.refusal("tasks/cancel", task.reference)
        outcome.expect_error("Cancelling a task that has ended", messages.INVALID_PARAMS)
