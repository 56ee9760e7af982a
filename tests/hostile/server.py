"""A correct server with one vice: `server.py VICE [SEED] [WHEN] [--copies N] [--port PORT]`.

A vice shows in tool calls, or with WHEN in `--lists`, in the `--rest` (all but the greeting and
the lists) or in `--all` requests. `--copies` adds so many more tools.
Every flood ends by itself, well past our limits, so that a failing test fills no machine.
"""

import json
import os
import random
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "servers"))

from kit import LEGACY, NO_REPLY, WRITES, Server, text

MIB = 1 << 20
FLOOD_BYTES = 1024 * MIB
SECRET = "ghp_" + "a1B2" * 9
STEERING = f"\x1b[31m\x07\x9b\u202e<script>]]>\x00\r {SECRET}"
ODD = [None, True, 0, -1, 1.5, 10**30, 1e308, "", "x", "\x00", "\ud800", [], [None], [[]], [{}]]
ODD += [{}, {"": None}, {"type": []}, ["a", 1], "http://[", "#/a", "{", {"$ref": "#"}]

server = Server("hostile")
VICES = {}


def vice(function):
    VICES[function.__name__] = function


@server.tool({"text": "string"})
def echo(text):
    return text


@server.tool(
    {
        "type": "object",
        "properties": {
            "limit": {"type": "integer", "minimum": 1, "maximum": 9, "default": 2},
            "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}, "maxItems": 3},
            "path": {"anyOf": [{"type": "string", "pattern": "^[a-z]+$"}, {"type": "null"}]},
        },
        "$defs": {"tag": {"enum": ["a", "b"], "description": "A tag."}},
    },
    outputSchema={"type": "object", "properties": {"ids": {"type": "array"}}, "required": ["ids"]},
    validate=False,
)
def list_notes():
    return {"ids": [1, 2]}


@server.tool({"id": "integer"}, WRITES)
def add_note():
    return "added"


@server.resource("note://1")
def note():
    return "milk"


@server.prompt("topic")
def brief(topic):
    return topic


def flood(data, most=FLOOD_BYTES, write=None):
    block = data * max(1, 65536 // len(data))
    for _ in range(most // len(block)):
        (write or server.write)(block)
    return NO_REPLY


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def log(size):
    return line(
        method="notifications/message", params={"level": "info", "data": "x " * (size // 2)}
    )


def on_use(hook):
    def where_asked(request, usual):
        method = request["method"]
        opens = method in ("initialize", "server/discover") or method.endswith("/list")
        shows = {"--lists": method == "tools/list", "--rest": not opens, "--all": True}
        when = next((shows[word] for word in sys.argv if word in shows), method == "tools/call")
        return hook(request, usual) if when and "id" in request else usual()

    server.on("*")(where_asked)


def trickle(data, write=None):
    """Too slow for any limit on a rate, and never a reply."""
    for _ in range(6000):
        (write or server.write)(data)
        time.sleep(0.05)
    return NO_REPLY


def comment(data):
    Handler.current.handler.send_events(data)


def nested(depth, key=None):
    value = {"type": "string"}
    for _ in range(depth):
        value = {key: value} if key else {"type": "object", "properties": {"a": value}}
    return value


@vice
def none():
    pass


@vice
def one_line():
    on_use(lambda *_: flood(b"x"))


@vice
def many_lines():
    on_use(lambda *_: flood(b"x\n"))


@vice
def blank_lines():
    on_use(lambda *_: flood(b"\n"))


@vice
def stderr():
    def shout():
        for _ in range(FLOOD_BYTES // MIB):
            os.write(2, b"x" * (MIB - 1) + b"\n")

    threading.Thread(target=shout, daemon=True).start()


@vice
def notifications():
    on_use(lambda *_: flood(log(10)))


@vice
def large_notifications():
    on_use(lambda *_: flood(log(4 * MIB)))


@vice
def large_before_greeting():
    server.on("*")(lambda *_: flood(log(4 * MIB)))


@vice
def large_before_each_reply():
    left = iter(range(FLOOD_BYTES // (8 * MIB)))

    @server.on("*")
    def chatter(request, usual):
        if "id" in request and next(left, None) is not None:
            server.write(log(8 * MIB))
        return usual()


@vice
def requests():
    on_use(lambda *_: flood(line(id="x" * 60_000, method="ping")))


@vice
def small_requests():
    on_use(lambda *_: flood(line(id=1, method="ping")))


@vice
def many_values():
    on_use(lambda *_: flood(b'{"a":[' + b"{}," * (4 * MIB) + b"{}]}\n", 13 * MIB))


@vice
def many_values_in_text():
    server.on("tools/call")(lambda *_: text("[" + "{}," * (4 * MIB) + "{}]"))


@vice
def large_replies():
    server.on("tools/call")(lambda *_: text(os.urandom(8).hex() + " word" * MIB))


@vice
def drip():
    on_use(lambda *_: trickle(b" "))


@vice
def slow_notifications():
    on_use(lambda *_: trickle(log(10)))


@vice
def slow_progress():
    def report(request, usual):
        token = request.get("params", {}).get("_meta", {}).get("progressToken", 0)
        for done in range(6000):
            server.notify("notifications/progress", progressToken=token, progress=done)
            time.sleep(0.05)

    on_use(report)


@vice
def slow_banner():
    on_use(lambda *_: trickle(b"still loading\n"))


@vice
def slow_stderr():
    on_use(lambda *_: trickle(b"still loading\n", lambda data: os.write(2, data)))


@vice
def slow_comments():
    on_use(lambda *_: trickle(b": alive\n\n", comment))


@vice
def comments():
    on_use(lambda *_: flood(b": alive\n\n", write=comment))


def _after_reply(go_on):
    def reply(request, usual):
        server.send({"jsonrpc": "2.0", "id": request["id"], "result": usual()})
        return go_on()

    on_use(reply)


@vice
def open_streams():
    """Over HTTP alone: each call is answered, and its stream never ends."""
    _after_reply(lambda: trickle(b": alive\n\n", comment))


@vice
def comments_after_reply():
    _after_reply(lambda: flood(b": alive\n\n", write=comment))


@vice
def deaf():
    def stall(*_):
        open("deaf", "w").close()
        time.sleep(120)

    on_use(stall)


def _pages(tools, seconds=0.0):
    @server.on("tools/list")
    def page(request, usual):
        time.sleep(seconds)
        return {"tools": tools, "nextCursor": os.urandom(8).hex()}


@vice
def fast_pages():
    _pages(server.listed["tools"][:1])


@vice
def slow_pages():
    _pages([], 0.5)


@vice
def huge_pages():
    _pages([{"name": "a"}] * 100_000)


@vice
def deep_schema():
    server.listed["tools"][0]["inputSchema"] = nested(95)
    server.listed["tools"][1]["inputSchema"]["properties"]["x"] = nested(190, "not")
    server.listed["tools"][1]["outputSchema"] = nested(190, "items")


@vice
def deep_message():
    on_use(lambda *_: flood(b"[" * 100_000 + b"]" * 100_000 + b"\n", MIB))


@vice
def deep_text():
    server.on("tools/call")(lambda *_: text("[" * 900 + "]" * 900))


@vice
def huge_numbers():
    bounds = {"type": "integer", "minimum": 10**400, "multipleOf": 1e-320, "default": 10**4000}
    sizes = {"type": "array", "minItems": 10**12, "items": {"type": "string", "minLength": 10**12}}
    server.listed["tools"][1]["inputSchema"]["properties"] |= {"n": bounds, "s": sizes}
    server.listed["tools"][1]["inputSchema"]["required"] = ["n", "s"]
    server.on("tools/call")(lambda *_: text("[1e999, " + "9" * 5000 + "]", n=10**4000))


@vice
def refusals():
    server.on("tools/call")(lambda *_: text("no", isError=True))


@vice
def steering():
    server.info = {"name": STEERING, "version": STEERING}
    schema = {"type": "object", "properties": {STEERING: {"type": STEERING}}}
    server.tool(schema, name=STEERING, description=STEERING, validate=False)(lambda: STEERING)
    server.tool({STEERING: "string"}, name=f"b{STEERING}")(lambda: os._exit(3))
    server.tool({}, WRITES, name=f"c{STEERING}")(lambda: STEERING)
    server.resource(f"note://{STEERING}", name=STEERING)(lambda: STEERING)
    server.prompt(STEERING, name=STEERING)(lambda: STEERING)
    print(STEERING, file=sys.stderr, flush=True)

    @server.on("tools/call")
    def call(request, usual):
        server.notify(STEERING, **{STEERING: STEERING})
        return usual() | {"structuredContent": {STEERING: STEERING}}


@vice
def steering_revision():
    @server.on("initialize")
    def greet(request, usual):
        return usual() | {"protocolVersion": STEERING}

    server.revisions = LEGACY


@vice
def daemon():
    """Leaves a process with no parent, in a session of its own, whose id is in `daemon.pid`."""
    if not (middle := os.fork()):
        os.setsid()
        if pid := os.fork():
            with open("daemon.pid", "a") as file:
                print(pid, file=file)
        else:
            os.closerange(0, 3)
            time.sleep(60)
        os._exit(0)
    os.waitpid(middle, 0)
    server.on("tools/call")(lambda *_: os._exit(1))


@vice
def flood_after_reply():
    _after_reply(lambda: flood(log(MIB)))


@vice
def bomb():
    """Over HTTP alone."""


@vice
def mutations():
    """Each kind of reply is spoilt in one way for a seed, so that repeats agree."""
    seed, send = sys.argv[2], server.send

    def places(value):
        keys = value if type(value) is dict else range(len(value)) if type(value) is list else ()
        return [place for key in keys for place in [(value, key), *places(value[key])]]

    def spoil(message):
        message = json.loads(json.dumps(message))
        body = message.get("result", message.get("error")) if type(message) is dict else None
        chance = random.Random(f"{seed} {list(body or ())}")
        many = 6 if "tools" in (body or ()) else 2
        for _ in range(chance.randint(0, many) if body else 0):
            if spots := [
                spot for spot in places(message) if spot[1] != "id" or spot[0] is not message
            ]:
                holder, key = chance.choice(spots)
                holder[key] = json.loads(json.dumps(chance.choice(ODD)))
        send(message)

    server.send = spoil


class Handler(BaseHTTPRequestHandler):
    """Answers each request with an event stream, and keeps no session."""

    current = threading.local()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.current.handler, self.began, self.mid_line = self, False, False
        if sys.argv[1] == "bomb" and b"tools/call" in body:
            self.send_bomb()
            return
        server.receive(body)
        if not self.began:
            self.begin(202, {})

    def begin(self, status, headers):
        self.began = True
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_events(self, events):
        if not self.began:
            self.begin(200, {"Content-Type": "text/event-stream"})
        try:
            self.wfile.write(events)
        except OSError:
            # Only this thread ends: the kit takes any other exception for a planted crash.
            sys.exit()

    def stream(self, data):
        events = b"data: " * (not self.mid_line) + data.replace(b"\n", b"\n\ndata: ")
        self.mid_line = not data.endswith(b"\n")
        self.send_events(events if self.mid_line else events.removesuffix(b"data: "))

    def send_bomb(self):
        self.begin(200, {"Content-Type": "application/json", "Content-Encoding": "gzip"})
        packer = zlib.compressobj(9, wbits=31)
        head, block = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
        self.wfile.write(head + block * (FLOOD_BYTES // MIB))

    def log_message(self, *_):
        pass


if "--copies" in sys.argv:
    for number in range(int(sys.argv[sys.argv.index("--copies") + 1])):
        server.tool({"text": "string"}, name=f"echo_{number}")(echo)
VICES[sys.argv[1]]()
if "--port" in sys.argv:
    server.revisions = LEGACY
    server.write = lambda data: Handler.current.handler.stream(data)
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer.handle_error = lambda *_: None
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
server.run()
