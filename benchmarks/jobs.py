"""The work by which each command is timed in a project."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Command, NotMeasured
from benchmarks.project import Project

VERDICT = r"(?m)^Passed"
MODELS = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"))
# What jobs write, which would spare a later run some of its work.
OUTPUTS = ("made.json", "made", "queries.answers.json")


@dataclass(frozen=True)
class Job:
    """`before` makes what `line` reads. `prints` proves that the work was done."""

    line: str
    prints: str = VERDICT
    before: Callable[[Project], None] = lambda _: None

    def command(self, project: Project) -> Command:
        self.before(project)
        env = {"HF_HOME": str(MODELS), "HF_HUB_OFFLINE": "1"}
        return Command(project.words(self.line), self.prints, env=env, removes=OUTPUTS)


def run_once(line: str, prints: str, status: int = 0) -> Callable[[Project], None]:
    def run(project: Project) -> None:
        project.bench.run(Command(project.words(line), prints, [status]))

    return run


def need_embeddings(_: Project) -> None:
    if not any(MODELS.glob("hub/models--Xenova--all-MiniLM-L6-v2")):
        raise NotMeasured("run `mcpeak eval` once, to fetch its model")


def write_shards(project: Project) -> None:
    """Two reports, with as many servers in each as the project has tools."""
    conform = Command(project.words("conform --json SERVER"), '"passed"')
    report = json.loads(project.bench.run(conform).stdout)
    for shard in ("1", "2"):
        names = [f"shop-{shard}-{number}.json" for number in range(project.size.tools)]
        for name in names:
            report["server"]["name"] = name
            (project.bench.folder / name).write_text(json.dumps(report))
        merge = Command(project.words(f"merge --json {' '.join(names)}"), '"passed"')
        (project.bench.folder / f"{shard}.json").write_text(project.bench.run(merge).stdout)


JOBS = {
    "check": Job("check"),
    "test": Job("test calls.suite.json", r"\d passed"),
    "generate": Job("generate --out made.json --yes", "made.json"),
    "conform": Job("conform"),
    "fuzz": Job("fuzz"),
    "lint": Job("lint"),
    "audit": Job("audit"),
    "diff": Job("diff old.json", before=run_once("diff --save old.json", "old.json")),
    "eval": Job("eval queries.json", before=need_embeddings),
    "eval --provider": Job("eval queries.json MODEL"),
    "optimize": Job("optimize --level lean --out made.json", "tokens"),
    "perf": Job("perf each.suite.json"),
    "smoke": Job("smoke calls.suite.json"),
    "inspect": Job("inspect tools", "get_1"),
    "init": Job("init made SERVER", "Today's check"),
    "repair": Job(
        "repair failures.json --yes MODEL",
        "It works",
        run_once("test failing.suite.json --repair-bundle failures.json", "failed", 1),
    ),
    "merge": Job("merge 1.json 2.json", before=write_shards),
    "explain": Job("explain", "conform/ping"),
    "completion": Job("completion bash", "complete"),
}
