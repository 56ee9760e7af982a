"""The package that `npx` or `uvx` would fetch, which a sealed sandbox must be given beforehand."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Awaitable, Callable
from hashlib import sha256

from msgspec import Struct

from mcpeak.errors import LaunchFailed
from mcpeak.formats.files import require_writable, write_file
from mcpeak.formats.launchers import launcher_in
from mcpeak.sandbox.view import View, ancestors
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch

_FRESH_SECONDS = 24 * 3600
# The launchers whose cache we know how to fill.
_MANAGERS = {"npx": "npm", "npm exec": "npm", "uvx": "uv", "uv tool run": "uv"}
# How this machine reaches its registries. Nothing else of ours is passed to the fetching step.
_REACHING = re.compile(
    r"(?i)(https?|all|no)_proxy|ssl_cert_(file|dir)|node_extra_ca_certs|npm_config_(registry|cafile)"
    r"|uv_(\w*index(_url)?|native_tls|find_links)"
)
_failures: dict[str, LaunchFailed] = {}


class Fetch(Struct, frozen=True):
    """`argv` puts the package into `cache`, and runs nothing of it but its install scripts."""

    manager: str
    package: str
    argv: tuple[str, ...]
    cache: str

    @property
    def variables(self) -> dict[str, str]:
        if self.manager == "npm":
            return {"npm_config_cache": self.cache, "npm_config_update_notifier": "false"}
        return {"UV_CACHE_DIR": self.cache}


def offline_variables() -> dict[str, str]:
    return {"npm_config_offline": "true", "npm_config_yes": "true", "UV_OFFLINE": "1"}


def reaching_variables(launch: Launch) -> dict[str, str]:
    known = dict(os.environ) | launch.env
    found = {name: value for name, value in known.items() if _REACHING.fullmatch(name)}
    with contextlib.suppress(OSError), open(os.path.expanduser("~/.npmrc"), "rb") as file:
        for registry in re.findall(r"(?m)^registry *= *(\S+)", os.fsdecode(file.read())):
            found.setdefault("npm_config_registry", registry)
    return found | {"npm_config_fetch_retries": "0"}


def fetch_for(launch: Launch, platform: str = "") -> Fetch | None:
    """None where the command fetches nothing. Each `platform` has a cache of its own."""
    launcher = launcher_in(launch.argv)
    if launcher is None or launcher.name not in _MANAGERS or not launcher.packages:
        return None
    manager, package = _MANAGERS[launcher.name], launcher.packages[-1]
    if manager == "npm" and all(_is_local(each, launch) for each in launcher.packages):
        return None
    naming = () if launcher.by_flag else ("--package" if manager == "npm" else "--from", package)
    nothing = ("--yes", "--call", "true") if manager == "npm" else ("python", "-c", "")
    argv = (*(word for word in launch.argv[: launcher.end] if word != "--"), *naming, *nothing)
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    key = sha256(repr((argv, platform)).encode()).hexdigest()[:16]
    return Fetch(manager, package, argv, os.path.realpath(f"{folder}/mcpeak/packages/{key}"))


def _is_local(package: str, launch: Launch) -> bool:
    cwd = os.path.abspath(launch.cwd or ".")
    return package.startswith((".", "/")) or any(
        os.path.exists(f"{folder}/node_modules/{place}{package}")
        for folder in (cwd, *ancestors(cwd))
        for place in (".bin/", "")
    )


async def provide(
    fetch: Fetch | None, view: View, run: Callable[[Fetch], Awaitable[None]]
) -> dict[str, str]:
    """Put the package in `view`, and give the variables that lead there.

    `run` is the isolated step. Where it fails, an earlier copy or the user's own cache has to do.
    """
    if fetch is None:
        return {}
    stamp = f"{fetch.cache}.fetched"
    fetched_at = os.stat(stamp).st_mtime if os.path.exists(stamp) else 0
    if time.time() - fetched_at > _FRESH_SECONDS and fetch.cache not in _failures:
        require_writable(stamp)
        os.makedirs(fetch.cache, exist_ok=True)
        try:
            await run(fetch)
            write_file(stamp, "")
        except LaunchFailed as error:
            _failures[fetch.cache] = error
    if os.path.exists(stamp):
        view.copy(fetch.cache)
        return offline_variables() | fetch.variables
    if not _is_in_users_cache(fetch, view.home):
        raise _failures[fetch.cache]
    return offline_variables()


def _is_in_users_cache(fetch: Fetch, home: str) -> bool:
    from glob import escape, glob

    name = escape(re.split(r"(?<=.)[@=<>\[]", fetch.package)[0])
    pattern = ".npm/_npx/*/node_modules" if fetch.manager == "npm" else ".cache/uv/wheels-*/**"
    return bool(glob(f"{escape(home)}/{pattern}/{name}", recursive=True))


async def run_fetch(fetch: Fetch, launch: Launch, seconds: float) -> None:
    # With a URL, stdout is kept as a log too.
    process = Process(Launch(argv=launch.argv, env=launch.env, url="", cleanup=launch.cleanup))
    try:
        ended = await process.exits_within(seconds)
    finally:
        await process.stop(patient=False)
    if process.status:
        reason = "" if ended else f" within {seconds:g} s"
        hint = "Check its name and the network, or install it and give its own command."
        error = LaunchFailed(f"Cannot fetch {fetch.package} for the sandbox{reason}.", hint=hint)
        error.stderr = process.stderr
        raise error
