"""A stand-in server that answers from a definition."""
