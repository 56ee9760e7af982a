"""The pytest plugin, on the same engine as the command line."""
