"""Findings, the report that holds them, and its renderers."""
