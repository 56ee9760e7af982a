"""A recording in the TypeScript MCPeak's format, with its hashes worked out by Node."""

import json
import sqlite3
import subprocess
from contextlib import closing

from tests.record.helpers import case, outcome, suite
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import node_kit_server

HASH = """
const sorted = (_, value) => value?.constructor !== Object ? value
  : Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]]));
const match = JSON.parse(process.argv[1]);
const text = JSON.stringify({ domain: "mcpeak.external.http", schemaVersion: 1, match }, sorted);
process.stdout.write(require("crypto").createHash("sha256").update(text).digest("hex"));
"""
TOOL = """server.tool("fetch", {url: "string"}, ({url, ...options}) =>
    fetch(url, options).then((response) => response.text(), () => "no answer"), {validate: false});
"""


def write_legacy(path, *calls):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE meta(key, value);
            INSERT INTO meta VALUES ('store_version', '1');
            CREATE TABLE interactions(ordinal, status, match_key, request_json, outcome_json);
        """)
        for ordinal, (match, body) in enumerate(calls):
            key = subprocess.check_output([need("node"), "-e", HASH, json.dumps(match)], text=True)
            request = {"display": match | {"url": "https://api.invalid/<redacted>"}}
            headers = [["content-encoding", "br"], ["content-type", "application/json"]]
            answer = {"kind": "response", "status": 200, "headers": headers, "body": body}
            row = ordinal, "complete", key, json.dumps(request), json.dumps(answer)
            database.execute("INSERT INTO interactions VALUES (?, ?, ?, ?, ?)", row)


def test_calls_are_found_by_their_hash(tmp_path):
    url = "https://api.invalid/v1?z=1&apiKey="
    read = {"method": "GET", "url": url + "%5Bredacted%5D", "headers": {}, "body": {"kind": "none"}}
    sent = {"b": 1.5, "10": "é", "9": [], "password": "[redacted]"}
    write = read | {
        "method": "POST",
        "headers": {"content-type": ["application/json"]},
        "body": {"kind": "json", "value": sent},
    }
    write_legacy(tmp_path / "old.db", (read, ["one"]), (read, ["two"]), (write, ["stored"]))
    get = {"url": url + "anything"}
    post = get | {
        "method": "POST",
        "headers": {"Content-Type": "application/json"},
        "body": json.dumps(sent | {"password": "real"}),
    }
    cases = [case("fetch", get, "one"), case("fetch", post, "stored"), case("fetch", get, "two")]
    words = ["--session", "old.db", "--json", "--", *node_kit_server(tmp_path, TOOL)]
    run = mcpeak("test", suite(tmp_path, *cases), *words)
    assert outcome(run) == (0, set()), run

    other = suite(tmp_path, case("fetch", {"url": "https://api.invalid/v2"}))
    assert outcome(mcpeak("test", other, *words)) == (1, {"record/miss"})
