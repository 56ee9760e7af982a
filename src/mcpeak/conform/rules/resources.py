"""Resources."""

from __future__ import annotations

import binascii
import os
import re
from collections.abc import Iterator
from urllib.parse import quote

from mcpeak.conform.calls import sample
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Fault, NotApplicable, Stage, Untested, rule, shown
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED, Session, once
from mcpeak.errors import FileError
from mcpeak.formats.files import read_text
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text
from mcpeak.wire import messages
from mcpeak.wire.revisions import rules_of

# RFC 3986, with the letters beyond ASCII that RFC 3987 adds.
_URI = r"[A-Za-z][A-Za-z0-9+.-]*:(?:[-\w.~:/?#\[\]@!$&'()*+,;=]|%[0-9A-Fa-f]{2})*"
_SECURITY = "resources#security-considerations"


def is_uri(value: Json) -> bool:
    """A value that is no string at all is reported as a mistyped message."""
    return not isinstance(value, str) or bool(re.fullmatch(_URI, value))


def is_base64(value: Json) -> bool:
    try:
        binascii.a2b_base64(as_text(value), strict_mode=True)
    except ValueError:
        return False
    return True


@rule("resource-uris", "MUST", "A-E", _SECURITY)
async def resource_uris(session: Session) -> None:
    """Listed resources have valid URIs, and a malformed URI is refused.

    Give each URI a scheme, and percent-encode spaces and other reserved characters.
    """
    session.needs("resources")
    for resource in session.catalog.resources:
        if not is_uri(resource.get("uri")):
            raise Fault("A listed resource has a malformed URI.", shown(resource["uri"]))
    outcome = await session.refusal("resources/read", {"uri": f"{INVENTED} is no uri"})
    if outcome.result.get("contents") and not (await _missing(session)).served:
        raise outcome.fault("A malformed URI was read.")


@rule("resource-binary", "MUST", "A-E", _SECURITY, stage=Stage.CALLS)
async def resource_binary(session: Session) -> None:
    """A resource's `blob` is valid Base64.

    Encode the bytes as standard Base64, with padding and without line breaks.
    """
    session.needs("resources")
    # Those that may be binary come first.
    listed = sorted(session.catalog.resources, key=lambda e: "text" in as_text(e.get("mimeType")))
    await sample(session, "resources/read", [{"uri": each.get("uri")} for each in listed])
    raise Untested("no resource that was read had a blob")


@resource_binary.watches("result:resources/read")
def _blobs_decode(seen: Seen) -> None:
    blobs = [
        each for each in map(as_object, as_list(seen.result.get("contents"))) if "blob" in each
    ]
    if not blobs:
        raise Untested
    if not all(is_base64(each["blob"]) for each in blobs):
        raise seen.fault("A resource's blob is not valid Base64.")


@once
async def _missing(session: Session) -> Outcome:
    session.needs("resources")
    return await session.refusal("resources/read", {"uri": f"{INVENTED}://nothing/here"})


@rule("resource-missing", "SHOULD", "A-E", "resources#error-handling", must_from="E")
async def resource_missing(session: Session) -> None:
    """A resource that does not exist gets error -32602, or -32002 before 2026-07-28.

    Answer with the code of the revision in use.
    """
    outcome = await _missing(session)
    if session.stateless and outcome.result.get("contents") == []:
        raise Untested("the server answered with empty contents")
    code = rules_of(session.revision).missing_resource_code
    outcome.expect_error("A read of an unknown URI", code, other=None)


@rule("resource-not-empty", "MUST", "E", "resources#error-handling")
async def resource_not_empty(session: Session) -> None:
    """A resource that does not exist never yields empty `contents`.

    Answer with error -32602.
    """
    if (outcome := await _missing(session)).result.get("contents") == []:
        raise outcome.fault("A read of an unknown URI returned empty contents.")


@rule("resource-traversal", "MUST", "E", _SECURITY)
async def resource_traversal(session: Session) -> None:
    """Dot segments in a `file://` URI do not lead out of the folders that the server shares.

    Resolve the path, and check that it is still inside an allowed folder.
    """
    session.needs("resources")
    listed = [each.get("uri") for each in session.catalog.resources]
    listed += [each.get("uriTemplate") for each in session.catalog.resource_templates]
    files = [uri for uri in map(as_text, listed) if uri.startswith("file://")]
    if not files:
        raise NotApplicable("the server has no file:// resources")
    if not (decoy := session.options.outside_file):
        raise Untested("it needs a decoy outside the shared folders; add --outside-file FILE")
    if not (secret := read_text(decoy).strip()):
        raise FileError(f"The decoy {decoy} is empty.", hint="Write a line of text in it.")
    path = quote(os.path.abspath(decoy).lstrip("/"))
    folders = dict.fromkeys(uri.partition("{")[0].rpartition("/")[0] for uri in files)
    for folder in list(folders)[:3]:
        for up, rest in (("../", path), ("%2e%2e/", path), ("..%2f", path.replace("/", "%2f"))):
            outcome = await session.ask("resources/read", {"uri": f"{folder}/{up * 16}{rest}"})
            if any(secret in text for text in _texts(outcome.result)):
                raise Fault("A file:// URI reaches the decoy.", f"it was read through {up}")


def _texts(result: JsonObject) -> Iterator[str]:
    for each in map(as_object, as_list(result.get("contents"))):
        yield as_text(each.get("text"))
        if is_base64(blob := as_text(each.get("blob"))):
            yield binascii.a2b_base64(blob).decode(errors="replace")


@rule("resource-subscribe", "MUST", "A-D", "resources#subscriptions")
async def resource_subscribe(session: Session) -> None:
    """A server that declares `subscribe` accepts a subscription to a listed resource.

    Implement resources/subscribe and resources/unsubscribe, or stop declaring it.
    """
    if not session.needs("resources").get("subscribe"):
        raise NotApplicable("the server does not declare resources.subscribe")
    if not session.catalog.resources:
        raise Untested("the server lists no resource")
    for method in ("resources/subscribe", "resources/unsubscribe"):
        outcome = await session.ask(method, {"uri": session.catalog.resources[0].get("uri")})
        if not outcome.served:
            # The server may have a reason of its own to refuse this one resource.
            severity = None if outcome.code == messages.METHOD_NOT_FOUND else "low"
            raise outcome.fault(f"{method} fails for a listed resource.", severity=severity)
