"""Each client is recorded against a TLS origin, then replayed with no request reaching it."""

import json
import sys

import pytest

from tests.record.helpers import case, outcome, suite
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server, node_kit_server

JAVA = """
import java.net.URI;
import java.net.http.*;

class Get {
    public static void main(String[] words) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(words[0])).build();
        var text = HttpResponse.BodyHandlers.ofString();
        System.out.print(HttpClient.newHttpClient().send(request, text).body());
    }
}
"""
PYTHON = {
    "urllib": "import urllib.request; return urllib.request.urlopen(url).read().decode()",
    "requests": "import requests; return requests.get(url).text",
    "httpx": "import httpx; return httpx.get(url).text",
    "aiohttp": """import aiohttp, asyncio
    async def get():
        async with aiohttp.request("GET", url) as response:
            return await response.text()
    return asyncio.run(get())""",
    "curl": "return run(['curl', '-sS', '--noproxy', '*', url])",
    "java": "return run(['java', '-XX:TieredStopAtLevel=1', 'Get.java', url])",
}
NODE = {
    "fetch": "(await fetch(url)).text()",
    "https": """new Promise((done, fail) => require("https").get(url, (response) =>
        done(require("stream/consumers").text(response))).on("error", fail))""",
}


def server_using(client, folder):
    if client in NODE:
        tool = f'server.tool("get", {{url: "string"}}, async ({{url}}) => {NODE[client]});'
        return node_kit_server(folder, tool)
    if client in ("curl", "java"):
        need(client)
        (folder / "Get.java").write_text(JAVA)
    body = "import subprocess\nrun = lambda words: subprocess.check_output(words, text=True)\n"
    return kit_server(
        folder, f'{body}@server.tool({{"url": "string"}})\ndef get(url):\n    {PYTHON[client]}'
    )


@pytest.mark.parametrize("client", [*PYTHON, *NODE])
def test_record_then_replay(client, tls, tmp_path):
    server, url = server_using(client, tmp_path), {"url": f"{tls.url}/count"}
    literal = {"url": url["url"].replace("localhost", "127.0.0.1")}
    cases = [case("get", url, '"count": 1'), case("get", url, '"count": 2')]
    cases.append(case("get", literal, '"count": 3'))
    cases = cases[:1] if client == "java" else cases
    words = ["test", suite(tmp_path, *cases), "--timeout", 60]

    recorded = mcpeak(*words, "--record-session", "calls.json", *tls.flags, "--", *server)
    assert recorded.status == 0, recorded
    assert len(tls.seen) == len(cases)
    assert len(json.loads((tmp_path / "calls.json").read_text())["calls"]) == len(cases)

    replayed = mcpeak(*words, "--session", "calls.json", "--", *server)
    assert replayed.status == 0, replayed
    assert "in a network namespace" in replayed.stdout
    assert len(tls.seen) == len(cases)


def test_a_client_with_its_own_trust_is_named(tls, tmp_path):
    body = f"""
        import ssl, urllib.request
        @server.tool()
        def get():
            context = ssl.create_default_context(cafile="origin.pem")
            try:
                urllib.request.urlopen("{tls.url}/count", context=context)
            except OSError as error:
                raise ToolError(str(error))
    """
    cases = suite(tmp_path, case("get", error=True))
    run = mcpeak(
        "test", cases, "--record-session", "r", "--json", "--", *kit_server(tmp_path, body)
    )
    assert outcome(run) == (1, {"record/unrecordable"}), run


def test_an_origin_that_we_do_not_trust_is_not_called(tls, tmp_path):
    server = server_using("urllib", tmp_path)
    cases = suite(tmp_path, case("get", {"url": f"{tls.url}/count"}))
    run = mcpeak("test", cases, "--record-session", "r", "--json", "--", *server)
    assert run.rules == {"record/unreachable"}, run
    assert "certificate is not trusted" in run.stdout
    assert tls.seen == []


def test_an_http_server_is_reached_inside_its_namespace(plain, tmp_path):
    script = tmp_path / "web.py"
    script.write_text(f"""
import sys, urllib.request
from mcp.server import MCPServer
server = MCPServer("web")

@server.tool()
def get() -> str:
    return urllib.request.urlopen("{plain.url}/count").read().decode()

server.run("streamable-http", port=int(sys.argv[1]))
""")
    cases = suite(tmp_path, case("get", says='"count": 1'))
    target = ["--url", "http://127.0.0.1:{port}/mcp", "--", sys.executable, script, "{port}"]
    for flag in ("--record-session", "--session"):
        run = mcpeak("test", cases, flag, "calls.json", *target)
        assert run.status == 0, run
    assert len(plain.seen) == 1
