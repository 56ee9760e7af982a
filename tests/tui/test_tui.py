import asyncio
import os
import pty
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest

from mcpeak.api.explore import Explorer
from mcpeak.options.settings import Settings
from mcpeak.tui.inspector import Inspector
from mcpeak.wire.target import Target
from tests.dashboard import servers
from tests.support import real
from tests.support.cli import MCPEAK, mcpeak
from tests.support.processes import stop, wait_until


class Terminal:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, text):
        for _ in range(1500):
            await self.pilot.pause(0.04)
            if text in self.text:
                return
        pytest.fail(f"{text!r} never showed:\n{self.text}")

    async def open(self, name):
        await self.press("ctrl+f", "ctrl+u", *name, "enter")
        await self.sees(f"{name}  ")
        await self.press("enter")


@asynccontextmanager
async def terminal(command, size=(140, 44)):
    explorer = Explorer(Target(command=tuple(command)), Settings())
    try:
        async with Inspector(explorer).run_test(size=size, notifications=True) as pilot:
            screen = Terminal(pilot)
            await screen.sees("Tools")
            yield screen
    finally:
        await explorer.close()


def test_a_call_to_the_everything_server_becomes_a_case_that_passes():
    async def drive():
        async with terminal(real.everything()) as screen:
            await screen.open("get-sum")
            await screen.press("2", "tab", "4", "0", "enter")
            await screen.sees("The sum of 2 and 40 is 42.")
            await screen.sees("← tools/call")
            await screen.press("ctrl+s", "enter")
            await screen.sees('Saved the case "get-sum"')
            await screen.press("ctrl+o", "enter")
            await screen.sees("Saved the response")

    asyncio.run(drive())
    run = mcpeak("test", "everything.suite.yaml", "--json", "--", *real.everything())
    assert (run.status, run.json["summary"]["passed"]) == (0, 1)
    mock = [MCPEAK, "mock", "everything.mock.yaml"]
    assert "is 42" in mcpeak("inspect", "call", "get-sum", "a=2", "b=40", "--", *mock).stdout


def test_markup_stays_text(tmp_path):
    async def drive():
        async with terminal(servers.hostile(tmp_path), size=(330, 60)) as screen:
            await screen.press("down", "enter", "tab", "enter")
            await screen.sees("not set")
            await screen.press("down", "enter", "ctrl+r")
            await screen.sees("answered")
            await screen.press("ctrl+s", "enter")
            await screen.sees("Saved the case")
            assert screen.text.count(servers.MARKUP + r"\x1b[31m\u202e") >= 6
            assert "\x1b" not in screen.text and "\u202e" not in screen.text

    asyncio.run(drive())


def test_a_death_shows_why_and_keeps_the_input(tmp_path):
    async def drive():
        async with terminal(servers.notes(tmp_path)) as screen:
            await screen.open("crash")
            await screen.press(*"boom", "enter")
            await screen.sees("Ctrl+N reconnects")
            await screen.sees("RuntimeError: boom")
            await screen.press("ctrl+n")
            await screen.sees("notes  connected")
            await screen.press("ctrl+t")
            await screen.sees('"why": "boom"')

    asyncio.run(drive())


def test_answering_cancelling_and_reading_a_message(tmp_path):
    async def drive():
        async with terminal(servers.notes(tmp_path)) as screen:
            await screen.open("confirm")
            await screen.press("ctrl+r")
            await screen.sees("Who is it?")
            await screen.press(*"Ada", "enter")
            await screen.sees("'who': 'Ada'")
            await screen.open("hang")
            await screen.press("ctrl+r")
            await screen.sees("25% a quarter")
            await screen.press("escape")
            await screen.sees("→ notifications/cancelled")
            await screen.press("tab", "enter")
            await screen.sees('"method": "notifications/cancelled"')

    asyncio.run(drive())


def test_it_needs_a_terminal(tmp_path):
    run = mcpeak("inspect", "tui", "--", *servers.notes(tmp_path))
    assert run.status == 2 and "needs a terminal" in run.stderr


@pytest.mark.parametrize("how", ["key", "signal"])
def test_closing_ends_the_server(tmp_path, how):
    outer, inner = pty.openpty()
    os.set_blocking(outer, False)
    command = [MCPEAK, "inspect", "tui", "--", *servers.notes(tmp_path)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    process = subprocess.Popen(command, start_new_session=True, **streams)
    shown = bytearray()

    def read():
        with open(outer, "rb", buffering=0, closefd=False) as stream:
            shown.extend(stream.read() or b"")
        return shown

    try:
        wait_until(lambda: b"connected" in read())
        os.write(outer, b"\x11") if how == "key" else process.send_signal(signal.SIGTERM)
        wait_until(lambda: read() and process.poll() is not None)
        assert process.returncode == 0
        assert b"\x1b[?1049l" in read(), "the terminal was not restored"
        assert not os.path.exists(f"/proc/{(tmp_path / 'pids').read_text().strip()}")
    finally:
        stop(process)
        os.close(outer)
        os.close(inner)
