"""A command's form, from its parser, and the arguments that a filled-in form stands for."""

from __future__ import annotations

import re
from argparse import SUPPRESS, Action
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from mcpeak.api.exploring.forms import Texts
from mcpeak.cli.main import COMMANDS, parser_for
from mcpeak.cli.parser import Arguments
from mcpeak.dashboard.project import Project
from mcpeak.errors import UsageError
from mcpeak.options.settings import DEFAULT_FILES
from mcpeak.wire.commands import split_command
from mcpeak.wire.revisions import REVISIONS

RUNNABLE = (
    *("check", "test", "generate", "conform", "fuzz", "lint", "audit", "diff"),
    *("perf", "smoke", "eval", "optimize"),
)
CONNECT = "dashboard"

_SERVER = "ServerOptions."
_COMMAND = f"{_SERVER}command"
# These are about a terminal or another server, or never end.
_HIDDEN = (
    *("help", "json", "verbose", "new", f"{_SERVER}arg"),
    *("TestOptions.watch", "FleetOptions.shard", "GenerateOptions.yes"),
)
_PATHS = r"PATH|FILE|DIR|MODEL"


class Setting(Struct, kw_only=True):
    """Has the shape of a schema's `Field`, so that the page builds both alike."""

    name: str
    kind: str
    type: str
    required: bool
    description: str
    choices: list[tuple[str, str]]
    section: str


class Command(Struct):
    name: str
    summary: str


def runnable() -> list[Command]:
    return [Command(name, COMMANDS[name]) for name in RUNNABLE]


@cache
def _actions(command: str) -> list[tuple[str, Action]]:
    """With the title of each one's section, which is empty for the command's own."""
    parser = parser_for(command)
    return [
        ("" if group is parser.own else group.title or "", action)
        for group in parser._action_groups
        for action in group._group_actions
    ]


def _names_server(destination: str) -> bool:
    return destination.startswith(_SERVER) or destination in ("launch", "config", "server")


def _offered(command: str) -> Iterator[tuple[str, Action]]:
    if command not in (*RUNNABLE, CONNECT):
        raise UsageError(f'The dashboard does not run "{command}".')
    for section, action in _actions(command):
        is_shown = bool(section) if command == CONNECT else not _names_server(action.dest)
        if is_shown and action.help != SUPPRESS and action.dest not in _HIDDEN:
            yield section, action


def _takes_several(action: Action) -> bool:
    return action.nargs in ("*", "+") or type(action).__name__ == "_AppendAction"


def form_of(command: str) -> list[Setting]:
    return [_setting(section, action) for section, action in _offered(command)]


def _setting(section: str, action: Action) -> Setting:
    metavar = str(action.metavar or "")
    choices = metavar.split("|") if re.fullmatch(r"[a-z\d-]+(\|[a-z\d-]+)+", metavar) else []
    kind = "lines" if _takes_several(action) else "choice" if choices else "text"
    about = (action.help or "").replace("%%", "%")
    if metavar == "REVISION":
        kind, choices = "choice", [*reversed(REVISIONS), "all"]
    if action.dest == _COMMAND:
        kind, metavar, about = "text", "", "the program to start and its arguments; no shell"
    return Setting(
        name=action.option_strings[-1] if action.option_strings else metavar.lower(),
        kind="flag" if action.nargs == 0 else kind,
        type=metavar * (kind != "choice"),
        required=action.required and action.nargs != "*",
        description=about,
        choices=[(choice, choice) for choice in choices],
        section=section.partition(" (")[0],
    )


def words_of(command: str, texts: Texts) -> list[str]:
    """The command line for a form. `texts` goes by a setting's position."""
    words: list[str] = []
    launch: list[str] = []
    for index, (_, action) in enumerate(_offered(command)):
        if not (text := texts.get(str(index), "").strip()):
            continue
        values = filter(
            None, map(str.strip, text.splitlines() if _takes_several(action) else [text])
        )
        if action.dest == _COMMAND:
            launch = ["--", *split_command(text, "The command")]
        elif action.nargs == 0:
            words.append(action.option_strings[-1])
        elif action.option_strings:
            words += [f"{action.option_strings[-1]}={value}" for value in values]
        else:
            words += [f"./{value}" if value.startswith("-") else value for value in values]
    return words + launch


def read(command: str, words: list[str], project: Project) -> Arguments:
    """Refuses a path that leaves the project."""
    arguments = parser_for(command).read(words)
    for _, action in _actions(command):
        if command != CONNECT and _names_server(action.dest):
            continue
        # What follows inspect is a name and its arguments, and after the others always files.
        is_file = not action.option_strings and command != "inspect"
        value = getattr(arguments, action.dest, None)
        if value and (is_file or re.search(_PATHS, str(action.metavar))):
            for path in value if isinstance(value, list) else [value]:
                project.confine(str(path))
    for path in DEFAULT_FILES.values():
        project.confine(path)
    return arguments


def aimed_at(arguments: Arguments, server: Arguments) -> Arguments:
    """`arguments` for the server that `server` names, and with its settings as the defaults."""
    own = {key: value for key, value in vars(arguments).items() if not _names_server(key)}
    return Arguments(**vars(server) | own)
