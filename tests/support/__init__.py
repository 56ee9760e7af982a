"""Helpers for tests, imported as `tests.support.NAME`."""
