"""Security, judged by reading a server and by probing it."""
