"""The HTTP fronts, given raw requests."""

import json
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from mcpeak.api.mock import Mock
from tests.mock.helpers import META, NEWEST, SHOP, one_tool, request, saved
from tests.support.cli import MCPEAK, mcpeak

VERSION = "MCP-Protocol-Version"
ARGUMENTS = {"item": "tea", "aisle": 7}
CALL = request(1, "tools/call", name="price", arguments=ARGUMENTS)
HEADERS = {VERSION: NEWEST, "Mcp-Method": "tools/call", "Mcp-Name": "price", "Mcp-Param-Aisle": "7"}


@pytest.fixture(scope="module")
def url():
    with Mock(SHOP).in_background() as address:
        yield address


def send(url, message, headers=None, method="POST"):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    given = {name: value for name, value in (headers or {}).items() if value is not None}
    connection.request(method, "/mcp", json.dumps(message) if message else None, given)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def outcome(response):
    return response.status, json.loads(response.body).get("error", {}).get("code")


@pytest.mark.parametrize(
    ("change", "accepted"),
    [
        ({}, True),
        ({"Mcp-Name": "=?base64?cHJpY2U=?="}, True),
        ({"Mcp-Param-Aisle": "7.0"}, True),
        ({"Mcp-Session-Id": "old", "Origin": "http://localhost:3000"}, True),
        ({VERSION: None}, False),
        ({VERSION: "2025-11-25"}, False),
        ({"Mcp-Method": None}, False),
        ({"Mcp-Method": "Tools/Call"}, False),
        ({"Mcp-Name": None}, False),
        ({"Mcp-Name": "=?base64?!?="}, False),
        ({"Mcp-Param-Aisle": None}, False),
        ({"Mcp-Param-Aisle": "8"}, False),
        ({"Mcp-Param-Region": "north"}, False),
    ],
)
def test_headers_must_mirror_the_body(url, change, accepted):
    expected = (200, None) if accepted else (400, -32020)
    assert outcome(send(url, CALL, HEADERS | change)) == expected


def test_statuses(url):
    def modern(method, meta=META, version=NEWEST):
        headers = {VERSION: version, "Mcp-Method": method}
        return outcome(send(url, request(1, method, _meta=meta), headers))

    assert modern("initialize") == modern("invented") == (404, -32601)
    assert modern("tools/list", {}) == (400, -32602)
    unknown = META | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    assert modern("tools/list", unknown, "2099-01-01") == (400, -32022)
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert outcome(send(url, ping)) == (200, None)
    assert outcome(send(url, ping, {VERSION: "1999-01-01"})) == (400, -32600)
    assert outcome(send(url, None)) == (400, -32700)
    assert outcome(send(url, ping, {"Content-Encoding": "gzip"})) == (400, -32700)
    assert len(json.loads(send(url, [ping, ping | {"id": 2}]).body)) == 2
    heard = send(url, {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (heard.status, heard.body) == (202, b"")
    assert [send(url, None, method=method).status for method in ("GET", "DELETE")] == [405, 405]


@pytest.mark.parametrize(
    "header",
    [
        {"Origin": "http://page.invalid"},
        {"Origin": "http://localhost.page.invalid"},
        {"Origin": "null"},
        {"Host": "page.invalid"},
    ],
)
def test_foreign_pages_are_refused(url, header):
    assert send(url, CALL, HEADERS | header).status == 403


def test_progress_makes_a_stream_primed_only_where_that_is_understood(url):
    params = {"name": "restock", "_meta": {"progressToken": 0}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    for revision, first in (("2025-06-18", b"event: message"), ("2025-11-25", b"id: ")):
        response = send(url, call, {VERSION: revision})
        assert response.getheader("X-Accel-Buffering") == "no"
        assert response.body.startswith(first)
        assert response.body.count(b"notifications/progress") == 3
        assert response.body.rstrip().endswith(b'"done"}]}}')


def test_the_command_prints_its_url_keeps_its_port_and_crashes_on_request():
    command = [MCPEAK, "mock", saved(one_tool({"fault": "crash"})), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            taken = mcpeak("mock", SHOP, "--port", urlsplit(url).port)
            assert (taken.status, "Cannot listen" in taken.stderr) == (2, True)
            assert mcpeak("inspect", "call", "t", "--url", url).status != 0
            assert process.wait(60) == 1
        finally:
            process.kill()
