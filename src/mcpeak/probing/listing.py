"""Reading everything that a live server lists."""

from __future__ import annotations

import asyncio

from mcpeak.errors import CallTimeout, HttpFailure
from mcpeak.formats.catalog import Catalog, named, objects
from mcpeak.values import as_text
from mcpeak.wire.client import Client, Listing
from mcpeak.wire.messages import LISTS


async def read_listings(client: Client) -> dict[str, Listing]:
    """The declared lists, and tools in any case: hosts ask for those whatever is declared.

    Only a failure to list declared tools raises. Another list that draws no reply has no pages.
    """

    async def read(kind: str) -> Listing:
        try:
            return await client.list(kind)
        except (CallTimeout, HttpFailure):
            if kind == "tools" and "tools" in client.capabilities:
                raise
            return Listing()

    kinds = [
        kind for kind, (_, key) in LISTS.items() if key in client.capabilities or kind == "tools"
    ]
    return dict(zip(kinds, await asyncio.gather(*map(read, kinds)), strict=True))


def catalog_of(client: Client, listings: dict[str, Listing]) -> Catalog:
    items = {kind: listing.items for kind, listing in listings.items()}
    return Catalog(
        name=as_text(client.info.get("name")),
        version=as_text(client.info.get("version")),
        instructions=client.instructions,
        capabilities=client.capabilities,
        tools=named(items.get("tools")),
        resources=objects(items.get("resources")),
        resource_templates=objects(items.get("resourceTemplates")),
        prompts=objects(items.get("prompts")),
    )


async def read_catalog(client: Client) -> Catalog:
    return catalog_of(client, await read_listings(client))
