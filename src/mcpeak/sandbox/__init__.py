"""Running a server apart from this machine, and seeing what it does there."""
