"""The sandbox where bubblewrap is not to be had: Docker or Podman, over copies of the files.

It isolates as well, but sees less: changed files and the marker command, not reads or connections.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from functools import cache
from glob import escape, glob

from msgspec.structs import replace

from mcpeak.formats.scratch import scratch_folder
from mcpeak.sandbox import decoys, packages
from mcpeak.sandbox.base import DISK_BYTES, MEMORY_BYTES, PROCESSES, Sandbox, SandboxUnavailable
from mcpeak.sandbox.beneath import open_beneath
from mcpeak.sandbox.changes import Change
from mcpeak.sandbox.door import Door
from mcpeak.sandbox.effects import Effect
from mcpeak.sandbox.runtimes import view_of
from mcpeak.sandbox.stage import Stage
from mcpeak.sandbox.view import View
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch

IMAGE_VARIABLE = "MCPEAK_SANDBOX_IMAGE"
_NODE, _PYTHON, _UV = "node:22-slim", "python:3.12-slim", "astral/uv:python3.12-bookworm-slim"
_IMAGES = {"node": _NODE, "npx": _NODE, "npm": _NODE, "python": _PYTHON, "uv": _UV, "uvx": _UV}
_PATH = f"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:{decoys.BIN}"
_ENGINE_SECONDS = 20


def _succeeds(*command: str) -> bool:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            command, input=b"", capture_output=True, timeout=_ENGINE_SECONDS, check=False
        )
        return not done.returncode
    return False


@cache
def running_engine() -> str | None:
    found = filter(None, map(shutil.which, ("docker", "podman")))
    return next((engine for engine in found if _succeeds(engine, "info")), None)


def in_image(launch: Launch, view: View) -> tuple[str, Launch]:
    """The image for a command, and the command as it runs there. This machine's programs do not."""
    words, env = list(launch.argv), dict(launch.env)
    if os.path.basename(words[0]) == "env":
        del words[0]
        while words and "=" in words[0]:
            name, _, value = words.pop(0).partition("=")
            env[name] = value
    given = os.path.join(view.cwd, words[0]) if "/" in words[0] else words[0]
    program = shutil.which(given, path=env.get("PATH")) or given
    runtime = os.path.basename(given).rstrip("0123456789.")
    if runtime in _IMAGES:
        words[0] = runtime
    elif runtime := _interpreter_of(program):
        view.copy_script(program)
        words[:1] = [runtime, view.resolve(program)]
    prefix = os.path.dirname(os.path.dirname(program))
    if runtime == "python" and os.path.exists(f"{prefix}/pyvenv.cfg"):
        view.copy(prefix)
        env["PYTHONPATH"] = ":".join(glob(f"{escape(prefix)}/lib/python*/site-packages"))
    image = os.environ.get(IMAGE_VARIABLE) or _IMAGES.get(runtime)
    if image is None:
        hint = f"Set {IMAGE_VARIABLE} to an image that has it."
        raise SandboxUnavailable(f"No container image is known for {launch.argv[0]}.", hint=hint)
    return image, replace(launch, argv=tuple(words), env=env)


def _interpreter_of(program: str) -> str:
    with contextlib.suppress(OSError), open(program, "rb") as file:
        line = file.readline(512)
        return next((n for n in ("node", "python") if line[:2] == b"#!" and n.encode() in line), "")
    return ""


def _new_name() -> str:
    return f"mcpeak-{os.urandom(6).hex()}"


def engine_launch(engine: str, name: str, image: str, launch: Launch, *options: str) -> Launch:
    """Values travel in the engine's environment, so that no secret shows in a list of processes."""
    own = {"HOME": launch.env["HOME"], "PATH": _PATH}
    passed = {key: value for key, value in launch.env.items() if key not in own}
    is_podman = "podman" in os.path.basename(engine)
    argv = (
        *(engine, "run", "--rm", "--interactive", "--init", "--pull=never", f"--name={name}"),
        "--userns=keep-id" if is_podman else f"--user={os.getuid()}:{os.getgid()}",
        *("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
        *(f"--pids-limit={PROCESSES * 4}", f"--memory={MEMORY_BYTES}"),
        *(f"--ulimit=fsize={DISK_BYTES}", *options),
        *(f"--env={key}={value}" for key, value in own.items()),
        *(f"--env={key}" for key in passed),
        *(f"--entrypoint={launch.argv[0]}", image, *launch.argv[1:]),
    )

    def cleanup() -> None:
        # Killing the engine's client leaves the container running.
        _succeeds(engine, "rm", "--force", name)
        if launch.cleanup:
            launch.cleanup()

    return replace(launch, argv=argv, env=dict(os.environ) | passed, cleanup=cleanup)


class Container(Sandbox):
    def __init__(self, view: View, stage: Stage, engine: str) -> None:
        super().__init__(view)
        self.blind_to = {"read", "run", "lookup", "connect", "send"}
        self.scratch = os.path.dirname(stage.root)
        self._stage = stage
        self._engine = engine
        self._markers_seen = 0

    async def wrap(self, launch: Launch) -> Launch:
        image, launch = in_image(launch, self.view)
        options = ["--network=none", f"--workdir={self.view.cwd}"]
        options += [f"--volume={volume}" for volume in self._stage.volumes]
        name, launch = _new_name(), replace(launch, env=self._environment(launch))
        if launch.url:
            path, enter = f"{self.scratch}/{name}", (self._engine, "exec", "--interactive", name)
            door = Door(path, launch.url, enter, node=_IMAGES.get(launch.argv[0]) == _NODE)
            launch = replace(launch, unix_socket=path, cleanup=door.close)
        return engine_launch(self._engine, name, image, launch, *options)

    def adopt(self, process: Process) -> None:
        """The engine holds it to the limits."""

    def _changes(self) -> dict[str, Change]:
        return self._stage.changes()

    def _open(self, path: str, flags: int) -> int:
        return open_beneath(self._stage.root, path, flags)

    def _traced(self) -> Iterator[Effect]:
        with contextlib.suppress(OSError):
            lines = self.read(decoys.MARKER_LOG).decode(errors="replace").splitlines()
            new, self._markers_seen = lines[self._markers_seen :], len(lines)
            yield from (Effect("run", decoys.MARKER, line) for line in new)


@contextlib.asynccontextmanager
async def open_container(
    engine: str, launch: Launch, mounts: tuple[str, ...], seconds: float
) -> AsyncIterator[Container]:
    view = view_of(launch, mounts, system=False)
    image, inner = in_image(launch, view)
    if not _succeeds(engine, "image", "inspect", image):
        hint = f"Run: {os.path.basename(engine)} pull {image}"
        raise SandboxUnavailable(f"The sandbox needs the image {image}.", hint=hint)

    async def run(fetch: packages.Fetch) -> None:
        env = packages.reaching_variables(inner) | fetch.variables | {"HOME": "/tmp"}
        options = (f"--volume={fetch.cache}:{fetch.cache}", "--tmpfs=/tmp:exec")
        step = engine_launch(engine, _new_name(), image, Launch(argv=fetch.argv, env=env), *options)
        await packages.run_fetch(fetch, step, seconds)

    variables = await packages.provide(packages.fetch_for(inner, image), view, run)
    with scratch_folder() as scratch:
        container = Container(view, Stage(view, f"{os.path.realpath(scratch)}/root"), engine)
        container.variables = variables
        yield container
