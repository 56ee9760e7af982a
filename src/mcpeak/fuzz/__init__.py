"""Finds the bugs of tools from their schemas alone, and shrinks them."""
