"""Recordings of a server's outbound HTTP."""
