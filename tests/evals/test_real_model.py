"""Both HTTP adapters, against a real model served by llama.cpp."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from tests.support.cli import mcpeak
from tests.support.network import free_port, http_server
from tests.support.processes import wait_until
from tests.support.programs import need

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "get_weather", "description": "Get the weather in a city.", "inputSchema": CITY}


def is_ready(url):
    try:
        return urlopen(f"{url}/health").status == 200
    except URLError:
        return False


def test_each_adapter_gets_a_real_tool_call(tmp_path):
    llama, port, model = need("llama-server"), free_port(), tmp_path / "small.gguf"
    subprocess.run([sys.executable, Path(__file__).with_name("small_model.py"), model], check=True)
    (tmp_path / "tools.json").write_text(json.dumps([TOOL]))
    case = {"query": "What is the weather in Paris?", "tool": "get_weather"}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    command = [llama, "-m", model, "--jinja", "--offline", "--port", port]
    limits = ["-c", 1024, "-n", 64, "-np", 1, "-t", 1]
    with http_server([*command, *limits], port, path="") as url:
        wait_until(lambda: is_ready(url))
        model.unlink()
        for provider in ("openai", "anthropic"):
            flags = ["--provider", provider, "--base-url", f"{url}/v1", "--temperature", "0"]
            run = mcpeak("eval", "cases.jsonl", "--tools", "tools.json", "--json", *flags)
            assert run.status == 0, run
            summary = run.json["summary"]
            assert (summary["accuracy"], summary.get("argumentAccuracy")) == (1, 1), run
