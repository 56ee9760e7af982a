"""What holds for every command."""

import json
import os
import re
import shlex
import subprocess
from collections import defaultdict

import pytest

from mcpeak.api.rules import all_rules
from mcpeak.cli.main import COMMANDS, parser_for
from mcpeak.formats.suite.writing import new_suite
from tests.suite.cases import call, case
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server

WITH_A_SERVER = [
    *("check", "conform", "fuzz", "lint", "audit", "eval cases.json", "proxy", "smoke"),
    *("test s.suite.json", "perf s.suite.json", "inspect tools", "diff --save a.json"),
    *("generate --out a.json", "optimize --out a.json"),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_examples_that_parse(command):
    run = mcpeak(command, "--help")
    assert run.status == 0
    examples = re.findall(
        rf"(?m)^  mcpeak {command}\b([^>\n]*)", run.stdout.partition("example:")[2]
    )
    assert examples
    for example in examples:
        parser_for(command).read(shlex.split(example))


def test_the_examples_that_need_no_address_or_model_run(tmp_path):
    need("bwrap")
    body = """
        @server.tool({"query": "string", "limit": "integer"})
        def search(query, limit):
            "Find the notes that contain a piece of text."
            return "Buy milk."
    """
    python, script = kit_server(tmp_path, body)
    (tmp_path / ".cursor").mkdir()
    host = {"mcpServers": {"notes": {"command": python, "args": [script]}}}
    (tmp_path / ".cursor/mcp.json").write_text(json.dumps(host))
    tools = mcpeak("inspect", "tools", "--json", "--", python, script).stdout
    for name in ("tools", "v1", "v2"):
        (tmp_path / f"{name}.json").write_text(tools)
    for command in "generate test perf lint audit diff optimize inspect explain".split():
        for line in parser_for(command).epilog.splitlines()[1:]:
            if not re.search(r"--url|--eval|\btui\b|'{", line):
                words, *launch = line.split(" -- ")
                run = mcpeak(*words.split()[1:], *["--", python, script] * len(launch))
                assert run.status == 0, (line, run)


def test_the_overview_names_every_command():
    listed = re.findall(r"(?m)^  (\w+)  ", mcpeak("--help").stdout)
    assert listed == list(COMMANDS)


# Each prints what its shell offers for the last of the words that it is given.
COMPLETERS = {
    "bash": 'COMP_WORDS=(mcpeak "$@"); COMP_CWORD=$#; _mcpeak; echo "${COMPREPLY[@]}"',
    # The editor's own commands exist only at a prompt, where compadd filters by the prefix.
    "zsh": 'words=(mcpeak "$@"); CURRENT=$#words; typed=$words[-1]; compset() { : }; '
    "_default() { : }; compadd() { print -r -- ${(M)matches:#$typed*} }; "
    "_bash_complete -F _mcpeak; true",
    "fish": 'complete -C "mcpeak $argv" | string match -- "$argv[-1]*"; true',
}


@pytest.mark.parametrize("shell", COMPLETERS)
def test_completion(tmp_path, shell):
    script = tmp_path / "script"
    script.write_text(f"{mcpeak('completion', shell).stdout}\n{COMPLETERS[shell]}\n")
    for words, offered in [
        ("ch", "check"),
        ("check --ti", "--tier --timeout"),
        ("check --probe r", "readonly"),
        ("lint --spec-version 2026", "2026-07-28"),
        ("lint --tool check --ti", "--timeout"),
        ("inspect pro", "prompt prompts"),
        ("check -- --ti", ""),
    ]:
        done = subprocess.run(
            [need(shell), script, *words.split()],
            capture_output=True,
            text=True,
            env=os.environ | {"HOME": str(tmp_path)},
        )
        assert (set(done.stdout.split()), done.stderr) == (set(offered.split()), ""), words


def test_a_flag_takes_the_same_kind_of_value_in_every_command():
    kinds = defaultdict(set)
    for command in COMMANDS:
        for action in parser_for(command)._actions:
            for flag in action.option_strings:
                kinds[flag].add(action.metavar)
    # smoke watches for a time, and test until it is stopped.
    assert [flag for flag, found in kinds.items() if len(found) > 1] == ["--watch"]


@pytest.mark.parametrize("command", WITH_A_SERVER)
def test_a_mistake_in_naming_the_server_reads_the_same_in_every_command(tmp_path, command):
    suite = new_suite("s", [case("echo", call("echo"))])
    (tmp_path / "s.suite.json").write_text(json.dumps(suite))
    (tmp_path / "cases.json").write_text('[{"query": "Say it", "tool": "echo"}]')
    for mistake, message in [
        ("", "No server was given."),
        ("--server notes", 'No configuration here has a server "notes".'),
        ("-- ./absent", "Cannot start ./absent: No such file or directory."),
        ("--timeout inf -- server", "--timeout: must be at most 86,400."),
        ("--sandbox --env UNSET -- server", "--env UNSET needs the variable UNSET"),
    ]:
        run = mcpeak(*command.split(), *mistake.split(), env={"UNSET": None})
        if command == "smoke" and "absent" in mistake:
            assert run.status == 1 and message in run.stdout, run
        else:
            assert run.status == 2 and f"error: {message}" in run.stderr, run


@pytest.mark.parametrize(
    "command",
    ["generate --out", "optimize --out", "proxy --record", "proxy --log", "lint --tools t --html"],
)
def test_an_output_that_cannot_be_written_reads_the_same(tmp_path, command):
    (tmp_path / "t").write_text("[]")
    server = [] if "--tools" in command else ["--", *kit_server(tmp_path)]
    run = mcpeak(*command.split(), "t/out.json", *server)
    assert run.status == 2
    assert run.stderr.startswith("error: Cannot write t/out.json: Not a directory.")


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("test {} -- server", {"schemaVersion": 2}),
        ("mock {}", {"mockVersion": 2}),
        ("merge {}", {"schemaVersion": 2}),
        ("diff {} -- server", {"snapshotVersion": 2, "tools": []}),
        ("proxy {} -- server", {"overlayVersion": 2}),
        ("lint --expected-failures {} -- server", {"version": 2}),
        ("fuzz --fixtures {} -- server", {"schemaVersion": 2}),
    ],
)
def test_a_file_from_a_later_mcpeak_reads_the_same(tmp_path, command, content):
    (tmp_path / "a.json").write_text(json.dumps(content))
    run = mcpeak(*command.format("a.json").split())
    assert run.status == 2
    assert re.search(r"a.json:1:2: \w+: This mcpeak reads version 1. Upgrade mcpeak.", run.stderr)


def test_explain():
    ping = mcpeak("explain", "conform/ping").stdout
    assert "MUST" in ping and "https://modelcontextprotocol.io/specification/" in ping
    assert mcpeak("explain", "ping").stdout == ping
    assert "fuzz/crash" in mcpeak("explain", "fuzz").stdout
    assert 'Did you mean "fuzz/crash"?' in mcpeak("explain", "fuzz/crsh").stderr


def test_every_rule_says_what_it_demands_and_how_to_meet_it():
    assert [rule.id for rule in all_rules().values() if not (rule.text and rule.fix)] == []
