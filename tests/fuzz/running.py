"""Running `mcpeak fuzz` on the servers in `servers/`."""

import shlex
import shutil
import sys
from pathlib import Path

from tests.support import real
from tests.support.cli import mcpeak
from tests.support.paths import SERVERS
from tests.support.programs import need

PLANTED = Path(__file__).parent / "servers"


def planted(folder, name, *flags):
    """The command of a hand-written server, copied with its kit into `folder`."""
    for file in (PLANTED / name, *SERVERS.glob("kit*")):
        if file.is_file():
            shutil.copy(file, folder)
    return [need("node") if name.endswith(".js") else sys.executable, str(folder / name), *flags]


def on_sdk(sdk, folder, *flags):
    if sdk == "typescript":
        return [*real.typescript_script(folder, (PLANTED / "sdk.mjs").read_text()), *flags]
    python = (real.python_sdk1 if sdk == "python1" else real.python_sdk)()[0]
    return [python, str(PLANTED / "sdk.py"), *flags]


def fuzz(command, *flags, **options):
    return mcpeak("fuzz", "--json", *flags, "--", *command, timeout=300, **options)


def found(run, tool=None):
    """Each finding as (rule, severity, input), without the prefix of its rule."""
    return [
        (each["ruleId"].removeprefix("fuzz/"), each["severity"], each.get("input"))
        for each in run.json["findings"]
        if tool in (None, each.get("tool"))
    ]


def repeated(finding):
    """The run of a finding's `repeat` command."""
    _, command, *words = shlex.split(finding["repeat"])
    return mcpeak(command, "--json", *words)
