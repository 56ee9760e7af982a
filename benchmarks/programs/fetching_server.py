"""Usage: fetching_server.py URL CALLS. Its one tool sends that many requests to the URL."""

import sys
from pathlib import Path
from urllib.request import urlopen

sys.path.append(str(Path(__file__).parents[2] / "tests/servers"))
from kit import Server

server = Server()


@server.tool({"text": "string"})
def fetch():
    for number in range(int(sys.argv[2])):
        urlopen(f"{sys.argv[1]}/count?n={number}").close()
    return "Done."


server.run()
