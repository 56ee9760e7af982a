"""A stand-in server, as a process of its own or inside a Python program."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence

from mcpeak.errors import UsageError
from mcpeak.formats.documents import load_document
from mcpeak.formats.files import PathLike
from mcpeak.formats.mock import Definition, document_of, read_mock, with_catalog
from mcpeak.formats.mock_model import FORMAT_VERSION
from mcpeak.mock.service import MockService, ReceivedCall
from mcpeak.options.mock import MockOptions
from mcpeak.values import Json, JsonObject
from mcpeak.wire.revisions import named_revisions
from mcpeak.wire.serving.lifecycle import Responder

Source = PathLike | JsonObject | None


class Mock:
    """A mock of `definition`, a file or its value, and of the saved tool list `tools`.

    `calls` holds the tool calls that it has received, oldest first. An injected crash only
    breaks the connection here.
    """

    def __init__(
        self,
        definition: Source = None,
        *,
        tools: PathLike | None = None,
        revisions: Sequence[str] = (),
        page_size: int | None = None,
    ) -> None:
        self.definition = _load(definition, tools)
        file = self.definition.file
        file.page_size = page_size or file.page_size
        self.calls: list[ReceivedCall] = []
        self.service = MockService(self.definition)
        self.service.calls = self.calls
        self.handler = Responder(self.service, named_revisions(revisions or file.revisions))

    def add_response(self, tool: str, **response: Json) -> None:
        """Takes a definition's keys, such as `args` and `result`. It counts from the next call."""
        value = {"mockVersion": FORMAT_VERSION, "responses": [{"tool": tool, **response}]}
        tools = self.service.toolbox.tools
        added = read_mock(document_of(value, "The response"), [tool] if tool in tools else tools)
        self.service.add(added.file.responses[0])

    def http(self, port: int = 0) -> contextlib.AbstractAsyncContextManager[str]:
        """Serve on loopback in the running loop: `async with mock.http() as url`."""
        from mcpeak.wire.serving.http import serve_http

        return serve_http(self.handler, port=port)

    @contextlib.contextmanager
    def in_background(self, port: int = 0) -> Iterator[str]:
        """The same from a thread, for code that blocks: `with mock.in_background() as url`."""
        import threading
        from concurrent.futures import Future

        ready: Future[str] = Future()
        stop: Future[None] = Future()

        async def run() -> None:
            try:
                async with self.http(port) as url:
                    ready.set_result(url)
                    await asyncio.wrap_future(stop)
            except Exception as error:
                ready.set_exception(error)

        thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        thread.start()
        try:
            yield ready.result()
        finally:
            stop.set_result(None)
            thread.join()


async def serve_mock(mock: Mock, options: MockOptions, on_url: Callable[[str], None]) -> bool:
    """Serve as this process, until stdin ends or forever over HTTP. True after a crash fault."""
    crashed = asyncio.Event()
    mock.service.on_crash, mock.service.calls = crashed.set, None
    if options.over_http:
        from mcpeak.wire.serving.http import LOOPBACK, serve_http

        host, port, origins = options.host or LOOPBACK, options.port or 0, options.allow_origin
        async with serve_http(mock.handler, host=host, port=port, origins=origins) as url:
            on_url(url)
            await crashed.wait()
    else:
        from mcpeak.wire.serving.stdio import serve_stdio

        await serve_stdio(mock.handler)
    return crashed.is_set()


def _load(source: Source, tools: PathLike | None) -> Definition:
    document = None
    if source is not None:
        document = document_of(source) if isinstance(source, dict) else load_document(source)
    if tools is not None:
        from mcpeak.formats.catalog import load_catalog

        return with_catalog(load_catalog(tools), document)
    if document is None:
        raise UsageError("A mock needs a definition file, or a tool list with --tools.")
    return read_mock(document)
