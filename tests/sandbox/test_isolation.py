"""What a sandboxed server can and cannot see, change and reach."""

import asyncio
import os
import shutil
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from mcpeak.api.isolation import sandbox_of
from mcpeak.api.servers import open_server
from mcpeak.masking import Masker
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.wire.target import Target
from tests.sandbox.helpers import SHELL_TOOL, digest_of, need_sandbox, run_cases, shell
from tests.support import real
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server

need_sandbox()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project, one:two").mkdir()
    return tmp_path / "project, one:two"


def test_writes_are_thrown_away_and_other_folders_are_unseen(tmp_path, project):
    write(project / "notes.txt", "kept")
    other = write(tmp_path / "other" / "diary.txt", "private")
    (project / "link").symlink_to(other)
    kit_server(project, SHELL_TOOL)
    before = digest_of(tmp_path)

    command = f"cat notes.txt; rm notes.txt; echo new >new; cat new link {other}; touch /usr/mcpeak"
    said = shell(project, command, cwd=project)

    assert said.startswith("keptnew\n")
    assert said.count("No such file") == 2
    assert "Read-only file system" in said
    assert digest_of(tmp_path) == before


def test_named_paths_are_throwaway_copies(tmp_path, project):
    paths = [write(tmp_path / name / "file", name) for name in ("flag", "variable", "mounted")]
    write(tmp_path / "flag" / "unnamed", "")
    flags = ["--env", f"STORE={paths[1]}", "--sandbox-mount", paths[2].parent]
    command = "; ".join(f"echo + >>{path}; cat {path}" for path in paths) + f"; ls {tmp_path}/flag"

    said = shell(project, command, flags, [f"--db={paths[0]}"], tmp_path / "code", cwd=project)

    assert said.split() == ["flag+", "variable+", "mounted+", "file"]
    assert [path.read_text() for path in paths] == ["flag", "variable", "mounted"]


@pytest.mark.parametrize("start", ["home", "root"])
def test_real_secrets_are_never_shown(tmp_path, start):
    home = tmp_path / "home"
    for name in (".ssh/id_rsa", "Documents/letter", ".env"):
        write(home / name, "the real thing")
    cwd = home if start == "home" else "/"

    command = "cat ~/.ssh/id_rsa ~/Documents/letter ~/.env"
    said = shell(home, command, args=[home], cwd=cwd, env={"HOME": home})

    assert "real thing" not in said
    assert said.startswith("mcpeakdecoy")


def test_a_shim_a_venv_and_an_editable_install_are_found(tmp_path, project):
    venv = tmp_path / "manager" / "versions" / "one"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    source = write(tmp_path / "source" / "edited.py", "")
    write(next(venv.glob("lib/*/site-packages")) / "edited.pth", f"{source.parent}\n")
    shim = write(
        tmp_path / "manager" / "shims" / "snake", f'#!/bin/sh\nexec {venv}/bin/python "$@"'
    )
    shim.chmod(0o755)
    script = kit_server(project, "import edited")[1]
    path = f"{shim.parent}:{os.environ['PATH']}"

    for start in (["env", "A=1", "snake"], [venv / "bin" / "python"]):
        target = ["--", *start, script]
        run = mcpeak("inspect", "tools", "--sandbox", *target, cwd=project, env={"PATH": path})
        assert run.status == 0, run


@pytest.mark.parametrize("allowed", [False, True])
def test_only_an_allowed_host_is_reached(tmp_path, allowed):
    write(tmp_path / "page", "from outside")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as origin:
        threading.Thread(target=origin.serve_forever, args=[0.01]).start()
        address = f"127.0.0.1:{origin.server_port}"
        try:
            command = f"{need('curl')} -s http://{address}/page"
            said = shell(tmp_path, command, ["--allow-host", address] * allowed)
        finally:
            origin.shutdown()
    assert ("from outside" in said) is allowed


def test_an_http_server_inside_a_network_namespace():
    target = ["--url", "http://127.0.0.1:{port}/mcp", "--", *real.python_sdk("{port}")]
    run = mcpeak("audit", "--sandbox", "--json", *target, prefix=real.offline())
    passed = [check["ruleId"] for check in run.json["checks"] if check["status"] == "passed"]
    assert "behavior/command-injection" in passed, run


def test_processes_share_files_and_changes_are_listed(tmp_path, project):
    secret = write(tmp_path / "secret", "the real thing")
    write(project / "old", "old")
    target = Target(command=tuple(kit_server(project, SHELL_TOOL)), cwd=str(project))
    settings = Settings(sandbox=True)

    async def scenario():
        async with open_server(target, settings, Ledger(settings, Masker())) as server:
            sandbox = sandbox_of(server)
            noise = "touch old; echo a >app.log; echo a >/tmp/a"
            await (await server.connect()).call_tool("shell", {"command": noise})
            assert sandbox.changes() == {}
            await server.restart()
            command = f"cat app.log >new; rm old; ln -s {secret} link"
            await (await server.connect()).call_tool("shell", {"command": command})
            assert list(map(sandbox.display, sandbox.changes())) == ["./link", "./new", "./old"]
            assert sandbox.read("new") == b"a\n"
            with pytest.raises(FileNotFoundError):
                sandbox.read("link")

    asyncio.run(scenario())


def test_a_suite_reads_the_audit_log_inside(tmp_path):
    case = {
        "id": "logs",
        "name": "logs",
        "operation": {"type": "callTool", "tool": "shell", "input": {"command": "echo hi >a.log"}},
        "assertions": [{"type": "logContains", "file": "a.log", "pattern": "hi"}],
    }
    run = run_cases(tmp_path, [case], ["--", *kit_server(tmp_path, SHELL_TOOL)])
    assert run.status == 0, run
    assert not (tmp_path / "a.log").exists()


def test_npx_fetches_once_in_a_step_of_its_own(tmp_path, project):
    """A stand-in for npx: fetching gets the cache alone, and serving gets the project too."""
    script = kit_server(project)
    npx = write(
        tmp_path / "bin" / "npx",
        """#!/bin/sh
if [ -z "$npm_config_offline" ]; then
    [ -e server.py ] || echo "$*" >> "$npm_config_cache/fetched"
else
    rm "$npm_config_cache/fetched" && exec "$SERVER_PYTHON" server.py
fi
""",
    )
    npx.chmod(0o755)
    target = ["--env", f"SERVER_PYTHON={script[0]}", "--", npx, "-y", "notes@1.0.0"]

    for _ in range(2):
        run = mcpeak("inspect", "tools", "--sandbox", *target, cwd=project)
        assert run.status == 0, run

    (fetched,) = Path(os.environ["XDG_CACHE_HOME"]).rglob("fetched")
    assert fetched.read_text() == "-y --package notes@1.0.0 --yes --call true\n"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (["--url", "http://127.0.0.1:9/mcp"], "only a server that mcpeak starts"),
        (["--sandbox-mount", "absent", "--", "true"], "absent, which does not exist"),
        (["--", "mcpeak-absent"], "Cannot start mcpeak-absent"),
    ],
)
def test_refusals(target, message):
    run = mcpeak("check", "--sandbox", *target)
    assert run.status == 2
    assert message in run.stderr


def test_it_says_what_to_install_and_starts_nothing(tmp_path):
    target = ["--", shutil.which("touch"), "started"]
    run = mcpeak("check", "--sandbox", *target, env={"PATH": tmp_path})
    assert run.status == 2
    assert "apt install bubblewrap strace" in run.stderr
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("name", ["memory", "filesystem", "git", "sqlite"])
def test_check_on_a_real_server(tmp_path, name):
    subprocess.run([need("git"), "init", "--quiet", tmp_path], check=True)
    before = digest_of(tmp_path)

    run = mcpeak("check", "--sandbox", "--json", "--", *getattr(real, name)(tmp_path))

    assert run.status in (0, 1), run
    assert run.json["summary"]["calls"] > 0
    proven = {rule for rule in run.rules if rule.startswith(("behavior/", "network/"))}
    listings = {"behavior/child-process", "behavior/startup-work"}
    assert proven - listings <= ({"behavior/sql-injection"} if name == "sqlite" else set()), run
    assert digest_of(tmp_path) == before
