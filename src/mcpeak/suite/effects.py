"""The assertions on what happens beside a reply: notifications, log lines and cancellation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from mcpeak import limits
from mcpeak.errors import CallTimeout
from mcpeak.suite.assertions import FIX_EITHER
from mcpeak.suite.logs import Logs
from mcpeak.suite.operations import request_of
from mcpeak.suite.privacy import Privacy
from mcpeak.suite.results import Diagnostic
from mcpeak.suite.waiting import WAIT_MS, eventually
from mcpeak.values import Json, JsonObject, as_object, compact, encode, equal
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import (
    ACKNOWLEDGED,
    LIST_FILTERS,
    META_LOG_LEVEL,
    PROGRESS,
    RESOURCE_UPDATED,
    Frame,
)
from mcpeak.wire.room import Room

_QUIET_MS = 250
_SHOWN = 5


def _includes(whole: Json, part: Json) -> bool:
    if type(whole) is dict and type(part) is dict:
        return all(key in whole and _includes(whole[key], item) for key, item in part.items())
    return equal(whole, part)


class Effects:
    """Watches one case, which runs alone. `meta` is what its requests must carry."""

    def __init__(
        self, client: Client, read_file: Callable[[str], bytes], privacy: Privacy, seconds: float
    ) -> None:
        self.meta: JsonObject = {}
        self._client = client
        self._privacy = privacy
        self._seconds = seconds
        self._notifications: list[JsonObject] = []
        self._room = Room(limits.UNSOLICITED_MESSAGES, limits.MESSAGE_BYTES)
        self._logs = Logs(read_file, privacy)
        self._subscription: Call | None = None
        self._cancelled: list[Json] = []
        self._too_fast = self._too_late = False

    async def begin(self, token: str, specs: list[JsonObject]) -> None:
        self._client.on_notification.append(self._keep)
        self._client.connection.taps.append(self._see)
        self._logs.begin(specs)
        wanted = [spec for spec in specs if spec["type"] == "notified"]
        methods = {spec["method"] for spec in wanted}
        if PROGRESS in methods:
            self.meta["progressToken"] = token
        if "notifications/message" in methods:
            await self._ask_for_logs()
        changes: JsonObject = {name: True for key, name in LIST_FILTERS.items() if key in methods}
        about = [spec.get("params", {}) for spec in wanted if spec["method"] == RESOURCE_UPDATED]
        uris = [params["uri"] for params in about if "uri" in params]
        if changes or uris:
            await self._subscribe(changes, uris)
        self._notifications.clear()

    async def _ask_for_logs(self) -> None:
        if self._client.stateless:
            self.meta[META_LOG_LEVEL] = "debug"
        elif "logging" in self._client.capabilities:
            await self._client.request("logging/setLevel", {"level": "debug"})

    async def _subscribe(self, changes: JsonObject, uris: list[str]) -> None:
        call = self._client.listen(changes | ({"resourceSubscriptions": uris} if uris else {}))
        self._subscription = call
        if call:
            await eventually(
                lambda: call.reply.done() or bool(self._heard(ACKNOWLEDGED)), self._seconds * 1000
            )
        for uri in uris if call is None else ():
            await self._client.request("resources/subscribe", {"uri": uri})

    def end(self) -> None:
        self._client.on_notification.remove(self._keep)
        self._client.connection.taps.remove(self._see)
        if self._subscription and not self._subscription.reply.done():
            self._client.cancel(self._subscription)

    async def send_and_cancel(self, steps: list[JsonObject], milliseconds: float) -> None:
        start = self._client.start
        seconds = self._seconds + milliseconds / 1000
        calls = [start(*request_of(step, self.meta), timeout=seconds) for step in steps]
        await asyncio.wait([call.reply for call in calls], timeout=milliseconds / 1000)
        for call in calls:
            if call.reply.done():
                call.reply.result()
                self._too_fast = True
            else:
                self._cancelled.append(call.id)
                self._client.cancel(call)

    def _keep(self, notification: JsonObject) -> None:
        if self._room.takes(len(encode(notification))):
            self._notifications.append(notification)

    def _see(self, frame: Frame) -> None:
        message = as_object(frame.message)
        if not frame.sent and "result" in message and message.get("id") in self._cancelled:
            self._too_late = True

    async def judge(self, spec: JsonObject) -> Diagnostic | None:
        if spec["type"] == "cancelled":
            return await self._judge_cancellation(spec)
        if spec["type"] == "notified":
            return await self._judge_notifications(spec)
        if spec["type"] == "logLacks":
            return await self._logs.judge_absence(spec)
        return await self._logs.judge_presence(spec)

    async def _judge_cancellation(self, spec: JsonObject) -> Diagnostic | None:
        if self._too_fast:
            message = "The call was over before it could be cancelled."
            return Diagnostic(
                "NOT_CANCELLED", message, "Lower cancelAfterMs, or call a slower tool."
            )
        await eventually(lambda: self._too_late, spec.get("quietMs", _QUIET_MS))
        hint = "Stop the work when the request is cancelled, and send no result."
        try:
            method = "server/discover" if self._client.stateless else "ping"
            await self._client.request(method, timeout=self._seconds)
        except CallTimeout:
            return Diagnostic("NOT_CANCELLED", "The server stopped answering.", hint)
        if self._too_late:
            return Diagnostic("NOT_CANCELLED", "A result came for the cancelled call.", hint)
        return None

    def _heard(self, method: str) -> list[JsonObject]:
        heard = [as_object(n.get("params")) for n in self._notifications if n["method"] == method]
        if method == PROGRESS:
            return [
                each for each in heard if each.get("progressToken") == self.meta["progressToken"]
            ]
        return heard

    async def _judge_notifications(self, spec: JsonObject) -> Diagnostic | None:
        def count() -> int:
            return sum(
                _includes(each, spec.get("params", {})) for each in self._heard(spec["method"])
            )

        most = spec.get("max")
        least = spec.get("min", 0 if most == 0 else 1)
        # That no more than `max` come is known only once the wait is over.
        enough = least if most is None else most + 1
        await eventually(lambda: count() >= enough, spec.get("withinMs", WAIT_MS))
        found = count()
        if least <= found and (most is None or found <= most):
            return None
        bound = f"at least {least}" if found < least else f"at most {most}"
        came = [
            f"{n['method']} {compact(self._privacy.value(n.get('params')))}"
            for n in self._notifications[:_SHOWN]
        ]
        return Diagnostic(
            "NOTIFICATION_MISMATCH",
            f"Expected {bound} matching {spec['method']}, but {found} came.",
            FIX_EITHER,
            notes=[f"came: {self._privacy.text(each, 400)}" for each in came],
        )
