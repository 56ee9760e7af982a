"""The report files that the settings ask for."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

from mcpeak.errors import FileError
from mcpeak.formats.files import write_file
from mcpeak.options.settings import Settings
from mcpeak.report.findings import Report

# Each is a setting, and a module here with a `render_NAME(report)`.
FORMATS = ("junit", "sarif", "markdown", "html")
_ENDINGS = {"passed": "passed", "failed": "failed", "incomplete": "was incomplete"}


def write_reports(
    report: Report, settings: Settings, *, junit: Callable[[], bytes] | None = None
) -> None:
    """A file that cannot be written costs none of the others. `junit` renders in place of ours."""
    failures = []
    for name in FORMATS:
        if path := getattr(settings, name):
            render = getattr(import_module(f"mcpeak.report.{name}"), f"render_{name}")
            try:
                write_file(path, junit() if junit and name == "junit" else render(report))
            except FileError as error:
                failures.append(error.message)
    if failures:
        raise FileError("\n".join(failures), hint=f"The run itself {_ENDINGS[report.status]}.")
