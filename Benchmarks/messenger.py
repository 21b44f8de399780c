"""Whole programs: dyad through its relay, beside magic-wormhole through its own servers."""

import filecmp
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from common import BIN, Row, Word, await_port, free_port, medians, next_line, running

TOOLS = Path(os.environ.get("DYAD_BENCH_TOOLS", Path(sys.executable).parent))
QUIET = subprocess.DEVNULL


def dyad(home: Path, *words: Word, text: str = "") -> str:
    command = [str(word) for word in (BIN / "dyad", "--home", home, *words)]
    return subprocess.run(command, input=text, text=True, check=True, capture_output=True).stdout


@contextmanager
def homes(scratch: Path) -> Iterator[tuple[Path, Path, str]]:
    """Two empty homes, and a relay's address."""
    alice, bob = scratch / "alice", scratch / "bob"
    with running(BIN / "dyad-relay", "--listen", "127.0.0.1:0", "--state-dir", scratch / "relay") as relay:
        try:
            yield alice, bob, next_line(relay)
        finally:
            for home in (alice, bob):
                dyad(home, "wipe", "--yes")


def pair(alice: Path, bob: Path, relay: str, name: str = "bob") -> None:
    dyad(
        bob, "join", "alice" if name == "bob" else name, text=dyad(alice, "invite", name, "--relay", relay, "--no-wait")
    )


@contextmanager
def wormhole(scratch: Path) -> Iterator[list[Word]]:
    """The start of its command line. Its default servers are public, so ours are always named."""
    mailbox, transit = free_port(), free_port()
    with (
        running(
            TOOLS / "twist",
            "wormhole-mailbox",
            f"--port=tcp:{mailbox}:interface=127.0.0.1",
            cwd=scratch,
            stdout=QUIET,
            stderr=QUIET,
        ),
        running(
            TOOLS / "twist",
            "transitrelay",
            f"--port=tcp:{transit}:interface=127.0.0.1",
            cwd=scratch,
            stdout=QUIET,
            stderr=QUIET,
        ),
    ):
        await_port(mailbox)
        await_port(transit)
        yield [
            TOOLS / "wormhole",
            "--relay-url",
            f"ws://127.0.0.1:{mailbox}/v1",
            "--transit-helper",
            f"tcp:127.0.0.1:{transit}",
        ]


def both(sender: list[Word], receiver: list[Word]) -> float:
    """Seconds from starting the two commands until both have succeeded."""
    start = time.perf_counter()
    with (
        running(*sender, stdout=QUIET, stderr=QUIET) as first,
        running(*receiver, stdout=QUIET, stderr=QUIET) as second,
    ):
        assert (first.wait(600), second.wait(600)) == (0, 0)
    return time.perf_counter() - start


def files(scratch: Path) -> Iterator[Row]:
    source, folder, size = scratch / "file", scratch / "in", 256 << 20
    source.write_bytes(os.urandom(size))

    def move(sender: list[Word], receiver: list[Word]) -> list[float]:
        folder.mkdir()
        os.sync()
        seconds = both(sender, receiver)
        assert filecmp.cmp(source, folder / "file", shallow=False)
        shutil.rmtree(folder)
        return [size / seconds / 1e6]

    with homes(scratch) as (alice, bob, relay), wormhole(scratch) as theirs:
        pair(alice, bob, relay)
        options: list[Word] = ["--no-listen", "--hide-progress"]
        ours, peer = medians(
            partial(
                move,
                [BIN / "dyad", "--home", alice, "send-file", "bob", source],
                [BIN / "dyad", "--home", bob, "recv-file", "--dir", folder],
            ),
            partial(
                move,
                [*theirs, "send", *options, "--code", "1-a-b", source],
                [*theirs, "receive", *options, "--accept-file", "-o", folder / "file", "1-a-b"],
            ),
        )
    yield Row("A 256 MiB file through a relay", ours[0], peer[0], "magic-wormhole", "MB/s", at_least=1.5)
