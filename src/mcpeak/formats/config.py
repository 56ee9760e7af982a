"""mcpeak.toml, or `[tool.mcpeak]` in pyproject.toml: named servers and default options."""

from __future__ import annotations

import re
import tomllib
from os.path import expanduser, normpath
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.errors import UsageError, did_you_mean
from mcpeak.formats.documents import (
    BadSyntax,
    Document,
    Problem,
    cause_at,
    unknown_keys,
    version_problems,
)
from mcpeak.formats.files import read_text
from mcpeak.formats.targets import build_target, require_named
from mcpeak.options.base import Option, Options, options_of, sections
from mcpeak.options.server import ServerOptions
from mcpeak.options.settings import DEFAULT_FILES, Settings, Severity
from mcpeak.values import Json, JsonObject, JsonPath, as_object
from mcpeak.wire.target import Target

_GRADES = ("off", *get_args(Severity))


class Config(Struct):
    """A server's table may repeat any default, for that server alone."""

    path: str
    settings: Settings
    servers: dict[str, tuple[ServerOptions, Settings]]

    def target(self, name: str) -> Target:
        require_named(name, self.servers, self.path)
        try:
            target = build_target(self.servers[name][0], name)
        except UsageError as error:
            # One server's unset variable must not stop the others of a fleet.
            target = Target(name=name, unusable=error.message.rstrip("."))
        return replace(target, flags=("--server", name))


def load_config(path: str) -> Config | None:
    """None for a pyproject.toml without our table."""
    return parse_config(path, read_text(path))


def parse_config(path: str, text: str) -> Config | None:
    prefix: JsonPath = ("tool", "mcpeak") if Path(path).name == "pyproject.toml" else ()
    if prefix and "mcpeak" not in text:
        return None
    text = re.sub("\r\n?", "\n", text)
    try:
        root = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        where, cause = path, ""
        if place := re.search(r"at line (\d+), column (\d+)", str(error)):
            where = f"{path}:{place[1]}"
            cause = cause_at(text.split("\n")[int(place[1]) - 1], int(place[2]) - 1)
        raise BadSyntax(f"{where}: not valid TOML: {cause or error}.") from error
    table = as_object(root.get("tool")).get("mcpeak") if prefix else root
    if table is None:
        return None
    reader = _Reader(Path(path).parent)
    config = Config(path, *reader.read(table, prefix))
    if reader.problems:
        raise Document(path, text, root, lambda at: _offset(text, at)).invalid(reader.problems)
    return config


def _stored(group: type[Options]) -> dict[str, Option]:
    keys = {option.key: option for option in options_of(group).values() if option.flag.stored}
    if group is ServerOptions:
        keys["args"] = keys.pop("arg")
    return keys


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.problems: list[Problem] = []
        self._folder = folder
        self._sections = sections()

    def read(
        self, table: Json, at: JsonPath
    ) -> tuple[Settings, dict[str, tuple[ServerOptions, Settings]]]:
        table = self._table(table, at)
        self.problems += version_problems(table.get("version", 1), (*at, "version"))
        beside = {
            field: normpath(self._folder / name)
            for field, name in DEFAULT_FILES.items()
            if self._folder != Path() and (self._folder / name).is_file()
        }
        settings = self._settings(replace(Settings(), **beside), table, at, ["servers", "version"])
        servers = {}
        for name, entry in self._table(table.get("servers", {}), (*at, "servers")).items():
            where = (*at, "servers", name)
            entry = self._table(entry, where)
            server = ServerOptions(**self._values(ServerOptions, entry, where))
            if not entry.keys() & {"command", "url", "tools"}:
                self.problems.append(Problem(where, 'A server needs a "command" or a "url".'))
            if server.command and server.cwd is None and self._folder != Path():
                server = replace(server, cwd=str(self._folder))
            servers[name] = (
                server,
                self._settings(settings, entry, where, [*_stored(ServerOptions)]),
            )
        return settings, servers

    def _settings(
        self, base: Settings, table: JsonObject, at: JsonPath, other_keys: list[str]
    ) -> Settings:
        known = [*_stored(Settings), *self._sections, "rules", *other_keys]
        self.problems += unknown_keys(table, known, at)
        settings = replace(base, **self._values(Settings, table, at))
        for name, group in self._sections.items():
            if name in table:
                section = self._table(table[name], (*at, name))
                self.problems += unknown_keys(section, _stored(group), (*at, name))
                values = self._values(group, section, (*at, name))
                settings = settings.including(replace(base.of(group), **values))
        rules = self._table(table.get("rules", {}), (*at, "rules"))
        for rule, grade in rules.items():
            if grade not in _GRADES:
                message = f"It must be one of {', '.join(_GRADES)}."
                hint = did_you_mean(str(grade), _GRADES)
                self.problems.append(Problem((*at, "rules", rule), message, hint))
        return replace(settings, rules=base.rules | rules)

    def _table(self, value: Json, at: JsonPath) -> JsonObject:
        if not isinstance(value, dict):
            self.problems.append(Problem(at, f"It must be a table: [{'.'.join(map(str, at))}]."))
        return as_object(value)

    def _values(self, group: type[Options], table: JsonObject, at: JsonPath) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, option in _stored(group).items():
            if key not in table:
                continue
            items = table[key]
            if option.repeats and isinstance(items, dict) and "=" in (option.flag.metavar or ""):
                items = [f"{name}={value}" for name, value in items.items()]
            if not (option.repeats and isinstance(items, list)):
                items = [items]
            if complaint := next(filter(None, map(option.complaint, items)), None):
                self.problems.append(Problem((*at, key), f"It {complaint}"))
                continue
            if option.is_path:
                items = [normpath(self._folder / expanduser(item)) for item in items]
            values[option.field] = tuple(items) if option.repeats else items[0]
        return values


def _offset(text: str, path: JsonPath) -> int:
    """tomllib keeps no positions, so find the line whose dotted name best matches `path`."""
    table: tuple[str, ...] = ()
    best, longest = 0, 0
    for match in re.finditer(r"(?m)^[ \t]*(\[+)?([^\[\]=#\n]+)[\]=]", text):
        keys = tuple(re.findall(r"""(?<=["'])[^"'\s.][^"']*(?=["'])|[\w-]+""", match[2]))
        table = keys if match[1] else table
        name = keys if match[1] else (*table, *keys)
        shared = min(len(name), len(path))
        if name[:shared] == path[:shared] and shared > longest:
            best, longest = match.start(2), shared
    return best


def config_schema() -> JsonObject:
    def table(properties: JsonObject) -> JsonObject:
        return {"type": "object", "properties": properties, "additionalProperties": False}

    def keys(group: type[Options]) -> JsonObject:
        return {key: option.json_schema() for key, option in _stored(group).items()}

    definitions = {name: table(keys(group)) for name, group in sections().items()}
    definitions["rules"] = {"type": "object", "additionalProperties": {"enum": list(_GRADES)}}
    shared = {name: {"$ref": f"#/$defs/{name}"} for name in definitions} | keys(Settings)
    servers = {"type": "object", "additionalProperties": table(keys(ServerOptions) | shared)}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "mcpeak.toml",
        **table({"version": {"const": 1}, **shared, "servers": servers}),
        "$defs": definitions,
    }
