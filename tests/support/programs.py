"""Programs that a test needs and a machine may lack."""

import os
import shutil

import pytest

from tests.support.paths import TOOLS

MISSING = "missing program: "


def skip_missing(name):
    """Skip with the reason that CI recognises."""
    pytest.skip(f"{MISSING}{name}", allow_module_level=True)


def need(program):
    """The path of a program on PATH or in `.tools`; skips the test when there is none."""
    folders = [*os.get_exec_path(), "/usr/sbin", str(TOOLS / "bin")]
    return shutil.which(program, path=os.pathsep.join(folders)) or skip_missing(program)
