"""The package installs and runs away from the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.paths import ROOT, SCRIPTS
from tests.support.programs import need
from tests.support.servers import kit_server

UV = str(SCRIPTS / "uv")
ECHO = """
    @server.tool({"text": "string"})
    def echo(text):
        "Return the given text unchanged."
        return text
"""


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository that holds the working tree as it stands, less what git ignores."""
    git = need("git")
    folder = tmp_path_factory.mktemp("source")
    names = run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "Copy"]):
        run(git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def wheel(source, cache, tmp_path_factory):
    """Built from the source distribution, which must therefore be whole too."""
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--cache-dir", cache, "--python", sys.executable, "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, source):
    files = [path for path in (source / "src").rglob("*") if path.is_file()]
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(source / "src").as_posix() for path in files}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_without_extras_checks_a_server(origin, wheel, source, cache, tmp_path):
    requirement = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    scripts = tmp_path / "venv" / "bin"
    run(UV, "venv", "--python", sys.executable, scripts.parent)
    install = [UV, "pip", "install", "--cache-dir", cache, "--python", scripts / "python"]
    run(*install, "--constraints", ROOT / "constraints.txt", requirement)

    location = run(scripts / "python", "-c", "import mcpeak; print(mcpeak.__file__)")
    assert location.startswith(str(scripts.parent))
    server = kit_server(tmp_path / "project", ECHO)
    report = json.loads(run(scripts / "mcpeak", "check", "--json", "--", *server))
    assert report["status"] == "passed"
    assert report["summary"]["calls"] > 0
    assert "usage" in run(scripts / "mcpeak-mock", "--help").lower()
