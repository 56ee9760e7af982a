"""Tools with one ordinary bug each, in hand-written Python. `--fixed` gives their correct twins."""

import calendar
import os
import re
import sqlite3
import subprocess
import sys
import time
import traceback
from datetime import date, timedelta

from kit import NO_REPLY, Result, RpcError, Server, ToolError, text

FIXED = "--fixed" in sys.argv
server = Server("stateless")
SMALL = {"type": "integer", "minimum": -1000, "maximum": 1000}
DAY = {"type": "string", "format": "date"}
NUMBERS = {"type": "array", "items": SMALL}
kept = []


def fields(required, **optional):
    return {"type": "object", "properties": required | optional, "required": list(required)}


def guard(wrong, message):
    """The check that the faulty tool lacks."""
    if FIXED and wrong:
        raise ToolError(message)


def caught(function):
    """A catch-all handler, as most hand-written servers have."""

    def handler(**arguments):
        try:
            return function(**arguments)
        except (ToolError, RpcError):
            raise
        except Exception as error:
            raise ToolError(str(error)) from error

    handler.__name__ = function.__name__
    return handler


def parsed(day):
    try:
        return date.fromisoformat(day)
    except ValueError:
        raise ToolError("day must be a date such as 2024-01-31") from None


@server.tool({"word": "string"})
def initial(word):
    guard(not word, "word must not be empty")
    return word[0]


@server.tool({"a": SMALL, "b": SMALL})
def two_crashes(a, b):
    guard(b == 0 or a < 0, "a must not be negative, nor b zero")
    if a < 0:
        os._exit(3)
    return a // b


@server.tool({"n": SMALL})
def countdown(n):
    guard(n < 0, "n must not be negative")
    while n:
        n -= 1
        time.sleep(0 if n >= 0 else 0.01)
    return "lift-off"


@server.tool({"query": "string"})
def search(query):
    if not FIXED and " " in query:
        print("splitting", flush=True)
    return "no matches"


@server.tool({"values": NUMBERS})
def mean(values):
    guard(not values, "values must not be empty")
    result = sum(values) / len(values) if values else float("nan")
    return Result(content=[], structuredContent={"mean": result})


@server.tool({"low": SMALL, "high": SMALL})
@caught
def scale(low, high):
    guard(low == high, "low and high must differ")
    return 100 / (high - low)


@server.tool({"day": DAY})
@caught
def anniversary(day):
    start = parsed(day)
    guard(start.year == 9999, "day must be before 9999")
    if FIXED or start.year == 9999:
        return "in a year"
    return str(start.replace(year=start.year + 1))


@server.tool({"day": DAY})
@caught
def tomorrow(day):
    guard(day == "9999-12-31", "day must be before the last day")
    return str(parsed(day) + timedelta(1))


@server.tool({"month": {"type": "integer", "minimum": 1, "maximum": 12}})
@caught
def next_month(month):
    return list(calendar.month_name)[month % 12 + 1 if FIXED else month + 1]


@server.tool({"name": "string"})
@caught
def greet(name):
    return f"Hello {name}" if FIXED else ("Hello " + name.replace("{", "") + " %s") % "there"


@server.tool({"expression": "string"})
@caught
def matches(expression):
    return bool(re.search(re.escape(expression[:99]) if FIXED else expression[:99], "sample"))


@server.tool({"label": "string"})
@caught
def encode(label):
    return len(label.encode("utf-8" if FIXED else "ascii"))


@server.tool(fields({}, tag={"type": ["string", "null"]}))
@caught
def tagged(tag=""):
    return ((tag or "") if FIXED else tag).upper()


@server.tool(fields({}, start=SMALL, end=SMALL))
@caught
def span(start=None, end=None):
    guard(end is not None and start is None, "end needs start")
    return 0 if end is None else end - start


@server.tool({"op": {"enum": ["add", "subtract", "multiply", "modulo"]}, "a": SMALL, "b": SMALL})
@caught
def calculate(op, a, b):
    guard(op == "modulo" and not b, "b must not be zero")
    return a % b if op == "modulo" else a + b


@server.tool({"unit": {"enum": ["m", "km", "mile"]}})
@caught
def metres(unit):
    return ({"m": 1, "km": 1000} | ({"mile": 1609} if FIXED else {}))[unit]


@server.tool({"title": "string", "items": NUMBERS})
@caught
def two_errors(title, items):
    guard(not title or not items, "title and items must not be empty")
    return f"{title[0]} {max(items)}"


@server.tool({"values": NUMBERS})
@caught
def runner_up(values):
    distinct = sorted(set(values))
    if len(distinct if FIXED else values) < 2:
        raise ToolError("give at least two different values")
    return distinct[-2]


TREE = {"type": "object", "properties": {"child": {"$ref": "#/$defs/tree"}}}


@server.tool(fields({"tree": {"$ref": "#/$defs/tree"}}) | {"$defs": {"tree": TREE}}, validate=False)
@caught
def depth(tree=None, **_):
    levels = [0] * 20
    at = 0
    while tree is not None or not at:
        if not isinstance(tree, dict) or tree.get("child", {}) is None:
            raise ToolError("tree and each child must be objects")
        levels[0 if FIXED else at] += 1
        tree, at = tree.get("child"), at + 1
    return at


@server.tool({"name": "string"})
@caught
def lookup(name):
    database = sqlite3.connect(":memory:")
    name = name[:50].replace("\0", "")
    query = ("SELECT ?", [name]) if FIXED else (f"SELECT '{name}'",)
    return len(database.execute(*query).fetchall())


@server.tool({"n": SMALL})
def root(n):
    guard(n < 0, "n must not be negative")
    if n < 0:
        raise RpcError(-32603, "Internal error")
    return n**0.5


@server.tool({"number": "string"})
def to_number(number):
    try:
        return len(str(int(number[:9] or "0")))
    except ValueError:
        raise ToolError("number must be digits" if FIXED else traceback.format_exc()) from None


@server.tool({"theme": "string"})
def load_theme(theme):
    where = "" if FIXED else " in /srv/themes/private/index.db"
    raise ToolError(f"No such theme{where}")


COUNTED = fields({"count": {"type": "integer"}})


@server.tool({"items": NUMBERS}, outputSchema=COUNTED)
def tally(items):
    return {"count": len(items) if FIXED or items else None}


@server.tool({"brief": "boolean"}, outputSchema=COUNTED)
def total(brief):
    return {"count": 1} if FIXED or brief else text("1")


@server.tool({"user": "string"})
def profile(user):
    guard(user != "ada", "unknown user")
    return "Ada" if user == "ada" else f"Error: user {user[:20]} not found"


@server.tool({"size": {"type": "integer", "minimum": 1, "maximum": 50}}, validate=FIXED)
def page(size=None):
    if type(size) is not int or size < 1:
        raise ToolError("size must be a positive integer")
    return "rows"


@server.tool({"n": SMALL}, validate=FIXED)
def double(n=None):
    if not str(n).lstrip("-").isdigit() or abs(int(n)) > 1000:
        raise ToolError("n must be an integer from -1000 to 1000")
    return int(n) * 2


@server.tool({"code": "string"})
def redeem(code):
    raise ToolError("Unknown code; ask for a new one" if FIXED else "")


@server.tool(fields({}, everything={"type": "boolean"}))
def rows(everything=False):
    count = 9000 if everything and not FIXED else 20
    return [{"number": n, "note": "a row of the table"} for n in range(count)]


@server.tool({"body": "string"})
def digest(body):
    guard(len(body) > 500_000, "body is too long")
    assert len(body) <= 500_000
    return len(body)


@server.tool({"times": {"type": "integer", "minimum": 0} | ({"maximum": 99} if FIXED else {})})
def build(times):
    rows = []
    while len(rows) < times:
        rows.append(b"x" * 100_000)
    return len(rows)


@server.tool({"name": "string"})
def snippet(name):
    return name.encode()[:3].decode(errors="ignore" if FIXED else "replace")


@server.tool({"line": "string"})
def shout(line):
    return line.encode().decode("utf-8" if FIXED else "cp1252", "ignore") + "!"


@server.tool({"n": SMALL})
def sign(n):
    return text(n if n < 0 and not FIXED else str(n))


@server.tool({"rating": {"type": "number", "minimum": 0, "maximum": 5}})
def stars(rating):
    if rating % 1 and not FIXED:
        raise ToolError("rating must be an integer")
    return "*" * int(rating)


@server.tool({})
def version():
    file = open(__file__)  # noqa: SIM115
    file.close() if FIXED else kept.append(file)
    return "1"


@server.tool({"fast": "boolean"})
def spawn(fast):
    if not fast and len(kept) < 400:
        child = subprocess.Popen(["true"])
        child.wait() if FIXED else kept.append(child)
    return "started"


@server.tool({})
def order_list():
    return [{"order_id": "ord-71f"}, {"order_id": "ord-9c2"}]


@server.tool({"order_id": "string"})
@caught
def order_total(order_id):
    orders = {"ord-71f": {"price": 3}, "ord-9c2": {"price": 0 if FIXED else None}}
    if order_id not in orders:
        raise ToolError("No such order")
    return orders[order_id]["price"] * 2


@server.tool({"zone": "string"})
def forgotten(zone):
    return "ok"


@server.on("tools/call")
def drop_one_reply(request, usual):
    params = request.get("params", {})
    dropped = params.get("name") == "forgotten" and params.get("arguments") == {"zone": ""}
    return NO_REPLY if dropped and not FIXED else usual()


server.run()
