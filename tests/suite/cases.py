"""Short forms of cases."""

OK = {"type": "isError", "expected": False}


def case(name, operation, *assertions, **fields):
    body = {"operation": operation, "assertions": list(assertions or [OK])}
    return {"id": name, "name": name, **body, **fields}


def call(tool, **given):
    return {"type": "callTool", "tool": tool, "input": given}


def that(kind, part=None, **fields):
    return {"type": kind, **({"in": part} if part else {}), **fields}


def statuses(run):
    return [each["status"] for each in run.json["cases"]]


def codes(result):
    parts = [result["operation"], *(a for a in result["assertions"] if a["status"] == "failed")]
    return [part["diagnostic"]["code"] for part in parts if "diagnostic" in part]
