import asyncio

import pytest

from mcpeak.schema.shrinking import shrink

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}


def holding(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def shrunk(schema, start, fails, **options):
    """The smallest value, and every candidate that failed on the way."""
    failed = []

    async def still_fails(value):
        if failing := fails(value):
            failed.append(value)
        return failing

    return asyncio.run(shrink(schema, start, still_fails, **options)), failed


@pytest.mark.parametrize(
    ("start", "fails", "smallest"),
    [
        ({"a": 77, "b": 77, "s": "xy"}, lambda v: v["a"] == v["b"] > 0, {"a": 1, "b": 1, "s": ""}),
        ({"a": 2**63, "b": 5, "s": "x"}, lambda v: v["a"] > 731, {"a": 732, "b": 0, "s": ""}),
        ({"a": 1, "b": -99, "s": "x"}, lambda v: v["b"] < 0, {"a": 0, "b": -1, "s": ""}),
        ({"a": 1, "b": 1, "s": "x%s{}"}, lambda v: "{" in v["s"], {"a": 0, "b": 0, "s": "{"}),
        ({"a": 1, "b": 1, "s": "é" * 99}, lambda v: len(v["s"]) > 3, {"a": 0, "b": 0, "s": "aaaa"}),
    ],
)
def test_few_failures_reach_the_smallest_input(start, fails, smallest):
    value, failed = shrunk(holding(a=INTEGER, b=INTEGER, s=TEXT), start, fails)
    assert value == smallest and len(failed) <= 6


def test_invalid_input_stays_wrong_in_the_same_way():
    schema = holding(n=INTEGER | {"minimum": 1, "maximum": 50}, s=TEXT)
    value, _ = shrunk(schema, {"n": 99, "s": "xy"}, lambda _: True, valid=False)
    assert value == {"n": 51, "s": ""}


def test_a_host_or_path_never_shrinks_to_a_real_one():
    start = {"url": "https://example.invalid/abc", "path": "mcpeak-" + "x" * 300}
    _, failed = shrunk(holding(url=TEXT, path=TEXT), start, lambda _: True)
    assert failed
    for value in failed:
        assert value["url"].startswith("https://example.invalid")
        assert value["path"].startswith("mcpeak-")
