"""Tools without annotations, whose state only their names point to. `--fixed` gives the twins."""

import contextlib
import sys
import threading
import time

from kit import Server, ToolError

FIXED = "--fixed" in sys.argv
server = Server("unannotated", threads=True)
lock = threading.Lock()
state = {"todos": [], "credit": 10_000, "ticket": 0}
SHORT = {"type": "string", "maxLength": 40}


@server.tool({"title": SHORT}, None)
def add_todo(title):
    with lock if FIXED else contextlib.nullcontext():
        todos = state["todos"]
        time.sleep(0.003)
        state["todos"] = [*todos, title]
    return "added"


@server.tool({"reason": SHORT}, None)
def spend(reason):
    with lock:
        state["credit"] -= bool(reason) or not FIXED
    if not reason:
        raise ToolError("reason must not be empty")
    return "spent"


@server.tool({}, None)
def list_all():
    return state


@server.tool({}, None)
def get_ticket():
    """It writes, and never claimed otherwise."""
    with lock:
        state["ticket"] += 1
    return "taken"


server.run()
