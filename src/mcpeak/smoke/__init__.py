"""The release gate for a deployed server."""
