"""Keeping a recording's file up to date: a host may kill the proxy at any moment."""

from __future__ import annotations

import asyncio
import os
from time import perf_counter

from msgspec.structs import replace

from mcpeak.errors import FileError
from mcpeak.formats.catalog import named
from mcpeak.formats.documents import document_text, load_document
from mcpeak.formats.files import read_bytes, write_file
from mcpeak.formats.mock import read_mock
from mcpeak.formats.mock_editing import append_responses
from mcpeak.formats.scratch import scratch_folder
from mcpeak.formats.suite.loading import load_suite
from mcpeak.formats.suite.writing import (
    append_cases,
    check_suite_path,
    id_for,
    new_suite,
    write_suite,
)
from mcpeak.masking import Masker
from mcpeak.proxy.as_mock import definition_of
from mcpeak.proxy.as_suite import cases_of
from mcpeak.proxy.recorded import repeatable
from mcpeak.proxy.traffic import Passage
from mcpeak.proxy.upstream import Upstream

MOST_REQUESTS = 10_000
_PAUSE_SECONDS = 0.5


class Recorder:
    """Adds to the file at `path`, or starts it. A file that is there must be of the same kind."""

    def __init__(self, path: str, as_mock: bool, upstream: Upstream, masker: Masker) -> None:
        self._path, self._as_mock, self._upstream, self._masker = path, as_mock, upstream, masker
        self._passages: list[Passage] = []
        self._timer: asyncio.TimerHandle | None = None
        self._pause = _PAUSE_SECONDS
        check_suite_path(path)
        self._original = self._written = self._content()
        if self._original is not None:
            _ = read_mock(load_document(path)) if as_mock else load_suite(path)

    def _content(self) -> bytes | None:
        return read_bytes(self._path) if os.path.exists(self._path) else None

    def hear(self, passages: list[Passage]) -> None:
        if len(self._passages) >= MOST_REQUESTS:
            return
        self._passages += [passage for passage in passages if passage.reply]
        if len(self._passages) >= MOST_REQUESTS:
            self._upstream.explain(f"The recording stops at {MOST_REQUESTS:,} requests.")
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._pause, self._save_quietly)

    def _save_quietly(self) -> None:
        start = perf_counter()
        try:
            self.save()
        except FileError as error:
            self._upstream.explain(error.message)
        self._pause = max(_PAUSE_SECONDS, 20 * (perf_counter() - start))

    def save(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._passages:
            return
        if (content := self._content()) != self._written:
            # A person or another proxy has changed the file, and that must not be undone.
            self._original = content
        with scratch_folder() as folder:
            draft = os.path.join(folder, os.path.basename(self._path))
            if self._original is not None:
                write_file(draft, self._original)
            self._add_to(draft)
            if os.path.exists(draft):
                self._written = read_bytes(draft)
                write_file(self._path, self._written)

    def _add_to(self, draft: str) -> None:
        recorded, catalog = repeatable(self._passages, self._masker), self._upstream.catalog
        tools = self._masker.strings(catalog.tools)
        if not self._as_mock:
            cases = cases_of(recorded, tools)
            if self._original is not None:
                append_cases(draft, cases)
            elif cases:
                write_suite(draft, new_suite(id_for(draft), cases))
            return
        pages = (each.reply.result.get("tools") for each in recorded if each.method == "tools/list")
        known = {tool["name"]: tool for page in (*pages, tools) for tool in named(page)}
        text = self._masker.text(catalog.instructions)
        value = definition_of(
            recorded, replace(catalog, tools=[*known.values()], instructions=text)
        )
        if self._original is None:
            write_file(draft, document_text(draft, value))
        else:
            append_responses(draft, value.get("responses", ()), tools=value.get("tools", ()))
