"""What a server does in the sandbox, tied to the call that caused it."""
