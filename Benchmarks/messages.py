"""Messages through the whole of dyad: commands, daemons and relay."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from common import BIN, HERE, QUIET, Row, Word, cpu_seconds, medians, memory, next_line, running
from messenger import dyad, homes, pair
from peers import ENVIRONMENT, Wormhole, isolated, wormholes

MIB = 1 << 20


def command(home: Path, *words: Word, programs: Path = BIN) -> list[str]:
    return [str(word) for word in (programs / "dyad", "--home", home, *words)]


def stream(scratch: Path, alice: Path, bob: Path, count: int, programs: Path = BIN) -> list[float]:
    """Messages of 200 bytes a second, from starting both commands until the last is read."""
    lines = [f"{number:0200}\n" for number in range(count)]
    (source := scratch / "lines").write_text("".join(lines))
    with source.open() as given, (sink := scratch / "read").open("w") as taken:
        start = time.perf_counter()
        with (
            running(*command(bob, "recv", "--count", count, programs=programs), stdout=taken) as reader,
            running(*command(alice, "send", "bob", "--lines", programs=programs), stdin=given, stderr=QUIET) as sender,
        ):
            assert (sender.wait(), reader.wait()) == (0, 0)
        seconds = time.perf_counter() - start
    assert sink.read_text() == "".join("alice: " + line for line in lines)
    return [count / seconds]


def first_message(scratch: Path, *options: Word) -> list[float]:
    """From two empty homes with no daemons. Only the relay is running."""
    with homes(scratch) as (alice, bob, relay):
        start = time.perf_counter()
        with running(*command(alice, "invite", "bob", "--relay", relay, *options), stderr=QUIET) as inviter:
            subprocess.run(command(bob, "join", "alice"), stdin=inviter.stdout, stderr=QUIET, check=True)
            with running(*command(bob, "recv", "--count", 1)) as reader:
                dyad(alice, "send", "bob", "hello")
                assert next_line(reader) == "alice: hello"
                return [(time.perf_counter() - start) * 1e3]


def first_text(wormhole: Wormhole) -> list[float]:
    """Each end has a session of its own, as dyad's daemons do, and so the same share of a busy processor."""
    start = time.perf_counter()
    with (
        running(*wormhole.sender("--text", "hello"), env=ENVIRONMENT, stderr=QUIET, start_new_session=True) as sender,
        running(*wormhole.receiver(), env=ENVIRONMENT, stderr=QUIET, start_new_session=True) as receiver,
    ):
        assert next_line(receiver) == "hello"
        elapsed = (time.perf_counter() - start) * 1e3
        assert (sender.wait(), receiver.wait()) == (0, 0)
    return [elapsed]


def delivery(alice: Path, bob: Path, name: str = "bob", programs: Path = BIN) -> list[float]:
    """The median milliseconds of the whole command, and the sending daemon's processor time for each."""
    pid, times, count = pid_of(alice, programs), [], 200
    words = command(alice, "send", name, "hello", "--wait", "delivered", programs=programs)
    before = cpu_seconds(pid)
    for _ in range(count):
        start = time.perf_counter()
        child = os.posix_spawn(
            words[0], words, os.environ, file_actions=[(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
        )
        assert os.waitpid(child, 0)[1] == 0
        times.append((time.perf_counter() - start) * 1e3)
    cost = (cpu_seconds(pid) - before) / count * 1e3
    dyad(bob, "recv", "--count", count, programs=programs)
    return [statistics.median(times), cost]


def pid_of(home: Path, programs: Path = BIN) -> int:
    return int(json.loads(dyad(home, "--json", "status", programs=programs))["pid"])


def wakings(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))


def launch(scratch: Path) -> Iterator[Row]:
    """magic-wormhole is left out, since most of its time is Python starting."""
    with isolated(), wormholes(scratch) as (_, william):
        [short], [long], [theirs] = medians(
            partial(first_message, scratch, "--short"), partial(first_message, scratch), partial(first_text, william)
        )
    for code, ours in [("short", short), ("long", long)]:
        yield Row(f"Launch to a first text on loopback, by a {code} code", ours, theirs, william.name, "ms", at_most=1)


def run(scratch: Path) -> Iterator[Row]:
    with homes(scratch) as (alice, bob, relay):
        pair(alice, bob, relay)
        [(milliseconds, _)] = medians(partial(delivery, alice, bob))
        yield Row("`send --wait delivered`, the whole process", milliseconds, 10, "the limit", "ms", at_most=1)

        # Long enough for the connections that sent to be closed. Then one poll ends in the next 55 s.
        pid = pid_of(alice)
        time.sleep(55)
        before = wakings(pid)
        time.sleep(55)
        yield Row("An idle daemon", memory(pid) / MIB, 20, "the limit", "MiB", at_most=1)
        yield Row("Its wakings in 55 s", wakings(pid) - before, 1, "its polls", "", at_most=2)

        few, many = medians(
            partial(stream, scratch, alice, bob, 10_000),
            partial(stream, scratch, alice, bob, 100_000),
        )
    for count, figures in [("10,000", few), ("100,000", many)]:
        yield Row(f"Messages a second, of {count}", figures[0], None, "", "")
    yield Row("The rate of 100,000", many[0], few[0], "of 10,000", "", at_least=0.9)


def beside_release(scratch: Path) -> Iterator[Row]:
    """Each version has its own homes and relay."""
    commit = (HERE.parent / "scripts/releases.txt").read_text().split()[-1]
    release = Path(os.environ.get("DYAD_RELEASES", HERE.parent / ".releases")).absolute() / commit
    if not release.is_dir():
        print(f"Skipped 'release', since {commit[:7]} is not built. Run `make releases`.", file=sys.stderr)
        return
    (earlier := scratch / "release").mkdir()
    with homes(scratch) as new, homes(earlier, release) as old:
        pair(*new)
        pair(*old, programs=release)
        ours, theirs = medians(partial(delivery, *new[:2]), partial(delivery, *old[:2], programs=release))
        yield Row("A delivered send", ours[0], theirs[0], "the release", "ms", at_most=1)
        yield Row("The sending daemon's processor time for it", ours[1], theirs[1], "the release", "ms")
        ours, theirs = medians(
            partial(stream, scratch, *new[:2], 100_000), partial(stream, scratch, *old[:2], 100_000, release)
        )
        yield Row("Messages a second", ours[0], theirs[0], "the release", "", at_least=1)


@contextmanager
def calling(home: Path) -> Iterator[Callable[..., Any]]:
    dyad(home, "contacts")
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rw") as lines:
        connection.settimeout(120)
        connection.connect(str(home / "daemon.sock"))

        def call(method: str, **params: object) -> Any:
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=lines, flush=True)
            answer = json.loads(lines.readline())
            assert "result" in answer, f"{method}: {answer}"
            return answer["result"]

        yield call


def crowd(alice: Path, bob: Path, relay: str, count: int) -> None:
    """Pairs the two that many times, and starts both again, so that no code is still listened for."""
    with calling(alice) as inviter, calling(bob) as joiner:
        for number in range(count):
            joiner(
                "join",
                contact=f"c{number}",
                code=inviter("invite", contact=f"c{number}", relays=[relay], ttl=5)["code"],
            )
    time.sleep(5)
    for home in (alice, bob):
        dyad(home, "stop")
    with calling(alice) as inviter, calling(bob):
        while any(contact["connection"] != "connected" for contact in inviter("status")["contacts"]):
            time.sleep(1)


def contacts(scratch: Path) -> Iterator[Row]:
    (small := scratch / "ten").mkdir()
    with homes(small) as ten, homes(scratch) as thousand:
        crowd(*ten, 10)
        crowd(*thousand, 1000)
        time.sleep(60)
        pid = pid_of(thousand[0])
        yield Row("An idle daemon with 1,000 contacts", memory(pid) / MIB, 100, "the limit", "MiB", at_most=1)
        few, many = medians(partial(delivery, *ten[:2], "c5"), partial(delivery, *thousand[:2], "c5"))
        yield Row("A delivered send among 1,000", many[0], few[0], "among 10", "ms", at_most=1.05)
        yield Row("The daemon's processor time for it", many[1], few[1], "among 10", "ms", at_most=1.05)
        # Every contact sweeps within four minutes.
        time.sleep(240)
        yield Row("Its peak, with starting and sweeping", memory(pid, "VmHWM") / MIB, 100, "the limit", "MiB")
