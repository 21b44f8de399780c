"""What every benchmark needs: processes that end with it, their costs, and a table of results."""

import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BIN = Path(os.environ.get("DYAD_BIN", HERE.parent / ".build/release"))
ROUNDS = int(os.environ.get("DYAD_BENCH_ROUNDS", "5"))

Word = str | int | Path


@dataclass
class Row:
    """One of our figures beside a peer's, from the same run."""

    what: str
    ours: float
    theirs: float
    peer: str
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        target = ", ".join(
            f"{sign} {bound:g}" for sign, bound in [(">=", self.at_least), ("<=", self.at_most)] if bound
        )
        is_met = (self.at_least or 0) <= ratio <= (self.at_most or ratio)
        ours, theirs = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (self.ours, self.theirs))
        verdict = target and f"{target}: {'met' if is_met else 'MISSED'}"
        return f"| {self.what} | {ours} {self.unit} | {theirs} ({self.peer}) | {ratio:.2f} | {verdict} |"


def medians(*trials: Callable[[], Sequence[float]], rounds: int = ROUNDS) -> list[list[float]]:
    """Runs the trials in turn, so that a noisy moment falls on all of them, and gives each one's median figures."""
    results = [[trial() for trial in trials] for _ in range(rounds)]
    return [[statistics.median(figure) for figure in zip(*runs, strict=True)] for runs in zip(*results, strict=True)]


@contextmanager
def running(*words: Word, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in words], text=True, **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


def next_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    line = process.stdout.readline().strip()
    assert line, f"{process.args!r} ended early"
    return line


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


def await_port(port: int) -> None:
    for _ in range(3000):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise TimeoutError(f"nothing listens on port {port}")


def cpu_seconds(pid: int) -> float:
    """User and kernel time, of all threads."""
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9


def memory(pid: int, field: str = "VmRSS") -> int:
    """In bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))
