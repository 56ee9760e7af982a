"""The web dashboard: a local server, and the page in `static/`."""
