"""About 8,000 calls to the trivial server, beside mcp-fuzzer. The server counts them."""

import shlex
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, Bench, Command, trivial_server
from benchmarks.peers import python_peer

CALLS = 8000
# The other tool sleeps, and the peer, which sends one call at a time, would mostly wait.
TOOL = ("--tool", "echo")
# Loaded before the server: it counts the calls that arrive, and leaves the number in a file.
COUNTER = """
let calls = 0;
const parse = JSON.parse;
const note = () => require("fs").writeFileSync(process.argv[2], String(calls));
JSON.parse = (line) => {
  const message = parse(line);
  if (message?.method === "tools/call" && ++calls % 100 === 0) note();
  return message;
};
"""


def run(bench: Bench) -> Iterator[Figure]:
    node, script = trivial_server()
    counter = bench.folder / "counter.js"
    counter.write_text(COUNTER)
    tallies = [bench.folder / name for name in ("ours.txt", "theirs.txt")]
    our_server, their_server = ([node, "-r", str(counter), script, str(t)] for t in tallies)
    peer = [*python_peer("mcp-fuzzer"), "--mode", "tools", "--protocol", "stdio", "--seed", "1"]
    each = str(CALLS)
    samples = bench.measure(
        Command(
            [MCPEAK, "fuzz", *TOOL, "--examples", each, "--", *our_server], r"8,0\d\d tool calls"
        ),
        Command(
            [*peer, *TOOL, "--runs", each, "--endpoint", shlex.join(their_server)], "echo", (0, 1)
        ),
        repeats=5,
    )
    ours, theirs = (
        int(tally.read_text()) / sample.seconds
        for tally, sample in zip(tallies, samples, strict=True)
    )
    yield Figure("`fuzz`, 8,000 calls", ours, "calls/s", "mcp-fuzzer 0.7", theirs, at_least=3)
