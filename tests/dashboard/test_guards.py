import json
import os
import signal
import socket
from pathlib import Path

import pytest

from tests.dashboard import servers
from tests.support.cli import MCPEAK, mcpeak
from tests.support.network import free_port
from tests.support.processes import wait_until


def status_of(board, path, method="GET", **headers):
    with board.fetch(path, method, headers=headers) as response:
        return response.status


def test_only_its_own_page_with_the_secret_gets_in(dashboard):
    board = dashboard()
    home, own = board.address.path, board.address.netloc
    assert board.address.hostname == "127.0.0.1" and len(home) > 30
    for route in ("", "main.js", "base.css", "events", "api/runs", "favicon.ico", "%0a", "../"):
        for start in ("/", home[:-2] + "/", "/x" + home, "/%C3%A9/"):
            for method in ("GET", "POST", "OPTIONS"):
                assert status_of(board, start + route, method) == 401
    assert status_of(board, home[:-1]) == 308
    assert status_of(board, f"{home}api/runs", "POST", Origin=f"http://{own}") == 200
    assert status_of(board, home, Host=f"rebound.invalid:{board.address.port}") == 403
    for origin in ("http://other.invalid", "null", "http://127.0.0.1:1", f"https://{own}"):
        assert status_of(board, f"{home}api/runs", "POST", Origin=origin) == 403
    for route in ("../web.py", "%2e%2e/web.py", "api/runs", "/etc/passwd"):
        assert status_of(board, home + route) == 404
    assert status_of(board, f"{home}api/_finding", "POST") == 404
    with board.fetch(home) as response:
        policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert dashboard().address.path != home


def test_the_browser_gets_the_secret_through_a_private_file(dashboard, tmp_path):
    board = dashboard(browser="sh -c 'echo $0 > draft && mv draft opened' %s")
    wait_until((tmp_path / "opened").exists)
    given = (tmp_path / "opened").read_text().strip()
    page = Path(given.removeprefix("file://"))
    assert board.address.path not in given and board.link in page.read_text()
    assert page.parent.stat().st_mode & 0o077 == 0
    board.close()
    assert not page.exists()


def test_a_bad_request_gets_a_clear_error(dashboard):
    board = dashboard()
    assert "cannot be read" in board.ask("sheet", 400, key=1)["message"]
    assert "Connect to a server" in board.ask("sheet", 400, key="tool:x")["message"]
    assert "does not run" in board.ask("start", 400, command="init", texts={})["message"]
    assert "no longer has" in board.ask("run", 400, id="../../secret")["message"]
    unclosed = board.texts("dashboard", {"--command": "python 'x"})
    assert "cannot be read" in board.ask("add_server", 400, texts=unclosed)["message"]
    board.ask("add_server", texts=board.texts("dashboard", {"--command": "./no-such-server"}))
    lost = board.until(lambda state: state["connection"]["status"] == "lost")
    assert "no-such-server" in lost["connection"]["trouble"]["message"]


def test_no_path_leaves_the_project(dashboard, tmp_path):
    project, outside = tmp_path / "project", tmp_path / "project-other"
    (project / "suites").mkdir(parents=True)
    outside.mkdir()
    (project / "link").symlink_to(outside)
    (project / "suites" / "a.suite.yaml").symlink_to(outside / "a.suite.yaml")
    board = dashboard("--", *servers.notes(tmp_path), folder=project)
    board.connected()
    number = board.ask("call", key="tool:echo", given={})

    def refuses(action, **values):
        assert "outside the project" in board.ask(action, 400, **values)["message"]

    for path in ("../project-other/x.yaml", str(outside / "x.yaml"), "link/x.yaml"):
        refuses("save_case", number=number, path=path, exact=False)
        refuses("save_response", number=number, path=path)
        refuses("recording", path=path)
        for option in ("--env-file", "--cwd", "--config", "--tools", "--sandbox-mount"):
            refuses("add_server", texts=board.texts("dashboard", {option: path}))
        for command, option in [
            *[("test", option) for option in ("suite", "--junit", "--repair-bundle", "--session")],
            *[("check", option) for option in ("--fixtures", "--expected-failures", "--html")],
            *[("generate", "--out"), ("optimize", "--out"), ("eval", "cases")],
        ]:
            refuses("start", command=command, texts=board.texts(command, {option: path}))
    refuses("start", command="test", texts=board.texts("test", {"suite": "suites"}))
    assert board.ask("suites") == []
    (project / ".mcpeak").symlink_to(outside)
    refuses("runs")
    (project / "expected-failures.yaml").symlink_to(outside / "known.yaml")
    refuses("start", command="lint", texts={})
    assert not os.listdir(outside)


def test_secrets_reach_neither_the_page_nor_a_file(dashboard, tmp_path):
    token, password = "t0ken-of-the-server", "typed-pa55word"
    arguments = ["--env", f"NOTES_TOKEN={token}", "--", *servers.notes(tmp_path)]
    board = dashboard(*arguments)
    board.connected()
    number = board.ask("call", key="tool:login", given={"0": password})
    state = board.until(lambda state: state["calls"][0]["status"] == "answered")
    outcome = board.ask("outcome", number=number)
    assert outcome["blocks"][0]["text"] == "Welcome, [REDACTED] and [REDACTED]"
    assert "masked" in board.ask("save_case", number=number, path="a.suite.yaml", exact=True)
    board.ask("save_response", number=number, path="a.mock.yaml")
    shown = [state, outcome, board.run("test", {"suite": "a.suite.yaml"})]
    shown += [board.ask("message", number=row["number"]) for row in state["timeline"]]
    files = [*tmp_path.glob("*.yaml"), *tmp_path.glob(".mcpeak/history/*.jsonl")]
    everything = json.dumps(shown) + "".join(file.read_text() for file in files)
    assert len(files) == 3 and token not in everything and password not in everything


def hanging_run(board, folder):
    case = {"id": "h", "name": "h", "timeoutMs": 600_000, "assertions": [{"type": "replied"}]}
    case["operation"] = {"type": "callTool", "tool": "hang", "input": {}}
    suite = {"schemaVersion": 1, "id": "h", "name": "h", "cases": [case]}
    (folder / "h.suite.json").write_text(json.dumps(suite))
    board.connected()
    board.ask("start", command="test", texts=board.texts("test", {"suite": "h.suite.json"}))
    wait_until((folder / "hanging").exists)
    return [f"/proc/{pid}" for pid in (folder / "pids").read_text().split()]


def test_stop_ends_a_run_and_its_server(dashboard, tmp_path):
    board = dashboard("--", *servers.notes(tmp_path))
    explored, tested = hanging_run(board, tmp_path)
    assert "still running" in board.ask("start", 400, command="lint", texts={})["message"]
    assert board.ask("run", id=board.finish("stop")["id"])["entry"]["status"] == "stopped"
    assert os.path.exists(explored) and not os.path.exists(tested)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_closing_ends_every_server(dashboard, tmp_path, number):
    board = dashboard("--", *servers.notes(tmp_path))
    processes = hanging_run(board, tmp_path)
    with board.fetch(f"{board.address.path}events"):
        board.process.send_signal(number)
        assert board.process.wait(60) == 0
    assert len(processes) == 2 and not any(map(os.path.exists, processes))


def test_an_http_server_on_a_fixed_port_makes_way_for_a_run(dashboard, tmp_path):
    port = free_port()
    (tmp_path / "m.json").write_text('{"mockVersion": 1}')
    mock = [MCPEAK, "mock", "m.json", "--port", port]
    board = dashboard("--url", f"http://127.0.0.1:{port}/mcp", "--", *mock)
    board.connected()
    assert board.run("lint")["entry"]["status"] == "passed"
    assert board.connected()["connection"]["transport"] == "http"


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = mcpeak("dashboard", "--no-open", "--port", taken.getsockname()[1])
    assert run.status == 2 and "Cannot listen on port" in run.stderr
