"""The options that commands share."""

from typing import Annotated, Literal, Self, TypeVar

from msgspec.structs import replace

from mcpeak import limits
from mcpeak.options.base import LONGEST_WAIT, Flag, Options

Severity = Literal["high", "medium", "low", "info"]
Group = TypeVar("Group", bound=Options)

# Found by themselves beside mcpeak.toml, or else in the current folder.
DEFAULT_FILES = {"expected_failures": "expected-failures.yaml", "fixtures": "mcpeak.fixtures.json"}


class Settings(Options, frozen=True, kw_only=True):
    """`rules` regrades rules or turns them "off", by id or by a pattern such as `lint/*`.

    `groups` holds the options of single commands, such as a `FuzzOptions`.
    """

    spec_version: Annotated[
        tuple[str, ...], Flag("a protocol revision to use, or all", "REVISION")
    ] = ()
    timeout: Annotated[
        float | None,
        Flag(
            f"how long to wait for a reply (default {limits.CALL_SECONDS:g})",
            "SECONDS",
            0.001,
            LONGEST_WAIT,
        ),
    ] = None
    jobs: Annotated[int | None, Flag("how much work may run at once", "N", 1)] = None
    stderr_lines: Annotated[int, Flag("lines of the server's stderr in a failure", "N", 0)] = 20

    probe: Annotated[
        Literal["readonly", "all", "none"] | None,
        Flag("which tools may be called (default readonly, or all in the sandbox)"),
    ] = None
    tool: Annotated[tuple[str, ...], Flag("look only at this tool", "NAME")] = ()
    allow_tool: Annotated[tuple[str, ...], Flag("permit calls to this tool too", "NAME")] = ()
    fixtures: Annotated[
        str | None, Flag("inputs that work (default mcpeak.fixtures.json)", "FILE")
    ] = None

    sandbox: Annotated[bool | None, Flag("run the server isolated from this machine")] = None
    allow_host: Annotated[
        tuple[str, ...], Flag("let the sandboxed server reach this host", "HOST")
    ] = ()
    sandbox_mount: Annotated[
        tuple[str, ...], Flag("show the sandboxed server a throwaway copy of this folder", "DIR")
    ] = ()

    fail_on: Annotated[Severity, Flag("the lowest severity that fails the run")] = "medium"
    expected_failures: Annotated[
        str | None, Flag("known findings (default expected-failures.yaml)", "FILE")
    ] = None
    update_expected_failures: Annotated[
        bool, Flag("write this run's findings to that file", stored=False)
    ] = False
    junit: Annotated[str | None, Flag("also write the report as JUnit XML", "PATH")] = None
    sarif: Annotated[str | None, Flag("also write the report as SARIF", "PATH")] = None
    markdown: Annotated[str | None, Flag("also write the report as Markdown", "PATH")] = None
    html: Annotated[str | None, Flag("also write the report as one HTML page", "PATH")] = None

    rules: dict[str, Severity | Literal["off"]] = {}
    groups: tuple[Options, ...] = ()

    def of(self, group: type[Group]) -> Group:
        return next((given for given in self.groups if isinstance(given, group)), None) or group()

    def including(self, *groups: Options) -> Self:
        """These settings, with each of `groups` in place of the one of its kind."""
        replaced = {type(group) for group in groups}
        kept = [group for group in self.groups if type(group) not in replaced]
        return replace(self, groups=(*kept, *groups))

    @property
    def call_timeout(self) -> float:
        return self.timeout or limits.CALL_SECONDS


# Which of those a command takes follows from what it does.
CONNECTING = ("spec_version", "timeout", "stderr_lines")
PROBING = ("probe", "tool", "allow_tool", "fixtures")
ISOLATING = ("sandbox", "allow_host", "sandbox_mount")
JUDGING = (
    *("fail_on", "expected_failures", "update_expected_failures"),
    *("junit", "sarif", "markdown", "html"),
)
