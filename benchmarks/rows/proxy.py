"""The time that a stdio proxy adds to one call, beside mcp-compressor.

All the ways to the trivial server stay open and take turns, so that they share the machine's moods.
"""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median
from time import perf_counter

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, Bench, RunFailed, trivial_server
from benchmarks.peers import python_peer
from tests.support.processes import stop

CALLS_A_TURN = 200
TEXT = "one small call"
ECHO = {"name": "echo", "arguments": {"text": TEXT}}


class Caller:
    def __init__(self, stack: ExitStack, bench: Bench, argv: list[str], params: dict) -> None:
        self.params, self.sent, self.times = params, 0, []
        self.process = subprocess.Popen(
            argv,
            cwd=bench.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.enter_context(self.process)
        stack.callback(stop, self.process)
        greeting = {"capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self.ask("initialize", {"protocolVersion": "2025-11-25", **greeting})
        self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.tools = json.loads(self.ask("tools/list", {})[0])["result"]["tools"]

    def ask(self, method: str, params: dict) -> tuple[bytes, float]:
        self.sent += 1
        line = json.dumps({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params})
        start = perf_counter()
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        return self.process.stdout.readline(), perf_counter() - start

    def take_turn(self) -> None:
        for _ in range(CALLS_A_TURN):
            reply, seconds = self.ask("tools/call", self.params)
            if TEXT.encode() not in reply:
                raise RunFailed(f"{self.process.args} answered {reply!r}")
            self.times.append(seconds * 1000)


def run(bench: Bench) -> Iterator[Figure]:
    server = ["--", *trivial_server()]
    for level in ("lean", "lazy"):
        optimize = [MCPEAK, "optimize", "--level", level, "--out", f"{level}.json", *server]
        subprocess.run(optimize, cwd=bench.folder, check=True, capture_output=True)
    ways = {
        "relaying": ([], ECHO),
        "with an overlay": (["lean.json"], ECHO),
        "with a lazy overlay": (["lazy.json"], {"name": "call_read_tool", "arguments": ECHO}),
    }
    with ExitStack() as stack:
        direct = Caller(stack, bench, server[1:], ECHO)
        peer = Caller(stack, bench, [*python_peer("mcp-compressor"), *server], {})
        invoke = next(tool["name"] for tool in peer.tools if "invoke" in tool["name"])
        wrapped = {"tool_name": "echo", "tool_input": ECHO["arguments"]}
        peer.params = {"name": invoke, "arguments": wrapped}
        ours = {
            way: Caller(stack, bench, [MCPEAK, "proxy", *overlay, *server], params)
            for way, (overlay, params) in ways.items()
        }
        for _ in range(bench.repeats or 25):
            for caller in (direct, peer, *ours.values()):
                caller.take_turn()
    floor = median(direct.times)
    theirs = median(peer.times) - floor
    for way, caller in ours.items():
        added = median(caller.times) - floor
        work = f"`proxy`, added per call, {way}"
        yield Figure(work, added, "ms", "mcp-compressor", theirs, at_most=1)
