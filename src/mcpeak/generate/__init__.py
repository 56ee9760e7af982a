"""Suites from schemas."""
