"""What every automatic layer shares: the server under test, and what may be done to it."""
