"""Delivery through a proxy that cuts, stalls and lies."""

import os
import random
import signal
import time
from collections import Counter
from email.utils import formatdate

import pytest
from faulty import FaultyProxy, answer, faithful
from harness import converse, eventually, memory, numbered
from wire import batch


@pytest.fixture
def proxy(relay):
    return FaultyProxy(relay)


def test_messages_survive_cut_dropped_doubled_and_chunked_answers(lab, proxy):
    alice, bob = lab.pair(proxy)
    dice, faults = random.Random(1), Counter()

    def unreliable(exchange):
        fault = dice.choice(["none"] * 4 + ["cut", "dropped", "doubled", "chunked"])
        faults[fault] += 1
        if fault == "dropped" and not exchange.is_fetch:
            return exchange.write(answer(204))
        status, body = exchange.forward()
        if fault == "cut":
            exchange.write(answer(status, body)[: -len(body) // 2 - 1])
            return True
        if fault == "chunked" and body:
            return exchange.write(
                b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
            )
        exchange.write(answer(status, body * 2 if fault == "doubled" else body))

    proxy.behaviour = unreliable
    lines = [line.ljust(200) for line in numbered(10_000)]
    alice.run("send", "bob", "--lines", input="\n".join(lines))
    assert bob.texts(len(lines)) == lines
    eventually(lambda: alice.json("outbox") == [])
    assert len(faults) == 5 and bob.json("recv") == [] and alice.alarms() == bob.alarms() == []


NONSENSE = {
    "429": answer(429, b"slow\n", "Retry-After: 0\r\n"),
    "503": answer(503, b"full\n", "Retry-After: 1\r\n"),
    "html-504": answer(504, b"<html>\x1b[2JGateway Time-out</html>"),
    "redirect": answer(307, fields="Location: /elsewhere\r\n"),
    "empty-at-once": answer(204),
    "portal": answer(200, b"<html>Sign in</html>"),
    "noise-blobs": answer(200, batch(b"x" * 288)),
    "not-http": b"\x00\xff\x1b[2J\r\n\r\n",
}


@pytest.mark.parametrize("kind", NONSENSE)
def test_no_answer_makes_the_daemon_spin_and_it_recovers(lab, proxy, kind):
    alice, bob = lab.pair(proxy)
    bob.run("stop")
    alice.run("stop")
    proxy.behaviour, proxy.requests = lambda exchange: exchange.write(NONSENSE[kind]), []
    start = time.monotonic()
    alice.run("send", "bob", "patient")
    eventually(lambda: time.monotonic() > start + 2 and len(proxy.requests) > 4)
    # A burst of a dozen, then at most five a second, on each of up to four queues.
    assert len(proxy.requests) < 4 * (13 + 5 * (time.monotonic() - start))
    assert alice.peer["stuck"] and "\x1b" not in alice.run("status").stdout + alice.run("events").stdout
    proxy.behaviour = faithful
    assert bob.texts(1) == ["patient"]


def silence_next_poll(proxy, home):
    """Returns once that poll is hanging. Within an hour of midnight UTC there is one for each of two days."""
    hung = {}
    polls = 2 if abs((time.time() + 43200) % 86400 - 43200) < 3590 else 1

    def behaviour(exchange):
        queue = exchange.head.lower().partition(b"dyad-queue:")[2].split()[0]
        if exchange.wait and queue not in hung and len(hung) < polls:
            hung[queue] = time.monotonic()
            return exchange.hang()
        faithful(exchange)

    home.run("stop")
    proxy.behaviour = behaviour
    home.run("contacts")
    eventually(lambda: len(hung) >= polls)
    return min(hung.values())


def test_a_silent_poll_is_replaced_within_its_wait_and_ten_seconds(lab, proxy):
    alice, bob = lab.pair(proxy)
    alice.run("stop")
    bob.run("config", "set", "poll-wait", "1s")
    since = silence_next_poll(proxy, bob)
    alice.run("send", "bob", "hello")
    assert bob.texts(1) == ["hello"] and 1 < time.monotonic() - since < 1 + 10 + 2


def test_a_silent_poll_is_replaced_at_once_on_waking(lab, proxy):
    alice, bob = lab.pair(proxy)
    alice.run("stop")
    silence_next_poll(proxy, bob)
    alice.run("send", "bob", "hello")
    pid = bob.pid
    for number in (signal.SIGSTOP, signal.SIGCONT):
        os.kill(pid, number)
    # The hung poll alone would take over a minute to time out.
    assert bob.one("recv", "--count", 1, "--timeout", 30)["text"] == "hello"


def test_polls_get_shorter_behind_a_proxy_that_cuts_them(lab, proxy):
    def impatient(exchange):
        if exchange.wait <= 2:
            return faithful(exchange)
        time.sleep(2)  # The proxy's own timeout.
        exchange.write(answer(504))

    proxy.behaviour = impatient
    alice, bob = lab.pair(proxy)
    eventually(lambda: any(0 < wait <= 2 for _, _, wait in proxy.requests))
    converse(alice, bob)


def test_junk_around_real_blobs_does_not_pile_up_while_fetches_go_ahead(lab, proxy):
    alice, bob = lab.pair(proxy)
    junk, before = batch(b"x") * 200_000, memory(bob.pid, "VmHWM")

    def distant_and_noisy(exchange):
        status, body = exchange.forward()
        time.sleep(0.03)
        exchange.write(answer(status, body + junk if status == 200 and len(body) > 4000 else body))

    proxy.behaviour, body = distant_and_noisy, os.urandom(200_000)
    bob.run("stop")
    alice.run("send", "bob", input=body)
    assert bob.run("recv", "--raw", "--count", 1).raw == body
    assert memory(bob.pid, "VmHWM") - before < 40 << 20


def test_a_batch_that_is_too_large_is_split(lab, proxy):
    alice, bob = lab.pair(proxy)
    refused = []

    def narrow(exchange):
        is_one_blob = int.from_bytes(exchange.body[:4]) + 4 == len(exchange.body)
        if len(exchange.body) < 2000 or (is_one_blob and refused):
            return faithful(exchange)
        # Blobs go one to a request until a pause has let them pile up.
        refused.append(503 if not refused else 413)
        exchange.write(answer(refused[-1], fields="Retry-After: 1\r\n"))

    proxy.behaviour, body = narrow, os.urandom(1 << 20)
    alice.run("send", "bob", input=body)
    assert bob.run("recv", "--raw", "--count", 1).raw == body and 413 in refused


def test_one_connection_never_carries_two_queues(lab, proxy):
    converse(*lab.pair(proxy))
    eventually(lambda: len({queue for _, queue, _ in proxy.requests}) >= 9)
    assert set(Counter(connection for connection, _ in {row[:2] for row in proxy.requests}).values()) == {1}


def test_a_relay_whose_date_is_hours_off_raises_a_clock_warning(lab, proxy):
    date = f"Date: {formatdate(time.time() - 3 * 3600, usegmt=True)}\r\n"
    proxy.behaviour = lambda exchange: exchange.write(answer(*exchange.forward(), date))
    alice, _ = lab.pair(proxy)
    assert "minutes ahead" in alice.one("status")["warnings"][0] and alice.alarms() == []


@pytest.mark.parametrize("fault", ["down", "swallows", "hangs"])
def test_a_pair_fails_over_within_ten_seconds(lab, fault):
    proxies = [FaultyProxy(lab.relay()), FaultyProxy(lab.relay())]
    alice, bob = lab.pair(*proxies)
    converse(alice, bob)
    [used] = [proxy for proxy in proxies if proxy.address.startswith(alice.peer["sending_by"] + "#")]
    if fault == "down":
        used.relay.kill()
    elif fault == "hangs":
        used.behaviour = lambda exchange: exchange.hang()
    else:
        used.behaviour = lambda exchange: faithful(exchange) if exchange.is_fetch else exchange.write(answer(204))
    alice.run("send", "bob", "rerouted", "--wait", "delivered", "--timeout", 10)
    assert bob.texts(1) == ["rerouted"] and not used.address.startswith(alice.peer["sending_by"] + "#")


@pytest.mark.parametrize(
    "status, kind",
    [(502, "relay-unreachable"), (504, "relay-unreachable"), (522, "relay-unreachable"), (500, "relay-bad-answer")],
)
def test_a_gateways_error_means_that_the_relay_is_unreachable(lab, proxy, status, kind):
    proxy.behaviour = lambda exchange: exchange.write(answer(status, b"<html>Bad Gateway</html>"))
    home = lab.home()
    assert home.fails(1, "relay", "test", proxy.address) == kind
    waking = home.fails(1, "wake", "on", proxy.address, input="https://push.test/topic")
    assert waking == kind.replace("relay-unreachable", "waker-unreachable")
