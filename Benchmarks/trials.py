"""What the `links` suite measures. Each trial takes a fresh testbed, and gives the figures of one round."""

import json
import math
import os
import statistics
import subprocess
import time
from typing import Any

from common import Word, next_line
from messages import calling
from testbed import Home, Mover, Testbed, seconds_to_succeed, seconds_until, send_file

LIMIT = 100
"""Seconds after which work counts as never ending."""
IDLE_SECONDS = int(os.environ.get("DYAD_BENCH_IDLE", "330"))
"""Six whole polls, and longer than the time between sweeps."""


def word(sender: Home, name: str, reader: Home) -> float:
    """Seconds from starting `send` until `recv` has printed it."""
    return seconds_to_succeed(LIMIT, reader.spawn("recv", "--count", 1), sender.spawn("send", name, "hello"))


def word_during_file(bed: Testbed) -> list[float]:
    """How much longer the slowest of several words takes than the median alone."""
    alice, bob = bed.pair()
    alone = statistics.median(word(alice, "bob", bob) for _ in range(3))
    receiver = send_file(bed, alice, bob, bed.endless_file())
    time.sleep(8)
    times: list[float] = []
    end = time.monotonic() + 20
    while time.monotonic() < end:
        times.append(word(alice, "bob", bob))
        time.sleep(1)
    assert receiver.poll() is None, "the file ended too soon"
    return [max(0, max(times) - alone)]


def steady_share(mover: Mover, seconds: float, bed: Testbed) -> list[float]:
    """The slope of the bytes saved over time, once the transfer has settled, as a percentage of the line's rate."""
    receiver = mover(bed, bed.endless_file())
    if seconds_until(bed.saved, 60, step=0.1) == math.inf:
        return [0]
    time.sleep(5 + 30 * bed.shape.delay)
    end = time.monotonic() + seconds
    times, sizes = [], []
    while (now := time.monotonic()) < end:
        times.append(now)
        sizes.append(bed.saved())
        time.sleep(0.1)
    assert receiver.poll() != 0, "the file ended too soon"
    return [statistics.linear_regression(times, sizes).slope * 8 / bed.shape.rate * 100]


def upload_with_two_relays(bed: Testbed) -> list[float]:
    size = 3e6
    alice, bob = bed.pair(relays=2)
    before = bed.sender.counts()
    if seconds_to_succeed(LIMIT, send_file(bed, alice, bob, bed.file(size))) == math.inf:
        return [math.inf]
    # Copies may still be on their way up.
    time.sleep(5)
    return [(bed.sender.counts() - before).up / 1e6]


def small_file(mover: Mover, bed: Testbed) -> list[float]:
    return [seconds_to_succeed(LIMIT, mover(bed, bed.file(300e3)))]


def is_healthy(status: dict[str, Any]) -> bool:
    [peer] = status["contacts"]
    return peer["connection"] == "connected" and all(relay["state"] == "up" for relay in status["relays"])


def truth_of_status(bed: Testbed) -> list[float]:
    """The percentage of moments at which both devices call their contact connected and their relay well."""
    alice, bob = bed.pair()
    send_file(bed, alice, bob, bed.endless_file())
    answers = []
    with calling(alice.path) as first, calling(bob.path) as second:
        for _ in range(180):
            answers.append(is_healthy(first("status")) and is_healthy(second("status")))
            time.sleep(0.5)
    return [statistics.mean(answers) * 100]


def is_approved(asker: Home, partner: Home, *words: Word) -> bool:
    asking = asker.spawn("safe", *words)
    if seconds_until(lambda: partner.run("--json", "safe", "requests"), LIMIT, step=0.5) == math.inf:
        return False
    approving = partner.spawn("safe", "approve", json.loads(partner.run("--json", "safe", "requests"))["id"])
    return seconds_to_succeed(LIMIT, asking, approving) < math.inf


def open_safe(bed: Testbed) -> tuple[Home, Home]:
    alice, bob = bed.pair()
    sas = json.loads(alice.run("--json", "verify", "bob"))["sas"]
    alice.run("verify", "bob", sas)
    bob.run("verify", "alice", sas)
    for words in (["create", "ops", "--with", "bob"], ["open", "ops"]):
        assert is_approved(alice, bob, *words), f"`safe {words[0]}` failed on an idle line"
    return alice, bob


def safe_put(bed: Testbed) -> list[float]:
    alice, _ = open_safe(bed)
    return [seconds_to_succeed(LIMIT, alice.spawn("safe", "put", "ops", "item", bed.file(500e3)))]


def interrupted_safe_put(bed: Testbed) -> list[float]:
    """MB uploaded in all for a 2 MB item, when the line is cut after 1.5 MB and the safe is then opened again."""
    alice, bob = open_safe(bed)
    before = alice.device.counts()
    putting = alice.spawn("safe", "put", "ops", "item", bed.file(2e6))
    seconds_until(lambda: (alice.device.counts() - before).up > 1.5e6 or putting.poll() is not None, LIMIT, step=0.1)
    if putting.poll() is not None:
        return [math.inf]
    alice.device.reshape(loss=1)
    assert putting.wait(LIMIT) != 0, "the copy was not interrupted"
    # Until the partner's side has locked too.
    time.sleep(3)
    alice.device.reshape(loss=0)
    # What was under way drains first, since its round trip would count against the safe's grace.
    if seconds_to_succeed(LIMIT, alice.spawn("ping", "bob", "--timeout", LIMIT)) == math.inf:
        return [math.inf]
    if not is_approved(alice, bob, "open", "ops"):
        return [math.inf]
    if seconds_to_succeed(LIMIT, bob.spawn("safe", "get", "ops", "item")) == math.inf:
        return [math.inf]
    return [(alice.device.counts() - before).up / 1e6]


def pairing_seconds(bed: Testbed) -> list[float]:
    """From starting `invite`, whose pairing code is piped to `join`, until both have ended."""
    relay, (alice, bob) = bed.relay(), bed.homes()
    inviter = alice.spawn("invite", "bob", "--relay", relay, stdout=subprocess.PIPE)
    return [seconds_to_succeed(LIMIT, inviter, bob.spawn("join", "alice", stdin=inviter.stdout))]


def first_word_seconds(options: list[str], bed: Testbed) -> list[float]:
    """From starting `invite`, whose code is piped to `join`, until the joiner has printed the inviter's first word."""
    relay, (alice, bob) = bed.relay(), bed.homes()
    start = time.monotonic()
    inviter = alice.spawn("invite", "bob", "--relay", relay, *options, stdout=subprocess.PIPE)
    assert seconds_to_succeed(LIMIT, inviter, bob.spawn("join", "alice", stdin=inviter.stdout)) < math.inf
    reader = bob.spawn("recv", "--count", 1, "--timeout", LIMIT, stdout=subprocess.PIPE)
    alice.spawn("send", "bob", "hello")
    assert next_line(reader) == "alice: hello"
    return [time.monotonic() - start]


def crowd(bed: Testbed, count: int) -> tuple[Home, Home]:
    """Pairs the two that many times, and waits until no pairing code is listened for."""
    relay, (alice, bob) = bed.relay(), bed.homes()
    with calling(alice.path) as inviter, calling(bob.path) as joiner:
        for number in range(count):
            invitation = inviter("invite", contact=f"c{number}", relays=[relay], ttl=10)
            joiner("join", contact=f"c{number}", code=invitation["code"])
    time.sleep(10)
    return alice, bob


def restart(bed: Testbed) -> list[float]:
    """Seconds until a message to each of 200 contacts is read, how many were, and the connections that it took."""
    count = 200
    alice, bob = crowd(bed, count)
    alice.stop()
    alice.device.reshape(rate=1e6, delay=0.05)
    before, start = alice.device.counts(), time.monotonic()
    alice.start()
    with (read := bed.scratch / "read").open("w") as output:
        reader = bob.spawn("recv", "--count", count, stdout=output)
    with calling(alice.path) as call:
        for number in range(count):
            call("send", contact=f"c{number}", text="hello")
    seconds = time.monotonic() - start
    seconds += seconds_to_succeed(LIMIT - seconds, reader)
    return [seconds, len(read.read_text().splitlines()), (alice.device.counts() - before).connections]


def change_of_address(bed: Testbed) -> list[float]:
    """Seconds from the change until a word has gone each way."""
    alice, bob = bed.pair()
    time.sleep(5)
    readers = [home.spawn("recv", "--count", 1) for home in (alice, bob)]
    bob.device.change_address()
    alice.spawn("send", "bob", "hello")
    bob.spawn("send", "alice", "hello")
    return [seconds_to_succeed(LIMIT, *readers)]


def idle(bed: Testbed) -> list[float]:
    """kB both ways and connections, for each contact and hour."""
    count = 5
    alice, _ = crowd(bed, count)
    # By then the connections that paired have been closed.
    time.sleep(50)
    before = alice.device.counts()
    time.sleep(IDLE_SECONDS)
    used, scale = alice.device.counts() - before, 3600 / IDLE_SECONDS / count
    return [(used.up + used.down) / 1e3 * scale, used.connections * scale]


def few_descriptors(bed: Testbed) -> list[float]:
    """Seconds from a start with 64 descriptors until a word from each of 100 contacts is read, and seconds for `stop`.

    The second counts only if `status` warns.
    """
    count = 100
    alice, bob = crowd(bed, count)
    alice.stop()
    with calling(bob.path) as call:
        for number in range(count):
            call("send", contact=f"c{number}", text="hello")
    alice.start("prlimit", "--nofile=64")
    reading = seconds_to_succeed(LIMIT, alice.spawn("recv", "--count", count))
    with (answer := bed.scratch / "status").open("w") as output:
        has_answered = seconds_to_succeed(10, alice.spawn("--json", "status", stdout=output)) < math.inf
    if not has_answered or not any("in turn" in warning for warning in json.loads(answer.read_text())["warnings"]):
        return [reading, math.inf]
    return [reading, seconds_to_succeed(10, alice.spawn("stop"), alice.daemon)]
