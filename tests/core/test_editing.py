"""Suites, mocks and expected failures are all changed in place by one editor."""

import pytest

from mcpeak.errors import FileError
from mcpeak.formats.documents import parse_document
from mcpeak.formats.editing import edited_text

ONE, TWO, NEW = {"a": 1}, {"b": "é😀"}, {"c": [3]}
LAYOUTS = {
    "flush": "# top\nitems:\n- a: 1  # first\n# between\n- b: é😀\n\n# next\nother: 1\n",
    "indented": "other: 1\nitems:  # why\n    - a: 1\n    - {b: é😀}\n    # the end",
    "anchored": "base: &one {a: 1}  # shared\nitems:\n  - *one\n  - b: >-\n      é😀\n",
    "windows": "items:\r\n  - a: 1 # first\r\n  - b: é😀\r\nother: 1\r\n",
}


def edit(text, name="a.yaml", **changes):
    document = parse_document(name, text)
    wanted = (document.value or {}) | changes
    edited = edited_text(document, wanted)
    assert parse_document(name, edited).value == wanted
    return edited


def comments(text):
    return [line.strip() for line in text.splitlines() if line.strip().startswith("#")]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("items", [[ONE, TWO, NEW], [TWO], [ONE, NEW], [NEW], []])
def test_a_list_changes_and_its_comments_stay(layout, items):
    text = LAYOUTS[layout]
    edited = edit(text, items=items)
    assert comments(edited) == comments(text)
    assert edited.count("\r\n") == edited.count("\n") * ("\r\n" in text)


def test_new_items_go_above_the_next_keys_comment():
    edited = edit(LAYOUTS["flush"], items=[ONE, TWO, NEW])
    assert edited == LAYOUTS["flush"].replace("😀\n", "😀\n- c:\n  - 3\n")


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("items: []  # none\nother: 1", [NEW]),
        ("items:  # none\nother: 1", [NEW]),
        ("other: 1  # none", [NEW]),
        ("# none\n", [NEW]),
        ("items: [{a: 1}]  # none", [ONE, NEW]),
    ],
)
def test_an_empty_missing_or_one_line_list_gains_items(text, items):
    assert "# none" in edit(text, items=items)


def test_json_keeps_its_layout():
    text = '{ "items": [\n\t{"a":1}\n], "other":1 }'
    edited = edit(text, "a.json", items=[ONE, TWO])
    assert edited.startswith('{ "items": [\n\t{"a":1},\n\t{') and edited.endswith('], "other":1 }')


def test_a_file_is_laid_out_anew_only_where_no_comment_is_lost():
    assert edit("{items: [{a: 1}]}", items=[]) == "items: []\n"
    with pytest.raises(FileError, match="without losing its comments"):
        edit("{items: [{a: 1}]}  # mine", items=[])
