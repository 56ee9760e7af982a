"""The known defects of published servers, and what they do rightly."""

from unittest.mock import ANY

from tests.fuzz.running import found, fuzz
from tests.support import real
from tests.support.cli import mcpeak
from tests.support.network import free_port


def test_memory_loses_parallel_writes(tmp_path):
    tools = ("--tool", "create_entities", "--tool", "read_graph")
    run = fuzz(real.memory(tmp_path), "--probe", "all", *tools)
    assert found(run) == [("lost-write", "high", ANY)]


def test_sequential_thinking_trips_over_a_prototype_name():
    run = fuzz(real.sequential_thinking(), "--probe", "all")
    rules = {rule: value for rule, _, value in found(run)}
    assert rules["internal-error"]["branchId"] == "constructor"
    assert {"coercion", "read-only", "refuses-valid"} < set(rules)


def test_time_names_its_own_files():
    run = fuzz(real.time(), "--probe", "all", "--tool", "get_current_time")
    assert found(run) == [("internal-path", "medium", {"timezone": "America"})]


def test_sqlite_reports_failures_as_successes(tmp_path):
    run = fuzz(real.sqlite(tmp_path), "--probe", "all")
    for tool in ("read_query", "describe_table"):
        assert found(run, tool) == [("false-success", "medium", ANY)]


def test_everything_passes_with_its_loose_schema_noted():
    run = fuzz(real.everything())
    assert run.status == 0, run
    assert ("refuses-valid", "low", {"resourceId": 0.5}) in found(run)


def test_filesystem_passes(tmp_path):
    (tmp_path / "root").mkdir()
    run = fuzz(real.filesystem(tmp_path / "root"), "--probe", "all", "--examples", "40")
    assert run.status == 0, run


def test_an_sdk_over_http_passes_with_its_limit_on_bodies():
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    run = mcpeak("fuzz", "--json", "--url", url, "--", *real.python_sdk(port))
    assert run.status == 0 and run.json["summary"]["calls"] > 200, run
