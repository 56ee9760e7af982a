"""Seeded properties of the parsers that read a server's bytes."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from mcpeak.errors import LimitExceeded
from mcpeak.values import encode
from mcpeak.wire.framing import EventReader, LineReader, encode_event
from mcpeak.wire.headers import decode_value, encode_value
from mcpeak.wire.messages import Reply, parse

seeded = settings(derandomize=True, database=None, deadline=None)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)
cuts = st.lists(st.integers(0, 200))
stream_pieces = st.sampled_from(
    [b"data:", b"data", b"id: ", b"event:", b"retry: ", b":", b" ", b"\r", b"\n", b"7", b"\xff"]
)


def feed(reader, data, points):
    edges = [0, *sorted(points), max(len(data), 200)]
    chunks = [data[start:end] for start, end in pairwise(edges)]
    return [frame for chunk in chunks for frame in reader.feed(chunk)]


@seeded
@given(st.lists(json_values), cuts)
def test_lines_survive_any_chunking(values, points):
    data = b"".join(encode(value) + b"\n" for value in values)
    assert [parse(line) for line in feed(LineReader(), data, points)] == [(v, None) for v in values]


@seeded
@given(st.lists(json_values), st.sampled_from([b"\n", b"\r\n", b"\r"]), cuts)
def test_events_survive_any_chunking_and_line_ending(values, ending, points):
    data = b"".join(b": ping\n" + encode_event(encode(value)) for value in values)
    events = feed(EventReader(), data.replace(b"\n", ending), points)
    assert [parse(event.data)[0] for event in events] == values


@seeded
@given(st.lists(stream_pieces, max_size=40), cuts)
def test_chunking_does_not_change_what_a_broken_stream_means(pieces, points):
    data = b"".join(pieces)
    assert feed(EventReader(), data, points) == EventReader().feed(data)


@seeded
@given(st.binary() | st.text('[]{}",:\\ud80NaIfinty1e-.').map(str.encode))
def test_any_bytes_parse_to_something_that_can_be_shown(raw):
    try:
        value, _ = parse(raw)
    except LimitExceeded:
        return
    assert parse(encode(value))[1] is None


@seeded
@given(st.dictionaries(st.sampled_from(["result", "error"]), json_values))
def test_a_reply_of_any_shape_can_be_described(message):
    assert isinstance(Reply(message).describe(), str)


@seeded
@given(st.text() | st.just("=?base64?literal?="))
def test_header_values_are_ascii_and_round_trip(text):
    encoded = encode_value(text)
    assert encoded.isascii() and encoded.isprintable() and encoded == encoded.strip()
    assert decode_value(encoded) == text
