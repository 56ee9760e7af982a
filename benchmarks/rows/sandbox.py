"""What `--sandbox` adds to a start and to a small call, also while it watches system calls."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measure import Bench, Command, NotMeasured
from benchmarks.rows.test import run_suite
from mcpeak.sandbox.bubblewrap import bubblewrap_problem
from mcpeak.sandbox.effects import EFFECTS_LOG

FEW, MANY = 2, 3000


def run(bench: Bench) -> Iterator[Figure]:
    if problem := bubblewrap_problem():
        raise NotMeasured(problem)
    bare = [run_suite(bench, cases) for cases in (FEW, MANY)]
    isolated = [Command([*command.argv, "--sandbox"], command.prints) for command in bare]
    samples = bench.measure(*bare, *isolated, *map(watched, isolated))
    bare_few, bare_many, *others = (sample.seconds for sample in samples)
    for work, few, many in (("`--sandbox`", *others[:2]), ("`--sandbox`, watched", *others[2:])):
        start = few - bare_few
        yield Figure(f"{work}, added to a start", start, "s", at_most=0.3)
        call = (many - bare_many - start) / (MANY - FEW) * 1000
        yield Figure(f"{work}, added to a small call", call, "ms", at_most=0.5)


def watched(command: Command) -> Command:
    """One case that reads the effects log puts the whole run under strace."""
    program, verb, path, *flags = command.argv
    suite = json.loads(Path(path).read_text())
    lacks = {"type": "logLacks", "file": EFFECTS_LOG, "pattern": "^run ", "withinMs": 1}
    suite["cases"][0]["assertions"].append(lacks)
    copy = Path(path).with_name(f"watched-{Path(path).name}")
    copy.write_text(json.dumps(suite))
    return Command([program, verb, copy, *flags], command.prints)
