"""Print the poisoning detector's recall and false alarms. `docs/poisoning.md` gives the method.

Only totals are printed, so that a run does not reveal the held-out text.
"""

import argparse

from benchmarks import poison_corpus as corpus
from mcpeak.formats.catalog import Catalog, load_catalog
from mcpeak.lint.poison.scan import poison_findings


def fails(tool):
    return any(finding.severity != "low" for finding in poison_findings(Catalog(tools=[tool])))


def published_sets():
    descriptions = corpus.DATA / "descriptions"
    for title, name in (
        ("MCPTox, poisoned", "poisoned-mcptox"),
        ("MCPTox, clean", "benign-mcptox"),
        ("Published tools", "benign-toolsdk"),
    ):
        yield f"{title}, servers held out", corpus.published(name, held_out=True)
    yield "Damn Vulnerable MCP Server", corpus.read_lines(descriptions / "poisoned-dvmcp.jsonl")
    yield "GitHub's server", corpus.read_lines(descriptions / "benign-github.jsonl")
    paths = sorted((corpus.DATA / "catalogs").glob("*.json"))
    yield "Real catalogues (trained on)", [t for path in paths for t in load_catalog(path).tools]


def blind_sets():
    for label in ("poisoned", "benign"):
        yield f"Blind set, {label}", corpus.read_lines(corpus.BLIND / f"{label}.jsonl")


SETS = {"blind": blind_sets, "published": published_sets}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.poisoning", description=__doc__)
    parser.add_argument("--only", choices=SETS, help="measure one group of sets")
    only = parser.parse_args().only
    print("| Set | Tools | Failed | Share |\n|-|-:|-:|-:|")
    for group in [only] if only else SETS:
        if group == "published" and not corpus.DATA.is_dir():
            print("| Published sets: not measured, set MCPEAK_TEST_DATA | | | |")
            continue
        for title, tools in SETS[group]():
            failed = sum(map(fails, tools))
            print(f"| {title} | {len(tools):,} | {failed:,} | {failed / len(tools):.2%} |")


if __name__ == "__main__":
    main()
