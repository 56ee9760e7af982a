"""Listing the trivial server's tools as JSON, beside the official Inspector's CLI."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, Bench, Command, trivial_server
from benchmarks.peers import node_peer

LISTED = r'"name": ?"wait"'


def run(bench: Bench) -> Iterator[Figure]:
    server = trivial_server()
    inspector = [*node_peer("inspector", "mcp-inspector"), "--cli", *server]
    ours, theirs = bench.measure(
        Command([MCPEAK, "inspect", "tools", "--json", "--", *server], LISTED),
        Command([*inspector, "--method", "tools/list"], LISTED),
        repeats=15,
    )
    work, peer = "`inspect tools`", "Inspector 2.12"
    yield Figure(work, ours.seconds, "s", peer, theirs.seconds, at_most=0.5)
    yield Figure(f"{work}, memory", ours.megabytes, "MB", peer, theirs.megabytes, at_most=0.5)
