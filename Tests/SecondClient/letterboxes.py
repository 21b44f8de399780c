"""Letterboxes, and the two ways in which a sender gets one: as a send key, or in a contact's statements."""

import os
import secrets
from dataclasses import dataclass, field, replace
from typing import Self

from .addressing import Relay, checksummed, read_checksummed, read_relays
from .notation import Fields, base32, dh, fields, kdf, public, require

DAY = 86_400
CONTACT, SEND_KEY = 0, 1
FIRST_QUEUE, SPARE_QUEUE = 0, 1


@dataclass(frozen=True)
class Letterbox:
    """As of one day. Only its maker has `private`."""

    kind: int
    id: int
    public_key: bytes
    day: int
    day_key: bytes
    private: bytes = field(default=b"", compare=False)

    def __post_init__(self) -> None:
        require(self.kind in (CONTACT, SEND_KEY) and self.day < 1 << 20, "a bad kind or day")
        require(len(self.day_key) == 32, "a bad day key")
        dh(bytes(32), self.public_key)  # Every private key fails with the same public ones.

    @classmethod
    def make(cls, kind: int, now: float) -> Self:
        private = os.urandom(32)
        return cls(kind, secrets.randbits(64), public(private), int(now // DAY) - 1, os.urandom(32), private)

    def encode(self) -> bytes:
        return fields((1, self.kind), (2, self.id), (3, self.public_key), (4, self.day), (5, self.day_key))

    @classmethod
    def decode(cls, data: bytes) -> Self:
        got = Fields(data)
        return cls(got.number(1), got.number(2), got[3], got.number(4), got[5])

    def on(self, day: int) -> Self:
        require(day >= self.day, "no key gives an earlier day's")
        key = self.day_key
        for _ in range(day - self.day):
            key = kdf(key, "dyad1 letter next day")
        return replace(self, day=day, day_key=key)

    def queue(self, which: int, authority: bytes) -> bytes:
        return kdf(self.day_key, "dyad1 letter queue", bytes([which]) + authority)

    def bell(self, authority: bytes) -> bytes:
        return kdf(self.day_key, "dyad1 letter bell", authority)

    @property
    def notice(self) -> bytes:
        return fields((1, self.id), (2, self.day))


@dataclass(frozen=True)
class SendKey:
    letterbox: Letterbox
    relays: tuple[Relay, ...]

    def encode(self) -> bytes:
        box = self.letterbox
        body = b"\0" + box.id.to_bytes(8) + box.day.to_bytes(4) + box.day_key + box.public_key
        return checksummed("dyadkey1", body + b"".join(relay.encode() for relay in self.relays))

    @property
    def text(self) -> str:
        return "dyadkey1" + base32(self.encode())

    @classmethod
    def parse(cls, text: str) -> Self:
        reader = read_checksummed("dyadkey1", text)
        require(reader.integer(1) == 0, "an unknown flag")
        number, day, day_key, public_key = reader.integer(8), reader.integer(4), reader.take(32), reader.take(32)
        key = cls(Letterbox(SEND_KEY, number, public_key, day, day_key), read_relays(reader))
        require(key.relays, "no relay")
        require(key.encode() == checksummed("dyadkey1", reader.data), "not canonical")
        return key


@dataclass
class Exchange:
    """The letterboxes of one contact. Ours are never closed, and so never destroyed."""

    ours: list[Letterbox] = field(default_factory=list)
    theirs: Letterbox | None = None
    offer: Letterbox | None = None  # Until the peer's present run names it.
    outdated: bool = False  # Whether our newest is from before a handover.

    def terms(self) -> bytes:
        """Field 8 of a statement."""
        return fields((1, self.theirs.id if self.theirs else None), (2, self.offer.encode() if self.offer else None))

    def hear(self, terms: Fields, now: float) -> None:
        if 3 in terms:
            self.theirs = None
            return
        if 2 in terms:
            offered = Letterbox.decode(terms[2])
            require(offered.kind == CONTACT, "a send key's letterbox in a statement")
            self.theirs = offered
        named = terms.number(1) if 1 in terms else None
        if self.ours and named == self.ours[-1].id and not self.outdated:
            self.offer = None
        elif not self.offer:
            self.offer = Letterbox.make(CONTACT, now)
            self.ours.append(self.offer)
            self.outdated = False

    def hand_over(self) -> None:
        self.theirs, self.offer, self.outdated = None, None, True

    def noticed(self, notice: bytes) -> Letterbox:
        """The letterbox that a notice names, as of its day."""
        got = Fields(notice)
        found = [box for box in self.ours if box.id == got.number(1)]
        require(found, "a notice of an unknown letterbox")
        require(got.number(2) < 1 << 20, "a bad day")
        return found[0].on(got.number(2))
