"""From the options that name a server to a `Target`."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Collection, Sequence
from itertools import pairwise

from msgspec.structs import replace

from mcpeak import limits
from mcpeak.errors import FileError, UsageError, did_you_mean
from mcpeak.formats.files import read_text
from mcpeak.masking import MASK, Masker, is_secret_name, secret_values
from mcpeak.options.base import chosen
from mcpeak.options.server import ServerOptions
from mcpeak.wire.target import SignIn, Target

# As a command's program: the interpreter that mcpeak runs under, activated or not.
OWN_PYTHON = "{python}"

_SWITCH_WORDS = ("", "true", "false", "none")
_FOR_PROCESSES = ("arg", "env", "env_file", "cwd")
_FOR_URLS = ("header_env", "ca_cert", "client_cert", "oauth", "oauth_client_id")


def build_target(options: ServerOptions, name: str | None = None) -> Target:
    _check_combination(options)
    command = (*options.command, *options.arg)
    return Target(
        name=name,
        command=tuple(sys.executable if word == OWN_PYTHON else word for word in command),
        urls=options.url,
        tools_file=options.tools,
        env=variables_of(options),
        cwd=options.cwd,
        headers=headers_of(options),
        ca_cert=options.ca_cert,
        client_cert=options.client_cert,
        sign_in=sign_in_of(options),
        instances=options.instances,
        startup_timeout=options.startup_timeout or limits.STARTUP_SECONDS,
        flags=flags_of(options),
    )


def require_named(name: str, servers: Collection[str], path: str) -> None:
    if name not in servers:
        hint = did_you_mean(name, servers) or f"It has: {', '.join(servers)}."
        raise UsageError(f'{path} has no server "{name}".', hint=hint)


def _check_combination(options: ServerOptions) -> None:
    if options.tools and (options.command or options.url):
        raise UsageError("--tools stands in for a server, so it cannot go with one.")
    needs = (
        (_FOR_PROCESSES, options.command, "a server that mcpeak starts"),
        (_FOR_URLS, options.url, "a server with a --url"),
    )
    for fields, present, kind in needs:
        for field in fields:
            if getattr(options, field) and not present:
                raise UsageError(f"--{field.replace('_', '-')} applies only to {kind}.")
    if options.instances > 1 and not options.url:
        raise UsageError("--instances applies only to a server with a --url.")
    if not (options.command or options.url or options.tools):
        raise UsageError("A server needs a command or a url.")


def variables_of(options: ServerOptions) -> dict[str, str]:
    variables: dict[str, str] = {}
    for path in options.env_file:
        variables |= read_env_file(path)
    for entry in options.env:
        name, assigned, value = entry.partition("=")
        variables[name] = value if assigned else _variable(name, f"--env {name}")
    return variables


def headers_of(options: ServerOptions) -> dict[str, str]:
    headers = {}
    for entry in options.header_env:
        header, _, variable = entry.partition("=")
        if not (header.replace("-", "_").isidentifier() and variable.isidentifier()):
            hint = "The value stays off the command line: --header-env Authorization=MY_TOKEN."
            raise UsageError("--header-env takes HEADER=VARIABLE.", hint=hint)
        headers[header] = _variable(variable, f"--header-env {header}").strip()
        if not headers[header].isprintable():
            raise UsageError(f"The variable {variable} holds characters that no header may.")
    return headers


def sign_in_of(options: ServerOptions) -> SignIn | None:
    client_id, secret = options.oauth_client_id, options.oauth_secret_env
    if not (options.oauth or options.oauth_issuer or options.oauth_scope or client_id or secret):
        return None
    if (secret and not client_id) or (client_id and not options.oauth_issuer):
        raise UsageError(
            "A registered client needs --oauth-client-id and --oauth-issuer.",
            hint="Its credentials go to that issuer alone, whatever the server asks for.",
        )
    return SignIn(
        issuer=options.oauth_issuer,
        client_id=client_id,
        client_secret=_variable(secret, "--oauth-secret-env") if secret else None,
        scopes=options.oauth_scope,
    )


def _variable(name: str, flag: str) -> str:
    if name not in os.environ:
        raise UsageError(f"{flag} needs the variable {name}, which is not set.")
    return os.environ[name]


def read_env_file(path: str) -> dict[str, str]:
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    text = read_text(path)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error:
            raise FileError(f"{path}:{binding.original.line}: this line is not NAME=VALUE.")
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}


def without_credentials(options: ServerOptions) -> ServerOptions:
    """Secret variables are passed by name, and secret arguments are masked."""
    env = []
    for entry in options.env:
        name, _, value = entry.partition("=")
        env.append(name if secret_values({name: value}) or "@" in value else entry)
    command = (*options.command, *options.arg)
    secrets, mask = secret_arguments(command), Masker().text
    command = tuple(MASK if word in secrets else mask(word) for word in command)
    return replace(options, env=tuple(env), command=command, arg=(), url=(*map(mask, options.url),))


def secret_arguments(command: Sequence[str]) -> list[str]:
    """The values of flags with a secret's name, as `--token VALUE` or `--token=VALUE`."""
    given = [word.split("=", 1) for word in command if "=" in word]
    given += [[flag, value] for flag, value in pairwise(command) if "=" not in flag]
    return [
        value
        for flag, value in given
        if flag.startswith("-") and is_secret_name(flag)
        if not (value.startswith("-") or value.lower() in _SWITCH_WORDS)
    ]


def flags_of(options: ServerOptions) -> tuple[str, ...]:
    """The arguments that give `options` again, with no credential in them."""
    safe = without_credentials(options)
    flags: list[str] = []
    for option, values in chosen(replace(safe, command=())):
        for value in values:
            flags += [f"--{option.key}", *([] if value is True else [str(value)])]
    return (*flags, *(["--", *safe.command] if safe.command else []))


def stated_secrets(target: Target) -> list[str]:
    """The credentials in its headers and arguments. A shorter one would be found anywhere."""
    headers = [part for text in target.headers.values() for part in (text, text.rpartition(" ")[2])]
    return [value for value in (*headers, *secret_arguments(target.command)) if len(value) >= 4]


def masker_for(target: Target) -> Masker:
    """Knows the credentials that we hand to `target`."""
    masker = Masker([*secret_values(target.env), *stated_secrets(target)])
    if target.sign_in and target.sign_in.client_secret:
        masker.hide([target.sign_in.client_secret])
    return masker
