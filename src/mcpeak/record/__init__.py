"""The outbound traffic of a server: catching, recording, replaying and breaking it."""
