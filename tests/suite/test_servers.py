"""Suites against a real SDK over HTTP, and through the Python interfaces."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

from mcpeak.api import test as api
from mcpeak.api.judging import judge
from mcpeak.formats.suite.loading import suite_from_value
from mcpeak.formats.suite.writing import new_suite, write_suite
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.suite.runner import Hooks
from mcpeak.wire.target import Target
from tests.suite.cases import call, case, statuses, that
from tests.support import real
from tests.support.cli import MCPEAK, mcpeak

ECHO = case("echo", call("echo", text="hi"))


def test_a_runner_gives_replies_and_uses_its_hooks(server):
    log = []

    @asynccontextmanager
    async def fault(kind):
        log.append(kind)
        yield

    async def main():
        suite = suite_from_value(new_suite("s", [ECHO | {"fault": 502}]))
        async with api.open_runner(Target(command=tuple(server)), suite) as runner:
            runner.hooks = Hooks(fault=fault)
            outcomes = [await runner.run_case(each) for each in runner.suite.cases]
            return [(each.result.status, each.reply.text) for each in outcomes]

    assert (asyncio.run(main()), log) == ([("passed", "hi")], ["502"])


def test_the_layer_turns_failures_into_findings(server):
    write_suite("a.suite.yaml", new_suite("s", [ECHO, case("bad", call("echo"))]))
    settings = Settings().including(TestOptions(suites=(".",)))
    target = Target(command=tuple(server))
    report = asyncio.run(judge("check", target, settings, None, api.test_layer))
    found = [(each.rule_id, each.location) for each in report.findings if each.severity == "high"]
    assert found == [("suite/case-failed", "suites/s/bad")]


def test_instances_are_restarted_between_cases():
    Path("m.json").write_text(
        json.dumps(
            {
                "tools": [{"name": "echo", "inputSchema": {"type": "object"}}],
                "responses": [{"tool": "echo", "result": 1}],
            }
        )
    )
    write_suite("a.json", new_suite("s", [ECHO, ECHO | {"id": "again"}]))
    serve = ["sh", "-c", f'echo >> starts; exec "{MCPEAK}" mock m.json --port {{port}}']
    url = "http://127.0.0.1:{port}/mcp"
    run = mcpeak("test", "a.json", "--json", "--instances", "2", "--url", url, "--", *serve)
    assert statuses(run) == ["passed"] * 2
    assert Path("starts").read_text() == "\n" * 3


def test_the_everything_server():
    slow = call("trigger-long-running-operation", duration=0.2, steps=2)
    complete = {
        "type": "complete",
        "ref": {"type": "ref/prompt", "name": "completable-prompt"},
        "argument": {"name": "department", "value": "En"},
    }
    cases = [
        case("progress", slow, that("notified", method="notifications/progress", min=2)),
        case("cancel", slow, that("cancelled"), cancelAfterMs=20),
        case("complete", complete, that("jsonPath", path="$.completion.values[0]", matches="^En")),
        case("refuses", call("echo"), that("rejected")),
    ]
    write_suite("a.yaml", new_suite("s", cases))
    run = mcpeak("test", "a.yaml", "--", *real.everything(), prefix=real.offline())
    assert run.status == 0, run
