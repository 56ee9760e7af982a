"""Timing a suite's calls, and holding them against a baseline."""
