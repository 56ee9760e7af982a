"""The options of `test`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class TestOptions(Options, frozen=True, kw_only=True):
    __test__ = False
    section: ClassVar[str] = "test"

    suites: Annotated[
        tuple[str, ...], Flag("the suites and folders that check and a bare test run", "PATH")
    ] = ()
    select: Annotated[
        tuple[str, ...],
        Flag(
            "run the case with this id, or those that contain it", "TEXT", short="-k", stored=False
        ),
    ] = ()
    keep_going: Annotated[bool, Flag("restart the server after a timeout or a crash")] = False
    reset_cmd: Annotated[str | None, Flag("run this before each pass; no shell", "COMMAND")] = None
    determinism: Annotated[bool, Flag("run twice, and fail on any difference")] = False
    update_snapshots: Annotated[bool, Flag("store this run's snapshots", stored=False)] = False
    repair_bundle: Annotated[str | None, Flag("write the failures, for repair", "PATH")] = None
    watch: Annotated[bool, Flag("run again whenever a file changes", stored=False)] = False
