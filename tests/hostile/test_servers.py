"""A hostile server ends in a clear error or a finding, under a cap on memory."""

import asyncio
import json
import re
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mcpeak import limits
from mcpeak.errors import Flooded
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target
from tests.hostile.harness import (
    CALL,
    REPORT_FLAGS,
    REPORTS,
    REQUESTS,
    SECRET_PART,
    capped,
    processes_in,
    server,
    side_by_side,
    suite,
)
from tests.suite.cases import that
from tests.support.cli import MCPEAK, mcpeak
from tests.support.processes import wait_until

transports = pytest.mark.parametrize("http", [False, True], ids=["stdio", "http"])
STEERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@transports
@pytest.mark.parametrize(
    ("vice", "complaint"),
    [
        ("one_line", "larger than the limit of 64 MiB"),
        ("large_notifications", "over 128 MiB without a reply"),
        ("large_before_greeting", "over 128 MiB without a reply"),
        ("many_values", "more than 3,000,000 values"),
    ],
)
def test_output_past_a_limit_is_one_error(vice, complaint, http):
    run = capped(*CALL, "--timeout", "60", *server(vice, http=http))
    assert run.status == 2
    assert complaint in run.stderr


@pytest.mark.parametrize(
    ("vice", "http", "complaint"),
    [
        ("blank_lines", False, "over 100,000 lines"),
        ("comments", True, "over 100,000 lines"),
        ("notifications", False, "over 100,000 lines"),
        ("deep_message", False, "nested more than 200 levels"),
        ("requests", False, "over 128 MiB without a reply"),
        ("bomb", True, "larger than the limit of 64 MiB"),
        ("huge_pages", False, "more than 100,000 tools"),
    ],
)
def test_other_floods_are_one_error_too(vice, http, complaint):
    run = capped(*CALL, "--timeout", "60", *server(vice, http=http))
    assert run.status == 2
    assert complaint in run.stderr


def test_a_flood_between_calls_ends_the_connection_and_in_the_end_the_server():
    async def scenario():
        async with Server(Target(command=tuple(server("flood_after_reply")[1:]))) as flooder:
            for _ in range(limits.FLOODS):
                client = await flooder.connect()
                lost = asyncio.get_running_loop().create_future()
                client.connection.on_lost.append(lost.set_result)
                assert (await client.call_tool("echo", {"text": "a"})).text == "a"
                assert isinstance(await lost, Flooded)
            with pytest.raises(Flooded):
                await flooder.connect()

    asyncio.run(scenario())


def test_time_in_which_we_are_busy_is_not_the_servers():
    async def scenario():
        async with Server(Target(command=tuple(server("large_replies")[1:]))) as slow_to_read:
            client = await slow_to_read.connect()
            call = client.start("tools/call", {"name": "echo"}, timeout=2)
            time.sleep(2.1)
            assert (await call.reply).text.endswith("word")

    asyncio.run(scenario())


def test_check_reports_a_tool_that_floods():
    run = capped("check", "--no-sandbox", "--json", *server("large_notifications"))
    assert run.status == 1
    assert "without a reply" in json.dumps(run.json["findings"])


@pytest.mark.parametrize("command", ["conform", "fuzz", "audit"])
def test_each_layer_reports_a_flood_by_itself(command):
    target = server("one_line", http=command == "conform")
    run = capped(command, "--tool", "echo", "--json", *target, megabytes=250)
    assert run.status == 1
    assert "larger than the limit of 64 MiB" in json.dumps(run.json["findings"])


def test_output_that_goes_on_slowly_is_a_timeout(tmp_path):
    over_stdio = ["drip", "slow_notifications", "slow_progress", "slow_banner", "slow_stderr"]
    over_http = ["drip", "slow_progress", "slow_comments"]
    targets = [*map(server, over_stdio), *(server(vice, http=True) for vice in over_http)]
    for run in side_by_side(*([*CALL, "--timeout", "3", *target] for target in targets)):
        assert run.status == 2
        assert "No reply to tools/call within 3 s" in run.stderr
    assert not processes_in(tmp_path)


def test_conform_stops_waiting_for_a_server_that_always_hangs():
    words = ["conform", "--json", "--timeout", "1.5", "--spec-version"]
    probes, tools = side_by_side(
        [*words, "2026-07-28", *server("drip", "--rest")],
        [*words, "2025-11-25", *server("drip", "--copies", "50", http=True)],
    )
    assert probes.status == 1
    assert "4 earlier probes hung the server" in {c.get("reason") for c in probes.json["checks"]}
    assert tools.json["summary"]["calls"] == 5
    assert sum("first 5 tools gave no reply" in s["reason"] for s in tools.json["skipped"]) == 47


def test_an_audit_that_no_tool_answers_is_incomplete():
    words = ["audit", "--json", "--timeout", "1.5"]
    silent, twin = side_by_side(
        [*words, *server("deaf", "--copies", "8")], [*words, *server("none", "--copies", "8")]
    )
    assert (silent.status, silent.json["status"], twin.status) == (2, "incomplete", 0)
    assert silent.json["summary"]["calls"] == 5
    assert any("first 5 tools gave no reply" in each["reason"] for each in silent.json["skipped"])


def test_streams_that_never_end_do_not_use_up_our_sockets():
    few_files = ["sh", "-c", 'ulimit -n 200 && "$@"', "sh"]
    run = mcpeak("test", suite(300), *server("open_streams", http=True), prefix=few_files)
    assert "300 passed" in run.stdout


def test_a_stream_that_floods_after_its_reply_is_closed():
    target = server("flood_after_reply", http=True)
    assert "100 passed" in capped("test", suite(100), *target, megabytes=100).stdout
    target = server("flood_after_reply", "--rest", http=True)
    run = mcpeak("conform", "--json", "--rule", "stream-ends", *target)
    assert [each["ruleId"] for each in run.json["findings"]] == ["conform/stream-ends"]


def test_large_replies_do_not_pile_up():
    target = server("large_replies", "--copies", "50")
    run = capped("conform", "--json", "--spec-version", "2026-07-28", *target, megabytes=150)
    assert any("too large to keep" in each["reason"] for each in run.json["skipped"])
    words = ("check", "--no-sandbox", "--tier", "1", "--tool", "echo")
    assert capped(*words, *server("large_replies"), megabytes=200).status == 1


def test_a_thousand_tools_fit_in_memory():
    words = ("check", "--no-sandbox", "--tier", "1", "--json")
    run = capped(*words, *server("refusals", "--copies", "1000"), megabytes=150)
    assert run.json["summary"]["calls"] > 10_000


def test_slow_pages_count_as_endless():
    run = mcpeak("inspect", "tools", "--timeout", "1.5", *server("slow_pages"))
    assert "never end" in run.stderr


def test_the_start_of_an_endless_list_does_not_pass_for_the_whole():
    run = mcpeak("lint", "--json", "--spec-version", "2025-11-25", *server("fast_pages"))
    failing = {each["ruleId"] for each in run.json["findings"] if each["severity"] != "low"}
    assert (run.status, failing) == (1, {"compat/endless-pages"})


@pytest.mark.parametrize("vice", ["deep_text", "many_values_in_text", "huge_numbers"])
def test_json_inside_text_keeps_to_the_limits(vice):
    wants_a_list = that("matchesJsonSchema", schema={"type": "array"})
    assert capped("test", suite(1, wants_a_list), *server(vice)).status == 1


@pytest.mark.parametrize("vice", ["deep_schema", "deep_text", "huge_numbers"])
def test_check_comes_to_a_verdict(vice):
    assert capped("check", "--no-sandbox", *server(vice)).status == 1


@pytest.mark.parametrize("seed", range(12))
def test_wrong_types_anywhere_are_no_fault_of_ours(seed):
    command = [("check", "--no-sandbox"), ("generate", "--out", "s.yaml", "--yes"), CALL][seed % 3]
    target = server("mutations", str(seed), http=seed % 4 == 0)
    run = mcpeak(*command, "--timeout", "2", "--startup-timeout", "20", *target)
    assert run.status in (0, 1, 2)
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("vice", ["steering", "steering_revision"])
@pytest.mark.parametrize("shown", ["--json", "--verbose"])
def test_names_and_keys_stay_text_and_keep_no_secret(vice, shown):
    run = mcpeak("check", "--no-sandbox", shown, *REPORT_FLAGS, *server(vice))
    for text in [run.stdout + run.stderr, *(Path(name).read_text() for name in REPORTS.values())]:
        assert "REDACTED" in text
        assert SECRET_PART not in text
        assert not STEERS.search(text)
    assert "<script>" not in Path("r.html").read_text()
    ElementTree.parse("r.xml")


def test_a_daemon_ends_although_its_parent_crashed(tmp_path):
    assert "exited with status 1" in mcpeak(*CALL, *server("daemon")).stderr
    assert Path("daemon.pid").read_text()
    wait_until(lambda: not processes_in(tmp_path), "the daemon's end", timeout=20)


def test_a_suites_diagnostics_share_the_reports_cap():
    wrong = [that("jsonPath", "text", path="$", equals=f"{n}") for n in range(8)]
    run = mcpeak("test", suite(1000, *wrong, text="é" * 150), "--json", *server("none"))
    found = [each["diagnostic"] for case in run.json["cases"] for each in case["assertions"]]
    bodies = [json.dumps(each.get("violations", ""), ensure_ascii=False) for each in found]
    assert len(found) == 8000
    assert all(each["message"] for each in found)
    assert limits.MIB // 2 < len("".join(bodies).encode()) <= 1.1 * limits.REPORT_BODY_BYTES
    assert "[cut: " in found[-1]["notes"][0]


def test_the_proxy_leaves_a_client_that_does_not_read(tmp_path):
    command = [MCPEAK, "proxy", *server("large_notifications")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as proxy:
        proxy.stdin.write(REQUESTS.encode())
        proxy.stdin.flush()
        assert proxy.wait(60) == 1
    assert not processes_in(tmp_path)
