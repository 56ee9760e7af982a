"""Where the checkout keeps things."""

import os
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SERVERS = ROOT / "tests" / "servers"
TOOLS = Path(ROOT, os.environ.get("MCPEAK_TOOLS", ".tools"))
SCRIPTS = Path(sysconfig.get_path("scripts"))
