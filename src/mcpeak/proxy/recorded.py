"""Picking out of traffic the requests that are worth repeating."""

from __future__ import annotations

from msgspec import Struct

from mcpeak.masking import Masker
from mcpeak.proxy.privacy import learn_secrets
from mcpeak.proxy.traffic import Passage
from mcpeak.values import JsonObject, as_object, as_text
from mcpeak.wire.answers import CAPABILITY_OF
from mcpeak.wire.headers import NAMED_BY
from mcpeak.wire.messages import LISTS, Reply, params_of

_METHODS = (*NAMED_BY, *(method for method, _ in LISTS.values()))


class Recorded(Struct):
    """`answers` is what the client said when the server asked, by capability."""

    method: str
    params: JsonObject
    reply: Reply
    answers: JsonObject


def repeatable(passages: list[Passage], masker: Masker) -> list[Recorded]:
    """Masked, in the order in which they were answered."""
    for passage in passages:
        learn_secrets(masker, [params_of(passage.message), Reply(passage.reply or {}).structured])
    recorded = []
    answers: JsonObject = {}
    asked: JsonObject = {}
    for passage in passages:
        method, params = as_text(passage.message["method"]), params_of(passage.message)
        reply = Reply(masker.message(passage.reply or {}))
        given = {method: reply.result} if not passage.from_client and reply.result else {}
        for key, answer in as_object(params.get("inputResponses")).items():
            given[as_text(as_object(asked.get(key)).get("method"))] = masker.value(answer)
        for name in given.keys() & CAPABILITY_OF:
            answers.setdefault(CAPABILITY_OF[name], []).append(given[name])
        if reply.needs_input:
            asked = as_object(reply.result.get("inputRequests"))
        elif passage.from_client and passage.reply and method in _METHODS:
            if method not in NAMED_BY or as_text(params.get(NAMED_BY[method])):
                recorded.append(Recorded(method, masker.value(params), reply, answers))
            answers = {}
    return recorded
