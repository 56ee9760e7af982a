"""Write a server on the kit (`tests/servers/kit.py`, `kit.js`) and get the command that runs it.

The kit is copied beside the script, so the folder is a whole project, fit for a sandbox.
"""

import json
import shutil
import sys
from textwrap import dedent

from tests.support.paths import SERVERS
from tests.support.programs import need


def kit_server(folder, body="", *, name="server", **options):
    """`body` sees `server`, made with `Server(**options)`, the kit's names, os, sys and time."""
    source = (
        "import os, sys, time\nfrom kit import *\n"
        f"server = Server({name!r}, **{options!r})\n{dedent(body)}\nserver.run()\n"
    )
    return [sys.executable, _write(folder / f"{name}.py", source, "kit.py", "kit_schema.py")]


def node_kit_server(folder, body="", *, name="server", **options):
    """`body` is JavaScript that sees `server` and the kit's names."""
    arguments = f"{json.dumps(name)}, {json.dumps(options)}"
    source = (
        'Object.assign(globalThis, require("./kit.js"));\n'
        f"const server = new Server({arguments});\n{dedent(body)}\nserver.run();\n"
    )
    return [need("node"), _write(folder / f"{name}.js", source, "kit.js")]


def _write(script, source, *kit):
    script.parent.mkdir(parents=True, exist_ok=True)
    for file in kit:
        shutil.copy(SERVERS / file, script.parent)
    script.write_text(source, encoding="utf-8")
    return str(script)
