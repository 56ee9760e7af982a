"""Faults, cancellation and subscriptions, on each front."""

import asyncio

import pytest

from mcpeak.api.mock import Mock
from mcpeak.errors import CallTimeout, HttpFailure, WireError
from mcpeak.wire.serving.service import Service
from tests.mock.helpers import NEWEST, call, one_tool, using

WAYS = [
    ("memory", "2024-11-05"),
    ("memory", NEWEST),
    ("http", "2025-06-18"),
    ("http", NEWEST),
    ("sse", "2024-11-05"),
]
every_way = pytest.mark.parametrize(("front", "revision"), WAYS)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


class Waiter(Service):
    """Waits for ever on any request, and notes what becomes of it."""

    def __init__(self):
        self.info = {"name": "waiter", "version": "1"}
        self.capabilities = {"tools": {"listChanged": True}, "resources": {"subscribe": True}}
        self.states = []

    async def handle(self, request):
        self.states.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            self.states.append("cancelled")


def waiter():
    mock = Mock(one_tool())
    mock.handler.service = Waiter()
    return mock, mock.handler.service


@every_way
def test_cancelling_stops_the_work(front, revision):
    mock, service = waiter()

    async def work(client):
        pending = client.start("tools/call", {"name": "t"})
        await until(lambda: service.states)
        client.cancel(pending)
        await until(lambda: "cancelled" in service.states and not mock.handler.posted)

    using(mock, work, front, revision)


@pytest.mark.parametrize(("front", "revision"), [w for w in WAYS if w != ("http", "2025-06-18")])
def test_only_what_was_subscribed_to_is_announced(front, revision):
    mock, _ = waiter()

    async def work(client):
        heard = []
        client.on_notification.append(heard.append)
        wanted = {"toolsListChanged": True, "resourceSubscriptions": ["a://1"]}
        if not (listening := client.listen(wanted)):
            await client.request("resources/subscribe", {"uri": "a://1"})
        await until(lambda: mock.handler.subscriptions)
        mock.handler.list_changed("prompts")
        mock.handler.resource_updated("a://2")
        mock.handler.list_changed("tools")
        mock.handler.resource_updated("a://1")
        await until(lambda: heard and heard[-1]["params"].get("uri") == "a://1")
        expected = ["tools/list_changed", "resources/updated"]
        if listening:
            expected.insert(0, "subscriptions/acknowledged")
            tag = {"io.modelcontextprotocol/subscriptionId": listening.id}
            assert all(message["params"]["_meta"] == tag for message in heard)
            client.cancel(listening)
            await until(lambda: not mock.handler.subscriptions)
        assert [message["method"].removeprefix("notifications/") for message in heard] == expected

    using(mock, work, front, revision)


@every_way
def test_junk_precedes_a_good_reply(front, revision):
    async def work(client):
        frames = []
        client.connection.taps.append(frames.append)
        assert (await client.call_tool("t", {})).text == "1"
        assert [frame.problem for frame in frames if frame.problem] == ["not-json"]

    using(Mock(one_tool({"fault": "junk", "result": 1})), work, front, revision)


@every_way
@pytest.mark.parametrize("fault", ["hang", "brokenJson", "cut", "crash"])
def test_faults_leave_a_call_without_a_reply(front, revision, fault):
    is_silent = fault == "hang" or (fault == "brokenJson" and front != "http")

    async def work(client):
        with pytest.raises(WireError) as caught:
            await client.call_tool("t", {}, timeout=0.1 if is_silent else 30)
        assert isinstance(caught.value, CallTimeout) == is_silent

    using(Mock(one_tool({"fault": fault})), work, front, revision)


def test_an_http_status():
    mock = Mock(one_tool({"httpStatus": 503}))
    with pytest.raises(HttpFailure) as caught:
        call(mock, "t", front="http")
    assert caught.value.status == 503
    assert "503" in call(mock, "t").error["message"]
