"""Letters: `post` beside curl and ntfy, and a receiver that starts with many waiting."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from common import BIN, HERE, QUIET, Row, Word, medians, next_line, running
from links import HUB, Network, Shape
from messenger import dyad, homes
from testbed import seconds_until

NTFY = HERE.parent / ".tools/bin/ntfy"
TEXT = "build 412 passed"
WAITING = 1000
# Nothing else is inherited, since a proxy that the environment names would be used.
ENVIRONMENT = {"PATH": os.environ["PATH"]}


def absent_receiver(home: Path, relay: str) -> dict[str, str]:
    """Makes a send key and stops. The result is a sender's environment."""
    key = dyad(home, "key", "create", "ci", "--relay", relay)
    dyad(home, "stop")
    return {**ENVIRONMENT, "DYAD_KEY": key}


def succeeds(words: list[Word]) -> bool:
    return subprocess.run([str(word) for word in words], env=ENVIRONMENT, capture_output=True).returncode == 0


@contextmanager
def ntfy(scratch: Path) -> Iterator[list[Word]]:
    """Starts it in the hub, and gives the curl that reaches it. Like the relay, it keeps messages in memory."""
    if not NTFY.exists():
        raise FileNotFoundError(f"{NTFY} is missing; scripts/ntfy.sh fetches it")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ntfy"
    files = f"-addext subjectAltName=IP:{HUB} -keyout key.pem -out cert.pem"
    subprocess.run([*request.split(), *files.split()], cwd=scratch, check=True, capture_output=True)
    settings = {
        "listen-http": "127.0.0.1:80",
        "listen-https": f"{HUB}:443",
        "key-file": "key.pem",
        "cert-file": "cert.pem",
        "visitor-request-limit-burst": 100_000,
    }
    (scratch / "ntfy.yml").write_text(json.dumps(settings))
    # Given only that certificate, curl does not spend tens of milliseconds on the system's.
    curl: list[Word] = ["curl", "-q", "--silent", "--fail", "--cacert", scratch / "cert.pem"]
    with running(NTFY, "serve", "--config", "ntfy.yml", cwd=scratch, env={}, stdout=QUIET, stderr=QUIET):
        assert seconds_until(partial(succeeds, [*curl, f"https://{HUB}/v1/health"]), 30) < 30, "ntfy did not start"
        yield curl


def milliseconds(words: list[Word], env: dict[str, str], count: int) -> list[float]:
    """The median of the whole process."""
    command, times = [str(word) for word in words], []
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    for _ in range(count):
        start = time.perf_counter()
        assert os.waitpid(os.posix_spawnp(command[0], command, env, file_actions=silence), 0)[1] == 0
        times.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(times)]


def posting(scratch: Path) -> Iterator[Row]:
    """Nobody listens at either server. Both are read at the end, to show that every text was kept."""
    receiver, topic, total = scratch / "receiver", f"https://{HUB}/builds", 0
    with (
        Network() as network,
        ntfy(scratch) as curl,
        running(BIN / "dyad-relay", "--listen", f"{HUB}:0", "--state-dir", scratch / "relay") as relay,
    ):
        env = absent_receiver(receiver, next_line(relay))
        far = network.device(Shape(rate=100e6, delay=0.05))
        for where, place, count in [("on loopback", network.hub, 40), ("at a round trip of 100 ms", far, 3)]:
            with place.entered():
                [ours], [theirs] = medians(
                    partial(milliseconds, [BIN / "dyad", "post", TEXT], env, count),
                    partial(milliseconds, [*curl, "--data", TEXT, topic], ENVIRONMENT, count),
                )
            total += count * len(ours.rounds)
            yield Row(f"`post` {where}", ours, theirs, "curl to ntfy", "ms", at_most=1)

        kept = subprocess.check_output([str(word) for word in (*curl, f"{topic}/raw?poll=1")], env=ENVIRONMENT)
        assert kept.decode() == f"{TEXT}\n" * total
        try:
            assert dyad(receiver, "recv", "--count", total, "--timeout", 60) == f"ci: {TEXT}\n" * total
        finally:
            dyad(receiver, "stop", "--force")


def by_many_posts(texts: list[str], env: dict[str, str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: subprocess.run([BIN / "dyad", "post", text], env=env, check=True), texts))


def by_one_post(texts: list[str], env: dict[str, str]) -> None:
    subprocess.run([BIN / "dyad", "post", "--lines"], input="\n".join(texts), text=True, env=env, check=True)


def collection(scratch: Path, leave: Callable[[list[str], dict[str, str]], None]) -> list[float]:
    """Seconds from starting `recv`, which starts the daemon, until it has printed them all and ended."""
    texts = [f"{number:0200}" for number in range(WAITING)]
    with homes(scratch) as (receiver, _, relay):
        leave(texts, absent_receiver(receiver, relay))
        start = time.perf_counter()
        shown = dyad(receiver, "recv", "--count", WAITING, "--timeout", 60)
        seconds = time.perf_counter() - start
    assert sorted(shown.splitlines()) == [f"ci: {text}" for text in texts]
    return [seconds]


def waiting(scratch: Path) -> Iterator[Row]:
    for source, leave in [("1,000 `post`s", by_many_posts), ("one `post --lines`", by_one_post)]:
        [[seconds]] = medians(partial(collection, scratch, leave))
        yield Row(f"A start with 1,000 letters from {source}", seconds, 2, "the limit", "s", at_most=1)
