"""A real `mcpeak dashboard` process, and real Chromium."""

import http.client
import json
import os
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.cli import MCPEAK, SHOW_TRACEBACKS
from tests.support.processes import stop, wait_until
from tests.support.programs import need

PATIENCE_MS = 90_000
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


class Dashboard:
    def __init__(self, folder, *arguments, browser=None):
        self.log = folder / ".dashboard.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [MCPEAK, "dashboard", *["--no-open"] * (not browser), *map(str, arguments)],
                cwd=folder,
                env=os.environ | SHOW_TRACEBACKS | {"BROWSER": browser or "true"},
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        self.link = self.process.stdout.readline().decode().strip()
        assert self.link, self.log.read_text()
        self.address = urlsplit(self.link)

    def close(self):
        stop(self.process)
        self.process.stdout.close()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    @contextmanager
    def fetch(self, path, method="GET", body=None, headers=None):
        connection = http.client.HTTPConnection(self.address.netloc, timeout=90)
        try:
            connection.request(method, path, body, headers or {})
            yield connection.getresponse()
        finally:
            connection.close()

    def ask(self, action, status=200, **values):
        with self.fetch(f"{self.address.path}api/{action}", "POST", json.dumps(values)) as response:
            body = response.read()
        assert response.status == status, body
        return json.loads(body)

    @contextmanager
    def updates(self):
        """What a page is told: the whole state, and then each change."""
        with self.fetch(f"{self.address.path}events") as response:
            yield (json.loads(line.removeprefix(b"data: ")) for line in response if line.strip())

    def state(self):
        with self.updates() as updates:
            return next(updates)

    def until(self, condition):
        return wait_until(lambda: condition(state := self.state()) and state, timeout=90)

    def connected(self):
        return self.until(lambda state: state["connection"]["status"] == "connected")

    def texts(self, command, values):
        names = [field["name"] for field in self.ask("form", command=command)]
        return {str(names.index(name)): value for name, value in values.items()}

    def finish(self, action, **values):
        """Start a run, and return how it ended."""
        before = self.state()["run"]["ended"]["number"]
        self.ask(action, **values)
        return self.until(lambda state: state["run"]["ended"]["number"] > before)["run"]["ended"]

    def run(self, command, values=None):
        ended = self.finish("start", command=command, texts=self.texts(command, values or {}))
        assert ended["id"], ended
        return self.ask("run", id=ended["id"])


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=QUIET.split())
        yield browser
        browser.close()


def pick(page, name, listbox="What the server offers"):
    page.get_by_role("listbox", name=listbox).get_by_text(name, exact=True).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def run_in_page(page, command, values=None):
    page.get_by_role("link", name="Run", exact=True).click()
    page.get_by_role("navigation", name="Commands").get_by_text(command, exact=True).click()
    expect(page.get_by_role("heading", name=command, exact=True)).to_be_visible()
    for section in page.locator(".screen details:not([open]) > summary").all()[::-1]:
        section.click()
    for label, value in (values or {}).items():
        field = page.get_by_label(label, exact=True)
        field.check() if value is True else field.fill(value)
    press(page, f"Run {command}")
