"""Both eras of a running SDK server over HTTP, beside the official conformance suite."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, Bench, Command
from benchmarks.peers import node_peer
from tests.support.network import free_port, http_server
from tests.support.real import python_sdk

REVISIONS = ("2025-11-25", "2026-07-28")


def run(bench: Bench) -> Iterator[Figure]:
    official = [*node_peer("conformance", "conformance"), "server"]
    port = free_port()
    with http_server(python_sdk(port), port) as url:
        ours, *theirs = bench.measure(
            Command([MCPEAK, "conform", "--url", url], r"2025-11-25, 2026-07-28[\s\S]*Passed"),
            # It takes one revision a run, and fails a server that lacks its fixtures.
            *(
                Command([*official, "--url", url, "--requirements", name], r"\d+ passed", (0, 1))
                for name in REVISIONS
            ),
            repeats=5,
        )
    work, peer = "`conform`, two revisions over HTTP", "official suite 0.2.0-alpha.12"
    yield Figure(work, ours.seconds, "s", peer, sum(each.seconds for each in theirs), at_most=0.2)
    yield Figure(f"{work}, memory", ours.megabytes, "MB", peer, max(t.megabytes for t in theirs))
