"""The container back end, with a stand-in engine that runs its command line."""

import json
import os
import sys

import pytest

from tests.sandbox.helpers import SHELL_TOOL, behavior, digest_of, planted, shell
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server

ENGINE = """#!{python}
import json, os, sys

with open({log!r}, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
if sys.argv[1] == "exec":
    os.execv({programs!r}[sys.argv[4]], sys.argv[4:])
if sys.argv[1] != "run":
    sys.exit("absent" in sys.argv)
command = [{bwrap!r}, "--unshare-pid", "--die-with-parent", "--clearenv", "--dev", "/dev"]
for folder in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"):
    command += ["--ro-bind-try", folder, folder]
for at, word in enumerate(sys.argv):
    flag, _, value = word.partition("=")
    if flag == "--volume":
        source, target, *read_only = value.split(":")
        command += ["--ro-bind" if read_only else "--bind", source, target]
    elif flag == "--env":
        name, assigned, value = value.partition("=")
        command += ["--setenv", name, value if assigned else os.environ[name]]
    elif flag == "--workdir":
        command += ["--chdir", value]
    elif flag == "--entrypoint":
        program = value.replace("python", "python3")
        os.execv(command[0], [*command, program, *sys.argv[at + 2 :]])
"""


@pytest.fixture
def engine(tmp_path_factory):
    """The variables under which it is the only way to isolate, and the file of its calls."""
    folder = tmp_path_factory.mktemp("engine")
    programs = {"python": need("/usr/bin/python3"), "node": need("/usr/bin/node")}
    source = ENGINE.format(
        python=sys.executable, log=str(folder / "log"), bwrap=need("bwrap"), programs=programs
    )
    (folder / "docker").write_text(source)
    (folder / "docker").chmod(0o755)
    return {"PATH": folder}, folder / "log"


def test_the_container_is_sealed_and_removed(tmp_path, engine):
    env, log = engine
    (tmp_path / "notes").write_text("kept ")
    kit_server(tmp_path, SHELL_TOOL)
    before = digest_of(tmp_path)

    command = 'cat notes; rm notes; echo "$A"; cat ~/.ssh/id_rsa'
    said = shell(tmp_path, command, ["--env", "A=hush"], env=env)

    assert said.startswith("kept hush\nmcpeakdecoy")
    assert digest_of(tmp_path) == before
    *_, run, removal = map(json.loads, log.read_text().splitlines())
    assert {"--network=none", "--cap-drop=ALL", "--read-only", "--pull=never"} <= set(run)
    assert "hush" not in " ".join(run)
    assert removal[:2] == ["rm", "--force"]
    assert f"--name={removal[2]}" in run


def test_what_a_container_cannot_see_is_untested(tmp_path, engine):
    tools = ["--tool=shout", "--tool=read_plain", "--tool=count_visits"]
    server = planted(tmp_path, "python")
    run = mcpeak("audit", "--sandbox", "--json", *tools, "--", *server, env=engine[0])

    assert behavior(run) == {
        ("behavior/command-injection", "shout"): "high",
        ("behavior/path-traversal", "read_plain"): "high",
        ("behavior/read-only-writes", "count_visits"): "medium",
    }
    statuses = {check["ruleId"]: check["status"] for check in run.json["checks"]}
    assert statuses["behavior/credential-read"] == statuses["network/credential-sent"] == "untested"


HTTP_SERVERS = {
    "server.py": """
import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        reply = {"jsonrpc": "2.0", "id": request.get("id"), "result": RESULT}
        self.wfile.write(json.dumps(reply).encode())

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
""",
    "server.js": """
require("http").createServer((request, response) => request.on("data", (body) => {
  const { id } = JSON.parse(body);
  response.writeHead(id === undefined ? 202 : 200, { "Content-Type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id, result: RESULT }));
})).listen(+process.argv[2], "127.0.0.1");
""",
}


@pytest.mark.parametrize(("runtime", "script"), [("python", "server.py"), ("node", "server.js")])
def test_an_http_server_is_reached_through_a_relay(tmp_path, engine, runtime, script):
    result = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "web", "version": "1"},
        "tools": [{"name": "inside", "inputSchema": {"type": "object"}}],
    }
    (tmp_path / script).write_text(HTTP_SERVERS[script].replace("RESULT", json.dumps(result)))
    flags = ["--sandbox", "--spec-version=2025-11-25", "--url=http://127.0.0.1:{port}/mcp"]

    run = mcpeak("inspect", "tools", *flags, "--", runtime, script, "{port}", env=engine[0])

    assert "inside" in run.stdout, run
    assert '["exec", "--interactive"' in engine[1].read_text()


def test_an_image_is_never_pulled_unasked(tmp_path, engine):
    env = engine[0] | {"MCPEAK_SANDBOX_IMAGE": "absent"}
    run = mcpeak("check", "--sandbox", "--", *kit_server(tmp_path), env=env)
    assert run.status == 2
    assert "docker pull absent" in run.stderr


def test_a_real_engine(tmp_path, tmp_path_factory):
    if not (program := os.environ.get("MCPEAK_TEST_ENGINE")):
        pytest.skip("set MCPEAK_TEST_ENGINE to the path of a working docker or podman")
    folder = tmp_path_factory.mktemp("engine")
    (folder / os.path.basename(program)).symlink_to(program)
    assert shell(tmp_path, "echo a >new; cat new", env={"PATH": folder}) == "a\n"
    assert not (tmp_path / "new").exists()
