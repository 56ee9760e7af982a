"""Standing between a client and a server."""
