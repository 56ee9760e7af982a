"""Bugs that lie behind a tool's first check. `--fixed` gives their correct twins.

The tools at the end are correct in both, in ways that look faulty.
"""

import json
import re
import sqlite3
import sys
from datetime import date

from kit import Server, ToolError

FIXED = "--fixed" in sys.argv
server = Server("guarded")
SHORT = {"type": "string", "maxLength": 20}
FILES = {"notes.txt": "one\ntwo", "empty.txt": ""}
AUTHORS = {"9780000000019": ["Orwell"], "9780000000026": []}
MESSAGES = {"m1": "Lunch?", "m2": "Error: cannot reach the printer"}
database = sqlite3.connect(":memory:")


def tool(schema=None, **fields):
    """With the catch-all handler that most hand-written servers have."""

    def register(function):
        def handler(**arguments):
            try:
                return function(**arguments)
            except Exception as error:
                raise ToolError(str(error)) from error

        server.tool(schema, name=function.__name__, **fields)(handler)

    return register


def require(condition, message):
    if not condition:
        raise ToolError(message)


def day_of(text):
    require(re.fullmatch(r"[12]\d{3}-\d\d-\d\d", text, re.A), "start must be YYYY-MM-DD")
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ToolError("start must be a real day") from None


@tool()
def list_files():
    return {"files": list(FILES)}


@tool({"document": SHORT})
def last_line(document):
    require(document in FILES, "There is no such document.")
    return (FILES[document].splitlines() or [""] * FIXED)[-1]


@tool()
def catalog():
    return "\n".join(f"A book (ISBN {isbn})" for isbn in AUTHORS)


@tool({"isbn": SHORT})
def cite(isbn):
    require(isbn in AUTHORS, "There is no such book.")
    return (AUTHORS[isbn] or ["anonymous"] * FIXED)[0]


@tool({"start": SHORT})
def renew(start):
    day = day_of(start)
    return str(day.replace(year=day.year + 1, day=min(day.day, 28) if FIXED else day.day))


@tool({"document": SHORT, "start": SHORT})
def lines_a_day(document, start):
    require(document in FILES, "There is no such document.")
    return day_of(start).day / max(len(FILES[document]), FIXED)


@tool({"text": SHORT})
def to_number(text):
    require(text.isdecimal() if FIXED else text.isdigit(), "text must be digits")
    return int(text)


@tool({"color": SHORT})
def blue(color):
    form = r"#[0-9a-f]{6}" if FIXED else r"#([0-9a-f]{3}){1,2}"
    require(re.fullmatch(form, color), "color must be hexadecimal, like #ff8800")
    return int(color[5:], 16)


@tool({"settings": SHORT})
def count_settings(settings):
    try:
        parsed = json.loads(settings)
    except ValueError:
        raise ToolError("settings must be JSON") from None
    require(isinstance(parsed, dict if FIXED else dict | list), "settings must be an object")
    return len(parsed.keys())


@tool({"order": {"enum": ["name", "created"]}})
def sorted_names(order):
    column = "name" if FIXED else order
    return database.execute(f"select * from (select 'a' as name) order by {column}").fetchall()


@tool({"order": "integer"})
def order_status(order):
    require(not FIXED, "There is no such order.")
    return f"Error: order {order} not found"


@tool({"ticket": "integer"})
def owner(ticket):
    require(not FIXED, "There is no such ticket.")
    return {"success": False, "error": "Ticket not found"}


@tool()
def list_messages():
    return MESSAGES


@tool({"message_id": SHORT})
def get_message(message_id):
    require(message_id in MESSAGES, "There is no such message.")
    return MESSAGES[message_id]


@tool({"a": "integer", "b": "integer"})
def remainder(a, b):
    try:
        return a % b
    except ZeroDivisionError as error:
        raise ToolError(f"b must not be zero ({error})") from None


@tool({"row": SHORT})
def second_cell(row):
    try:
        return row.split(",")[1]
    except IndexError as error:
        raise ToolError(f"A line needs two cells: {error}") from None


server.run()
