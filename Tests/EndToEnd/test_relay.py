"""The relay as a process, and as seen by another client. Tests/RelayTests covers its routes and limits."""

import hashlib
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import network
import pytest
from harness import BIN, eventually, memory
from wire import METRICS, Connection, batch, metrics, new_queue, request, unverified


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


@pytest.mark.parametrize("families", [["127.0.0.1"], ["::1"], ["127.0.0.1", "::1"]])
def test_it_starts_with_no_arguments_on_any_mix_of_ipv4_and_ipv6(isolated, lab, families):
    if "::1" not in families:
        network.run("sysctl -qw net.ipv6.conf.all.disable_ipv6=1")
    if "127.0.0.1" not in families:
        network.run("ip address del 127.0.0.1/8 dev lo")
    env = {"HOME": str(lab.root)}
    relay = lab.spawn([BIN / "dyad-relay"], env=env)
    assert ":8443#pin=" in relay.line() and "guessed" in eventually(lambda: relay.errors)[0]
    assert all(Connection(8443, host=host).get("/healthz") == 200 for host in families)
    assert lab.spawn([BIN / "dyad-relay", "healthcheck"], env=env).wait() == 0


@pytest.mark.parametrize("kind", ["self-made", "given", "plain"])
def test_healthcheck_tells_a_live_relay_from_a_dead_one(lab, kind):
    cert, key = lab.certificate()
    options = {
        "self-made": ["--state-dir", lab.path("state")],
        "given": ["--cert", cert, "--key", key],
        "plain": ["--plain"],
    }[kind]
    relay = lab.relay(*options)
    check = [BIN / "dyad-relay", "healthcheck", "--listen", f"127.0.0.1:{relay.port}", *options]
    assert lab.spawn(check).wait() == 0
    relay.kill()
    assert lab.spawn(check).wait() == 1


def test_healthcheck_names_the_program(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        lab.spawn([BIN / "dyad-relay", "healthcheck", "--plain", "--listen", f"127.0.0.1:{server.getsockname()[1]}"])
        with server.accept()[0] as client:
            assert b"\r\nUser-Agent: dyad\r\n" in client.recv(4096)


@pytest.mark.parametrize("origin", ["https://relay.test:8443", "http://[::1]", "HTTPS://Relay.Test"])
def test_a_whole_url_is_a_target(relay, origin):
    connection, queue = Connection(relay.port), new_queue()
    assert connection.write(request(f"{origin}/v1/send", queue, batch(b"hi"))).read() == 204
    assert connection.write(request(f"{origin}/v1/fetch?wait=soon", queue)).read() == 400
    connection = Connection(relay.port)
    assert connection.write(request(f"{origin}/v1/fetch?wait=1", queue)).read() == 200
    assert connection.body == batch(b"hi") and connection.get(f"{origin}/healthz") == 200
    for target in (origin, f"{origin}?/healthz", f"/{origin}/healthz", "ftp://relay.test/healthz"):
        assert Connection(relay.port).get(target) == 404


def test_in_a_scripts_background_and_under_nohup_it_outlives_ctrl_c_and_still_reloads(lab):
    words = ["nohup", BIN / "dyad-relay", "--plain", "--listen", "127.0.0.1:0"]
    relay = lab.spawn(["sh", "-c", 'trap "" INT && exec "$@"', "sh", *words])
    port = int(relay.line().rpartition(":")[2])
    for count in (1, 2):
        relay.child.send_signal(signal.SIGINT)
        relay.child.send_signal(signal.SIGHUP)
        eventually(lambda count=count: relay.errors.count("dyad-relay: reloaded") == count, 10)
    assert Connection(port, tls=None).get("/healthz") == 200 and relay.kill(signal.SIGTERM) == 0
    assert lab.relay().process.kill(signal.SIGINT) == 0


def run_relay(*words, **options):
    """For a relay that is expected to refuse."""
    words = [BIN / "dyad-relay", "--listen", "127.0.0.1:0", *words]
    return subprocess.run(words, capture_output=True, timeout=30, **options)


@pytest.mark.parametrize("option", ["--token-file", "--cert", "--key", "--waker"])
def test_a_file_that_cannot_hold_what_is_asked_for_is_bad_input(lab, option):
    cert, key = lab.certificate()
    paths = [lab.root]
    for contents in (
        b"",
        b" \r\n",
        bytes(64),
        b"\x89PNG\r\n\x1a\n\0\0",
        b"two words\n",
        b"x" * 5000,
        b"x\n" * (1 << 20),
    ):
        paths.append(lab.path("file"))
        paths[-1].write_bytes(contents)
    for path in paths:
        done = run_relay("--cert", cert, "--key", key, option, f"@{path}" if option == "--waker" else path)
        assert (done.returncode, done.stdout) == (2, b""), path


def test_a_line_that_cannot_be_a_token_is_counted_and_never_shown(lab):
    tokens = lab.path("tokens")
    tokens.write_text("sesame\nswordfish for Bob\n")
    relay = lab.relay("--token-file", tokens)
    [warning] = eventually(lambda: relay.process.errors)
    assert "1 of the lines" in warning and "(line 2)" in warning and "swordfish" not in warning
    assert Connection(relay.port).send(new_queue(), b"x", fields="Authorization: Bearer sesame\r\n") == 204


def test_standard_input_is_a_file_for_one_option_and_outlasts_a_reload(lab):
    cert, key = lab.certificate()
    with key.open() as source:
        relay = lab.spawn([BIN / "dyad-relay", "--listen", "127.0.0.1:0", "--cert", cert, "--key", "-"], stdin=source)
    relay.line()
    relay.child.send_signal(signal.SIGHUP)
    assert eventually(lambda: relay.errors) == ["dyad-relay: reloaded"]
    twice = run_relay("--cert", cert, "--key", "-", "--token-file", "-", input=b"sesame\n")
    assert twice.returncode == 2 and b"one purpose" in twice.stderr


@pytest.mark.parametrize("source", ["option", "environment"])
def test_paths_need_not_be_utf_8(lab, source):
    state, tokens = (lab.root / os.fsdecode(name) for name in (b"caf\xe9", b"jet\xf3n"))
    tokens.write_text("sesame")
    words = [BIN / "dyad-relay", "--listen", "127.0.0.1:0", "--token-file", tokens]
    if source == "option":
        lab.spawn([*words, "--state-dir", state]).line()
    else:
        lab.spawn(words, env={"STATE_DIRECTORY": str(state)}).line()
    assert (state / "key.pem").exists() and set(lab.root.iterdir()) == {state, tokens}


@pytest.mark.parametrize("option", ["--public-host", "--listen", "--waker", "--threads", "--ttl", "--max-memory", "--"])
def test_a_huge_argument_is_refused_without_being_repeated(lab, option):
    done = run_relay("--plain", option, "a" + "\u0301\u0323" * 30_000)
    assert done.returncode == 2 and len(done.stderr) < 1000


def test_max_memory_bounds_the_process_however_the_heap_is_holed(lab):
    limit = 48 << 20
    relay = lab.relay("--max-memory", limit, "--queue-rate", 0)
    connection, kept = Connection(relay.port), {}

    def fill(size, count):
        """Two queues grow in step, so that fetching one leaves holes all through the other."""
        while True:
            keep, drop = new_queue(), new_queue()
            connection.write(b"".join(request("/v1/send", queue, batch(bytes(size))) for queue in [keep, drop] * count))
            statuses = [connection.read() for _ in range(2 * count)]
            kept[keep] = statuses[::2].count(204)
            yield drop
            if 503 in statuses:
                return

    for size, count in [(1000, 50), (3000, 20), (7000, 10), (30000, 2)]:
        for queue in list(fill(size, count)):
            connection.fetch(queue)
    # Uploads that never finish, and answers that are never read.
    stalled = [Connection(relay.port) for _ in range(10)]
    for other in stalled:
        other.write(request("/v1/send", new_queue(), batch(*[bytes(200_000)] * 15))[:-1])
    assert limit * 0.75 < memory(relay.process.child.pid, "VmHWM") <= limit

    assert all(len(connection.fetch(queue)) == count for queue, count in kept.items())
    for other in stalled:
        other.close()
    eventually(lambda: memory(relay.process.child.pid) < limit / 2)
    assert connection.send(new_queue(), *[bytes(200_000)] * 15) == 204


def test_a_relay_that_is_half_drained_takes_blobs_again(lab):
    relay = lab.relay("--max-memory", "40M", "--queue-rate", 0)
    connection, queues = Connection(relay.port), [new_queue() for _ in range(100)]
    round_robin = b"".join(request("/v1/send", queue, batch(bytes(1056))) for queue in queues)

    def send_round():
        connection.write(round_robin)
        return [connection.read() for _ in queues].count(204)

    stored = sum(iter(send_round, 0))
    for queue in queues[::2]:
        connection.fetch(queue)
    assert sum(iter(send_round, 0)) > stored * 0.45


def test_abandoned_connections_give_back_memory_and_descriptors(lab):
    relay = lab.relay(*METRICS)
    pid = relay.process.child.pid
    polls = [Connection(relay.port).poll(new_queue()) for _ in range(900)]
    eventually(lambda: metrics(relay)["waiting_fetches"] == 900)
    busy = memory(pid, "RssAnon")
    for poll in polls:
        poll.close()
    eventually(lambda: metrics(relay)["connections"] == 1 and memory(pid, "RssAnon") < busy - (1 << 20))
    assert re.search(r"Max core file size +0 +0 ", Path(f"/proc/{pid}/limits").read_text())
    assert os.geteuid() != 0 or len(os.listdir(f"/proc/{pid}/fd")) < 30


HOLD_POLLS = """
import sys, wire
port, count, kind = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
if kind == "long hello":
    wire.UNVERIFIED.set_alpn_protocols([f"{number:0250}" for number in range(200)])
polls = [wire.Connection(port).poll(wire.new_queue()) for _ in range(count)]
sys.stdin.read()
"""


def hold_polls(lab, relay, count, kind):
    """In a process of its own, which offers ML-KEM if it is given the OpenSSL that is beside the programs."""
    env = {"PYTHONPATH": str(Path(__file__).parent), "LD_LIBRARY_PATH": str(BIN) if kind == "ML-KEM" else ""}
    lab.spawn([sys.executable, "-c", HOLD_POLLS, relay.port, count, kind], env=env, stdin=subprocess.PIPE)


@pytest.mark.parametrize("kind, most", [("classical", 25_000), ("ML-KEM", 25_000), ("long hello", 80_000)])
def test_a_poll_is_charged_what_it_takes(lab, kind, most):
    relay = lab.relay(*METRICS)

    def totals_with(polls):
        eventually(lambda: metrics(relay)["waiting_fetches"] == polls)
        return metrics(relay)["memory_used_bytes"], memory(relay.process.child.pid, "RssAnon")

    # The first ones also pay for what OpenSSL sets up once.
    hold_polls(lab, relay, 20, kind)
    before = totals_with(20)
    hold_polls(lab, relay, 300, kind)
    charged, taken = ((late - early) / 300 for early, late in zip(before, totals_with(320), strict=True))
    assert taken * 0.9 < charged < min(most, taken * 1.2)


def test_half_a_record_is_charged_for_the_buffer_that_holds_it(lab):
    relay = lab.relay(*METRICS)
    connection = Connection(relay.port)
    assert connection.get("/healthz") == 200
    idle = metrics(relay)["memory_used_bytes"]
    os.write(connection.socket.fileno(), b"\x17\x03\x03\x40\x00half")
    eventually(lambda: metrics(relay)["memory_used_bytes"] > idle + 16_000)


def test_key_updates_without_end_do_not_keep_a_connection(lab):
    relay = lab.relay("--client-timeout", "10m")
    client = lab.spawn(["openssl", "s_client", "-connect", f"127.0.0.1:{relay.port}"], stdin=subprocess.PIPE)

    def update_keys(times):
        for count in range(done := client.errors.count("KEYUPDATE"), done + times):
            os.write(client.child.stdin.fileno(), b"k\n")
            eventually(lambda count=count: client.errors.count("KEYUPDATE") > count)

    for answers in (1, 2):
        update_keys(20)
        os.write(client.child.stdin.fileno(), b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        eventually(lambda answers=answers: client.lines.count("ok") == answers)
    update_keys(33)
    os.write(client.child.stdin.fileno(), b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
    client.wait()
    assert client.lines.count("ok") == 2


def test_threads_share_the_connections(lab):
    relay = lab.relay("--threads", 3, "--queue-rate", 0)
    for connection in [Connection(relay.port) for _ in range(3)]:
        assert all(connection.get("/healthz") == 200 for _ in range(300))
    tasks = Path(f"/proc/{relay.process.child.pid}/task").iterdir()
    nanoseconds = [int((task / "schedstat").read_text().split()[0]) for task in tasks]
    assert len(nanoseconds) == 3 and min(nanoseconds) > 500_000


@pytest.mark.parametrize(
    "options",
    [
        ["-ciphersuites", "TLS_AES_128_GCM_SHA256", "-record_padding", 512],
        ["-ciphersuites", "TLS_AES_256_GCM_SHA384"],
        ["-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256"],
        ["-maxfraglen", 512],
    ],
)
def test_records_agree_with_openssl_in_every_suite_and_across_key_updates(lab, relay, options):
    words = ["openssl", "s_client", "-connect", f"127.0.0.1:{relay.port}", *options]
    client, queue = lab.spawn(words, stdin=subprocess.PIPE), new_queue()
    Connection(relay.port).send(queue, b"y" * 40_000 + b"\n")
    # To s_client, a line of k updates its key, and K asks for ours as well.
    for count, command in enumerate([b"K\n", b"k\n", b"K\n"], 1):
        os.write(client.child.stdin.fileno(), command)
        eventually(lambda count=count: client.errors.count("KEYUPDATE") == count)
        os.write(client.child.stdin.fileno(), b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        eventually(lambda count=count: client.lines.count("ok") == count)
    os.write(client.child.stdin.fileno(), request("/v1/fetch", queue, fields="Connection: close\r\n"))
    assert client.wait() == 0 and any(line.endswith("y" * 40_000) for line in client.lines) and "closed" in client.lines


@pytest.mark.parametrize("fault", ["none", "changed", "replayed", "reordered", "plaintext"])
def test_a_record_that_was_tampered_with_ends_the_connection_unheard(relay, fault):
    incoming, outgoing, queue = ssl.MemoryBIO(), ssl.MemoryBIO(), new_queue()
    tls = unverified().wrap_bio(incoming, outgoing)
    raw = Connection(relay.port, tls=None)
    while True:
        try:
            tls.do_handshake()
            break
        except ssl.SSLWantReadError:
            incoming.write(raw.write(outgoing.read()).socket.recv(65536))
    finished, requests = outgoing.read(), [request("/v1/send", queue, batch(blob)) for blob in (b"1", b"2")]
    first, second = (tls.write(text) and outgoing.read() for text in requests)
    records, stored = {
        "none": (first + second, [b"1", b"2"]),
        "changed": (first + second[:-20] + bytes([second[-20] ^ 1]) + second[-19:], [b"1"]),
        "replayed": (first + first + second, [b"1"]),
        "reordered": (second + first, []),
        "plaintext": (first + second[:5] + requests[1].ljust(len(second) - 5), [b"1"]),
    }[fault]
    raw.write(finished + records).socket.shutdown(socket.SHUT_WR)
    raw.reader.read()
    assert Connection(relay.port).fetch(queue) == stored
