"""Short codes: the words, their channels, and one session of the exchange from either side. It has no I/O."""

import hmac
import os
import secrets
from dataclasses import dataclass
from typing import Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from mnemonic import Mnemonic

from . import cpace
from .addressing import HYBRID_REQUIRED, MOVING, SHORT_CODE, Code, Relay, Role, unwrap, wrap
from .notation import ZERO_NONCE, Reader, base32, decrypt, kdf, require, sha256

PAIR, MOVE = 1, 2  # Purposes.
FIRST, SECOND, THIRD, FOURTH, REFUSAL = 1, 2, 3, 4, 5
WRONG_WORDS, USED, ENDED = 1, 2, 3
WORDS: list[str] = Mnemonic("english").wordlist


@dataclass(frozen=True)
class ShortCode:
    """`place` is the relay's HOST[:PORT][/PREFIX], or empty for the local network."""

    nameplate: int
    password: int
    place: str

    @classmethod
    def draw(cls, relay: Relay) -> Self:
        return cls(secrets.randbits(16), secrets.randbits(23), relay.place)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Only as an inviter prints it."""
        words, _, place = text.partition("@")
        bits = 0
        for word in words.split("-"):
            bits = bits << 11 | WORDS.index(word)
        code = cls(bits >> 28 & 0xFFFF, bits >> 5 & 0x7FFFFF, place)
        require(code.text == text, "a wrong checksum")
        return code

    @property
    def text(self) -> str:
        value = self.nameplate << 23 | self.password
        bits = value << 5 | sha256(b"dyad1 short checksum" + value.to_bytes(8))[0] >> 3
        words = "-".join(WORDS[bits >> shift & 2047] for shift in (33, 22, 11, 0))
        return f"{words}@{self.place}" if self.place else words

    def channel(self, purpose: int) -> "Channel":
        authority = Relay.parse(f"https://{self.place}").authority if self.place else b"local"
        return Channel(purpose, self.nameplate, authority)


@dataclass(frozen=True)
class Frame:
    step: int
    id: bytes
    content: bytes

    def encode(self) -> bytes:
        return bytes([self.step]) + self.id + self.content

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        reader = Reader(payload)
        return cls(reader.integer(1), reader.take(16), reader.rest())


@dataclass(frozen=True)
class Channel:
    purpose: int
    nameplate: int
    authority: bytes

    @property
    def identifier(self) -> bytes:
        return b"dyad1 short" + bytes([self.purpose]) + self.nameplate.to_bytes(2) + self.authority

    def queue(self, to: Role) -> bytes:
        return kdf(sha256(self.identifier), f"dyad1 queue short to {to}")

    def wrap(self, to: Role, frame: Frame, salt: bytes = b"") -> bytes:
        return wrap(sha256(self.identifier), to, self.queue(to), SHORT_CODE, frame.encode(), salt)

    def unwrap(self, to: Role, blob: bytes) -> Frame:
        kind, payload = unwrap(sha256(self.identifier), to, self.queue(to), blob)
        require(kind == SHORT_CODE, "not a short code's frame")
        return Frame.decode(payload)

    def share(self, password: int, session_id: bytes, scalar: bytes) -> bytes:
        return cpace.multiply(scalar, cpace.generator(password.to_bytes(3), self.identifier, session_id))


def confirmation(isk: bytes) -> bytes:
    return kdf(isk, "dyad1 short confirmation")


def code_cipher(isk: bytes) -> AESGCM:
    return AESGCM(kdf(isk, "dyad1 short code"))


def fits(flags: int, purpose: int) -> bool:
    if purpose == PAIR:
        return not flags & MOVING
    return bool(flags & MOVING and flags & HYBRID_REQUIRED)


class JoinerSession:
    def __init__(self, channel: Channel, password: int, session_id: bytes = b"", randomness: bytes = b"") -> None:
        self.channel, self.id = channel, session_id or os.urandom(16)
        self.scalar = cpace.scalar(randomness or os.urandom(32))
        self.share = channel.share(password, self.id, self.scalar)
        self.first = Frame(FIRST, self.id, self.share)
        self.isk = b""

    def confirm(self, second: Frame) -> Frame:
        """Frame 3. A session makes only one, since a false inviter could test a guess against each."""
        require((second.step, second.id) == (SECOND, self.id), "not this session's frame 2")
        require(not self.isk, "this session has confirmed already")
        self.isk = cpace.isk(self.id, cpace.multiply(self.scalar, second.content), self.share, second.content)
        return Frame(THIRD, self.id, self.share + confirmation(self.isk))

    def open(self, fourth: Frame) -> Code:
        require((fourth.step, fourth.id) == (FOURTH, self.id) and self.isk, "not this session's frame 4")
        data = decrypt(code_cipher(self.isk), fourth.content)
        code = Code.parse("dyad1" + base32(data))
        require(code.encode() == data, "bytes behind the code")
        require(fits(code.flags, self.channel.purpose), "the code's flags do not fit the purpose")
        return code


class InviterSession:
    """It follows from the short code's `seed` and a frame 1 or 3, so nothing need be kept between the two."""

    def __init__(self, channel: Channel, password: int, seed: bytes, heard: Frame) -> None:
        require((heard.step, len(heard.content)) in ((FIRST, 32), (THIRD, 64)), "not a joiner's frame")
        self.id, theirs = heard.id, heard.content[:32]
        scalar = cpace.scalar(kdf(seed, "dyad1 short scalar", self.id + theirs + channel.identifier))
        ours = channel.share(password, self.id, scalar)
        self.isk = cpace.isk(self.id, cpace.multiply(scalar, theirs), theirs, ours)
        self.second = Frame(SECOND, self.id, ours)

    def is_confirmed_by(self, third: Frame) -> bool:
        return hmac.compare_digest(third.content[32:], confirmation(self.isk))

    def fourth(self, code: Code) -> Frame:
        return Frame(FOURTH, self.id, code_cipher(self.isk).encrypt(ZERO_NONCE, code.encode(), None))

    def refusal(self, reason: int) -> Frame:
        return Frame(REFUSAL, self.id, bytes([reason]))
