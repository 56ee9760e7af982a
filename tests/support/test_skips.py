"""CI must not go green by skipping."""

import os
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


@pytest.mark.parametrize(
    ("skip", "required", "status"),
    [
        ("need('no-such-program')", "1", 1),
        ("pytest.importorskip('no_such_module')", "1", 1),
        ("need('no-such-program')", "", 0),
        ("skip_missing('a container engine')", "1", 0),
    ],
)
def test_which_skips_fail_a_parallel_run(skip, required, status, tmp_path):
    imports = "import pytest\nfrom tests.support.programs import *\n"
    (tmp_path / "test_it.py").write_text(f"{imports}def test_it(): {skip}")
    env = {**os.environ, "PYTHONPATH": str(ROOT), "MCPEAK_REQUIRE_PROGRAMS": required}
    command = [sys.executable, "-m", "pytest", "-n1", "-p", "tests.support.skips"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "1 skipped" in done.stdout
    assert done.returncode == status
