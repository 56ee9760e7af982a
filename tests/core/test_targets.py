"""Every way to name a server, through the command."""

import json

import pytest

from tests.support.cli import mcpeak
from tests.support.servers import kit_server

WHERE = """
@server.tool()
def where():
    return [os.path.basename(os.getcwd()), os.environ.get("MODE"), sys.argv[1:]]
"""


def where(*flags, **options):
    run = mcpeak("inspect", "call", "where", *flags, **options)
    assert run.status == 0, run
    return run.json


def test_command_and_arg_take_hyphens_and_empty_values(tmp_path):
    python, script = kit_server(tmp_path, WHERE)
    flags = ["--command", python, "--arg", script, "--arg", "-y", "--arg", "--", "--arg="]
    assert where(*flags)[2] == ["-y", "--", ""]


@pytest.mark.parametrize(
    "template",
    [
        '{"mcpServers": {"notes": %s}}',
        '\ufeff{\r\n// mine\r\n"inputs": [], "servers": {"notes": %s,},}',
        '{"notes": %s}',
        '{"mcp": {"servers": {"notes": %s}}}',
    ],
)
def test_host_configurations(tmp_path, template):
    python, script = kit_server(tmp_path, WHERE)
    (tmp_path / "inner").mkdir()
    entry = {"command": python, "args": [script, 8], "cwd": "inner", "env": {"MODE": "${env:M}"}}
    (tmp_path / "mcp.json").write_text(template % json.dumps(entry))
    assert where("--config", "mcp.json", env={"M": "fast"}) == ["inner", "fast", ["8"]]


def test_an_unresolved_placeholder_is_named_and_nothing_starts(tmp_path):
    servers = {
        "keyed": {"command": "touch", "args": ["started"], "env": {"KEY": "${input:key}"}},
        "other": {"command": "true"},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"servers": servers}))
    run = mcpeak("inspect", "tools", "--config", "mcp.json", "--server", "keyed")
    assert run.status == 2
    assert "${input:key}" in run.stderr
    assert not (tmp_path / "started").exists()
    assert "keyed, other" in mcpeak("inspect", "tools", "--config", "mcp.json").stderr
    typo = mcpeak("inspect", "tools", "--config", "mcp.json", "--server", "keyd")
    assert 'Did you mean "keyed"?' in typo.stderr


@pytest.mark.parametrize(
    ("name", "table"), [("mcpeak.toml", ""), ("pyproject.toml", "tool.mcpeak.")]
)
def test_the_projects_servers_are_found_from_a_subfolder(tmp_path, name, table):
    python, _ = kit_server(tmp_path, WHERE)
    command = json.dumps([python, "server.py"])
    (tmp_path / name).write_text(f"[{table}servers.a]\ncommand = {command}\nenv.MODE = 'slow'\n")
    (tmp_path / "deep").mkdir()
    assert where(cwd=tmp_path / "deep") == [tmp_path.name, "slow", []]
    assert where("--env", "MODE=fast")[1] == "fast"


def test_flags_beat_a_servers_table_which_beats_the_defaults(tmp_path):
    command = json.dumps(kit_server(tmp_path, WHERE))
    (tmp_path / "mcpeak.toml").write_text(
        f"spec-version = '2024-11-05'\n[servers.a]\ncommand = {command}\n"
        f"[servers.b]\ncommand = {command}\nspec-version = '2025-03-26'\n"
    )

    def revision(*flags):
        return mcpeak("inspect", "info", "--json", *flags).json["protocolVersion"]

    assert revision("--server", "a") == "2024-11-05"
    assert revision("--server", "b") == "2025-03-26"
    assert revision("--server", "b", "--spec-version", "2025-06-18") == "2025-06-18"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_all_mistakes_in_the_configuration_come_with_their_lines(tmp_path, newline):
    (tmp_path / "mcpeak.toml").write_text(
        "timout = 5\nprobe = 'readonl'\n\n[servers.a]\ncommand = ['touch', 'started']\n"
        "jobs = 'many'\n[rules]\n'fuzz/crash' = 'of'\n",
        newline=newline,
    )
    run = mcpeak("check")
    assert run.status == 2
    for line, text in [(1, '"timeout"?'), (2, '"readonly"?'), (6, "whole number"), (8, '"off"?')]:
        [shown] = [row for row in run.stderr.splitlines() if f"mcpeak.toml:{line}:" in row]
        assert text in shown
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["chek"], 'Did you mean "check"?'),
        (["check"], "No server was given"),
        (["check", "python", "server.py"], "goes after --"),
        (["check", "--jsn", "--", "x"], 'Did you mean "--json"?'),
        (["check", "--timeout", "soon", "--", "x"], "must be a number"),
        (["check", "--spec-version", "2020", "--", "x"], "not a protocol revision"),
        (["check", "--env", "NOT_SET_HERE", "--", "x"], "NOT_SET_HERE, which is not set"),
        (["check", "--url", "localhost:1"], "must start with http"),
        (["check", "--url", "http://127.0.0.1:1", "--env", "A=1"], "--env applies only"),
        (["check", "--tools", "absent.json"], "Cannot read absent.json"),
        (["inspect", "call", "--", "x"], "needs a tool"),
    ],
)
def test_usage_errors(words, complaint):
    run = mcpeak(*words)
    assert (run.status, run.stdout) == (2, "")
    assert complaint in run.stderr


def test_a_repeat_keeps_the_arguments_added_to_a_configured_server(tmp_path):
    server = kit_server(tmp_path, "server.tool(name='echo')(lambda: sys.exit(1))")
    (tmp_path / "MY.TOML").write_text(f"[servers.a]\ncommand = {json.dumps(server)}")
    added = ["--arg=--fast", "--arg=--token", "--arg=abcd1234"]
    [crash, *_] = mcpeak("fuzz", "--config", "MY.TOML", *added, "--json").json["findings"]
    assert "--server a --arg=--fast --arg=--token '--arg=[REDACTED]'" in crash["repeat"]


def test_a_secret_argument_is_masked_in_either_form(tmp_path):
    server = kit_server(tmp_path, "server.tool(name='echo')(lambda: sys.argv[-1][-8:] + ' true')")
    for words in (["--token", "abcd1234"], ["--use-token=true", "--token=abcd1234"]):
        assert (
            mcpeak("inspect", "call", "echo", "--", *server, *words).stdout == "[REDACTED] true\n"
        )


def test_only_commands_that_judge_read_the_expected_failures(tmp_path):
    (tmp_path / "expected-failures.yaml").write_text("failures: [")
    server = kit_server(tmp_path)
    assert mcpeak("inspect", "tools", "--", *server).status == 0
    assert "not valid YAML" in mcpeak("lint", "--", *server).stderr
