"""Opening the dashboard's link in the user's browser."""

from __future__ import annotations

import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcpeak.formats.scratch import scratch_folder


@contextmanager
def open_in_browser(link: str) -> Iterator[None]:
    """Through a private file, since every user of the machine can read a command line."""
    # A browser that is packaged as a snap sees neither /tmp nor hidden folders.
    place = Path.home() if Path.home().joinpath("snap").is_dir() else None
    with scratch_folder(str(place) if place else None) as folder:
        page = Path(folder, "dashboard.html")
        page.write_text(f'<meta http-equiv="refresh" content="0; url={link}">', encoding="ascii")
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
