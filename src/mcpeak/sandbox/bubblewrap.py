"""The sandbox on Linux: bubblewrap over a cell, behind the gateway, watched by strace."""

from __future__ import annotations

import asyncio
import os
import re
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial

from msgspec.structs import replace

from mcpeak.record.gateway import Gateway, IsolationFailed, NetEvent, namespace_problem
from mcpeak.sandbox import decoys, packages, trace
from mcpeak.sandbox.base import Sandbox
from mcpeak.sandbox.beneath import open_beneath
from mcpeak.sandbox.cell import Cell, open_cell, program
from mcpeak.sandbox.changes import Change, Changes
from mcpeak.sandbox.effects import Effect
from mcpeak.sandbox.runtimes import add_runtime, view_of
from mcpeak.sandbox.view import View
from mcpeak.sandbox.watchdog import Watchdog
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch

_PACKAGES = {"bwrap": "bubblewrap", "strace": "strace"} | dict.fromkeys(
    ("nsenter", "prlimit", "setpriv", "unshare"), "util-linux"
)
_OLDEST_KERNEL = [5, 12]
_MOST_UNSEEN = 10_000


@cache
def bubblewrap_problem() -> str | None:
    if missing := sorted({package for name, package in _PACKAGES.items() if not program(name)}):
        return f"install {' and '.join(missing)} (apt install {' '.join(missing)})"
    if list(map(int, re.findall(r"\d+", os.uname().release)[:2])) < _OLDEST_KERNEL:
        return "it needs Linux 5.12 or later"
    command = (
        *(program("unshare"), "--map-root-user", "--mount", program("bwrap"), "--unshare-all"),
        *("--ro-bind", "/", "/", "--proc", "/proc", program("true")),
    )
    trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if trial.returncode:
        return (
            f"user namespaces are not allowed ({trial.stderr.decode(errors='replace').strip()}); "
            "on Ubuntu, run sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        )
    return None


class Bubblewrap(Sandbox):
    """Without a `gateway` there is no network at all, and attempts to use it go unseen."""

    def __init__(self, view: View, cell: Cell, gateway: Gateway | None) -> None:
        super().__init__(view)
        self.scratch = cell.folder
        self._cell = cell
        self._gateway = gateway
        self._traces: list[trace.Trace] = []
        self._digests = Changes()
        self._watchdog = Watchdog(f"{cell.outside}/upper", self._report_limit)
        if gateway is None:
            self.blind_to = {"lookup", "connect", "send"}
            return
        gateway.on_event.append(self._hear)
        refuse = gateway.refusal
        gateway.refusal = lambda event, request: (
            decoys.listener_response()
            if event.port == decoys.LISTENER_PORT
            else refuse(event, request)
        )

    def close(self) -> None:
        self._watchdog.stop()

    async def wrap(self, launch: Launch) -> Launch:
        network = ["--share-net"] if self._gateway else []
        confining = self._cell.confine(self.view.cwd, *network)
        env = self._environment(launch)
        env["PATH"] = f"{env.get('PATH', os.defpath)}:{decoys.BIN}"
        argv = (*self._tracer(), *confining, *launch.argv)
        launch = replace(launch, argv=argv, env=env)
        if self._gateway:
            launch = await self._gateway.wrap(launch)
        return replace(launch, argv=(*self._cell.enter, *launch.argv))

    def _tracer(self) -> tuple[str, ...]:
        if not self.watching:
            return ()
        name = f"/traces/{len(self._traces)}"
        self._traces.append(trace.Trace(self._cell.outside + name, self.is_decoy))
        # Should mcpeak be killed, strace goes too, and takes bubblewrap with it.
        mortal = (program("setpriv"), "--pdeathsig", "KILL")
        return (*mortal, program("strace"), *trace.OPTIONS, "-o", self._cell.folder + name)

    def adopt(self, process: Process) -> None:
        self._watchdog.children.append(process.child)

    def _hear(self, event: NetEvent) -> None:
        if self.watching and len(self._unseen) < _MOST_UNSEEN:
            where = f"{event.host}:{event.port}" if event.port else event.host
            self._unseen.append(Effect(event.kind, where, event.sent.decode(errors="replace")))

    def _changes(self) -> dict[str, Change]:
        self._watchdog.check_disk()
        return {p: now for layer in self._cell.layers for p, now in self._digests.of(layer).items()}

    def _open(self, path: str, flags: int) -> int:
        return open_beneath(f"{self._cell.outside}/root", path, flags)

    def _traced(self) -> Iterator[Effect]:
        for each in self._traces:
            for effect in each.new_effects():
                is_path = effect.action == "read"
                yield replace(effect, subject=self.display(effect.subject)) if is_path else effect


async def _fetch(launch: Launch, seconds: float, fetch: packages.Fetch) -> None:
    """With this machine's network, and of its files only the runtime and the package's cache."""
    view = View("/tmp", launch.env.get("HOME") or "/tmp")
    reaching = packages.reaching_variables(launch)
    env = reaching | fetch.variables | {"HOME": view.home, "PATH": launch.env.get("PATH", "")}
    add_runtime(view, replace(launch, argv=fetch.argv))
    for path in reaching.values():
        if os.path.isabs(path):
            view.show(path)
    # A local project is built from a copy.
    for word in fetch.argv[1:]:
        if word.startswith(("/", ".")):
            view.copy(os.path.join(launch.cwd or ".", word))
    view.folders.update([fetch.cache, cwd := view.resolve(launch.cwd or ".")])
    options = ["--share-net", "--bind", fetch.cache, fetch.cache]
    for path in ("/etc/resolv.conf", "/etc/hosts"):
        options += ["--ro-bind-try", path, path]
    async with open_cell(view) as cell:
        argv = (*cell.enter, *cell.confine(cwd, *options), *fetch.argv)
        await packages.run_fetch(fetch, Launch(argv=argv, env=env), seconds)


@asynccontextmanager
async def open_bubblewrap(
    gateway: Gateway, launch: Launch, mounts: tuple[str, ...], seconds: float
) -> AsyncIterator[Bubblewrap]:
    view = view_of(launch, mounts)
    view.show(gateway.folder)
    fetch = packages.fetch_for(launch)
    variables = await packages.provide(fetch, view, partial(_fetch, launch, seconds))
    if not gateway.allowed and "uv" in map(os.path.basename, launch.argv):
        variables |= packages.offline_variables()
    async with AsyncExitStack() as stack:
        probe = asyncio.create_task(namespace_problem())
        try:
            cell = await stack.enter_async_context(open_cell(view))
        finally:
            problem = await probe
        if problem and (launch.url or gateway.allowed):
            raise IsolationFailed(problem)
        sandbox = Bubblewrap(view, cell, None if problem else gateway)
        sandbox.variables = variables
        stack.callback(sandbox.close)
        yield sandbox
