"""What a recording holds, and how it is found again."""

import json
import signal
import socket
import subprocess
import threading

import pytest

from mcpeak.formats.recording.files import load_recording
from tests.record.helpers import GET, case, outcome, recording, suite
from tests.record.origin import COOKIE, ISSUED_TOKEN, PAGE_TOKEN, SHAPED
from tests.support.cli import MCPEAK, mcpeak
from tests.support.processes import wait_until
from tests.support.servers import kit_server

FETCH = (
    GET
    + """
import http.client
from concurrent.futures import ThreadPoolExecutor

@server.tool({"url": "string"}, validate=False)
def fetch(url, **options):
    try:
        return ascii(get(url, **options))
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read()}"
    except (OSError, http.client.HTTPException) as error:
        return f"no answer: {type(error).__name__}"

@server.tool({"url": "string"})
def first_event(url):
    with urllib.request.urlopen(url) as response:
        return response.readline().decode()

@server.tool({"url": "string"})
def many(url):
    with ThreadPoolExecutor(8) as pool:
        return " ".join(pool.map(get, [f"{url}{number % 4}" for number in range(16)]))
"""
)


@pytest.fixture
def server(tmp_path):
    return ["--", *kit_server(tmp_path, FETCH)]


def test_any_method_status_and_body_replays_to_the_byte(tls, server, tmp_path):
    def fetch(path, says, **options):
        return case("fetch", {"url": tls.url + path, **options}, says)

    cases = [
        *(fetch("/echo", m, method=m, body="a\nb") for m in ("POST", "PUT", "PATCH", "DELETE")),
        fetch("/echo", "''", method="HEAD"),
        fetch("/status?is=204", "''"),
        fetch("/status?is=503", r"503 b'plain\r\ntext'"),
        fetch("/moved", '"from": "moved"'),
        fetch("/binary", r"\xfe\xff"),
        fetch("/zipped", '{"zipped": 1.50}', Accept_Encoding="gzip, br"),
        fetch("/broken", "IncompleteRead"),
        fetch("/events", r"data: 1\n\ndata: 2"),
        case("first_event", {"url": f"{tls.url}/events?endless=1"}, "data: 1"),
        case("many", {"url": f"{tls.url}/echo?n="}, '"n": "3"'),
    ]
    for each in cases:
        each["assertions"].append({"type": "snapshot", "in": "text"})
    words = ["test", suite(tmp_path, *cases), *tls.flags]
    run = mcpeak(*words, "--update-snapshots", "--record-session", "one.json", *server)
    assert run.status == 0, run
    assert mcpeak(*words, "--record-session", "two.json", *server).status == 0
    assert (tmp_path / "one.json").read_text() == (tmp_path / "two.json").read_text()

    tls.seen.clear()
    run = mcpeak(*words, "--session", "one.json", "--determinism", *server)
    assert (run.status, tls.seen) == (0, []), run
    outcomes = {call.response.end for call in load_recording("one.json")}
    assert outcomes == {"complete", "cut", "open"}


def test_no_credential_is_kept_and_paging_still_works(plain, tmp_path):
    body = f"""
@server.tool()
def everything():
    url, key = "{plain.url}", os.environ["SHOP"]
    form = "application/x-www-form-urlencoded"
    login = get(url + "/login", "POST", "user=me&password=hunter2", Content_Type=form)
    token = json.loads(login)["access_token"]
    path = "/".join(["/echo", token, key])
    get(url + path + "?api_key=in-the-query-1", Authorization="Bearer " + token)
    get(url + "/count", "POST", json.dumps({{"auth": {{"clientSecret": "in-a-body"}}}}))
    page = json.loads(get(url + "/items", X_Api_Key=open("key").read()))
    return get(url + "/items?pageToken=" + page["nextPageToken"])
"""
    server = ["--", *kit_server(tmp_path, GET + body)]
    words = ["test", suite(tmp_path, case("everything", says=PAGE_TOKEN))]
    (tmp_path / "key").write_text("read-from-a-file")
    run = mcpeak(*words, "--record-session", "r.json", "--env", "SHOP=passed0123456789", *server)
    assert run.status == 0, run
    text = (tmp_path / "r.json").read_text()
    sent = ["hunter2", "in-the-query-1", "in-a-body", "read-from-a-file", "passed0123456789"]
    assert [each for each in (*sent, ISSUED_TOKEN, COOKIE, SHAPED) if each in text] == []
    assert '"has_password": true' in text

    plain.seen.clear()
    (tmp_path / "key").write_text("another-key-here")
    run = mcpeak(*words, "--session", "r.json", "--env", "SHOP=a-dummy-for-replay", *server)
    assert (run.status, plain.seen) == (0, []), run


def test_a_miss_fails_with_the_nearest_recording(plain, server, tmp_path):
    kept = recording(
        tmp_path,
        ("https://api.invalid/other", {}),
        (f"{plain.url}/echo?city=Oslo&units=metric", {"degrees": 4}),
    )
    reordered = case("fetch", {"url": f"{plain.url}/echo?units=metric&city=Oslo"}, "degrees")
    run = mcpeak("test", suite(tmp_path, reordered), "--session", kept, "--json", *server)
    assert outcome(run) == (0, set()), run

    other = case("fetch", {"url": f"{plain.url}/echo?units=metric&city=Bergen"})
    cases = suite(tmp_path, other, reordered, case("fetch", reordered["operation"]["input"]))
    run = mcpeak("test", cases, "--session", kept, *server)
    assert (run.status, plain.seen) == (1, []), run
    assert f"nearest: GET {plain.url}/echo?city=Oslo" in run.stdout
    assert 'query city: sent "Bergen", recorded "Oslo"' in run.stdout
    findings = mcpeak("test", cases, "--session", kept, "--json", *server).json["findings"]
    assert "recorded once" in findings[1]["evidence"]


def test_a_named_host_replays_on_any_port(server, tmp_path):
    urls = ["https://api.invalid/a", "https://api.invalid:8443/a", "http://[::1]:9/a"]
    kept = recording(tmp_path, *((url, [url]) for url in urls))
    cases = suite(tmp_path, *(case("fetch", {"url": url, "Accept": "*/*"}, url) for url in urls))
    run = mcpeak("test", cases, "--session", kept, *server)
    assert run.status == 0, run


def test_a_failing_run_replays_and_is_not_overwritten(plain, server, tmp_path):
    words = ["test", suite(tmp_path, case("fetch", {"url": f"{plain.url}/count"}, "absent"))]
    assert mcpeak(*words, "--record-session", "r.json", *server).status == 1
    kept = (tmp_path / "r.json").read_text()
    replayed = mcpeak(*words, "--session", "r.json", *server)
    assert '"count": 1' in replayed.stdout and "record/miss" not in replayed.stdout

    refused = mcpeak(*words, "--record-session", "r.json", *server)
    assert (refused.status, len(plain.seen)) == (2, 1)
    assert "--overwrite-session" in refused.stderr
    again = [*words, "--record-session", "r.json", "--overwrite-session"]
    assert "Cannot start no-such-server" in mcpeak(*again, "--", "no-such-server").stderr
    assert (tmp_path / "r.json").read_text() == kept
    mcpeak(*again, *server)
    assert '"count": 2' in (tmp_path / "r.json").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_calls(number, plain, server, tmp_path):
    paths = ("/count", "/slow?seconds=60")
    cases = suite(tmp_path, *(case("fetch", {"url": plain.url + path}) for path in paths))
    command = [MCPEAK, "test", cases, "--timeout", "60", "--record-session", "r.json", *server]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(plain.seen) == 2)
        process.send_signal(number)
    answered, silent = load_recording("r.json")
    assert (answered.response.end, silent.response, silent.silent) == ("complete", None, True)


@pytest.mark.parametrize("greets", [False, True])
def test_another_protocol_passes_while_recording_and_never_in_a_replay(greets, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        visits = []

        def serve():
            while listener.fileno() >= 0:
                try:
                    with listener.accept()[0] as connection:
                        visits.append(greets or connection.recv(100))
                        connection.sendall(b"+PONG")
                except OSError:
                    pass

        threading.Thread(target=serve, daemon=True).start()
        body = f"""
            import socket
            @server.tool()
            def ping():
                try:
                    link = socket.create_connection({listener.getsockname()}, timeout=3)
                    link.sendall({b"" if greets else b"*1 PING"})
                    return link.recv(100).decode()
                except OSError:
                    return "nothing"
        """
        words = ["test", suite(tmp_path, case("ping", says="PONG")), "--json"]
        server = ["--", *kit_server(tmp_path, body)]
        run = mcpeak(*words, "--record-session", "r.json", *server)
        assert (run.rules, run.json["summary"]["passed"]) == ({"record/unrecordable"}, 1), run
        visits.clear()
        run = mcpeak(*words, "--session", "r.json", *server)
        assert (run.status, visits) == (1, []), run
        assert greets or run.rules == {"record/miss"}


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda text: text[:90], "not valid JSON"),
        (lambda text: "", "is empty"),
        (lambda text: text.replace("200", '"ok"'), "calls[0].response.status"),
        (lambda text: text.replace('Version": 1', 'Version": 2'), "Upgrade mcpeak"),
        (lambda text: json.dumps({"cases": []}), "not a recording"),
        (lambda text: "SQLite format 3\0" + text, "is damaged"),
    ],
)
def test_a_damaged_recording_gets_a_clear_error(damage, says, server, tmp_path):
    path = recording(tmp_path, ("https://api.invalid/", {}))
    path.write_text(damage(path.read_text()))
    run = mcpeak("test", suite(tmp_path, case("fetch")), "--session", path, *server)
    assert run.status == 2 and says in run.stderr, run
