"""Whether the copies of an HTTP server agree, also after one of them is restarted."""

from __future__ import annotations

from mcpeak.conform.asking import answers_to, asking_trials, with_capabilities
from mcpeak.conform.calls import Trial, call, is_unlimited, repeatable
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Untested
from mcpeak.conform.session import Session, streamable
from mcpeak.probing.policy import hint
from mcpeak.values import Json
from mcpeak.wire.messages import LISTS, Reply

_TOOLS_COMPARED = 5
# Each is called four times on every instance.
_QUICK_SECONDS = 0.4


def are_several(session: Session) -> bool:
    return session.kind == "http" and len(session.subject.server.instances) > 1


def _turn_to(session: Session, index: int) -> None:
    streamable(session.client).endpoints[:] = [session.subject.server.instances[index].endpoint]


def _answer(outcome: Outcome) -> Json:
    """What a client acts on. Metadata may name the instance, and a cursor may be signed."""
    if not outcome.served:
        return outcome.code, outcome.status
    return {k: v for k, v in outcome.result.items() if k not in ("_meta", "ttlMs", "nextCursor")}


async def agree(session: Session) -> None:
    if not are_several(session):
        return
    try:
        try:
            tried = [
                each
                for each in await repeatable(session)
                if hint(each.tool, "readOnlyHint") and each.seconds < _QUICK_SECONDS
            ]
        except Untested:
            tried = []
        work: list[str | Trial] = [*session.listings, *tried[:_TOOLS_COMPARED]]
        steady = [(each, await _compare(session, each, "depends on the instance")) for each in work]
        if session.stateless:
            await _retry_elsewhere(session)
        if session.subject.target.command:
            await session.subject.server.restart_instance(0)
            # An answer that has changed on the other instances too has changed with the time.
            for each in [each for each, same in steady if same]:
                await _compare(session, each, "changed when its instance was restarted")
    finally:
        _turn_to(session, 0)


async def _send(session: Session, work: str | Trial) -> Outcome:
    if isinstance(work, str):
        first = await session.ask(LISTS[work][0])
        if "nextCursor" not in first.result:
            return first
        whole = {"result": {work: (await session.client.list(work)).items}}
        return Outcome(Reply(whole), first.exchange)
    return await call(session, work.tool, work.params)


def _differs(work: str | Trial, outcome: Outcome, how: str) -> Exception:
    if isinstance(work, str):
        return outcome.fault(f"The answer to {LISTS[work][0]} {how}.")
    return outcome.fault(f"The answer to a call {how}.", tool=work.name, input=work.arguments)


async def _compare(session: Session, work: str | Trial, how: str) -> bool:
    """False where an instance does not repeat its own answer, so that nothing can be said."""
    rounds: list[list[Outcome]] = [[], []]
    for outcomes in rounds:
        for index in range(len(session.subject.server.instances)):
            _turn_to(session, index)
            outcomes.append(await _send(session, work))
    first, second = ([_answer(each) for each in outcomes] for outcomes in rounds)
    if first != second:
        return False
    for outcome in rounds[0]:
        if _answer(outcome) != first[0]:
            raise _differs(work, outcome, how)
    return True


async def _retry_elsewhere(session: Session) -> None:
    _turn_to(session, 0)
    try:
        asking = await asking_trials(session)
    except Untested:
        return
    for trial, _ in asking:
        if not is_unlimited(session, trial.tool):
            continue
        params = with_capabilities(trial.params)
        retries = []
        for index in (0, 1):
            _turn_to(session, 0)
            asked = await call(session, trial.tool, params)
            _turn_to(session, index)
            retries.append(await call(session, trial.tool, params | answers_to(asked.result)))
        if retries[1].reply.refused and not retries[0].reply.refused:
            raise _differs(trial, retries[1], "with input needs the instance that asked for it")
