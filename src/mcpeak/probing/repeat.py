"""The command that repeats a failure."""

from __future__ import annotations

import shlex
from collections.abc import Collection

from mcpeak.options.base import Options, chosen
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.wire.target import Target

_PROBING_COMMANDS = ("check", "fuzz", "conform", "audit", "smoke")


def flag(name: str, value: object) -> list[str]:
    """A flag with a value that may come from a server, and so may look like another flag."""
    text = str(value)
    return [f"{name}={text}"] if text.startswith("-") else [name, text]


def option_flags(group: Options, *, but: Collection[str] = ()) -> list[str]:
    """The flags that give a group's stored options again."""
    words: list[str] = []
    for option, values in chosen(group):
        left_out = option.key.replace("-", "_") in but or not option.flag.stored
        for value in () if left_out else values:
            if isinstance(value, bool):
                words.append(f"--{'' if value else 'no-'}{option.key}")
            else:
                words += flag(f"--{option.key}", value)
    return words


def repeat_command(
    target: Target,
    settings: Settings,
    command: str,
    *arguments: str,
    tool: str | None = None,
    revision: str | None = None,
) -> str:
    """It keeps the run's isolation and permissions, and holds no credential."""
    words = ["mcpeak", command, *arguments]
    if tool is not None:
        words += flag("--tool", tool)
    for name in [revision] if revision else settings.spec_version:
        words += flag("--spec-version", name)
    if settings.timeout:
        words += flag("--timeout", f"{settings.timeout:g}")
    if command in _PROBING_COMMANDS:
        words += flag("--probe", settings.probe) if settings.probe else []
        words += flag("--fixtures", settings.fixtures) if settings.fixtures else []
        for name in settings.allow_tool:
            words += flag("--allow-tool", name)
    if settings.sandbox:
        words.append("--sandbox")
        for host in settings.allow_host:
            words += flag("--allow-host", host)
        for folder in settings.sandbox_mount:
            words += flag("--sandbox-mount", folder)
    outbound = settings.of(RecordOptions)
    if command in (*_PROBING_COMMANDS, "test", "perf"):
        session = outbound.record_session or outbound.session
        words += flag("--session", session) if session else []
        words += flag("--fault", outbound.fault) if outbound.fault else []
        words += ["--outbound-proxy"] * outbound.outbound_proxy
    return shlex.join([*words, *(target.flags or plain_flags(target))])


def plain_flags(target: Target) -> list[str]:
    """For a target that a program made."""
    words = flag("--tools", target.tools_file) if target.tools_file else []
    words += [word for url in target.urls for word in flag("--url", url)]
    words += [word for name in target.env for word in flag("--env", name)]
    words += flag("--cwd", target.cwd) if target.cwd else []
    return [*words, "--", *target.command] if target.command else words
