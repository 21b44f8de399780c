"""`dyad post`, as a relay sees it. test_post_arrival.py has a receiver at the other end."""

import base64
import contextlib
import hashlib
import hmac
import os
import re
import socket
import subprocess
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from faulty import FaultyProxy, answer
from harness import eventually, free_port
from socks import RecordingProxy
from wire import Connection

CROCKFORD = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ")
FIRST, SPARE = b"\0", b"\1"


def kdf(key, label, context=b""):
    return hmac.digest(hmac.digest(b"\0", key, "sha256"), label.encode() + b"\0" + context + b"\1", "sha256")


class Key:
    """A send key that no receiver holds."""

    def __init__(self, *addresses):
        self.day, self.secret = int(time.time()) // 86400 - 1, os.urandom(32)
        body = b"\0" + os.urandom(8) + self.day.to_bytes(4, "big") + self.secret + b"\x09" + bytes(31)
        for address in addresses:
            place, pin = address.removeprefix("https://").split("#pin=")
            body += b"".join(bytes([len(part)]) + part for part in (place.encode(), bytes.fromhex(pin), b""))
        framed = (len(body) + 7).to_bytes(2, "big") + body
        framed += hashlib.sha256(b"dyadkey1" + framed).digest()[:5]
        self.text = "dyadkey1" + base64.b32encode(framed).translate(CROCKFORD).decode().rstrip("=")

    def addresses(self, address, label, context=b""):
        """For the day on which it was made and the next, since midnight may pass during a test."""
        authority = address.removeprefix("https://").partition("#")[0].encode()
        today = kdf(self.secret, "dyad1 letter next day")
        return [kdf(key, label, context + authority).hex() for key in (today, kdf(today, "dyad1 letter next day"))]

    def queues(self, address, queue):
        return self.addresses(address, "dyad1 letter queue", queue)

    def take(self, relay, address=None):
        """Empties the first queue and the spare, and says how many blobs each held."""
        with contextlib.closing(Connection(relay.port)) as connection:
            queues = [self.queues(address or relay.address, queue) for queue in (FIRST, SPARE)]
            return [sum(len(connection.fetch(day)) for day in days) for days in queues]


def runner(lab, *keys, **env):
    return lab.home(env={"DYAD_KEY": " ".join(getattr(key, "text", key) for key in keys), **env})


def with_clock(offset):
    [library] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    return {"LD_PRELOAD": str(library), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def forward(exchange):
    status, body = exchange.forward()
    exchange.write(answer(status, body, f"Date: {formatdate(usegmt=True)}\r\n"))


@pytest.fixture
def proxy(relay):
    proxy = FaultyProxy(relay)
    proxy.behaviour = forward
    return proxy


def test_a_letter_is_left_twice_on_every_relay_with_no_home_and_no_file(lab):
    relays = [lab.relay(), lab.relay()]
    key = Key(*(relay.address for relay in relays))
    job, before = runner(lab, key), set(lab.root.rglob("*"))
    said = job.run("--json", "post", "build 412 passed")
    assert re.fullmatch(r'\{"id":"[0-9a-f]{16}-1","left":true\}\n', said.stdout) and not said.stderr
    assert [key.take(relay) for relay in relays] == [[1, 1], [1, 1]]
    assert job.run("post", "--home", "", input=bytes(250_000)).stdout == ""
    assert key.take(relays[0]) == [1, 1] and set(lab.root.rglob("*")) == before


def test_each_bad_input_has_its_own_message_and_nothing_is_left(lab, relay):
    key = Key(relay.address)
    text, code = key.text, lab.home().invite("bob", "--relay", relay.address)
    typo = text[:70] + ("7" if text[70] != "7" else "8") + text[71:]
    cases = [
        ("key-missing", "", ["hi"], b""),
        ("key-missing", "/etc/dyad/key", ["hi"], b""),
        ("key-cut", text[:-9], ["hi"], b""),
        ("key-mistyped", typo, ["hi"], b""),
        ("wrong-kind-of-code", code, ["hi"], b""),
        ("message-too-large", text, [], bytes(250_001)),
        ("message-too-large", text, ["--lines"], b"x" * 250_001 + b"\n"),
        ("not-utf-8", text, ["--lines"], "hi\n".encode("utf-16")),
        ("usage", text, ["hi", "--lines"], b""),
        ("usage", text, ["hi", "--from", "a\nb"], b""),
        ("usage", text, ["--key-file", "-"], text.encode()),
        ("key-in-argument", text, [text], b""),
    ]
    messages = set()
    for kind, given, words, data in cases:
        error = runner(lab, given).one("post", *words, input=data, status=2)
        assert error["kind"] == kind and error["hint"] and text[30:50] not in str(error)
        messages.add(error["message"])
    assert len(messages) == len(cases)
    assert runner(lab, Key(relay.address).text[:-9], key).fails(2, "post", "hi") == "key-mistyped"
    assert key.take(relay) == [0, 0]


def test_a_key_is_refused_in_any_argument_and_by_join_and_is_not_repeated(lab, relay):
    key = Key(relay.address)
    job, text = runner(lab, key), key.text
    for words in [text, "hi"], [text[:90]], ["--key-file", text], [f"--key={text}"], ["--timeout", text], ["-" + text]:
        said = job.run("--json", "post", *words, status=2)
        assert "key-in-argument" in said.stdout and text[12:28] not in said.stdout + said.stderr
    assert job.fails(2, "join", "alice", input=text) == job.fails(2, "join", text) == "wrong-kind-of-code"
    job.run("post", "a key starts with dyadkey1")
    assert key.take(relay) == [1, 1]


def test_keys_are_read_from_a_file_as_it_was_saved_and_one_that_fails_does_not_stop_the_others(lab, relay):
    keys = [Key(f"https://127.0.0.1:{relay.port}#pin={'0' * 64}"), Key(relay.address), Key(relay.address)]
    job, file = runner(lab, keys[0]), lab.path("keys")
    file.write_text(f"# ana\r\n{keys[1].text}\r\n# ben\r\n{keys[2].text.lower()}\r\n", encoding="utf-16")
    assert job.one("post", "hi", "--key-file", file)["left"]
    error = runner(lab, *keys).one("post", "hi", status=4)
    assert error["kind"] == "wrong-pin" and re.fullmatch(r"key 1: .*\(left for 2 of 3 keys\)", error["message"])
    assert [key.take(relay) for key in keys[1:]] == [[2, 2], [2, 2]]


@pytest.mark.parametrize(("offset", "words"), [("+2h", "ahead of"), ("-2h", "behind"), ("-3d", "before the send key")])
def test_a_wrong_clock_fails_and_says_so(lab, relay, offset, words):
    error = runner(lab, Key(relay.address), **with_clock(offset)).one("post", "hi", status=1)
    assert error["kind"] == "clock-skew" and words in error["message"]


def test_each_refusal_of_a_relay_has_its_own_message_and_status(lab, proxy):
    job = runner(lab, Key(proxy.address))
    outcomes = {
        503: (3, "relay-full"),
        429: (3, "relay-busy"),
        401: (4, "bad-token"),
        413: (1, "relay-limit"),
        204: (1, "relay-bad-answer"),  # It has no Date.
    }
    for status, (exit_status, kind) in outcomes.items():
        proxy.behaviour = lambda exchange, status=status: exchange.write(answer(status))
        assert job.fails(exit_status, "post", "hi", "--timeout", "1s" if exit_status == 3 else "1m") == kind


def test_an_unreachable_relay_is_tried_until_the_timeout_or_until_it_is_back(lab, relay):
    key = Key(relay.at(free_port()))
    said = runner(lab, key).run("--json", "post", "hi", "--timeout", "1s", status=3)
    assert "relay-unreachable" in said.stdout and said.stderr.count("trying again") == 1

    relay.kill()
    waiting = runner(lab, key := Key(relay.address)).spawn("post", "hi")
    eventually(lambda: waiting.errors)
    relay.start()
    assert waiting.wait() == 0 and key.take(relay) == [1, 1]


def test_a_letter_is_not_left_while_one_queue_refuses_it(lab, relay):
    for queue in FIRST, SPARE:
        key = Key(relay.address)
        with contextlib.closing(Connection(relay.port)) as connection:
            assert [connection.send(day, *[b"x"] * 4096) for day in key.queues(relay.address, queue)] == [204, 204]
        assert runner(lab, key).fails(3, "post", "hi", "--timeout", "1s") == "relay-busy"
        assert sorted(key.take(relay)) == [1, 8192]


def test_the_first_copy_follows_a_spare_that_was_cut_or_is_large(lab, proxy):
    key, stored, cuts = Key(proxy.address), [], [1]
    spares = key.queues(proxy.address, SPARE)

    def behave(exchange):
        is_spare = any(queue.encode() in exchange.head for queue in spares)
        if is_spare and cuts:
            return cuts.pop()
        if b"/v1/send" in exchange.head:
            stored.append(SPARE if is_spare else FIRST)
        return forward(exchange)

    proxy.behaviour = behave
    runner(lab, key).run("post", "hi")
    assert stored == [FIRST, SPARE, FIRST]
    runner(lab, key).run("post", input=bytes(20_000))
    assert stored[3:] == [SPARE, FIRST]


def test_a_large_letter_is_sent_once_through_a_proxy_that_takes_it_at_once_and_passes_it_on_slowly(lab, relay, proxy):
    key = Key(proxy.address)
    spares = key.queues(proxy.address, SPARE)

    def behave(exchange):
        if any(queue.encode() in exchange.head for queue in spares):
            time.sleep(10)  # A small request is given up after 8 s.
        return forward(exchange)

    proxy.behaviour = behave
    assert runner(lab, key).run("post", "--timeout", "30s", input=bytes(250_000)).stderr == ""
    assert key.take(relay, proxy.address) == [1, 1]


def test_a_batch_that_a_proxy_finds_too_large_is_halved(lab, relay, proxy):
    key = Key(proxy.address)
    proxy.behaviour = lambda exchange: exchange.write(answer(413)) if len(exchange.body) > 20_000 else forward(exchange)
    rows = runner(lab, key).json("post", "--lines", input="x\n" * 200)
    assert [row["id"].partition("-")[2] for row in rows] == [str(number) for number in range(1, 201)]
    assert key.take(relay, proxy.address) == [200, 200]


def test_lines_are_left_as_they_come_and_across_a_restart_of_the_relay(lab, relay):
    key = Key(relay.address)
    poster = runner(lab, key).spawn("--json", "post", "--lines", stdin=subprocess.PIPE, bufsize=0)
    for index in range(2):
        poster.child.stdin.write(b"a line\n")
        assert poster.line(index) and key.take(relay) == [1, 1]
        relay.kill()
        relay.start()
    poster.child.stdin.write(b"x" * 250_001)
    poster.child.stdin.close()
    assert poster.wait() == 2 and "line 3 is over 250,000 bytes; the first 2 lines were left" in poster.errors[-2]


def test_the_bell_is_rung_and_one_that_never_answers_holds_nothing_up(lab, proxy):
    key, rung = Key(proxy.address), []

    def behave(exchange):
        if b"/v1/ring" in exchange.head:
            rung.append(exchange.head.decode())
            return exchange.hang()
        eventually(lambda: rung)
        return forward(exchange)

    proxy.behaviour = behave
    assert runner(lab, key).run("post", "hi").stderr == ""
    [ring] = rung
    assert any(bell in ring for bell in key.addresses(proxy.address, "dyad1 letter bell"))
    assert len({connection for connection, _, _ in proxy.requests}) == len(proxy.requests) == 3


def test_one_relay_is_enough_and_the_one_that_is_down_or_silent_is_named(lab, relay):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in free_port(), silent.getsockname()[1]:
            key = Key(relay.at(port), relay.address)
            assert f"127.0.0.1:{port}" in runner(lab, key).run("post", "hi").stderr
            assert key.take(relay) == [1, 1]


def test_everything_goes_through_the_proxy_on_a_circuit_for_each_queue(lab, relay):
    socks, address = RecordingProxy(lab), relay.at(relay.port, "relay.invalid")
    key = Key(address)
    runner(lab, key, DYAD_PROXY=socks.url).run("post", "hi")
    assert key.take(relay, address) == [1, 1] and {asked.host for asked in socks.asked} == {"relay.invalid"}
    assert len({asked.login for asked in socks.asked}) == len(socks.asked) >= 2

    key = Key(relay.address)
    down = runner(lab, key, DYAD_PROXY=f"socks5h://127.0.0.1:{free_port()}")
    assert down.fails(3, "post", "hi", "--timeout", "1s") == "proxy-unreachable"
    assert runner(lab, key, DYAD_PROXY="socks5://localhost").fails(2, "post", "hi") == "bad-proxy"
    assert key.take(relay) == [0, 0]


def test_a_proxy_that_post_does_not_obey_is_pointed_out(lab, relay):
    key, other = Key(relay.address), f"http://me:hunter2@127.0.0.1:{free_port()}"
    said = runner(lab, key, HTTPS_PROXY=other).run("post", "hi").stderr
    assert "HTTPS_PROXY is set" in said and "DYAD_PROXY" in said and "hunter2" not in said
    assert runner(lab, key, HTTPS_PROXY=other, DYAD_PROXY="off").run("post", "hi").stderr == ""
    assert key.take(relay) == [2, 2]
