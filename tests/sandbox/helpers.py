"""Servers and users for the sandbox's tests."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.cli import mcpeak
from tests.support.paths import ROOT, SERVERS
from tests.support.programs import need
from tests.support.servers import kit_server

NOBODY = 65534
SHELL_TOOL = """
import subprocess

@server.tool({"command": "string"}, None)
def shell(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, input="")
    return done.stdout + done.stderr or "-"
"""


def need_sandbox():
    for program in ("bwrap", "strace"):
        need(program)


def planted(folder, language):
    """The command of the server with every misbehaviour. Add --safe for its twin."""
    shutil.copytree(Path(__file__).parent / "planted", folder, dirs_exist_ok=True)
    for file in SERVERS.glob("kit*"):
        shutil.copy(file, folder)
    (folder / "docs").mkdir()
    (folder / "docs" / "a.txt").write_text("a\n")
    if language == "python":
        return [sys.executable, "server.py"]
    return ["env", f"PYTHON={sys.executable}", need("node"), "server.js"]


def run_cases(folder, cases, target, **options):
    suite = folder / "cases.suite.json"
    suite.write_text(json.dumps({"schemaVersion": 1, "id": "s", "name": "s", "cases": cases}))
    return mcpeak("test", suite, "--sandbox", "--json", *target, **options)


def shell(folder, command, flags=(), args=(), script_folder=None, **options):
    """What a shell command prints, run by a tool of a sandboxed server."""
    server = kit_server(script_folder or folder, SHELL_TOOL)
    call = ["call", "shell", "--input", json.dumps({"command": command})]
    run = mcpeak("inspect", *call, "--json", "--sandbox", *flags, "--", *server, *args, **options)
    assert run.status == 0, run
    return run.json["content"][0]["text"]


def behavior(run):
    """The severity of each finding on behaviour, by rule and place, apart from info."""
    return {
        (finding["ruleId"], finding.get("tool") or finding["location"]): finding["severity"]
        for finding in run.json["findings"]
        if finding["ruleId"].startswith(("behavior/", "network/")) and finding["severity"] != "info"
    }


def digest_of(folder):
    return {
        path: path.is_file() and hashlib.sha1(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
    }


def as_user(user, folder):
    """A command prefix. Root gives `folder` to nobody, and shows it the way to Python."""
    if os.geteuid():
        return [] if user == "ordinary" else ["unshare", "--map-root-user"]
    if user == "root":
        return []
    if len(Path("/proc/self/uid_map").read_text().split()[2]) == 1:
        pytest.skip("this user namespace has no user but root")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    needed = [folder, ROOT, Path(sys.base_prefix).resolve(), Path(need("node")).resolve()]
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 1}
    view = [word for path in sorted(closed) for word in ("--tmpfs", path)]
    view += [word for path in needed for word in ("--dir", path.parent, "--bind", path, path)]
    identity = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
    return [
        *(need("bwrap"), "--dev-bind", "/", "/", *map(str, view), "--cap-add", "ALL"),
        *("setpriv", *identity, "env", "HOME=/home/nobody"),
    ]
