"""`protocol/`: what a URL shows by itself. Nothing here makes a request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Literal
from urllib.parse import SplitResult, parse_qsl, urlsplit

from mcpeak.audit import rules
from mcpeak.masking import is_secret_name
from mcpeak.report.findings import Finding
from mcpeak.report.text import names
from mcpeak.wire.loopback import is_loopback

Reach = Literal["loopback", "link-local", "private", "public"]

_PRIVATE_ENDINGS = (".local", ".internal", ".lan", ".svc", ".home.arpa")


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


def reach_of(url: str) -> Reach:
    """By the host as it is written: no name is looked up."""
    host = (_split(url).hostname or "").rstrip(".")
    if is_loopback(host) or host.endswith(".localhost"):
        return "loopback"
    try:
        address = ip_address(host)
    except ValueError:
        return "private" if "." not in host or host.endswith(_PRIVATE_ENDINGS) else "public"
    if address.is_unspecified:
        return "loopback"
    if address.is_link_local:
        return "link-local"
    return "public" if address.is_global else "private"


def address_findings(url: str) -> Iterator[Finding]:
    parts, reach = _split(url), reach_of(url)
    if parts.scheme == "http" and reach != "loopback":
        yield rules.PLAIN_HTTP.finding(
            "Calls, results and credentials cross the network unencrypted.",
            evidence=f"http://{parts.hostname}",
            severity="medium" if reach == "public" else "low",
        )
    keys = [key for key, _ in parse_qsl(parts.query)]
    held = [k for k in keys if is_secret_name(k) or re.fullmatch(r"(?i)key|session[_-]?id", k)]
    if held := held + ["a password"] * bool(parts.password):
        yield rules.URL_SECRET.finding(f"A URL holds {names(held)}.", evidence=names(held))


def fault_of_link(link: str, own: Reach) -> str:
    """Why a client must not open `link`, which a server with the reach `own` has named."""
    parts, reach = _split(link), reach_of(link)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        return "is not a web address"
    if re.search(r"[\s`|<>\"^\\]|\$[({]", link):
        return "holds characters that a shell acts on"
    if reach != own and (reach == "link-local" or (own == "public" and reach == "loopback")):
        return "points into the client's own machine or network"
    if parts.scheme == "http" and reach == "public":
        return "is not encrypted"
    return ""
