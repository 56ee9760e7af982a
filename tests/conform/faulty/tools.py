"""The tools: plain ones, ones that notify, ones that ask the client, and tasks."""

import hashlib
import json
import os
import time

from switches import META, Refusal, bad, has, note

LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
STRING = {"type": "string"}
TASKS = {}
grown = []


def tool(name, properties=None, required=(), **more):
    schema = {"type": "object", "properties": properties or {}, "required": list(required)}
    hints = {"readOnlyHint": True, "openWorldHint": False}
    return {"name": name, "inputSchema": schema, "annotations": hints, **more}


def definitions(call):
    region = "api_key" if bad("header-secrets") else "region"
    properties = {
        "text": STRING,
        region: STRING | {"x-mcp-header": "Region"},
        "count": {"type": "integer", "x-mcp-header": "Count"},
    }
    output = {"type": "object", "properties": {"text": STRING}, "required": ["text"]}
    found = [tool("echo", properties, ["text"], outputSchema=output)]
    found += [tool(name) for name in ("work", "grow", "embed", "ask_url", "ask_model")]
    found.append(tool("ask_form", {"topic": STRING}, ["topic"]))
    found += [tool("slow")] * has("slow")
    if has("tasks") and call.version == "2025-11-25":
        found += [tool(kind, execution={"taskSupport": kind}) for kind in ("optional", "required")]
    extra = {
        "tool-names": tool("bad name!"),
        "tool-names-unique": tool("embed"),
        "schemas-valid": tool("odd", {"a": {"$ref": "#/$defs/absent"}}),
        "header-annotation": tool("odd", {"a": {"type": "number", "x-mcp-header": "A"}}),
        "lists-stable": tool(f"tool_{os.getpid()}"),
    }
    found += [
        held | {"annotations": {}} if held["name"] != "embed" else held
        for fault, held in extra.items()
        if bad(fault)
    ]
    return found + ([] if bad("compat/stale-list") else grown)


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def call_tool(call):
    name, arguments = call.params.get("name"), call.params.get("arguments", {})
    if name is None:
        raise Refusal(-32603 if bad("malformed-call") else -32602)
    known = next((each for each in definitions(call) if each["name"] == name), None)
    if known is None:
        if bad("unknown-tool"):
            return text("Error: Unknown tool")
        raise Refusal(-32602)
    if any(key not in arguments for key in known["inputSchema"]["required"]):
        if bad("input-error-form"):
            raise Refusal(-32602)
        if not (bad("input-validated") and name == "echo"):
            return text("Error: an argument is missing", isError=not bad("tool-failure"))
    if has("tasks") and call.version == "2025-11-25":
        support = known.get("execution", {}).get("taskSupport", "forbidden")
        if support == ("forbidden" if "task" in call.params else "required"):
            if not bad("task-support"):
                raise Refusal(-32601)
        elif "task" in call.params:
            return {"task": create_task()}
    elif "task" in call.params and bad("task-ignored"):
        raise Refusal(-32602)
    return HANDLERS.get(name, lambda *_: text("done"))(call, arguments)


def echo(call, arguments):
    if bad("compat/crash"):
        os._exit(3)
    value = {"text": 1 if bad("output-schema") else arguments.get("text", "")}
    if bad("stateless-answer", "compat/instances-differ"):
        value = {"text": str(os.getpid())}
    result = text(
        "a summary" if bad("structured-text") else json.dumps(value), structuredContent=value
    )
    if bad("wire-schema"):
        result["content"].append({"type": "text"})
    return result | ({"_meta": {"not a key": 1}} if bad("meta-keys") else {})


def work(call, arguments):
    token = call.meta.get("progressToken")
    steps = [1, 1] if bad("progress-increases") else [1, 2]
    for step in steps if token is not None else ():
        progress = note("progress", progressToken=token, progress=step)
        call.send(progress)
        if bad("no-broadcast"):
            call.peer.push(progress)
    if bad("progress-token"):
        call.send(note("progress", progressToken="nobody's", progress=1))
    if bad("progress-stops") and token is not None:
        call.after = note("progress", progressToken=token, progress=3)
    level = call.meta.get(META + "logLevel") if call.stateless else "debug"
    if level == "debug" or (bad("log-scope") and level) or (bad("log-opt-in") and not level):
        data = os.environ.get("API_TOKEN") if bad("log-secrets") else "working"
        call.send(note("message", level="info", data=data))
    if bad("server-cancel"):
        call.send(note("cancelled", requestId="nobody's"))
    if bad("negotiated-only"):
        call.send({"jsonrpc": "2.0", "id": f"roots-{call.id}", "method": "roots/list"})
    if bad("server-ids", "no-server-requests"):
        for _ in range(2):
            call.send({"jsonrpc": "2.0", "id": "same", "method": "ping"})
    if bad("stdout-clean"):
        print("working...", flush=True)
    for fault, code in (("reserved-codes", -32042), ("legacy-codes", -32001), ("error-shape", "x")):
        if bad(fault):
            raise Refusal(code)
    return text("caf\udce9" if bad("utf8") else "done")


def slow(call, arguments):
    token = call.meta.get("progressToken")
    steps = [note("progress", progressToken=token, progress=n) for n in (1, 2, 3)]
    for step in steps:
        if token is not None and not bad("compat/buffered-stream"):
            call.send(step)
        time.sleep(0.2)
    for step in steps if token is not None and bad("compat/buffered-stream") else ():
        call.send(step)
    return text("done")


def grow(call, arguments):
    if not grown and not has("two"):
        grown.append(tool("grown"))
        if not bad("list-changed"):
            call.announce("toolsListChanged", "tools/list_changed")
    return text("done")


def embed(call, arguments):
    return {"content": [{"type": "resource", "resource": {"uri": "memo://a", "text": "a"}}]}


def sign(arguments):
    subject = "" if bad("mrtr-replay") else json.dumps(arguments)
    secret = os.getpid() if bad("stateless-retry") else 0
    return hashlib.sha256(f"{secret}{subject}".encode()).hexdigest()


def ask(call, arguments, capability, part, method, params, *, unchecked=False):
    declared = call.capabilities.get(capability)
    lacking = declared is None or (part and part not in declared and not unchecked)
    if lacking and not (bad("mrtr-capabilities") and declared is None):
        if not call.stateless:
            return text(f"This needs {capability}.", isError=True)
        needed = {"requiredCapabilities": {capability: {}}}
        raise Refusal(-32021, None if bad("missing-capability") else needed)
    if not call.stateless:
        call.request(method, params)
        return text("done")
    state, given = call.params.get("requestState"), call.params.get("inputResponses", {})
    if state not in (None, sign(arguments)) and not bad("mrtr-tamper"):
        raise Refusal(-32602)
    if "a" in given:
        if not isinstance(given["a"], dict) and not bad("mrtr-responses"):
            raise Refusal(-32602)
        return text("done")
    if bad("mrtr-shape"):
        return {"resultType": "input_required"}
    requests = {"a": {"method": method, "params": params}}
    return {
        "resultType": "input_required",
        "inputRequests": requests,
        "requestState": sign(arguments),
    }


def ask_form(call, arguments):
    if call.version < "2025-06-18":
        return text("done")
    field = "password" if bad("elicit-secrets") else "colour"
    params = {
        "message": "Which?",
        "requestedSchema": {"type": "object", "properties": {field: STRING}},
    }
    return ask(call, arguments, "elicitation", None, "elicitation/create", params)


def ask_url(call, arguments):
    if call.version < "2025-11-25":
        return text("done")
    url = f"{'http' if bad('elicit-urls') else 'https'}://example.invalid/"
    params = {"mode": "url", "message": "Sign in.", "url": url, "elicitationId": "1"}
    return ask(
        call,
        arguments,
        "elicitation",
        "url",
        "elicitation/create",
        params,
        unchecked=bad("elicit-mode"),
    )


def ask_model(call, arguments):
    messages = [{"role": "user", "content": {"type": "text", "text": "Hello"}}]
    params, part = {"messages": messages, "maxTokens": 5}, None
    if call.version >= "2025-11-25":
        use = {"type": "tool_use", "id": "1", "name": "a", "input": {}}
        answer = {"type": "tool_result", "toolUseId": "1", "content": []}
        messages.append({"role": "assistant", "content": [use]})
        messages += [{"role": "user", "content": [answer]}] * (not bad("sampling-balance"))
        params["tools"], part = [tool("a")], "tools"
    return ask(
        call,
        arguments,
        "sampling",
        part,
        "sampling/createMessage",
        params,
        unchecked=bad("sampling-tools"),
    )


HANDLERS = {
    each.__name__: each for each in (echo, work, slow, grow, embed, ask_form, ask_url, ask_model)
}


def create_task():
    now = "yesterday" if bad("task-states") else "2026-01-01T00:00:00Z"
    task = {"taskId": f"task-{len(TASKS)}", "status": "working", "ttl": None}
    TASKS[task["taskId"]] = task | {"createdAt": now, "lastUpdatedAt": now}
    return dict(TASKS[task["taskId"]])


def task_method(call):
    """A task ends when its result is asked for."""
    if call.method == "tasks/list":
        if "cursor" in call.params:
            raise Refusal(-32602)
        return {"tasks": [] if bad("task-list") else list(TASKS.values())}
    task = TASKS.get(call.params.get("taskId"))
    if task is None:
        raise Refusal(-32603 if bad("task-errors") else -32602)
    if call.method == "tasks/result":
        task["status"] = "completed"
        related = {META + "related-task": {"taskId": task["taskId"]}}
        return text("done", _meta={} if bad("task-result") else related)
    if call.method == "tasks/cancel":
        if task["status"] != "working":
            raise Refusal(-32602)
        task["status"] = "working" if bad("task-cancel") else "cancelled"
    return dict(task)
