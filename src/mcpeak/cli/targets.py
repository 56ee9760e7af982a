"""Which servers a command line names, and with which settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from mcpeak.cli.parser import Arguments
from mcpeak.errors import FileError, UsageError
from mcpeak.formats.project import find_config, is_ours
from mcpeak.formats.targets import (
    build_target,
    flags_of,
    headers_of,
    sign_in_of,
    variables_of,
    without_credentials,
)
from mcpeak.options.record import RecordOptions
from mcpeak.options.server import ServerOptions
from mcpeak.options.settings import Settings
from mcpeak.wire.revisions import named_revisions
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.formats.config import Config


def settings_of(arguments: Arguments, base: Settings | None = None) -> Settings:
    """The project's defaults, or `base`, under the command line's flags."""
    if base is None:
        config = find_config()
        base = config.settings if config else Settings()
    groups = [arguments.over(base.of(group)) for group in arguments.groups]
    settings = arguments.over(base).including(*groups)
    named_revisions(settings.spec_version)
    return settings


def server_options(arguments: Arguments) -> ServerOptions:
    options = arguments.over(ServerOptions())
    if arguments.launch and options.command:
        raise UsageError("Give the server's command once: after --, or with --command.")
    return replace(options, command=tuple(arguments.launch) or options.command)


def targets_of(arguments: Arguments) -> list[tuple[Target, Settings]]:
    options = server_options(arguments)
    direct = bool(options.command or options.url or options.tools)
    if direct and (arguments.config or arguments.server):
        raise UsageError("--config and --server cannot go with a command, --url or --tools.")
    if direct:
        return [(build_target(options), settings_of(arguments))]
    if arguments.config and not is_ours(arguments.config):
        from mcpeak.formats.hosts import load_host_targets

        settings = settings_of(arguments)
        targets = load_host_targets(arguments.config, tuple(arguments.server))
        return [(_amended(target, options), settings) for target in targets]
    config = _project_config(arguments.config, arguments.server)
    named = ("--config", arguments.config) if arguments.config else ()
    return [
        (
            _amended(replace(target, flags=(*named, *target.flags)), options),
            settings_of(arguments, config.servers[target.name or ""][1]),
        )
        for target in map(config.target, arguments.server or config.servers)
    ]


def target_of(arguments: Arguments) -> tuple[Target, Settings]:
    """For a command that works on one server."""
    targets = targets_of(arguments)
    if len(targets) > 1:
        names = ", ".join(target.name or "" for target, _ in targets)
        hint = f"Pick one with --server: {names}."
        raise UsageError("This command works on one server at a time.", hint=hint)
    return targets[0]


def _project_config(path: str | None, names: list[str]) -> Config:
    from mcpeak.formats.config import load_config

    config = load_config(path) if path else find_config()
    if path and not (config and config.servers):
        raise FileError(f"{path} names no servers.", hint="Add a [servers.NAME] table.")
    if names and not (config and config.servers):
        hint = "Give the file that names it with --config, or add it to mcpeak.toml."
        raise UsageError(f'No configuration here has a server "{names[0]}".', hint=hint)
    if not (config and config.servers):
        hint = "Write its command after --, give its --url, or name it in mcpeak.toml."
        raise UsageError("No server was given.", hint=hint)
    return config


def _amended(target: Target, options: ServerOptions) -> Target:
    """A configured target, with what the command line adds to it."""
    added = [f"--arg={word}" for word in without_credentials(options).command]
    return replace(
        target,
        command=(*target.command, *options.arg) if target.command else (),
        env=target.env | variables_of(options),
        headers=target.headers | headers_of(options),
        cwd=options.cwd or target.cwd,
        ca_cert=options.ca_cert or target.ca_cert,
        client_cert=options.client_cert or target.client_cert,
        sign_in=sign_in_of(options) or target.sign_in,
        instances=max(options.instances, target.instances),
        startup_timeout=options.startup_timeout or target.startup_timeout,
        flags=(*target.flags, *added, *flags_of(replace(options, arg=()))),
    )


def start_early(target: Target, settings: Settings) -> None:
    """Let a plain stdio server boot while we import the rest.

    Call it just before that import, once the user's files are known to be sound.
    """
    if not (settings.sandbox or settings.of(RecordOptions).active):
        from mcpeak.wire import spawn

        spawn.start_early(target)
