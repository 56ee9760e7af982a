import asyncio
import json

from mcpeak.record.gateway import namespace_problem
from tests.support.programs import skip_missing

# For the body of a kit server.
GET = """
import json, urllib.request, urllib.error

def get(url, method="GET", body=None, timeout=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = urllib.request.Request(url, body and body.encode(), headers, method=method)
    with urllib.request.urlopen(request, timeout=timeout) as response:
        return response.read().decode("latin-1")
"""


def need_namespace():
    if problem := asyncio.run(namespace_problem()):
        skip_missing(f"network namespaces ({problem})")


def case(tool, arguments=None, says=None, *, error=False, **fields):
    assertions = [{"type": "isError", "expected": error}]
    assertions += [{"type": "textContains", "text": says}] if says else []
    operation = {"type": "callTool", "tool": tool, "input": arguments or {}}
    return {"name": tool, "operation": operation, "assertions": assertions, **fields}


def suite(folder, *cases):
    numbered = [{"id": f"c{number}", **each} for number, each in enumerate(cases)]
    path = folder / "calls.suite.json"
    path.write_text(json.dumps({"schemaVersion": 1, "id": "s", "name": "S", "cases": numbered}))
    return path


def recording(folder, *calls):
    """A recording of GETs, each given as its URL and its JSON answer."""
    path = folder / "written.json"
    entries = [
        {
            "request": {"method": "GET", "url": url},
            "response": {"status": 200, "body": {"json": answer}},
        }
        for url, answer in calls
    ]
    path.write_text(json.dumps({"schemaVersion": 1, "calls": entries}, indent=2))
    return path


def outcome(run):
    """The status and the broken rules of `test --json`, which leaves an empty list out."""
    return run.status, {finding["ruleId"] for finding in run.json.get("findings", ())}
