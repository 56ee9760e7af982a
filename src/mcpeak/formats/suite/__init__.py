"""The suite file: its grammar, validation, fingerprint, and reading and writing it."""
