"""dyad's programs, for the suites that run them whole."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import BIN, Word, next_line, running


def dyad(home: Path, *words: Word, text: str = "", programs: Path = BIN) -> str:
    command = [str(word) for word in (programs / "dyad", "--home", home, *words)]
    return subprocess.run(command, input=text, text=True, check=True, capture_output=True).stdout


@contextmanager
def homes(scratch: Path, programs: Path = BIN) -> Iterator[tuple[Path, Path, str]]:
    """Two empty homes, and a relay's address."""
    alice, bob = scratch / "alice", scratch / "bob"
    with running(programs / "dyad-relay", "--listen", "127.0.0.1:0", "--state-dir", scratch / "relay") as relay:
        try:
            yield alice, bob, next_line(relay)
        finally:
            for home in (alice, bob):
                dyad(home, "wipe", "--yes", programs=programs)


def pair(alice: Path, bob: Path, relay: str, name: str = "bob", programs: Path = BIN) -> None:
    code = dyad(alice, "invite", name, "--relay", relay, "--no-wait", programs=programs)
    dyad(bob, "join", "alice" if name == "bob" else name, text=code, programs=programs)
