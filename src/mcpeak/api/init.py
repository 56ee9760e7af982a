"""`init`: a new server project, or tests and CI for a server that exists."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.errors import UsageError
from mcpeak.formats.config import Config, parse_config
from mcpeak.formats.files import require_writable, write_file
from mcpeak.formats.project import find_config
from mcpeak.formats.targets import build_target
from mcpeak.masking import MASK
from mcpeak.options.server import ServerOptions
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.scaffold.existing import is_empty, obvious_server, server_table
from mcpeak.scaffold.project import EXPECTED_FAILURES, gate_for, new_project, project_name
from mcpeak.values import compact
from mcpeak.wire.revisions import HANDSHAKE, REVISIONS, STATELESS

_CURRENT = (HANDSHAKE[-1], STATELESS[-1])


class Scaffolding(Struct):
    """`baseline` is the check of a server that existed."""

    written: list[str]
    kept: list[str]
    baseline: Report | None = None


async def init(
    path: str, server: ServerOptions | None = None, *, emit: Emit | None = None
) -> Scaffolding:
    """Overwrites nothing. Where the server cannot be checked, it writes nothing."""
    folder = Path(path)
    require_writable(folder / "mcpeak.toml")
    existed = (folder / EXPECTED_FAILURES).exists()
    if server is None and is_empty(folder):
        return _write(folder, new_project(project_name(folder), _CURRENT))
    config = find_config(path) if folder.exists() else None
    if config and config.servers and Path(config.path).parent.resolve() == folder.resolve():
        if server:
            raise UsageError(f"{config.path} names the servers already.", hint="Run init alone.")
        baseline = await _baseline(folder, config, None, emit)
        files = gate_for(folder, {}, _revisions(baseline))
        del files["mcpeak.toml"]
    else:
        server = server or obvious_server(folder)
        if server is None or (folder / "mcpeak.toml").exists():
            hint = "Give its command after --, or its --url; or name it in your mcpeak.toml."
            raise UsageError(f"It is not clear how to start the server in {path}.", hint=hint)
        table = server_table(server, folder)
        if MASK in compact(table):
            hint = "Pass it with --env NAME or --header-env, so that it stays out of mcpeak.toml."
            raise UsageError("The server's command or URL holds a credential.", hint=hint)
        folder.mkdir(parents=True, exist_ok=True)
        text = gate_for(folder, table, _CURRENT)["mcpeak.toml"]
        config = parse_config(str(folder / "mcpeak.toml"), text)
        assert config
        baseline = await _baseline(folder, config, server, emit)
        files = gate_for(folder, table, _revisions(baseline))
    done = _write(folder, files)
    if not existed and EXPECTED_FAILURES in done.kept:
        done.kept.remove(EXPECTED_FAILURES)
        done.written.append(EXPECTED_FAILURES)
    return replace(done, baseline=baseline)


async def _baseline(
    folder: Path, config: Config, given: ServerOptions | None, emit: Emit | None
) -> Report:
    """Check the servers as they will be checked from now on, and accept what fails today."""
    from mcpeak.api.check import check
    from mcpeak.api.fleet import judge_fleet

    members = []
    for name, (options, settings) in config.servers.items():
        # The file names a secret variable; this run was given its value.
        target = (
            build_target(replace(options, env=given.env), name) if given else config.target(name)
        )
        path = settings.expected_failures or str(folder / EXPECTED_FAILURES)
        fresh = not os.path.exists(path)
        members.append(
            (target, replace(settings, expected_failures=path, update_expected_failures=fresh))
        )
    if len(members) == 1:
        return await check(*members[0], emit=emit)
    return await judge_fleet("check", check, members, emit=emit)


def _revisions(baseline: Report) -> list[str]:
    """Those that every change is checked in. A fleet's servers may differ in theirs."""
    known = [name for name in baseline.server.revisions if name in REVISIONS]
    return known if known and "servers" not in baseline.summary else ["all"]


def _write(folder: Path, files: dict[str, str]) -> Scaffolding:
    done = Scaffolding([], [])
    for name, content in files.items():
        if os.path.lexists(folder / name):
            done.kept.append(name)
        else:
            write_file(folder / name, content, overwrite=False)
            done.written.append(name)
    return done
