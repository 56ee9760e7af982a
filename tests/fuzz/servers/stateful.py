"""Tools whose annotations or atomicity are false. `--fixed` gives their correct twins.

The state also holds a clock and a counter that move by themselves.
"""

import contextlib
import sys
import threading
import time

from kit import WRITES, Server, ToolError

FIXED = "--fixed" in sys.argv
server = Server("stateful", threads=True)
lock = threading.Lock()
state = {"notes": [], "views": 0, "unread": True, "tags": [], "hits": 0, "stock": 500, "steps": 0}
state["queue"] = list(range(500))
ticks = iter(range(10**9))
AMOUNT = {"type": "integer", "minimum": 1, "maximum": 3}
SHORT = {"type": "string", "maxLength": 40}


def locked():
    return lock if FIXED else contextlib.nullcontext()


@server.tool({})
def get_state():
    return state | {"queue": len(state["queue"]), "tick": next(ticks), "age": time.monotonic()}


@server.tool({})
def peek():
    return state["queue"][0] if FIXED or len(state["queue"]) < 2 else state["queue"].pop(0)


@server.tool({"page": SHORT, "preview": "boolean"})
def show_page(page, preview):
    state["views"] += not (preview or FIXED)
    return "A page."


@server.tool({"folder": SHORT})
def inbox(folder):
    state["unread"] = FIXED
    return "One letter."


@server.tool({"word": SHORT})
def length(word):
    return len(word)


@server.tool({"tag": SHORT}, WRITES | {"idempotentHint": True})
def set_tag(tag):
    with lock:
        if not FIXED or tag not in state["tags"]:
            state["tags"].append(tag)
    return "set"


@server.tool({"note": SHORT}, WRITES)
def add_note(note):
    with locked():
        notes = state["notes"]
        time.sleep(0.003)
        state["notes"] = [*notes, note]
    return "added"


@server.tool({}, WRITES)
def hit():
    with locked():
        hits = state["hits"]
        time.sleep(0.003)
        state["hits"] = hits + 1
    return "counted"


@server.tool({"amount": AMOUNT, "address": SHORT}, WRITES)
def ship(amount, address):
    with lock:
        if not FIXED:
            state["stock"] -= amount
        if not address:
            raise ToolError("address must not be empty")
        if FIXED:
            state["stock"] -= amount
    return "shipped"


@server.tool({"delay": {"type": "number", "minimum": 0, "maximum": 60}}, WRITES)
def migrate(delay):
    with lock:
        state["steps"] += 0 if FIXED else 1
    time.sleep(delay)
    if repr(server.request["id"]) not in server.cancelled:
        with lock:
            state["steps"] += 2 if FIXED else 1
    return "migrated"


server.run()
