"""A correct server whose size is its one argument: a JSON object with the keywords of `serve`."""

import json
import sys
from pathlib import Path
from urllib.request import urlopen

sys.path.append(str(Path(__file__).parents[2] / "tests/servers"))
from kit import Server


def nested(levels):
    fields = {"label": {"type": "string", "maxLength": 40, "description": "What it is called."}}
    if levels > 1:
        fields["inner"] = nested(levels - 1)
    return {"type": "object", "properties": fields, "required": list(fields)}


def serve(tools=2, levels=1, kilobytes=0, calls=0, url=""):
    def answer(text, **_):
        for number in range(calls):
            urlopen(f"{url}/count?n={number}").close()
        return "A note on tea. " * (1 + kilobytes * 1000 // 15)

    server = Server()
    fields = {"text": {"type": "string", "maxLength": 200}, "filter": nested(levels)}
    schema = {"type": "object", "properties": fields, "required": ["text"]}
    for number in range(tools):
        server.tool(schema, name=f"get_{number}", description=f"Read shelf {number}.")(answer)
    server.run()


serve(**json.loads(sys.argv[1]))
