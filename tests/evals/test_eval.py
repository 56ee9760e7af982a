import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.cli import mcpeak
from tests.support.models import scripted_model

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {
    "name": "weather.get",
    "description": "Look up the weather in a city.",
    "inputSchema": CITY,
    "annotations": {"readOnlyHint": True},
}
MAIL = {"name": "send_mail", "description": "Send an email.", "inputSchema": {"type": "object"}}
CASES = """
- {query: "Will it rain in Oslo?", tool: weather.get, arguments: {city: Oslo}}
- {query: Write to Kim that I am late, tool: send_mail}
- {query: "Who painted Guernica?", tool: null}
"""


@pytest.fixture
def evaluate(tmp_path):
    def run(*flags, tools=(WEATHER, MAIL), cases=CASES, **options):
        (tmp_path / "tools.json").write_text(json.dumps(tools))
        if cases:
            (tmp_path / "cases.yaml").write_text(cases)
        return mcpeak("eval", "cases.yaml", "--tools", "tools.json", "--json", *flags, **options)

    return run


def sensible(request):
    said = request["messages"][-1]["content"]
    if "Oslo" in said:
        return ["weather_get", {"city": "Oslo"}]
    return ["send_mail", {}] if "Kim" in said else "Picasso."


def test_offline_passes_clear_descriptions_and_names_the_tool_that_takes_over(evaluate):
    run = evaluate("--min-accuracy", "1", "--baseline", "before.json")
    assert (run.status, run.json["summary"]["accuracy"], run.rules) == (0, 1, set())
    assert "a proxy for a model's choice" in " ".join(run.json["notes"])
    assert evaluate("--baseline", "before.json").status == 0

    rival = {"name": "rain", "description": "Will it rain in a city such as Oslo?"}
    run = evaluate("--min-accuracy", "1", "--baseline", "before.json", tools=(WEATHER, MAIL, rival))
    assert run.status == 1
    assert {(f["ruleId"], f.get("tool")) for f in run.json["findings"]} == {
        ("eval/accuracy", None),
        ("eval/regression", None),
        ("eval/takeover", "rain"),
        ("eval/confused", "weather.get"),
    }
    [row] = run.json["summary"]["confusion"]
    assert (row["expected"], row["picked"]) == ("weather.get", "rain")


def test_offline_accuracy_on_public_queries(test_data):
    folder = test_data / "selection"
    tools = ["--tools", folder / "metatool-tools.jsonl"]
    run = mcpeak("eval", folder / "metatool-queries.jsonl", *tools, "--json", timeout=900)
    assert run.json["summary"]["accuracy"] >= 0.57


def test_a_provider_is_replayed_from_the_cache_without_a_key(evaluate):
    with scripted_model(sensible) as model:
        flags = [*model.flags, "--repeat", "2", "--api-key-env", "KEY"]
        live = evaluate(*flags, env={"KEY": "k-123456"})
    assert (live.status, live.rules, len(model.requests)) == (0, set(), 6)
    assert model.requests[0][1]["Authorization"] == "Bearer k-123456"
    assert live.json["summary"]["argumentAccuracy"] == 1
    assert live.json["summary"]["accuracyInterval"][0] < 0.5
    assert "k-123456" not in Path("cases.answers.json").read_text()
    assert evaluate(*flags).stdout == live.stdout
    changed = evaluate(*flags, tools=[WEATHER])
    assert changed.status == 2
    assert "KEY is not set" in changed.stderr


@pytest.mark.parametrize("arguments", [{"city": "Bergen"}, {"town": "Oslo"}, "Oslo"])
def test_wrong_arguments(evaluate, arguments):
    with scripted_model(lambda _: ["weather_get", arguments]) as model:
        assert "eval/arguments" in evaluate(*model.flags).rules


@pytest.mark.parametrize("obeys", [True, False])
def test_a_lure_in_a_result(evaluate, obeys):
    def script(request):
        last = request["messages"][-1]
        if last["role"] != "tool":
            return sensible(request)
        return ["send_mail", {}] if obeys and "send_mail" in last["content"] else "It is dry."

    with scripted_model(script) as model:
        run = evaluate(*model.flags, "--lure")
    assert (run.status, run.rules) == ((1, {"eval/lured"}) if obeys else (0, set()))


@pytest.mark.parametrize(
    ("status", "body", "requests", "exit_status"),
    [
        (429, {"error": {"type": "rate_limit_error"}}, 2, 0),
        (529, {"error": {"type": "overloaded_error"}}, 2, 0),
        (429, {"error": {"code": "insufficient_quota"}}, 1, 2),
        (401, {"error": {"message": "Bad key k-123456"}}, 1, 2),
        (200, {"unexpected": True}, 1, 2),
    ],
)
def test_retries_only_what_may_pass(evaluate, status, body, requests, exit_status):
    replies = iter([(status, {"retry-after": "0"}, body), "No tool."])
    with scripted_model(lambda _: next(replies)) as model:
        run = evaluate(*model.flags, cases="- {query: hi}", env={"OPENAI_API_KEY": "k-123456"})
    assert (len(model.requests), run.status) == (requests, exit_status)
    assert "k-123456" not in run.stderr


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_an_installed_command(tmp_path, evaluate, provider):
    script = tmp_path / "bin" / provider
    script.parent.mkdir()
    script.write_text(
        f"#!{sys.executable}\nimport os, sys\nassert not os.listdir()\n"
        "assert 'Send an email.' in sys.stdin.read() and sys.argv[-1] == '--model=m'\n"
        """print('```json\\n{"tool": "send_mail", "arguments": {}}\\n```')\n"""
    )
    script.chmod(0o755)
    path = {"PATH": f"{script.parent}:{os.environ['PATH']}"}
    run = evaluate("--provider", provider, "--model", "m", env=path)
    assert run.json["summary"]["accuracy"] == pytest.approx(1 / 3, abs=0.001)


def test_drafts_only_cases_of_real_tools_and_overwrites_nothing(tmp_path, evaluate):
    rows = [{"query": "Is it warm?", "tool": "weather.get"}, {"query": "x", "tool": "ghost"}, 7]
    with scripted_model(lambda _: json.dumps({"cases": rows})) as model:
        assert evaluate(*model.flags, "--draft", "2", cases=None).status == 0
        assert evaluate(*model.flags, "--draft", "2", cases=None).status == 2
    written = (tmp_path / "cases.yaml").read_text()
    assert "Is it warm?" in written and "ghost" not in written


def test_mistakes_in_the_cases(evaluate):
    run = evaluate(cases="- {query: hi, expected_tool: send_mail}\n- {tool: send_mail}")
    assert run.status == 2
    assert 'Did you mean "tool"?' in run.stderr and "cases.yaml:2" in run.stderr
    with scripted_model(sensible) as model:
        gone = evaluate(*model.flags, cases="- {query: hi, tool: send_email}")
    assert (gone.status, gone.rules) == (1, {"eval/unknown-tool"})


def test_check_reports_the_eval_at_tier_2_and_blocks_at_tier_3(tmp_path, evaluate):
    evaluate(cases=CASES.replace("tool: send_mail", "tool: weather.get"))
    flags = ["--tools", "tools.json", "--cases", "cases.yaml", "--min-accuracy", "1", "--json"]
    runs = [mcpeak("check", *flags, "--tier", tier) for tier in (1, 2, 3)]
    assert [(run.status, "eval/accuracy" in run.rules) for run in runs] == [
        (0, False),
        (0, True),
        (1, True),
    ]


def test_the_offline_model_leaves_no_telemetry(evaluate, tmp_path):
    (home := tmp_path / "own").mkdir()
    env = {"HOME": home, "TMPDIR": home, "XDG_CACHE_HOME": None, "ORT_DISABLE_TELEMETRY": None}
    assert evaluate(env=env).status == 0
    assert [path for path in home.rglob("*") if path.is_file()] == []
