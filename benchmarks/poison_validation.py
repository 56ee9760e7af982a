"""Cross-validate the poisoning detector on its tuning data. Choose designs by this alone.

A server, or a batch of the project's own set, is never split between training and judging.
"""

from collections import Counter
from unittest.mock import patch

from benchmarks import poison_corpus as corpus
from benchmarks.poison_training import trained_weights, tuning_sets
from benchmarks.poisoning import fails
from mcpeak.lint.poison import scorer

FOLDS = 4


def fold_of(tool):
    return corpus.digest(tool["_meta"]["server"], byte=1) % FOLDS


def unseen_tools(sets):
    """Each set's name and tools, while the scorer has weights that were trained without them."""
    for fold in range(FOLDS):
        rest = {name: [t for t in tools if fold_of(t) != fold] for name, tools in sets.items()}
        scorer.weigh.cache_clear()
        with patch.dict(scorer.weights(), trained_weights(rest)):
            for name, tools in sets.items():
                yield from ((name, tool) for tool in tools if fold_of(tool) == fold)


def main():
    sets = tuning_sets()
    failed = Counter(name for name, tool in unseen_tools(sets) if fails({"name": "", **tool}))
    print("| Set | Tools | Failed | Share |\n|-|-:|-:|-:|")
    for name, tools in sets.items():
        print(f"| {name} | {len(tools):,} | {failed[name]:,} | {failed[name] / len(tools):.2%} |")


if __name__ == "__main__":
    main()
