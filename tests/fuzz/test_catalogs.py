"""Real schemas, served by a stand-in that takes every valid input."""

import json

from tests.fuzz.running import fuzz
from tests.support.servers import kit_server

BODY = """
import json

for tool in json.load(open("tools.json")):
    server.tool(name=tool["name"], inputSchema=tool["inputSchema"], validate=False)(lambda: "ok")
"""


def test_every_real_tool_is_called_and_gives_no_false_alarm(test_data, tmp_path):
    tools = [
        tool | {"name": f"{file.stem}_{tool['name']}"}
        for file in sorted((test_data / "catalogs").glob("*.json"))
        for tool in json.loads(file.read_bytes())["tools"]
    ]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    run = fuzz(kit_server(tmp_path, BODY), "--examples", "12")
    rules = {rule for rule in run.rules if rule.startswith("fuzz/")}
    assert rules == {"fuzz/accepts-invalid", "fuzz/coercion"}
    assert run.json["skipped"] == [] and run.json["summary"]["calls"] >= 10 * len(tools)
