"""Signing in to protected servers, on the official SDK."""
