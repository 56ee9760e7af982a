"""`inspect tui`: exploring a server in the terminal. A server's text is always a plain `Text`."""
