import json
import shlex
import sys

import pytest
from playwright.sync_api import expect

from tests.dashboard import servers
from tests.dashboard.harness import pick, press, run_in_page
from tests.support import real
from tests.support.network import free_port, http_server
from tests.support.paths import ROOT
from tests.support.servers import kit_server


def reply(page):
    return page.get_by_role("region", name="Reply")


def timeline(page):
    return page.get_by_role("region", name="Timeline")


def test_from_exploring_the_everything_server_to_a_finding(dashboard, page, tmp_path):
    page.goto(dashboard().link)
    page.get_by_label("--command").fill(shlex.join(real.everything()))
    press(page, "Connect")
    pick(page, "get-sum")
    page.get_by_label("a", exact=True).fill("2")
    page.get_by_label("b", exact=True).fill("40")
    page.keyboard.press("Control+Enter")
    expect(reply(page)).to_contain_text("The sum of 2 and 40 is 42.")
    page.get_by_label("Expect this exact reply").check()
    press(page, "Save as case")
    expect(page.locator("#toast")).to_contain_text('Saved the case "get-sum"')
    assert "is 42." in (tmp_path / "everything.suite.yaml").read_text()

    run_in_page(page, "test")
    expect(page.get_by_text("1 of 1 cases passed")).to_be_visible()

    run_in_page(page, "check", {"--tool": "get-structured-content"})
    pick(page, "lint/output-dialect", "Findings")
    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text("How to fix it")
    expect(details).to_contain_text("tools/get-structured-content")
    page.get_by_role("group", name="Layers").get_by_text("conform").click()
    expect(page.get_by_text("lint/output-dialect")).to_have_count(0)


def test_images_resources_prompts_and_sampling(dashboard, page):
    page.goto(dashboard("--", *real.everything()).link)
    pick(page, "get-tiny-image")
    press(page, "Call")
    expect(reply(page).get_by_role("img")).to_have_js_property("naturalWidth", 20)

    pick(page, "trigger-sampling-request")
    page.get_by_label("prompt", exact=True).fill("Name a colour")
    press(page, "Call")
    expect(page.get_by_role("dialog")).to_contain_text("Name a colour")
    page.get_by_role("dialog").get_by_label("reply").fill("Teal")
    press(page, "Answer")
    expect(reply(page)).to_contain_text("Teal")

    page.get_by_role("button", name="Resources").click()
    pick(page, "demo://resource/dynamic/text/{resourceId}")
    page.get_by_label("resourceId").fill("7")
    press(page, "Read")
    expect(reply(page)).to_contain_text("Resource 7")
    pick(page, "demo://resource/static/document/architecture.md")
    press(page, "Subscribe")
    expect(page.get_by_role("button", name="Unsubscribe")).to_be_visible()
    expect(timeline(page)).to_contain_text("resources/subscribe")

    page.get_by_role("button", name="Prompts").click()
    pick(page, "args-prompt")
    page.get_by_label("city").fill("Oslo")
    press(page, "Get")
    expect(reply(page)).to_contain_text("Oslo")


def test_markup_in_a_hostile_servers_text_stays_text(dashboard, page, tmp_path):
    def is_only_text():
        assert page.evaluate("window.owned") is None
        assert page.locator("body script, img[src=x], a:not([href^='#/'])").count() == 0
        text = page.locator("body").inner_text()
        assert servers.MARKUP in text and "\u202e" not in text and "\x1b" not in text

    page.goto(dashboard("--", *servers.hostile(tmp_path)).link)
    page.get_by_role("listbox", name="What the server offers").get_by_role("option").click()
    page.get_by_label("__proto__").select_option("b")
    press(page, "Call")
    expect(reply(page)).to_contain_text(servers.MARKUP + r"\x1b[31m\u202e")
    expect(reply(page).get_by_role("img")).to_have_count(1)
    timeline(page).get_by_text("violation", exact=True).click()
    expect(timeline(page).locator(".peek")).to_contain_text("conform/")
    is_only_text()

    run_in_page(page, "lint")
    expect(page.get_by_role("listbox", name="Findings")).to_be_visible()
    is_only_text()
    page.get_by_role("button", name="Figures").click()
    is_only_text()


def test_a_death_shows_why_and_keeps_the_input(dashboard, page, tmp_path):
    page.goto(dashboard("--", *servers.notes(tmp_path)).link)
    pick(page, "crash")
    page.get_by_label("why", exact=True).fill("out of milk")
    press(page, "Call")
    expect(page.locator(".notice")).to_contain_text("exited with status 1")
    expect(page.locator(".notice")).to_contain_text("RuntimeError: out of milk")
    press(page, "Reconnect")
    expect(page.locator("#server")).to_contain_text("2026-07-28")
    pick(page, "echo")
    pick(page, "crash")
    expect(page.get_by_label("why", exact=True)).to_have_value("out of milk")


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_answering_and_cancelling_by_keyboard(dashboard, page, tmp_path, revision):
    board = dashboard("--spec-version", revision, "--", *servers.notes(tmp_path))
    page.goto(board.link)
    expect(page.get_by_role("option", name="confirm")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("confirm\n")
    expect(page.get_by_role("heading", name="confirm")).to_be_visible()
    page.get_by_role("button", name="Call", exact=True).press("Enter")
    expect(page.get_by_role("dialog").get_by_label("who", exact=True)).to_be_focused()
    page.keyboard.type("Ada")
    page.keyboard.press("Control+Enter")
    expect(reply(page)).to_contain_text("'who': 'Ada'")
    page.get_by_label("Expect this exact reply").check()
    press(page, "Save as case")
    expect(page.locator("#toast")).to_contain_text("Saved")
    assert board.run("test", {"suite": "notes.suite.yaml"})["entry"]["status"] == "passed"

    page.get_by_role("searchbox").first.fill("")
    pick(page, "hang")
    press(page, "Call")
    expect(reply(page)).to_contain_text("a quarter")
    press(page, "Cancel")
    expect(reply(page)).to_contain_text("cancelled")
    expect(timeline(page)).to_contain_text("notifications/cancelled")


def test_signing_in_to_a_protected_server(dashboard, page):
    port = free_port()
    script = ROOT / "tests" / "oauth" / "protected_server.py"
    with http_server([sys.executable, script, port], port) as url:
        board = dashboard("--oauth", "--url", url)
        page.goto(board.link)
        press(page, "Open the sign-in page")
        pick(page, "whoami")
        press(page, "Call")
        expect(reply(page)).to_contain_text("1 sign-ins, machine=False, holding [REDACTED]")
        assert board.run("lint")["report"]["summary"]["tokens"]["tools"]


def test_long_lists_keep_only_their_visible_rows(dashboard, page, tmp_path):
    body = """
    def flood():
        for index in range(20_000):
            server.notify("notifications/message", level="info", data=f"line {index}")
        return "flooded"

    for index in range(1000):
        server.tool(name=f"tool_{index}")(flood)
    """
    page.goto(dashboard("--spec-version", "2025-11-25", "--", *kit_server(tmp_path, body)).link)
    tools = page.get_by_role("listbox", name="What the server offers")
    expect(tools).to_contain_text("tool_0")
    tools.press("End")
    expect(page.get_by_role("heading", name="tool_999")).to_be_visible()
    press(page, "Call")
    expect(reply(page)).to_contain_text("flooded")
    expect(timeline(page)).to_contain_text("line 19999")
    assert page.locator("[role=option]").count() < 120


def test_reviewing_accepting_and_comparing(dashboard, page, tmp_path):
    body = """
    @server.tool({"id": "string"})
    def fetch(id):
        if id != "n-1":
            raise ToolError("not found")
        return "milk"

    @server.tool({"count": "integer"}, validate=False)
    def lax(**_):
        return "fine"
    """
    page.goto(dashboard("--", *kit_server(tmp_path, body)).link)
    expect(page.locator("#server")).to_contain_text("2026-07-28")
    run_in_page(page, "generate")
    expect(page.get_by_role("region", name="Details")).to_contain_text("not found")
    page.get_by_label("Input as JSON").fill('{"id": "n-1"}')
    press(page, "Try with this input")
    expect(page.get_by_role("region", name="Details")).to_contain_text("lax")
    press(page, "Mark as a defect of the server (suggested)")
    expect(page.get_by_text("1 defect")).to_be_visible()
    press(page, "Approve and save")
    press(page, "Run test")
    suite = (tmp_path / "server-generated.suite.yaml").read_text()
    assert "n-1" in suite and "serverDefect" in suite

    page.get_by_label("Reason").fill("Fixed in the next release")
    press(page, "Accept as expected")
    expect(page.locator("#toast")).to_contain_text("expected-failures.yaml")
    press(page, "Repeat")
    expect(page.get_by_text("Expected: Fixed in the next release")).to_be_visible()

    page.get_by_role("link", name="History").click()
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for box in page.get_by_role("checkbox").all():
        box.check()
    press(page, "Compare")
    expect(page.get_by_text("1 finding in both.")).to_be_visible()
    expect(page.get_by_role("table", name="Cases that changed")).to_contain_text("fetch-success")


def test_figures_changes_and_recordings(dashboard, page, tmp_path):
    board = dashboard("--", *servers.notes(tmp_path))
    board.connected()
    number = board.ask("call", key="tool:echo", given={"0": "hi"})
    board.until(lambda state: state["calls"][0]["status"] == "answered")
    board.ask("save_case", number=number, path="notes.suite.yaml", exact=False)
    page.goto(board.link)
    run_in_page(page, "perf", {"--no-outbound": True})
    expect(page.locator(".sample")).to_have_count(5)
    run_in_page(page, "conform", {"--rule": "conform/ping"})
    page.get_by_role("button", name="Checks").click()
    expect(page.get_by_role("table", name="Rules by revision")).to_contain_text("conform/ping")
    run_in_page(page, "optimize")
    expect(page.get_by_text("Tokens before")).to_be_visible()

    request = {"method": "GET", "url": "https://shop.invalid/items"}
    response = {"status": 200, "body": {"json": {"item": "milk", "api_key": "hunter2hunter2"}}}
    calls = [{"request": request, "response": response}]
    (tmp_path / "shop.json").write_text(json.dumps({"schemaVersion": 1, "calls": calls}))
    page.get_by_role("link", name="Recordings").click()
    page.get_by_label("The recording's file").fill("shop.json")
    press(page, "Open")
    expect(page.get_by_role("region", name="Details")).to_contain_text('"item": "milk"')
    assert "hunter2" not in page.content()
