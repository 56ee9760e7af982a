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
if sys.argv[1] != "run":
    sys.exit("absent" in sys.argv)
command = [{bwrap!r}, "--unshare-all", "--die-with-parent", "--clearenv", "--dev", "/dev"]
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
    need("/usr/bin/python3")
    folder = tmp_path_factory.mktemp("engine")
    source = ENGINE.format(python=sys.executable, log=str(folder / "log"), bwrap=need("bwrap"))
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
