"""The `links` suite: whole programs over slow lines. docs/performance.md says how each case is measured.

Most cases wait far more than they compute. So each round of each has a network of its own, and they run side by side.
"""

import os
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import trials
from common import Figure, Row, figures
from links import Network, Shape, forwarder
from testbed import Testbed, by_croc, by_dyad, by_tcp, testbed

ROUNDS = int(os.environ.get("DYAD_BENCH_ROUNDS", "3"))
LEAST_IDLE = 0.1
"""The share of the processors that must have been idle during a trial, for its figures to be trusted."""
FAST, NEAR, DISTANT, FAR = Shape(), Shape(delay=0.02), Shape(delay=0.1), Shape(delay=0.32)


@dataclass
class Trial:
    measure: Callable[[Testbed], Sequence[float]]
    shape: Shape
    cores: float = 0
    """Roughly how much processor it takes, if that is worth counting."""


@dataclass
class Case:
    trials: list[Trial]
    rows: Callable[..., list[Row]]
    """Takes the figures of all the trials, in order."""


def rate_of(shape: Shape) -> str:
    return f"{shape.rate / 1e6:g} M" if shape.rate >= 1e6 else f"{shape.rate / 1e3:g} k"


def label(shape: Shape) -> str:
    return f"{rate_of(shape)}bit/s, {shape.delay * 1e3:g} ms{f', {shape.loss:.0%} loss' if shape.loss else ''}"


def name(kind: str, shape: Shape) -> str:
    return f"{kind}-{rate_of(shape).replace(' ', '')}-{shape.delay * 1e3:g}ms{'-loss' if shape.loss else ''}"


def cores_to_fill(shape: Shape) -> float:
    """As measured, with the lines' own work. TCP cannot fill a fast line that is lossy."""
    if shape.rate < 10e6:
        return 0
    return 0.06 if shape.loss else 0.13 + 0.3 * shape.rate / 100e6


def word_case(shape: Shape) -> Case:
    what = f"What a file adds to one word: {label(shape)}"
    return Case(
        [Trial(trials.word_during_file, shape, cores_to_fill(shape))],
        lambda added: [Row(what, added, 2, "the limit", "s", at_most=1)],
    )


def share_case(shape: Shape) -> Case:
    what = f"A file's share of {label(shape)}"
    cores = cores_to_fill(shape)
    # A slow line delivers in few steps and a lossy one unevenly, so they are watched for longer.
    seconds = 90 if shape.rate < 10e6 or shape.loss else 20
    return Case(
        [Trial(partial(trials.steady_share, mover, seconds), shape, cores) for mover in (by_dyad, by_tcp, by_croc)],
        lambda ours, tcp, croc: [
            Row(what, ours, tcp, "plain TCP", "%", at_least=0.9),
            Row(what, ours, croc, "croc", "%"),
        ],
    )


def pairing_rows(near: Figure, far: Figure) -> list[Row]:
    """Each round trip on the way takes longer on the farther line, by twice the difference of the delays."""
    step = 2 * (FAR.delay - NEAR.delay)
    trips = Figure([round((slow - quick) / step, 0) for quick, slow in zip(near.rounds, far.rounds, strict=True)])
    return [Row("`invite` and `join`, in round trips to the relay", trips, 12, "the limit", "", at_most=1)]


def short_code_rows(short: Figure, long: Figure) -> list[Row]:
    pairs = zip(short.rounds, long.rounds, strict=True)
    trips = Figure([round((by_short - by_long) / (2 * DISTANT.delay), 1) for by_short, by_long in pairs])
    return [
        Row("`invite --short` to a first word: 100 ms", short, long, "a long code", "s"),
        Row("What the short code adds, in round trips to the relay", trips, 5, "the limit", "", at_most=1),
    ]


def restart_rows(seconds: Figure, read: Figure, connections: Figure) -> list[Row]:
    return [
        Row("A restart, and a word to each of 200 contacts: 1 Mbit/s, 50 ms", seconds, 60, "the limit", "s", at_most=1),
        Row(f"Of those words, read within {trials.LIMIT} s", read, 200, "all", ""),
        Row("Connections for that restart", connections, None, "", ""),
    ]


def idle_rows(kilobytes: Figure, connections: Figure) -> list[Row]:
    return [
        Row("Idle traffic, for each contact and hour", kilobytes, 60, "the limit", "kB", at_most=1),
        Row("Idle TLS handshakes, for each contact and hour", connections, 0, "the limit", "", at_most=1),
    ]


def descriptor_rows(reading: Figure, stopping: Figure) -> list[Row]:
    return [
        Row("A word from each of 100 contacts, with 64 descriptors", reading, None, "", "s", must_end=True),
        Row("`stop` then, after `status` has warned", stopping, None, "", "s", must_end=True),
    ]


SLOWEST, LOSSY, MIDDLING = Shape(64e3, 0.15), Shape(20e6, 0.05, loss=0.01), Shape(1e6, 0.05)
WORD_SHAPES = [SLOWEST, Shape(128e3, 0.15), Shape(256e3, 0.15), Shape(20e6, 0.1), LOSSY]
SHARE_SHAPES = [SLOWEST, Shape(1e6, 0.3), Shape(20e6, 0.1), Shape(100e6, 0.02), Shape(100e6, 0.3), LOSSY]

CASES = {
    **{name("word", shape): word_case(shape) for shape in WORD_SHAPES},
    **{name("share", shape): share_case(shape) for shape in SHARE_SHAPES},
    "relays": Case(
        [Trial(trials.upload_with_two_relays, MIDDLING)],
        lambda up: [Row(f"Uploaded with two relays: {label(MIDDLING)}", up, 3, "the file", "MB", at_most=1.1)],
    ),
    "small": Case(
        [Trial(partial(trials.small_file, mover), SLOWEST) for mover in (by_dyad, by_croc)],
        lambda ours, croc: [Row(f"A 300 kB file: {label(SLOWEST)}", ours, croc, "croc", "s", must_end=True)],
    ),
    "status": Case(
        [Trial(trials.truth_of_status, SLOWEST)],
        lambda true: [Row(f"`status` is true during a file: {label(SLOWEST)}", true, 100, "always", "%", at_least=1)],
    ),
    "safe-put": Case(
        [Trial(trials.safe_put, MIDDLING)],
        lambda seconds: [Row(f"`safe put` of 500 kB: {label(MIDDLING)}", seconds, 4, "the line", "s", must_end=True)],
    ),
    "safe-resumed": Case(
        [Trial(trials.interrupted_safe_put, MIDDLING)],
        lambda up: [Row("Uploaded for a `safe put` that is cut at 1.5 MB", up, 2, "the item", "MB", must_end=True)],
    ),
    "pairing": Case([Trial(trials.pairing_seconds, shape) for shape in (NEAR, FAR)], pairing_rows),
    "short-code": Case(
        [Trial(partial(trials.first_word_seconds, options), DISTANT) for options in (["--short"], [])], short_code_rows
    ),
    "restart": Case([Trial(trials.restart, FAST, cores=0.2)], restart_rows),
    "address": Case(
        [Trial(trials.change_of_address, MIDDLING)],
        lambda seconds: [Row(f"A change of address: {label(MIDDLING)}", seconds, 3, "the limit", "s", at_most=1)],
    ),
    "descriptors": Case([Trial(trials.few_descriptors, FAST, cores=0.2)], descriptor_rows),
    "idle": Case([Trial(trials.idle, FAST)], idle_rows),
}


def matching(starts: Sequence[str]) -> dict[str, Case]:
    return {name: case for name, case in CASES.items() if name.startswith(tuple(starts))}


class Cores:
    """Keeps the trials that compute from crowding each other, since a starved line would pass for a slow program."""

    def __init__(self) -> None:
        self.free, self.changed = 0.75 * len(os.sched_getaffinity(0)), threading.Condition()

    @contextmanager
    def taken(self, count: float) -> Iterator[None]:
        with self.changed:
            self.changed.wait_for(lambda: not count or self.free >= count)
            self.free -= count
        try:
            yield
        finally:
            with self.changed:
                self.free += count
                self.changed.notify_all()


def processor_ticks() -> tuple[int, int]:
    """Those that the machine spent idle or waiting for a disk, and all."""
    ticks = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def run(scratch: Path, starts: Sequence[str] = ("",)) -> Iterator[Row]:
    cases, cores = matching(starts), Cores()
    # Where there can be no links, this says so once.
    with Network():
        forwarder()

    starved: set[str] = set()

    def perform(name: str, trial: Trial) -> Sequence[float]:
        with (
            cores.taken(trial.cores),
            tempfile.TemporaryDirectory(dir=scratch) as folder,
            testbed(Path(folder), trial.shape) as bed,
        ):
            before = processor_ticks()
            result = trial.measure(bed)
            idle, whole = (now - then for now, then in zip(processor_ticks(), before, strict=True))
            if idle < LEAST_IDLE * whole:
                starved.add(name)
            return result

    futures: dict[str, list[list[Future[Sequence[float]]]]] = {}
    with ThreadPoolExecutor(ROUNDS * sum(len(case.trials) for case in cases.values())) as pool:
        # The last is the longest. Starts are spaced, as starting is most of what a slow trial computes.
        for name, case in reversed(cases.items()):
            futures[name] = [[] for _ in case.trials]
            for _ in range(ROUNDS):
                for trial, rounds in zip(case.trials, futures[name], strict=True):
                    rounds.append(pool.submit(perform, name, trial))
                    time.sleep(0.2)
        failed = []
        for name, case in cases.items():
            try:
                results = [figures(future.result() for future in rounds) for rounds in futures[name]]
            except Exception:  # One case that breaks must not cost the others' figures.
                traceback.print_exc()
                failed.append(name)
                continue
            for row in case.rows(*(figure for result in results for figure in result)):
                yield replace(row, is_starved=name in starved)
    if starved:
        print(f"† A busy processor may have slowed {' '.join(sorted(starved))}", file=sys.stderr)
    if failed:
        sys.exit(f"could not measure: {' '.join(failed)}")
