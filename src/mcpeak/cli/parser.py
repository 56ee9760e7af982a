"""A command's parser, whose flags come from the declared options."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from msgspec.structs import replace

from mcpeak.errors import UsageError, did_you_mean
from mcpeak.options.base import Option, Options, options_of
from mcpeak.options.server import ServerOptions
from mcpeak.options.settings import CONNECTING, ISOLATING, JUDGING, Group, Settings

_SERVER = "the server (default: those in mcpeak.toml)"


class Arguments(argparse.Namespace):
    """`launch` is what followed `--`. A declared option that was not given is absent."""

    launch: list[str]
    groups: list[type[Options]]

    def set(self, group: type[Options], field: str, value: object) -> None:
        """Give a declared option a value that came in another form than its flag."""
        setattr(self, f"{group.__name__}.{field}", value)

    def over(self, base: Group) -> Group:
        """`base`, with the values that the command line gives for its group."""
        prefix = f"{type(base).__name__}."
        given = {
            key.removeprefix(prefix): tuple(value) if isinstance(value, list) else value
            for key, value in vars(self).items()
            if key.startswith(prefix)
        }
        return replace(base, **given)


class Parser(argparse.ArgumentParser):
    """Add plain arguments to `own`, and declared options with `add_options`."""

    def __init__(
        self, name: str, summary: str, usage: str, example: str, run: Callable[[Arguments], int]
    ) -> None:
        examples = "".join(f"\n  {line}" for line in example.strip().splitlines())
        super().__init__(
            prog=f"mcpeak {name}",
            usage=f"mcpeak {name} {usage}",
            description=f"{summary}.",
            epilog=f"example:{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            add_help=False,
        )
        self.run = run
        self.own = self.add_argument_group(name)
        self.own.add_argument("-h", "--help", action="help", help="show this help")
        self._groups: list[type[Options]] = []
        self._sections: dict[str, argparse._ArgumentGroup] = {}
        self._takes_target = False

    def add_options(
        self, group: type[Options], fields: Iterable[str] | None = None, title: str | None = None
    ) -> None:
        section, options = self._section(title), options_of(group)
        if group not in (Settings, ServerOptions, *self._groups):
            self._groups.append(group)
        for field in options if fields is None else fields:
            for names, details in _flags(options[field]):
                destination = f"{group.__name__}.{field}"
                section.add_argument(*names, dest=destination, default=argparse.SUPPRESS, **details)

    def _section(self, title: str | None) -> argparse._ArgumentGroup:
        if title and title not in self._sections:
            self._sections[title] = self.add_argument_group(title)
        return self._sections[title] if title else self.own

    def add_server(self, title: str) -> None:
        self._takes_target = True
        self.add_options(ServerOptions, title=title)

    def add_target(self) -> None:
        self.add_server(_SERVER)
        section = self._section(_SERVER)
        section.add_argument("--config", metavar="FILE", help="a host's list of servers")
        section.add_argument(
            "--server", action="append", default=[], metavar="NAME", help="one configured server"
        )
        self.add_options(Settings, CONNECTING, "connection")
        self.add_options(Settings, ISOLATING, "isolation")

    def add_reporting(self, fields: Iterable[str] = JUDGING) -> None:
        if self._takes_target:
            self.add_options(Settings, ["jobs"], "connection")
        self.add_options(Settings, fields, "report")
        section = self._section("report")
        section.add_argument("--json", action="store_true", help="print only the report, as JSON")
        section.add_argument("-v", "--verbose", action="store_true", help="show every detail")

    def read(self, argv: list[str]) -> Arguments:
        words, values, launch = _split(argv)
        arguments = Arguments(launch=launch, groups=self._groups)
        _, unknown = self.parse_known_intermixed_args(words, arguments)
        if (launch or values) and not self._takes_target:
            self.error("This command starts no server, so it takes nothing after -- or --arg")
        if values:
            arguments.set(ServerOptions, "arg", values)
        if unknown and unknown[0].startswith("-"):
            flag = unknown[0].partition("=")[0]
            hint = did_you_mean(flag, self._option_string_actions) or self._help_hint
            raise UsageError(f"{self.prog} has no option {flag}.", hint=hint)
        if unknown:
            hint = "A server's command goes after --." if self._takes_target else self._help_hint
            raise UsageError(f'{self.prog} does not expect "{unknown[0]}".', hint=hint)
        return arguments

    def vocabulary(self) -> dict[str, list[str]]:
        """Each flag, and the command's own name, with the fixed words that may follow it."""
        from mcpeak.wire.revisions import REVISIONS

        words: dict[str, list[str]] = {}
        for action in self._actions:
            listed = str(action.metavar).split("|")
            values = list(action.choices or (listed if len(listed) > 1 else ()))
            values = [*REVISIONS, "all"] if action.metavar == "REVISION" else values
            for word in action.option_strings or [self.prog.partition(" ")[2]]:
                words.setdefault(word, values)
        return words

    @property
    def _help_hint(self) -> str:
        return f"{self.prog} --help shows how to call it."

    def error(self, message: str) -> NoReturn:
        text = message.removeprefix("argument ").rstrip(".")
        raise UsageError(f"{text[0].upper()}{text[1:]}.", hint=self._help_hint)


def _split(argv: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Our words, the values of --arg, and what follows --. argparse would eat -y or -- there."""
    words: list[str] = []
    values: list[str] = []
    rest = iter(argv)
    for word in rest:
        if word == "--":
            break
        if word.startswith("--arg="):
            values.append(word.removeprefix("--arg="))
        elif word == "--arg" and (value := next(rest, None)) is not None:
            values.append(value)
        else:
            words.append(word)
    return words, values, list(rest)


def _flags(option: Option) -> list[tuple[list[str], dict[str, Any]]]:
    names = [*filter(None, [option.flag.short]), f"--{option.key}"]
    text = option.flag.help.replace("%", "%%")
    if option.kind is bool:
        on = names, {"action": "store_true", "help": text}
        off = [f"--no-{option.key}"], {"action": "store_false", "help": f"do not {text}"}
        return {None: [on, off], False: [on], True: [off]}[option.default]

    def convert(word: str) -> object:
        try:
            value = option.kind(word)
        except ValueError:
            value = word
        if complaint := option.complaint(value):
            raise argparse.ArgumentTypeError(complaint)
        return value

    if option.default not in (None, ()):
        text += f" (default {option.default})"
    metavar = option.flag.metavar or "|".join(map(str, option.choices)) or "VALUE"
    action = "append" if option.repeats else "store"
    return [(names, {"action": action, "type": convert, "metavar": metavar, "help": text})]
