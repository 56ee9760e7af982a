"""A correct stdio MCP server in a few lines, for tests to bend. It shares no code with mcpeak.

server = Server("notes")

@server.tool({"text": "string"}, READ_ONLY)
def echo(text):
    return text

@server.on("ping")                      # replace or wrap any method; "*" is every one
def ping(request, usual):
    server.write(b"not JSON\\n")
    return usual()                      # or a result, or NO_REPLY, or raise RpcError

server.run()
"""

import json
import sys
import threading

from kit_schema import first_fault, object_schema

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
META = "io.modelcontextprotocol/"
READ_ONLY = {"readOnlyHint": True, "openWorldHint": False}
WRITES = {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False}
DESTRUCTIVE = {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": False}
NO_REPLY = object()

LISTS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
CACHEABLE = {"server/discover", "resources/read", *LISTS}


class RpcError(Exception):
    """Raise it anywhere to answer with a JSON-RPC error."""

    def __init__(self, code, message, data=None):
        self.body = {"code": code, "message": message} | ({} if data is None else {"data": data})


class ToolError(Exception):
    """Raise it in a tool to answer with `isError`. Any other exception ends the process."""


class Result(dict):
    """A tool's result, sent as it stands."""


def text(value, **fields):
    return Result(content=[{"type": "text", "text": value}], **fields)


class Server:
    def __init__(
        self, name="kit", version="1.0.0", *, revisions=(*LEGACY, MODERN), threads=False, page=None
    ):
        self.info = {"name": name, "version": version}
        self.revisions = revisions
        self.threads = threads
        self.page = page
        self.negotiated = None
        self.capabilities = {}
        self.listed = {kind: [] for kind in LISTS.values()}
        self.cancelled = set()
        self._functions = {}
        self._hooks = {}
        self._asked = {}
        self._running = set()
        self._local = threading.local()
        self._writing = threading.Lock()

    def tool(self, schema=None, annotations=READ_ONLY, *, validate=True, **fields):
        """`schema` is a whole input schema, or required properties as {name: type or schema}.

        `fields` (name, description, outputSchema...) go into the definition; None leaves one out.
        The function returns text, a JSON value or a `Result`.
        """
        fields = {"inputSchema": object_schema(schema or {}), "annotations": annotations} | fields
        return self._register("tools", "name", fields, validate)

    def resource(self, uri, **fields):
        return self._register("resources", "uri", {"uri": uri, "mimeType": "text/plain"} | fields)

    def prompt(self, *required, **fields):
        arguments = [{"name": name, "required": True} for name in required]
        return self._register("prompts", "name", {"arguments": arguments} | fields)

    def on(self, method):
        """Handle a request or notification with `hook(request, usual)`."""
        return lambda hook: self._hooks.__setitem__(method, hook)

    @property
    def request(self):
        """The message that this thread is handling."""
        return self._local.request

    @property
    def revision(self):
        """The revision of the message that this thread is handling."""
        return self.negotiated or self._meta().get(META + "protocolVersion")

    def write(self, data):
        with self._writing:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    def send(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def ask(self, method, **params):
        """Send the client a request and return its whole reply. Needs `threads=True`."""
        import queue

        replies = queue.SimpleQueue()
        request_id = f"ask-{len(self._asked)}-{self.request['id']}"
        self._asked[request_id] = replies
        self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return replies.get()

    def run(self):
        for line in sys.stdin.buffer:
            if line.strip():
                self.receive(line)

    def receive(self, line):
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self.send(_failure(None, RpcError(-32700, "Parse error")))
            return
        if isinstance(message, list) and message and self.negotiated == "2025-03-26":
            if replies := [reply for part in message if (reply := self._reply(part))]:
                self.send(replies)
        elif self.threads and isinstance(message, dict) and message.get("method") == "tools/call":
            self._running.add(repr(message.get("id")))
            threading.Thread(target=self._answer, args=[message], daemon=True).start()
        else:
            self._answer(message)

    def _register(self, kind, key, fields, validate=True):
        def register(function):
            description = function.__doc__ or f"Run the {function.__name__} example."
            merged = {"name": function.__name__, "description": description} | fields
            definition = {name: value for name, value in merged.items() if value is not None}
            self.capabilities.setdefault(kind, {})
            self.listed[kind].append(definition)
            self._functions[kind, definition[key]] = definition, function, validate
            return function

        return register

    def _answer(self, message):
        try:
            reply = self._reply(message)
        except Exception:
            # A planted crash must end the process from a thread too.
            import os

            sys.excepthook(*sys.exc_info())
            os._exit(1)
        if reply:
            key = repr(reply["id"])
            self._running.discard(key)
            if key in self.cancelled:
                self.cancelled.discard(key)
            else:
                self.send(reply)

    def _reply(self, message):
        message = message if isinstance(message, dict) else {}
        request_id, method = message.get("id"), message.get("method")
        if method is None and ("result" in message or "error" in message):
            if isinstance(request_id, str) and request_id in self._asked:
                self._asked[request_id].put(message)
            return None
        if "id" in message and type(request_id) not in (str, int):
            return _failure(None, RpcError(-32600, "Invalid request id"))
        well_formed = isinstance(method, str) and isinstance(message.get("params", {}), dict)
        if message.get("jsonrpc") != "2.0" or not well_formed:
            return _failure(request_id, RpcError(-32600, "Invalid request"))
        self._local.request = message
        hook = self._hooks.get(method) or self._hooks.get("*")
        try:
            result = hook(message, self._usual) if hook else self._usual()
        except RpcError as error:
            return _failure(request_id, error) if "id" in message else None
        if result is NO_REPLY or "id" not in message:
            return None
        if self.revision == MODERN and method != "initialize" and isinstance(result, dict):
            result = {"resultType": "complete"} | result
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _meta(self):
        meta = self.request.get("params", {}).get("_meta")
        return meta if isinstance(meta, dict) else {}

    def _usual(self):
        method, params = self.request["method"], self.request.get("params", {})
        if "id" not in self.request:
            key = repr(params.get("requestId"))
            if method == "notifications/cancelled" and key in self._running:
                self.cancelled.add(key)
            return NO_REPLY
        versioned = META + "protocolVersion" in self._meta()
        if method == "initialize" and not (versioned and MODERN in self.revisions):
            return self._initialize(params)
        if self.negotiated or MODERN not in self.revisions:
            return {} if method == "ping" else self._feature(method, params)
        if method == "ping" and not versioned and set(LEGACY) & set(self.revisions):
            return {}
        return self._modern(method, params)

    def _initialize(self, params):
        requested = params.get("protocolVersion")
        offered = [revision for revision in LEGACY if revision in self.revisions]
        if not isinstance(requested, str):
            raise RpcError(-32602, "protocolVersion must be a string")
        if not offered:
            raise _unsupported(requested)
        self.negotiated = requested if requested in offered else offered[-1]
        return {
            "protocolVersion": self.negotiated,
            "capabilities": self.capabilities,
            "serverInfo": self.info,
        }

    def _modern(self, method, params):
        declared = self._meta().get(META + "clientCapabilities")
        if not isinstance(self.revision, str) or not isinstance(declared, dict):
            raise RpcError(-32602, "_meta needs protocolVersion and clientCapabilities")
        if self.revision != MODERN:
            raise _unsupported(self.revision)
        if method == "server/discover":
            result = {"supportedVersions": [MODERN], "capabilities": self.capabilities}
        else:
            result = self._feature(method, params)
        hints = {"ttlMs": 0, "cacheScope": "public"} if method in CACHEABLE else {}
        identity = {"_meta": {META + "serverInfo": self.info}}
        return {"resultType": "complete"} | identity | hints | result

    def _feature(self, method, params):
        if method.partition("/")[0] in self.capabilities:
            if method in LISTS:
                return self._list(LISTS[method], params.get("cursor"))
            uses = {"tools/call": self._call, "resources/read": self._read}
            if use := (uses | {"prompts/get": self._get}).get(method):
                return use(params)
        raise RpcError(-32601, "Method not found")

    def _list(self, kind, cursor):
        items = self.listed[kind]
        size = self.page or len(items) or 1
        if cursor is not None and cursor not in [f"at-{n}" for n in range(size, len(items), size)]:
            raise RpcError(-32602, "Invalid cursor")
        start = int(cursor[3:]) if cursor else 0
        more = {"nextCursor": f"at-{start + size}"} if start + size < len(items) else {}
        return {kind: items[start : start + size]} | more

    def _find(self, kind, key, params, missing=-32602):
        arguments = params.get("arguments", {})
        if not isinstance(params.get(key), str) or not isinstance(arguments, dict):
            raise RpcError(-32602, "Invalid params")
        if (kind, params[key]) not in self._functions:
            raise RpcError(missing, f"Not among the {kind}")
        return arguments, *self._functions[kind, params[key]]

    def _call(self, params):
        arguments, definition, function, validate = self._find("tools", "name", params)
        if validate and (fault := first_fault(definition["inputSchema"], arguments)):
            return text(f"Invalid input: {fault}", isError=True)
        try:
            value = function(**_taken_by(function, arguments))
        except ToolError as error:
            return text(str(error), isError=True)
        if isinstance(value, Result):
            return value
        if isinstance(value, str):
            return text(value)
        structured = {"structuredContent": value} if "outputSchema" in definition else {}
        return text(json.dumps(value), **structured)

    def _read(self, params):
        missing = -32602 if self.revision == MODERN else -32002
        _, definition, function, _ = self._find("resources", "uri", params, missing)
        content = {key: definition[key] for key in ("uri", "mimeType") if key in definition}
        return {"contents": [content | {"text": function()}]}

    def _get(self, params):
        arguments, definition, function, _ = self._find("prompts", "name", params)
        required = [item["name"] for item in definition["arguments"] if item.get("required")]
        schema = {"required": required, "additionalProperties": {"type": "string"}}
        if fault := first_fault(schema, arguments):
            raise RpcError(-32602, fault)
        content = {"type": "text", "text": function(**_taken_by(function, arguments))}
        return {"messages": [{"role": "user", "content": content}]}


def _taken_by(function, arguments):
    """The arguments that a function names, or all of them where it has `**rest`."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    has_rest = code.co_flags & 0x08
    return {name: value for name, value in arguments.items() if has_rest or name in names}


def _unsupported(requested):
    data = {"supported": [MODERN], "requested": requested}
    return RpcError(-32022, f"Unsupported protocol version; use {MODERN}", data)


def _failure(request_id, error):
    return {"jsonrpc": "2.0", "id": request_id, "error": error.body}
