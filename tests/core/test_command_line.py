"""What holds for every command."""

import re
import shlex
import subprocess

import pytest

from mcpeak.api.rules import all_rules
from mcpeak.cli.main import COMMANDS, parser_for
from tests.support.cli import mcpeak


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


def test_the_overview_names_every_command():
    listed = re.findall(r"(?m)^  (\w+)  ", mcpeak("--help").stdout)
    assert listed == list(COMMANDS)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["ch"], ["check"]),
        (["check", "--ti"], ["--tier", "--timeout"]),
        (["check", "--probe", "r"], ["readonly"]),
        (["inspect", "pro"], ["prompt", "prompts"]),
        (["check", "--", "--ti"], []),
    ],
)
def test_bash_completion(words, offered):
    script = (
        f"{mcpeak('completion', 'bash').stdout}\nCOMP_WORDS=(mcpeak {shlex.join(words)})\n"
        f'COMP_CWORD={len(words)}\n_mcpeak\necho "${{COMPREPLY[@]}}"'
    )
    done = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert sorted(done.stdout.split()) == offered


def test_explain():
    ping = mcpeak("explain", "conform/ping").stdout
    assert "MUST" in ping and "https://modelcontextprotocol.io/specification/" in ping
    assert mcpeak("explain", "ping").stdout == ping
    assert "fuzz/crash" in mcpeak("explain", "fuzz").stdout
    assert 'Did you mean "fuzz/crash"?' in mcpeak("explain", "fuzz/crsh").stderr


def test_every_rule_says_what_it_demands_and_how_to_meet_it():
    assert [rule.id for rule in all_rules().values() if not (rule.text and rule.fix)] == []
