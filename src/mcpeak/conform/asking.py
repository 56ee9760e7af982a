"""Calls of the tools that want something from the client, made by a client that has it."""

from __future__ import annotations

from mcpeak.conform.calls import Trial, call, may_call, trials
from mcpeak.conform.opening import another
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Untested
from mcpeak.conform.session import Session, once
from mcpeak.values import JsonObject, as_object, as_text
from mcpeak.wire.answers import CAPABILITY_OF, ScriptedAnswers
from mcpeak.wire.messages import META_CAPABILITIES

NO_ASKING = "no tool that may be called asked the client for input"
# Without URL mode and sampling tools, so that a server which assumes them shows it.
CAPABILITIES: JsonObject = {"elicitation": {"form": {}}, "sampling": {}, "roots": {}}
FULL_CAPABILITIES: JsonObject = CAPABILITIES | {
    "elicitation": {"form": {}, "url": {}},
    "sampling": {"tools": {}},
}
# A form is declined: nobody has agreed to whatever it asks.
ANSWERS: JsonObject = {
    "elicitation": {"action": "decline"},
    "sampling": {"role": "assistant", "content": {"type": "text", "text": "ok"}, "model": "mcpeak"},
    "roots": {"roots": []},
}


def with_capabilities(
    params: JsonObject, capabilities: JsonObject = FULL_CAPABILITIES
) -> JsonObject:
    return params | {"_meta": {META_CAPABILITIES: capabilities}}


def answers_to(result: JsonObject) -> JsonObject:
    """The fields that a retry adds."""
    responses = {
        key: ANSWERS.get(CAPABILITY_OF.get(as_text(as_object(asked).get("method")), ""), {})
        for key, asked in as_object(result.get("inputRequests")).items()
    }
    state = {key: result[key] for key in ("requestState",) if key in result}
    return state | ({"inputResponses": responses} if responses else {})


@once
async def asking_trials(session: Session) -> list[tuple[Trial, Outcome]]:
    """Each with its outcome for a client that has every capability."""
    wanting = [trial for trial in await trials(session) if trial.wants_input]
    found = []
    for capabilities in (CAPABILITIES, FULL_CAPABILITIES) if wanting else ():
        client = None
        if not session.stateless:
            client = await another(session, ScriptedAnswers(ANSWERS, capabilities))
            session.watch_client(client, [])
            client.listen({})
        for trial in [each for each in wanting if may_call(session, each.tool)]:
            params = (
                with_capabilities(trial.params, capabilities) if session.stateless else trial.params
            )
            try:
                outcome = await call(session, trial.tool, params, client=client)
            except Untested:
                continue
            if outcome.reply.needs_input or not outcome.reply.refused:
                found.append((trial, outcome))
                wanting.remove(trial)
        if not wanting:
            break
    if not found:
        raise Untested(NO_ASKING)
    return found
