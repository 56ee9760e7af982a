"""Bare clients for the proxy, and a server with something of everything."""

import json
import os
import queue
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

from tests.support.cli import MCPEAK, SHOW_TRACEBACKS, mcpeak
from tests.support.processes import stop
from tests.support.servers import kit_server

OLD, NEW = "2025-11-25", "2026-07-28"
META = "io.modelcontextprotocol/"
PATIENCE = 60

NOTES = """
notes = {}
server.capabilities.update(logging={}, tools={"listChanged": True})

@server.tool({"text": {"type": "string", "title": "Text"}})
def echo(text):
    "Return the text."
    return text

@server.tool({"text": "string"}, WRITES)
def add_note(text):
    "Store a note."
    notes[key := os.urandom(6).hex()] = text
    return {"id": key}

@server.tool({"id": "string"})
def get_note(id):
    "Read a note."
    if id not in notes:
        raise ToolError("No such note.")
    return notes[id]

@server.tool({}, None)
def wipe():
    "Erase every note."
    return "wiped"

@server.tool({"password": "string"})
def login(password):
    print(f"password={password}", file=sys.stderr, flush=True)
    return f"Welcome, holder of {password}"

@server.tool()
def pid():
    return str(os.getpid())

@server.tool()
def die():
    os._exit(3)

@server.tool({"name": "string"})
def linger(name):
    key, token = repr(server.request["id"]), server.request["params"]["_meta"]["progressToken"]
    server.notify("notifications/progress", progressToken=token, progress=1, message=name)
    while key not in server.cancelled and not os.path.exists("go"):
        time.sleep(0.01)
    if key in server.cancelled:
        open(f"cancelled-{name}", "w").close()
    return name

@server.tool()
def confirm():
    form = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
    if server.revision != MODERN:
        return server.ask("elicitation/create", **form)["result"]["action"]
    if given := server.request["params"].get("inputResponses"):
        return given["sure"]["action"]
    asked = {"sure": {"method": "elicitation/create", "params": form}}
    return Result(resultType="input_required", inputRequests=asked)

listeners = []

@server.on("subscriptions/listen")
def listen(request, usual):
    listeners.append({META + "subscriptionId": request["id"]})
    agreed = {"notifications": {"toolsListChanged": True}, "_meta": listeners[-1]}
    server.notify("notifications/subscriptions/acknowledged", **agreed)
    return NO_REPLY

@server.tool()
def mutate():
    server.listed["tools"][0]["annotations"] = DESTRUCTIVE
    for tag in listeners if server.revision == MODERN else [{}]:
        server.notify("notifications/tools/list_changed", _meta=tag)
    return "changed"

@server.resource("notes://motto")
def motto():
    return "Write it down."

@server.prompt("who")
def greet(who):
    return f"Hello, {who}."
"""


def notes(folder, extra="", **options):
    return ["--", *kit_server(folder, NOTES + extra, threads=True, **options)]


def overlay_for(target, level="lossless"):
    run = mcpeak("optimize", "--level", level, "--out", f"{level}.json", *target)
    assert run.status == 0, run
    return f"{level}.json"


def said(reply):
    return reply["result"]["content"][0]["text"]


def greeting(revision=OLD, capabilities=None):
    client = {"name": "test", "version": "1"}
    return {"protocolVersion": revision, "capabilities": capabilities or {}, "clientInfo": client}


def request(key, method, params, revision=OLD):
    if revision == NEW:
        envelope = {f"{META}protocolVersion": NEW, f"{META}clientCapabilities": {}}
        params = params | {"_meta": envelope | params.get("_meta", {})}
    return {"jsonrpc": "2.0", "id": key, "method": method, "params": params}


class Piped:
    """`heard` keeps what came while a reply was awaited."""

    def __init__(self, process, revision):
        self.process, self.revision, self.heard, self._sent = process, revision, [], 0
        self.lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.put(line)

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def next(self):
        return json.loads(self.lines.get(timeout=PATIENCE))

    def start(self, method, /, **params):
        self._sent += 1
        self.send(request(self._sent, method, params, self.revision))
        return self._sent

    def reply_to(self, key):
        while "method" in (message := self.next()) or message["id"] != key:
            self.heard.append(message)
        return message

    def ask(self, method, /, **params):
        return self.reply_to(self.start(method, **params))

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def leave(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE)


@contextmanager
def _started(args, **streams):
    command = [MCPEAK, "proxy", *map(str, args)]
    with open("stderr.txt", "ab") as log:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log} | streams
        process = subprocess.Popen(
            command, env=os.environ | SHOW_TRACEBACKS, start_new_session=True, **streams
        )
    try:
        yield process
    finally:
        stop(process)
        with suppress(OSError):
            process.stdin.close()
    with open("stderr.txt") as log:
        assert "Traceback" not in (text := log.read()), text


@contextmanager
def piped(*args, revision=OLD, capabilities=None, **streams):
    with _started(args, **streams) as process:
        client = Piped(process, revision)
        if revision != NEW:
            client.greeting = client.ask("initialize", **greeting(revision, capabilities))
            client.notify("notifications/initialized")
        yield client


@contextmanager
def served(*args):
    with _started(["--port", 0, *args]) as process:
        yield process.stdout.readline().decode().strip()


class Posting:
    """A client of the HTTP front. Its methods return the open response."""

    def __init__(self, url, revision):
        self.url, self.revision, self.headers = url, revision, {"MCP-Protocol-Version": revision}
        if revision != NEW:
            with self.post(request(0, "initialize", greeting(revision))) as response:
                self.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
            self.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).close()

    def open(self, method, body=None, headers=None):
        kinds = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        sent = urllib.request.Request(
            self.url, body, kinds | self.headers | (headers or {}), method=method
        )
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                sent, timeout=PATIENCE
            )
        except urllib.error.HTTPError as refusal:
            return refusal

    def post(self, message, headers=None):
        return self.open("POST", json.dumps(message, indent=1).encode(), headers)

    def start(self, key, method, /, **params):
        named = {"Mcp-Name": params["name"]} if "name" in params else {}
        return self.post(
            request(key, method, params, self.revision), {"Mcp-Method": method} | named
        )

    def call(self, tool, /, **arguments):
        with self.start(1, "tools/call", name=tool, arguments=arguments) as response:
            return list(messages_in(response))[-1]


def messages_in(response):
    if response.headers["Content-Type"].startswith("application/json"):
        yield json.load(response)
        return
    for line in response:
        if line.startswith(b"data: "):
            yield json.loads(line[6:])
