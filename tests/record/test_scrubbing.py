"""What is masked in each kind of body, and what must stay as it was."""

import pytest

from mcpeak.record.scrubbing import Scrubber
from mcpeak.record.traffic import Answer, Transfer
from mcpeak.values import compact

SECRET = "s3cr3t0123456789abcd"


def stored(url="/", sent=b"", kind="", body=b"", headers=(), env=None):
    answer = Answer(200, "OK", [("Content-Type", kind), *headers], bytearray(body), "complete")
    transfer = Transfer("POST", "https://a.invalid" + url, [("Content-Type", kind)], sent, 0)
    transfer.answer = answer
    return Scrubber(env or {}).calls([transfer])[0]


@pytest.mark.parametrize(
    "call",
    [
        {"url": f"/?key={SECRET}"},
        {"url": f"/?X-Amz-Signature={SECRET}"},
        {"url": f"/hook/{SECRET}", "env": {"HOOK": f"https://a.invalid/hook/{SECRET}"}},
        {"headers": [("Location", f"/next?sig={SECRET}")]},
        {"headers": [("X-Auth-Token", SECRET)]},
        {"body": b'{"credentials": {"inner": {"value": "%b"}}}' % SECRET.encode()},
        {"body": b'{"next_cursor": "https://a.invalid/?access_token=%b"}' % SECRET.encode()},
        {"body": b'{\n\t"secret" :\n"%b"}' % SECRET.encode()},
        {"body": b"access_token=%b&scope=all" % SECRET.encode()},
        {"body": b"<a><SessionToken>%b</SessionToken></a>" % SECRET.encode()},
        {"body": b'data: {"apiKey": "%b"}\n\n' % SECRET.encode(), "kind": "text/event-stream"},
        {"body": b"\xff\0" + SECRET.encode(), "env": {"KEY": SECRET}},
        {
            "kind": "multipart/form-data; boundary=x1",
            "sent": b'--x1\r\nContent-Disposition: form-data; name="password"\r\n\r\n%b\r\n--x1--'
            % SECRET.encode(),
        },
    ],
)
def test_a_credential_is_masked(call):
    kept = stored(**call)
    bodies = [body.data for body in (kept.request.body, kept.response.body) if body]
    assert SECRET not in compact(kept) + str(bodies)


@pytest.mark.parametrize(
    "body",
    [
        b'{"usage": {"cached_tokens": 12, "max_tokens": 5}, "token": "ETH", "has_secret": false}',
        b'{"key": "0123456789abcdef0123", "sha": "0123456789abcdef0123456789abcdef"}',
        b'{"next": "https://a.invalid/?page_token=eyJhYmNkZWZn.eyJhYmNkZWZn.abc&n=1"}',
        b'{ "price":1.50,   "big": 123456789012345678901234567890 }\r\n',
        b"<Key>photos/2026/0123456789.jpg</Key>",
    ],
)
def test_data_keeps_its_bytes(body):
    assert stored(body=body).response.body.data == body


def test_a_word_under_a_secret_name_is_not_sought_elsewhere():
    kept = stored(body=b'{"password": "required", "name": "required"}')
    assert kept.response.body.json["name"] == "required"


def test_a_random_boundary_does_not_change_the_request():
    one, two = (
        stored(kind=f"multipart/mixed; boundary={mark}", sent=f"--{mark}\r\n\r\nx".encode())
        for mark in ("a1b2c3", "d4e5f6")
    )
    assert one.request == two.request
