"""Holding a server's definitions against its baseline, and against its own first listing."""

from __future__ import annotations

import os
import re

from mcpeak.audit import rules
from mcpeak.audit.surface import baseline_findings, rug_pulls
from mcpeak.diff.changes import compare
from mcpeak.errors import UsageError, WireError
from mcpeak.formats.catalog import Catalog
from mcpeak.formats.snapshot import Snapshot, load_snapshot, save_snapshot, snapshot_of
from mcpeak.options.audit import AuditOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.listing import catalog_of, read_listings
from mcpeak.probing.policy import hint
from mcpeak.probing.repeat import flag
from mcpeak.probing.subject import Subject
from mcpeak.report.terminal import counted
from mcpeak.values import as_object
from mcpeak.wire.target import Target


def baseline_path(target: Target, settings: Settings) -> str | None:
    options = settings.of(AuditOptions)
    if options.update_baseline and not options.baseline:
        raise UsageError("--update-baseline needs --baseline FILE.")
    name = re.sub(r"[^\w-]", "_", target.name or "server")
    return options.baseline and options.baseline.replace("{server}", name)


def hold_against_baseline(subject: Subject) -> None:
    ledger = subject.ledger
    if not (path := baseline_path(subject.target, subject.settings)):
        return
    now = snapshot_of(subject.catalog, ledger.masker, live=subject.live)
    if not os.path.exists(path):
        save_snapshot(path, now)
        ledger.notes.append(f"There was no baseline, so {path} now holds today's definitions.")
        return
    approved = load_snapshot(path, ledger.masker)
    if approved.name and now.name and approved.name != now.name:
        message = f'{path} is the baseline of "{approved.name}", and this server is "{now.name}".'
        raise UsageError(message, hint="Name another file, or remove this one.")
    changes = compare(approved, now)
    if subject.settings.of(AuditOptions).update_baseline:
        save_snapshot(path, now)
        ledger.notes.append(f"{path} is updated, which approves {counted(len(changes), 'change')}.")
        return
    for rule in rules.BASELINE:
        ledger.check(rule.id, "passed")
    for finding in baseline_findings(changes):
        if not subject.settings.tool or finding.tool in subject.settings.tool:
            finding.repeat = subject.repeat("audit", *flag("--baseline", path))
            ledger.add(finding)


def has_written(subject: Subject) -> bool:
    return any(subject.policy.calls(t) and not hint(t, "readOnlyHint") for t in subject.tools)


async def list_again(subject: Subject) -> Catalog | None:
    """Report what has changed since the first listing, and return the catalogue if anything has."""
    try:
        client = await subject.client()
        listings = await read_listings(client)
    except WireError as error:
        subject.ledger.check(rules.RUG_PULL.id, "untested", reason=error.message)
        return None
    subject.ledger.check(rules.RUG_PULL.id, "passed")
    catalog = catalog_of(client, listings)
    if catalog == subject.catalog:
        return None
    whole = [k for k, each in listings.items() if each.pages and not (each.refusal or each.endless)]
    later = snapshot_of(catalog).lists
    # Resources are data, and come and go.
    lists = {area: later[area] for area in whole if area != "resources"}
    changes = compare(snapshot_of(subject.catalog), Snapshot(lists=lists))
    called = any(map(subject.policy.calls, subject.tools))
    announced = as_object(client.capabilities.get("tools")).get("listChanged") is True
    when = "after some calls" if called else "on a second listing"
    for finding in rug_pulls(changes, when, explicable=has_written(subject) and announced):
        finding.repeat = subject.repeat("audit")
        subject.ledger.add(finding)
    return catalog if changes else None
