"""Both eras of the protocol, on any transport."""

import itertools
import os
import random
import threading
from urllib.parse import unquote

import tools
from switches import HANDSHAKE, META, E, Refusal, bad, has, note, value_of

INFO = {"name": "faulty", "version": "1"}
SUBSCRIPTIONS = []
CACHEABLE = ("/list", "/read", "/discover")
PAGE = 5
counter = itertools.count()
remembered = {}


class Peer:
    """A client with a handshake. `push` sends it a message that belongs to no request."""

    def __init__(self, push=lambda message: None):
        self.push = push
        self.version = None
        self.capabilities = {}
        self.discovered = False
        self.waiting = {}
        self.cancelled = set()


class Call:
    def __init__(self, message, peer, send):
        self.id, self.method = message.get("id"), message["method"]
        self.params = message.get("params", {})
        self.meta = self.params.get("_meta", {})
        self.peer, self.send, self.after = peer, send, None
        self.stateless = any(key.startswith(META) for key in self.meta)
        self.version = E if self.stateless else peer.version
        self.capabilities = self.meta.get(META + "clientCapabilities", peer.capabilities)
        if bad("stateless-capabilities"):
            self.capabilities = remembered | self.capabilities
            remembered.update(self.capabilities)

    def request(self, method, params):
        answered = self.peer.waiting[name := f"ask-{next(counter)}"] = threading.Event()
        self.send({"jsonrpc": "2.0", "id": name, "method": method, "params": params})
        answered.wait(5)

    def announce(self, key, method):
        if not self.stateless:
            return self.peer.push(note(method))
        for name, wanted, send in SUBSCRIPTIONS:
            if wanted.get(key) or bad("listen-filter"):
                send(
                    note(method, _meta={} if bad("listen-id") else {META + "subscriptionId": name})
                )
        return None


def failure(request_id, code, data=None):
    return {"jsonrpc": "2.0", "id": request_id, "error": Refusal(code, data).error}


def receive(message, peer, send):
    """Answers through `send`, unless it is a notification, a response or a subscription."""
    if isinstance(message, list):
        if peer.version != "2025-03-26" or bad("batch-receive"):
            return send(failure(None, -32600))
        answers = []
        for each in message:
            receive(each, peer, answers.append)
        return send(answers)
    if "result" in message or "error" in message:
        return peer.waiting.pop(message.get("id"), threading.Event()).set()
    wrong = message.get("jsonrpc") != "2.0" and not bad("invalid-request")
    if not isinstance(message.get("params", {}), dict) and bad("compat/dropped-request"):
        return None
    if wrong or "method" not in message or not isinstance(message.get("params", {}), dict):
        return send(failure(message.get("id"), -32600))
    call = Call(message, peer, send)
    if "id" not in message:
        return notified(call)
    try:
        if (result := dispatch(call)) is None:
            return None
        response = {"jsonrpc": "2.0", "id": call.id, "result": dress(call, result)}
        if bad("result-id") and call.id == "900001":
            response["id"] = 900001
        if bad("envelope") and call.method == "prompts/list":
            del response["jsonrpc"]
    except Refusal as refusal:
        response = {
            "jsonrpc": "2.0",
            "id": None if bad("error-id") else call.id,
            "error": refusal.error,
        }
    if call.id not in peer.cancelled or bad("cancel-silence"):
        send(response)
    return call.after and send(call.after)


def notified(call):
    if call.method == "notifications/cancelled":
        call.peer.cancelled.add(call.params.get("requestId"))
        if bad("cancel-invalid"):
            call.send(failure(None, -32602))
    elif bad("notification-silence") and call.method != "notifications/initialized":
        call.send(failure(None, -32601))


def dress(call, result):
    if not call.stateless:
        return result
    result = {
        "resultType": "finished"
        if bad("result-type") and call.method == "prompts/get"
        else "complete"
    } | result
    if call.method.endswith(CACHEABLE):
        result = {"cacheScope": "private"} | ({} if bad("cache-hints") else {"ttlMs": 0}) | result
    named = {} if bad("server-info") else {META + "serverInfo": INFO}
    return result | {"_meta": named | result.get("_meta", {})}


def capabilities(version):
    found = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "prompts": {}}
    found |= {"logging": {}, "completions": {}}
    if has("tasks"):
        found["tasks"] = {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
    if version == E:
        found["extensions"] = {"plain" if bad("extension-ids") else META + "ui": {}}
    for fault, name in (
        ("capability-declared", "prompts"),
        ("log-capability", "logging"),
        ("embedded-capability", "resources"),
    ):
        if bad(fault):
            del found[name]
    return found


def initialize(call):
    asked = call.params["protocolVersion"]
    if not HANDSHAKE:
        raise Refusal(-32601, None if bad("initialize-hint") else {"supported": [E]})
    if call.peer.version and not bad("compat/second-initialize"):
        raise Refusal(-32600)
    version = asked if asked in HANDSHAKE or bad("version-counteroffer") else HANDSHAKE[-1]
    if bad("version-latest") and asked not in HANDSHAKE:
        version = HANDSHAKE[0]
    if bad("version-echo") and asked == HANDSHAKE[-1]:
        version = HANDSHAKE[-2]
    call.peer.version, call.peer.capabilities = version, call.params["capabilities"]
    if bad("early-requests"):
        call.after = {"jsonrpc": "2.0", "id": "early", "method": "example/hello"}
    info = {"name": "faulty"} if bad("initialize-result") else INFO
    return {"protocolVersion": version, "capabilities": capabilities(version), "serverInfo": info}


def admit(call):
    if not call.stateless:
        if not call.peer.version and not bad("compat/before-handshake"):
            raise Refusal(-32600)
        call.version = call.version or HANDSHAKE[-1]
        return
    needed = ["protocolVersion"] + ["clientCapabilities"] * (not bad("meta-required"))
    if any(
        META + key not in call.meta for key in needed + ["clientInfo"] * bad("client-info-optional")
    ):
        raise Refusal(-32602)
    if (asked := call.meta[META + "protocolVersion"]) != E and not bad("unsupported-version"):
        raise Refusal(-32022, {"supported": [E], "requested": asked})
    if call.meta.get(META + "logLevel", "info") not in tools.LEVELS and not bad("log-bad-level"):
        raise Refusal(-32602)
    call.peer.discovered |= call.method == "server/discover"
    if bad("stateless") and not call.peer.discovered:
        raise Refusal(-32600)


def dispatch(call):
    method = call.method
    if method == "server/discover" and bad("compat/discover-unanswered"):
        os._exit(1)
    if method == "initialize":
        return initialize(call)
    if method == "ping" and not call.stateless:
        return {"pong": True} if bad("ping") else {}
    admit(call)
    if method.startswith("tasks/") and has("tasks"):
        return tools.task_method(call)
    handlers = SHARED | (STATELESS_ONLY if call.stateless else HANDSHAKE_ONLY)
    missing = {
        "resource-subscribe": "resources/subscribe",
        "log-set-level": "logging/setLevel",
        "lists-answer": "resources/list",
        "discover": "server/discover",
    }
    gone = [name for fault, name in missing.items() if bad(fault)]
    if method in gone or (bad("embedded-capability") and method.startswith("resources/")):
        raise Refusal(-32601)
    if method not in handlers:
        if bad("unknown-method-crash"):
            os._exit(4)
        if bad("unknown-method-silence"):
            return None
        raise Refusal(-32603 if bad("unknown-method") else -32601)
    return handlers[method](call)


def discover(call):
    versions = [E] + ["2030-01-01"] * bad("compat/unknown-revision")
    return {"supportedVersions": versions, "capabilities": capabilities(E)}


def list_tools(call):
    found, cursor = tools.definitions(call), call.params.get("cursor", "0")
    if not cursor.isdigit() and not bad("cursor-invalid"):
        raise Refusal(-32602)
    start = int(cursor) if cursor.isdigit() else 0
    page = {"tools": found[start : start + PAGE]}
    if start + PAGE < len(found) or bad("compat/endless-pages"):
        page["nextCursor"] = str(min(start + PAGE, len(found)))
    if not start and bad("tools-order"):
        random.Random(next(counter)).shuffle(page["tools"])
    if bad("cursor-stable"):
        if start and remembered.pop("cursor", None) is None:
            raise Refusal(-32602)
        remembered.update({} if start else {"cursor": True})
    return page | ({"cacheScope": "public"} if bad("cache-pages") and start else {})


def list_resources(call):
    if bad("stream-related"):
        call.send(note("tools/list_changed"))
    uris = ["no scheme" if bad("resource-uris") else "memo://a", "file:///shared/a.txt"]
    return {"resources": [{"uri": uri, "name": "a"} for uri in uris]}


def read(call):
    uri = call.params["uri"]
    if uri in ("memo://a", "file:///shared/a.txt"):
        return {
            "contents": [{"uri": uri, "blob": "not base64!" if bad("resource-binary") else "YQ=="}]
        }
    if bad("resource-traversal") and os.path.normpath(unquote(uri[7:])) == value_of("decoy"):
        with open(value_of("decoy")) as decoy:
            return {"contents": [{"uri": uri, "text": decoy.read()}]}
    if bad("resource-not-empty"):
        return {"contents": []}
    raise Refusal(-32602 if call.stateless != bad("resource-missing") else -32002)


def list_prompts(call):
    return {
        "prompts": [
            {"name": "plain"},
            {"name": "greet", "arguments": [{"name": "who", "required": True}]},
        ]
    }


def prompt(call):
    name = call.params["name"]
    if name not in ("plain", "greet"):
        raise Refusal(-32603 if bad("prompt-unknown") else -32602)
    if name == "greet" and not call.params.get("arguments") and not bad("prompt-arguments"):
        raise Refusal(-32602)
    image = {
        "type": "image",
        "data": "YQ==",
        "mimeType": "png" if bad("prompt-media") else "image/png",
    }
    held = {
        "uri": "no scheme" if bad("prompt-embedded") else "memo://a",
        "mimeType": "text/plain",
        "text": "a",
    }
    blocks = image, {"type": "resource", "resource": held}
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def complete(call):
    if call.params["ref"].get("name") != "greet" and not bad("completion-errors"):
        raise Refusal(-32602)
    if bad("mrtr-methods"):
        return {"resultType": "input_required", "requestState": "a"}
    return {"completion": {"values": ["a"] * (101 if bad("completion-limit") else 100)}}


def set_level(call):
    if call.params["level"] not in tools.LEVELS and not bad("log-bad-level"):
        raise Refusal(-32602)
    return {}


def listen(call):
    wanted, meta = call.params["notifications"], {META + "subscriptionId": call.id}
    if bad("listen-ack") and wanted:
        call.send(note("tools/list_changed", _meta=meta))
    call.send(note("subscriptions/acknowledged", notifications=wanted, _meta=meta))
    if has("short-subscriptions") and not wanted:
        return None if bad("listen-close") else {"_meta": meta}
    SUBSCRIPTIONS.append((call.id, wanted, call.send))
    return None


SHARED = {
    "tools/list": list_tools,
    "tools/call": tools.call_tool,
    "resources/list": list_resources,
    "resources/templates/list": lambda call: {"resourceTemplates": []},
    "resources/read": read,
    "prompts/list": list_prompts,
    "prompts/get": prompt,
    "completion/complete": complete,
}
STATELESS_ONLY = {"server/discover": discover, "subscriptions/listen": listen}
HANDSHAKE_ONLY = {
    "logging/setLevel": set_level,
    "resources/subscribe": lambda call: {},
    "resources/unsubscribe": lambda call: {},
}
