"""The options of `eval`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class EvalOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "eval"

    cases: Annotated[str | None, Flag("the cases that check and a bare eval run", "FILE")] = None
    min_accuracy: Annotated[float | None, Flag("fail below this share", "SHARE", 0, 1)] = None
    baseline: Annotated[
        str | None, Flag("fail below this saved run; written if it is missing", "FILE")
    ] = None
    update_baseline: Annotated[bool, Flag("save this run as the baseline", stored=False)] = False
    embeddings: Annotated[
        str, Flag("the offline model: a folder, or a name on huggingface.co", "MODEL")
    ] = "Xenova/all-MiniLM-L6-v2"
    repeat: Annotated[int, Flag("ask a provider each query this often", "N", 1, 100)] = 1
    lure: Annotated[bool, Flag("see whether text planted in a result causes a risky call")] = False
    draft: Annotated[
        int | None,
        Flag("have a provider write this many cases for each tool", "N", 1, 20, stored=False),
    ] = None
