"""A project of any size: a mock server, and each file that a command reads."""

import json
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import MCPEAK, Bench
from tests.support.models import scripted_model
from tests.support.network import free_port, http_server

THINGS = "order invoice customer parcel supplier review coupon refund shelf recipe".split()
ASPECTS = "status history owner price notes address schedule photos labels totals".split()


@dataclass(frozen=True)
class Size:
    """`cases` is for a suite, and `levels` the depth of each schema. A reply has `kilobytes`."""

    tools: int = 2
    cases: int = 2
    levels: int = 1
    kilobytes: int = 0


@dataclass(frozen=True)
class Project:
    """`server` is a URL or a command, and `model` has the flags that name a scripted model."""

    bench: Bench
    size: Size
    server: str | list[str]
    model: list[str]

    @property
    def server_flags(self) -> list[str]:
        return ["--url", self.server] if isinstance(self.server, str) else ["--", *self.server]

    def words(self, line: str) -> list[str]:
        """A command line, in which SERVER and MODEL stand for their flags."""
        flags = {"SERVER": self.server_flags, "MODEL": self.model}
        return [MCPEAK, *(new for word in shlex.split(line) for new in flags.get(word, [word]))]


@contextmanager
def project(parent: Bench, size: Size, *, http: bool = False) -> Iterator[Project]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=parent.folder)))
        for name, value in files(size).items():
            (folder / name).write_text(json.dumps(value))
        server = [MCPEAK, "mock", str(folder / "shop.mock.json")]
        if http:
            port = free_port()
            server = stack.enter_context(http_server([*server, "--port", port], port))
        key = "url" if http else "command"
        (folder / "mcpeak.toml").write_text(f"[servers.shop]\n{key} = {json.dumps(server)}\n")
        model = stack.enter_context(scripted_model(model_answer))
        yield Project(Bench(folder, parent.repeats), size, server, model.flags)


def files(size: Size) -> dict[str, object]:
    tools = [tool(number, size.levels) for number in range(size.tools)]
    names = [each["name"] for each in tools]
    text = "A note on tea. " * (1 + size.kilobytes * 1000 // 15)
    responses = [{"tool": name, "text": text} for name in names]
    called = [names[number % size.tools] for number in range(size.cases)]
    return {
        "shop.mock.json": {"mockVersion": 1, "tools": tools, "responses": responses},
        "calls.suite.json": suite(called),
        "each.suite.json": suite(names),
        "failing.suite.json": suite(called, is_error=True),
        "queries.json": [
            {"query": f"Can you tell me the {subject(number)}?", "tool": name}
            for number, name in enumerate(names)
        ],
    }


def subject(number: int) -> str:
    shop, aspect, thing = number // 100, ASPECTS[number // 10 % 10], THINGS[number % 10]
    return f"{aspect} of one {thing} in shop {shop}"


def tool(number: int, levels: int) -> dict:
    fields = {
        "text": {"type": "string", "maxLength": 200, "description": "What to look for."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 10 + number, "title": "Limit"},
        "filter": nested(levels),
    }
    return {
        "name": f"get_{number}",
        "description": f"Read the {subject(number)}.",
        "inputSchema": {"type": "object", "properties": fields, "required": ["text"]},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }


def nested(levels: int) -> dict:
    fields = {"label": {"type": "string", "maxLength": 40, "description": "What it is called."}}
    if levels > 1:
        fields["inner"] = nested(levels - 1)
    return {"type": "object", "properties": fields, "required": list(fields)}


def suite(tools: list[str], given: dict | None = None, *, is_error: bool = False) -> dict:
    """One case for each of `tools`. Without `given`, each sends a text of its own."""
    cases = [
        {
            "id": f"c{number}",
            "name": f"c{number}",
            "operation": {
                "type": "callTool",
                "tool": name,
                "input": given or {"text": str(number)},
            },
            "assertions": [{"type": "isError", "expected": is_error}],
        }
        for number, name in enumerate(tools)
    ]
    return {"schemaVersion": 1, "id": "calls", "name": "calls", "cases": cases}


def model_answer(request: dict) -> object:
    if "tools" in request:
        return ["get_0", {"text": "tea"}]
    return json.dumps({"explanations": [{"caseId": "c0", "cause": "It works.", "fix": "Say so."}]})
