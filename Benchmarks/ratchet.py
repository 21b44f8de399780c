"""Encrypting and decrypting 200 bytes, beside two other Double Ratchets. Figures are processor time for a message."""

import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from common import BIN, HERE, Row, medians


def program(path: Path, mode: str, count: int) -> list[float]:
    return [float(subprocess.run([path, mode, str(count)], check=True, capture_output=True).stdout)]


def vodozemac(mode: str, count: int) -> list[float]:
    """Through its Python binding."""
    olm, text = import_module("vodozemac"), os.urandom(200)
    alice, bob = olm.Account(), olm.Account()
    bob.generate_one_time_keys(1)
    first = alice.create_outbound_session(bob.curve25519_key, *bob.one_time_keys.values())
    second, _ = bob.create_inbound_session(alice.curve25519_key, first.encrypt(text).to_pre_key())
    sides = [second, first]
    start = time.process_time()
    for number in range(count):
        sender = number % 2 if mode == "ping-pong" else 0
        wire = sides[sender].encrypt(text).to_parts()
        assert sides[1 - sender].decrypt(olm.AnyOlmMessage.from_parts(*wire)) == text
    return [(time.process_time() - start) / count * 1e6]


def run(scratch: Path) -> Iterator[Row]:
    signal = scratch / "signal"
    flags = ["-O2", "-Wall", "-Werror", "-lsignal-protocol-c", "-lcrypto"]
    subprocess.run(["gcc", "-o", signal, HERE / "signal.c", *flags], check=True)
    for mode, count, rival in [("one-way", 100_000, "libsignal-protocol-c"), ("ping-pong", 4000, "vodozemac")]:
        ours, *theirs = medians(
            partial(program, BIN / "dyad-ratchet-bench", mode, count),
            partial(program, signal, mode, count),
            partial(vodozemac, mode, count),
        )
        for peer, figures in zip(["libsignal-protocol-c", "vodozemac"], theirs, strict=True):
            yield Row(f"200 bytes, {mode}", ours[0], figures[0], peer, "µs", at_most=1 if peer == rival else None)
