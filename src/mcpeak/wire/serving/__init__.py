"""The server end: fronts that carry JSON-RPC for any handler, and MCP's lifecycle as a handler."""
