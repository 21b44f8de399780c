import hashlib
import ssl
import subprocess

import pytest
from harness import BIN, eventually
from wire import METRICS, Connection, batch, metrics, new_queue, request, unbatch, unverified

LARGEST = b"x" * (256 << 10)


def test_the_first_line_is_the_address_and_the_key_is_kept(relay):
    certificate = Connection(relay.port).socket.getpeercert(binary_form=True)
    pem = subprocess.check_output(["openssl", "x509", "-inform", "der", "-pubkey", "-noout"], input=certificate)
    key = subprocess.check_output(["openssl", "pkey", "-pubin", "-outform", "der"], input=pem)
    address = f"https://127.0.0.1:{relay.port}#pin={hashlib.sha256(key).hexdigest()}"
    relay.kill()
    assert relay.process.lines == [address] and relay.process.errors == []
    relay.start()
    assert relay.address == address and sorted(path.name for path in relay.state.iterdir()) == ["cert.pem", "key.pem"]


def test_only_tls_1_3_is_spoken(relay):
    old = unverified()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError):
        Connection(relay.port, tls=old)


def test_blobs_come_oldest_first_and_are_deleted_on_fetch(relay):
    connection, queue = Connection(relay.port), new_queue()
    assert [connection.send(queue, b"a", b"b"), connection.send(queue.upper(), b"c")] == [204, 204]
    assert connection.fetch(new_queue()) == [] and connection.fetch(queue) == [b"a", b"b", b"c"]
    assert connection.headers["Cache-Control"] == "no-store" and connection.headers["Date"]
    assert connection.poll(queue, 1).read() == 204


@pytest.mark.parametrize("threads", [1, 3])
def test_a_long_poll_is_woken_and_a_newer_fetch_ends_an_older(lab, threads):
    relay, queue = lab.relay("--threads", threads, *METRICS), new_queue()
    older = Connection(relay.port).poll(queue, 10**9)
    eventually(lambda: metrics(relay)["waiting_fetches"] == 1)
    newer = Connection(relay.port).poll(queue)
    assert older.read() == 204 and older.send(queue, b"news") == 204
    assert newer.read() == 200 and unbatch(newer.body) == [b"news"]


def test_a_poll_that_hung_up_swallows_nothing(lab):
    relay, queue = lab.relay(*METRICS), new_queue()
    gone, other = Connection(relay.port).poll(queue), Connection(relay.port)
    eventually(lambda: metrics(relay)["waiting_fetches"] == 1)
    gone.close()
    assert other.send(queue, b"kept") == 204 and other.fetch(queue) == [b"kept"]


def test_blobs_expire(lab):
    relay, queue = lab.relay("--ttl", "1s", *METRICS), new_queue()
    connection = Connection(relay.port)
    connection.send(queue, b"old")
    eventually(lambda: metrics(relay)["blobs_expired_total"] == 1)
    assert connection.fetch(queue) == [] and metrics(relay)["queues"] == 0


def test_a_refusal_is_one_line_and_stores_nothing(relay):
    queue = new_queue()
    for data, status in [
        (request("/v1/send", queue), 400),
        (request("/v1/send", queue, batch(b"a", b"")), 400),
        (request("/v1/send", queue, batch(b"a", b"bc")[:-1]), 400),
        (request("/v1/send", queue[1:], batch(b"a")), 400),
        (request("/v1/fetch?wait=-1", queue), 400),
        (request("/v2/send", queue), 404),
        (request("/v1/fetch", queue).replace(b"POST", b"GET"), 405),
        (request("/v1/send", queue, batch(b"a", LARGEST + b"y")), 413),
        (request("/v1/send", queue, batch(*[LARGEST] * 16)), 413),
        (request("/v1/send", queue, batch(b"a"), "X: " + "y" * 16384 + "\r\n"), 431),
    ]:
        connection = Connection(relay.port)
        assert connection.write(data).read() == status
        assert connection.body.count(b"\n") == 1 and queue.encode() not in connection.body
    assert Connection(relay.port).fetch(queue) == []


def test_a_queue_has_limits_and_an_answer_holds_four_mib(relay):
    connection, large, small = Connection(relay.port), new_queue(), new_queue()
    assert {connection.send(large, *[LARGEST] * 8) for _ in range(8)} == {204}
    assert connection.send(large, b"a") == 429 and connection.headers["Retry-After"]
    assert [len(connection.fetch(large)) for _ in range(6)] == [15, 15, 15, 15, 4, 0]
    assert [connection.send(small, *[b"a"] * count) for count in (4095, 2, 1, 1)] == [204, 429, 204, 429]


def test_a_queue_that_is_too_fast_slows_no_other(lab):
    connection, queue = Connection(lab.relay("--queue-rate", 3).port), new_queue()
    connection.write(request("/v1/send", queue, batch(b"a")) * 20)
    statuses = [connection.read() for _ in range(20)]
    assert statuses[:3] == [204] * 3 and 429 in statuses and connection.send(new_queue(), b"a") == 204


def test_a_full_relay_refuses_and_never_evicts(lab):
    connection, stored = Connection(lab.relay("--max-memory", "2M").port), []
    while (status := connection.send(queue := new_queue(), LARGEST)) == 204:
        stored.append(queue)
    assert status == 503 and connection.headers["Retry-After"] and 4 <= len(stored) < 8
    assert all(connection.fetch(queue) == [LARGEST] for queue in stored) and connection.send(queue, LARGEST) == 204


def test_a_token_guards_everything_but_health(lab):
    (tokens := lab.path("tokens")).write_bytes("\ufefffirst\r\n\r\n  second \r\n".encode())
    relay, queue = lab.relay("--token-file", tokens), new_queue()
    offers = ["", "Bearer firs", "Bearer first2", "Basic first", "Bearer first", "bearer second"]
    statuses = [
        Connection(relay.port).send(queue, b"a", fields=offer and f"Authorization: {offer}\r\n") for offer in offers
    ]
    assert statuses == [401, 401, 401, 401, 204, 204]
    assert Connection(relay.port).poll(queue).read() == 401 and Connection(relay.port).get("/healthz") == 200
    assert "first" not in relay.address


def test_a_bad_start_says_why(lab, relay):
    for options, status, cause in [
        (["--listen", f"127.0.0.1:{relay.port}"], 1, "in use"),
        (
            ["--listen", "127.0.0.1:0", "--cert", lab.certificate()[0], "--key", lab.certificate()[1]],
            2,
            "does not belong",
        ),
        (["--max-memory", "lots"], 2, "needs a size"),
    ]:
        process = lab.spawn([BIN / "dyad-relay", "--state-dir", lab.path("state"), *options])
        assert process.wait() == status and process.lines == []
        assert cause in process.errors[0] and process.errors[1].startswith("hint:")
