import json

import pytest

from tests.support.cli import mcpeak
from tests.support.servers import kit_server

BODY = """
import threading
notes = []

@server.tool({"text": "string"})
def echo(text):
    return text

@server.tool({"text": "string"}, WRITES)
def add(text):
    seen = list(notes)
    time.sleep(0.05)
    notes.append(text)
    if "racy" in sys.argv:
        notes[:] = [*seen, text]
    with open("audit.log", "a") as log:
        print("add", text, file=log)
    return {"id": len(notes) - 1, "temperature": 21}

@server.tool({"id": "integer"}, outputSchema={"type": "object"})
def get(id):
    return {"text": notes[id], "all": notes}

@server.tool()
def hang():
    open("hanging", "w").write(str(os.getpid()))
    time.sleep(60)

@server.tool()
def crash():
    print("dying with github_token=hunter2hunter2", file=sys.stderr, flush=True)
    os._exit(3)

@server.tool()
def fresh():
    return {"pid": os.getpid(), "fixed": 1, "id": os.urandom(8).hex()}

@server.tool({"password": "string"})
def login(password):
    return f"hello {password}, use Bearer abcdef123456789 \\x1b[2J"

@server.tool()
def report():
    if token := server.request["params"].get("_meta", {}).get("progressToken"):
        server.notify("notifications/progress", progressToken=token, progress=1)
    return "done"

@server.tool()
def confirm():
    if server.revision != MODERN:
        return server.ask("elicitation/create", message="Sure?")["result"]["action"]
    if given := server.request["params"].get("inputResponses"):
        return given["q"]["action"]
    asked = {"q": {"method": "elicitation/create", "params": {"message": "Sure?"}}}
    return Result(resultType="input_required", inputRequests=asked)

barrier = threading.Barrier(4)

@server.tool()
def meet():
    barrier.wait()
    return "met"

@server.resource("note://one")
def one():
    return '{"a": 1}'

@server.prompt("name")
def greet(name):
    return f"Hello {name}"
"""


@pytest.fixture
def server(tmp_path):
    return kit_server(tmp_path, BODY, threads=True)


@pytest.fixture
def run(tmp_path, server):
    """Run cases as a suite on the server above."""

    def run(cases, *flags, args=(), **top):
        suite = {"schemaVersion": 1, "id": "s", "name": "S", **top, "cases": cases}
        (tmp_path / "s.suite.json").write_text(json.dumps(suite, indent=1))
        return mcpeak("test", "s.suite.json", *flags, "--", *server, *args)

    return run
