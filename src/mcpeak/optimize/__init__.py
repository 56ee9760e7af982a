"""Shrinking tool definitions."""
