"""`proxy`: stand between a client and a server, with or without an overlay."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from mcpeak.api.servers import open_server
from mcpeak.errors import FileError, NeedsServer
from mcpeak.formats.files import PathLike, Unwritable
from mcpeak.formats.targets import masker_for
from mcpeak.options.proxy import ProxyOptions
from mcpeak.options.settings import Settings
from mcpeak.proxy.log import Log
from mcpeak.proxy.relay import Relay
from mcpeak.proxy.traffic import Listener, Watched
from mcpeak.proxy.upstream import Upstream
from mcpeak.report.ledger import Ledger
from mcpeak.values import Json
from mcpeak.wire.revisions import preferred_revision, rules_of
from mcpeak.wire.serving.handler import Handler
from mcpeak.wire.serving.stdio import serve_stdio
from mcpeak.wire.target import Target

Say = Callable[[str], object]

_GRACE_SECONDS = 3.0


async def proxy(
    target: Target,
    overlay: PathLike | None = None,
    settings: Settings | None = None,
    *,
    on_log: Say,
    on_url: Say,
) -> bool:
    """Serve as this process, until stdin ends or forever over HTTP. False if the server went."""
    settings = settings or Settings()
    if settings.of(ProxyOptions).port is not None:
        async with http_proxy(target, overlay, settings, on_log=on_log) as url:
            on_url(url)
            await asyncio.Event().wait()
    async with _open(target, overlay, settings, on_log, survey=False) as (handler, upstream):
        served = await serve_stdio(handler)
        await upstream.finish()
        if upstream.launch_failure:
            raise upstream.launch_failure
        return served


@asynccontextmanager
async def http_proxy(
    target: Target,
    overlay: PathLike | None = None,
    settings: Settings | None = None,
    *,
    on_log: Say = lambda lines: None,
) -> AsyncIterator[str]:
    """Serve on loopback for the length of the block, which gets the URL."""
    from mcpeak.wire.serving.http import serve_http
    from mcpeak.wire.serving.sessions import Sessions

    settings = settings or Settings()
    options = settings.of(ProxyOptions)
    async with _open(target, overlay, settings, on_log, survey=True) as (handler, upstream):
        translated = not (upstream.stateless or upstream.revision)
        upstream.translates_discovery = True
        sessions = Sessions(handler, upstream.param_headers, translated=translated)
        async with serve_http(
            sessions, port=options.port or 0, origins=options.allow_origin
        ) as url:
            yield url


@asynccontextmanager
async def _open(
    target: Target, overlay: PathLike | None, settings: Settings, on_log: Say, *, survey: bool
) -> AsyncIterator[tuple[Handler, Upstream]]:
    if target.tools_file is not None:
        raise NeedsServer
    options, masker = settings.of(ProxyOptions), masker_for(target)
    async with AsyncExitStack() as stack:
        write = _log_file(options.log, stack) if options.log else on_log
        log = Log(write, masker, as_json=options.json or bool(options.log))
        stack.callback(log.close)
        opening = open_server(target, settings, Ledger(settings, masker))
        server = await stack.enter_async_context(opening)
        server.on_process.append(log.follow)
        revision = preferred_revision(settings.spec_version)
        upstream = Upstream(server, revision, settings.timeout or _GRACE_SECONDS, log.note)
        stack.push_async_callback(upstream.finish)
        listeners: list[Listener] = [log.traffic]
        if options.record:
            from mcpeak.proxy.recorder import Recorder

            recorder = Recorder(options.record, _records_a_mock(options), upstream, masker)
            listeners.append(recorder.hear)
            stack.callback(recorder.save)
        handler: Handler = partial(Watched, listeners, partial(Relay, upstream))
        if overlay is not None:
            handler = await _overlaid(overlay, upstream, handler)
        elif survey or options.record or target.urls:
            await upstream.survey()
        yield handler, upstream


async def _overlaid(path: PathLike, upstream: Upstream, inner: Handler) -> Handler:
    from mcpeak.formats.overlay import load_overlay
    from mcpeak.proxy.matching import Matcher
    from mcpeak.proxy.overlaid import Overlaid

    matcher = Matcher(load_overlay(path), _same_inputs)
    await upstream.survey()
    if complaint := matcher.match(upstream.catalog.tools, rules_of(upstream.surveyed_in)).complaint:
        raise FileError(complaint, hint="Run mcpeak optimize again.")
    return partial(Overlaid, matcher, upstream, inner)


def _same_inputs(first: Json, second: Json) -> bool:
    from mcpeak.optimize.meaning import same_form

    return same_form(first, second, any_dialect=True)


def _records_a_mock(options: ProxyOptions) -> bool:
    words = re.split("[^a-z]", os.path.basename(options.record or "").lower())
    by_name = "mock" in words and "suite" not in words
    return options.record_as == "mock" if options.record_as else by_name


def _log_file(path: str, stack: AsyncExitStack) -> Say:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError as error:
        raise Unwritable(path, error) from error
    stack.callback(os.close, descriptor)

    def write(lines: str) -> None:
        # A full disk is no reason to stop serving.
        with suppress(OSError):
            os.write(descriptor, f"{lines}\n".encode())

    return write
