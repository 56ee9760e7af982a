"""Run the rows and print a Markdown table. Exit 1 if a target is missed or a run fails."""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from benchmarks import rows
from benchmarks.figures import HEADER, Grid
from benchmarks.measure import Bench, NotMeasured, RunFailed
from benchmarks.peers import ISOLATED
from tests.support.network import OFFLINE, can_go_offline


def parse_arguments() -> argparse.Namespace:
    known = [module.name for module in pkgutil.iter_modules(rows.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=known, help=", ".join(known))
    parser.add_argument("--repeats", type=int, help="runs of each command, in every row")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(known):
        parser.error(f"no row {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def run_row(name: str, repeats: int | None, grids: list[Grid]) -> bool:
    """Print a row's figures, add its summaries to `grids`, and say whether all targets were met."""
    row = importlib.import_module(f"{rows.__name__}.{name}")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        try:
            for figure in row.run(Bench(Path(folder), repeats)):
                if isinstance(figure, Grid):
                    grids.append(figure)
                else:
                    print(figure, flush=True)
                    met &= figure.met
        except NotMeasured as reason:
            print(f"| {name} | | | | | not measured: {reason} |", flush=True)
        except RunFailed as failure:
            print(f"| {name} | | | | | **failed to run** |", flush=True)
            print(failure, file=sys.stderr)
            return False
    return met


def main() -> int:
    arguments = parse_arguments()
    # One namespace around everything keeps peers offline and its set-up out of the timings.
    if ISOLATED not in os.environ and can_go_offline():
        command = [*OFFLINE, sys.executable, "-m", "benchmarks", *sys.argv[1:]]
        os.execvpe(command[0], command, {**os.environ, ISOLATED: "1"})
    print(HEADER, flush=True)
    grids: list[Grid] = []
    outcomes = [run_row(name, arguments.repeats, grids) for name in arguments.rows]
    for grid in grids:
        print(f"\n{grid}")
    return 0 if all(outcomes) else 1


sys.exit(main())
