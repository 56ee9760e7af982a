"""The speed table: mcpeak beside its peers. See `docs/development.md`."""
