"""Who wants to hear of which changes, in either era."""

from __future__ import annotations

from mcpeak.values import Json, JsonObject, as_list, as_object, encode
from mcpeak.wire.messages import (
    ACKNOWLEDGED,
    CHANGING_LISTS,
    LIST_FILTERS,
    META_SUBSCRIPTION,
    RESOURCE_UPDATED,
    RequestId,
    notification,
)
from mcpeak.wire.serving.handler import Outlet

EVERY_LIST = dict.fromkeys(LIST_FILTERS.values(), True)


class Subscription:
    """The part of `wanted` that `capabilities` offer. Only the stateless revisions have an id."""

    def __init__(
        self,
        outlet: Outlet,
        wanted: JsonObject,
        capabilities: JsonObject,
        request_id: RequestId | None = None,
    ) -> None:
        self._outlet = outlet
        self.tag = {} if request_id is None else {"_meta": {META_SUBSCRIPTION: request_id}}
        self._lists = [
            key
            for kind, key in zip(CHANGING_LISTS, LIST_FILTERS.values(), strict=True)
            if wanted.get(key) is True and as_object(capabilities.get(kind)).get("listChanged")
        ]
        self.takes_uris = bool(as_object(capabilities.get("resources")).get("subscribe"))
        uris = as_list(wanted.get("resourceSubscriptions")) if self.takes_uris else []
        self.uris = {uri for uri in uris if type(uri) is str}

    def acknowledge(self) -> None:
        agreed: JsonObject = dict.fromkeys(self._lists, True)
        if self.uris:
            agreed["resourceSubscriptions"] = sorted(self.uris)
        self._send(ACKNOWLEDGED, {"notifications": agreed})

    def list_changed(self, kind: str) -> None:
        if f"{kind}ListChanged" in self._lists:
            self._send(f"notifications/{kind}/list_changed", {})

    def resource_updated(self, uri: str) -> None:
        if uri in self.uris:
            self._send(RESOURCE_UPDATED, {"uri": uri})

    def _send(self, method: str, params: Json) -> None:
        self._outlet.write(encode(notification(method, params | self.tag)))


def without_announcements(capabilities: JsonObject) -> JsonObject:
    """For a client that has no stream on which to hear them."""
    return {
        name: {key: on for key, on in flags.items() if key not in ("listChanged", "subscribe")}
        for name, flags in capabilities.items()
    }
