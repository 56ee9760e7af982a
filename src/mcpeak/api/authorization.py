"""OAuth for a target that asks for it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mcpeak.errors import MissingExtra
from mcpeak.masking import Masker
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.wire.endpoint import Authorizer

# A front end with its own way to show the sign-in link adds that here.
link_handlers: list[Callable[[str], None]] = []


def authorizer_for(target: Target, masker: Masker) -> Authorizer:
    if not (find_spec("mcp") and find_spec("mcp.client.oauth")):
        raise MissingExtra("OAuth", "oauth")
    from mcpeak.oauth.authorizer import OAuthAuthorizer

    return OAuthAuthorizer(target, masker, _show_link)


async def _show_link(link: str) -> None:
    if link_handlers:
        link_handlers[-1](link)
        return
    import webbrowser

    print(f"Sign in at {link}", file=sys.stderr, flush=True)
    # Some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
