"""Finds text that is written to mislead a model. `scan.py` is the way in."""
