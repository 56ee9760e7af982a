"""The dashboard's HTTP server. It can start programs, so it lets no one else in."""

from __future__ import annotations

import contextlib
import inspect
import secrets
from collections.abc import AsyncIterator
from functools import cache
from importlib.resources import files
from typing import get_type_hints

import msgspec
from aiohttp import web

from mcpeak import limits
from mcpeak.api.exploring.display import Display
from mcpeak.dashboard.actions import Actions
from mcpeak.dashboard.feed import Feed
from mcpeak.dashboard.workbench import Workbench
from mcpeak.errors import McpeakError, UsageError
from mcpeak.masking import Masker
from mcpeak.values import Json, encode

_LOOPBACK = "127.0.0.1"
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; media-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_SECRET = "Open the link that mcpeak dashboard printed. Each start makes a new one."


@cache
def _static() -> dict[str, tuple[bytes, str]]:
    return {
        file.name: (file.read_bytes(), _TYPES[extension])
        for file in files("mcpeak.dashboard").joinpath("static").iterdir()
        if (extension := file.name.rpartition(".")[2]) in _TYPES
    }


@cache
def _parameters() -> dict[str, type[msgspec.Struct]]:
    """For each action, the type of its arguments."""
    return {
        name: msgspec.defstruct(
            name, [each for each in get_type_hints(method).items() if each[0] != "return"]
        )
        for name, method in inspect.getmembers(Actions, inspect.iscoroutinefunction)
        if not name.startswith("_")
    }


def _text(status: int, text: str) -> web.Response:
    return web.Response(status=status, text=text, headers=_HEADERS)


def _json(value: Json, status: int = 200) -> web.Response:
    kind = "application/json"
    return web.Response(status=status, body=encode(value), content_type=kind, headers=_HEADERS)


class _Site:
    """The secret is the first step of every path. A cookie would go to every port of the host."""

    def __init__(self, bench: Workbench) -> None:
        self.secret = secrets.token_urlsafe(24)
        self.hosts: tuple[str, ...] = ()
        self._bench = bench
        self._actions = Actions(bench)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        given, slash, route = request.rel_url.raw_path[1:].partition("/")
        if not secrets.compare_digest(given.encode(errors="replace"), self.secret.encode()):
            return _text(401, _NO_SECRET)
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host not in self.hosts or origin not in (None, f"http://{host}"):
            return _text(403, "The dashboard answers only its own page, on loopback.")
        if not slash:
            return web.Response(status=308, headers=_HEADERS | {"Location": f"/{self.secret}/"})
        if request.method == "POST" and route.removeprefix("api/") in _parameters():
            return await self._act(route.removeprefix("api/"), await request.read())
        if request.method == "GET" and route == "events":
            return await self._stream(request)
        if request.method == "GET" and (file := _static().get(route or "index.html")):
            return web.Response(
                body=file[0], content_type=file[1], charset="utf-8", headers=_HEADERS
            )
        return _text(404, "There is no such page.")

    async def _act(self, name: str, body: bytes) -> web.Response:
        try:
            try:
                given = msgspec.json.decode(body or b"{}", type=_parameters()[name])
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise UsageError(f"The request cannot be read: {error}.") from error
            return _json(await getattr(self._actions, name)(**msgspec.structs.asdict(given)))
        except McpeakError as error:
            explorer = self._bench.explorer
            return _json((explorer.display if explorer else Display(Masker())).trouble(error), 400)

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers=_HEADERS | {"Content-Type": "text/event-stream"})
        await response.prepare(request)
        feed = Feed(self._bench)
        self._bench.on_change.append(feed.hear)
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    await response.write(b"data: %s\n\n" % encode(await feed.next()))
        finally:
            self._bench.on_change.remove(feed.hear)
        return response


@contextlib.asynccontextmanager
async def serve(bench: Workbench, port: int) -> AsyncIterator[str]:
    """Gives the link."""
    site = _Site(bench)
    application = web.Application(client_max_size=limits.MESSAGE_BYTES)
    application.router.add_route("*", r"/{path:[\s\S]*}", site.handle)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _LOOPBACK, port).start()
        except OSError as error:
            hint = "Leave out --port to get a free one."
            raise UsageError(
                f"Cannot listen on port {port}: {error.strerror}.", hint=hint
            ) from error
        port = runner.addresses[0][1]
        site.hosts = (f"{_LOOPBACK}:{port}", f"localhost:{port}")
        yield f"http://{site.hosts[0]}/{site.secret}/"
    finally:
        await runner.cleanup()
