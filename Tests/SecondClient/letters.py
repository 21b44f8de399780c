"""A letter's fields, and its sealing. Each function takes the letterbox as of the letter's day."""

import os
import re
from dataclasses import dataclass
from typing import Any, Self

from cryptography.exceptions import InvalidTag
from noise.backends.default.keypairs import KeyPair25519
from noise.connection import Keypair, NoiseConnection
from noise.exceptions import NoiseInvalidMessage, NoiseValueError

from .addressing import LETTER, SIZES, open_envelope, seal_envelope
from .letterboxes import CONTACT, SEND_KEY, Letterbox
from .notation import Fields, Reader, fields, kdf, require

LARGEST_BODY = 250_000
NOISE_MESSAGE, IN_HANDSHAKE, IN_TRANSPORT = 65_535, 65_487, 65_519
ENVELOPE_LABEL = "dyad1 letter envelope"
NOT_IN_FROM = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Letter:
    """It is a withdrawal if `body` is None."""

    run: int
    number: int
    sent: int
    expires: int
    body: bytes | None
    predecessor: int | None = None
    waits: bool = False
    sender: str | None = None  # The document's *from*.

    @property
    def id(self) -> str:
        return f"{self.run:016x}-{self.number}"

    def encode(self) -> bytes:
        """It checks nothing, so that a test can write what a reader must drop."""
        return fields(
            (1, self.run),
            (2, self.number),
            (3, self.predecessor),
            (4, b"" if self.waits else None),
            (5, self.sent),
            (6, self.expires),
            (7, None if self.sender is None else self.sender.encode()),
            (8, self.body),
            (9, b"" if self.body is None else None),
        )

    @classmethod
    def decode(cls, data: bytes, kind: int) -> Self:
        got = Fields(data)
        require((8 in got) != (9 in got), "not either a body or a withdrawal")
        self = cls(
            run=got.number(1),
            number=got.number(2),
            predecessor=got.number(3) if 3 in got else None,
            waits=4 in got,
            sent=got.number(5),
            expires=got.number(6),
            sender=got[7].decode() if 7 in got else None,
            body=got[8] if 8 in got else None,
        )
        require(1 <= self.number < 1 << 56, "a bad number")
        require(self.predecessor is None or 1 <= self.predecessor < self.number, "a bad predecessor")
        require(max(self.sent, self.expires) < 1 << 40, "a bad time")
        require(len(self.body or b"") <= LARGEST_BODY, "the body is too long")
        require(self.body is not None or kind == CONTACT, "a withdrawal for a send key")
        if self.sender is not None:
            require(kind == SEND_KEY and 1 <= len(got[7]) <= 64 and not NOT_IN_FROM.search(self.sender), "a bad from")
        return self


def capacity(envelope_size: int) -> int:
    """The size of the plaintext whose `sealed` fills that envelope."""
    sealed = envelope_size - 5
    return sealed - 32 - 16 * -(-sealed // NOISE_MESSAGE)


def pad(letter_fields: bytes) -> bytes:
    plaintext = len(letter_fields).to_bytes(4) + letter_fields
    return plaintext.ljust(min(size for size in map(capacity, SIZES) if size >= len(plaintext)), b"\0")


def _noise(box: Letterbox) -> Any:
    noise = NoiseConnection.from_name(b"Noise_Npsk0_25519_ChaChaPoly_SHA256")
    noise.set_prologue(b"dyad1 letter" + bytes([box.kind]) + box.id.to_bytes(8) + box.day.to_bytes(8))
    noise.set_psks(kdf(box.day_key, "dyad1 letter psk"))
    return noise


def seal(box: Letterbox, plaintext: bytes, ephemeral: bytes = b"") -> bytes:
    noise = _noise(box)
    noise.set_as_initiator()
    noise.set_keypair_from_public_bytes(Keypair.REMOTE_STATIC, box.public_key)
    noise.start_handshake()
    noise.noise_protocol.handshake_state.e = KeyPair25519.from_private_bytes(ephemeral or os.urandom(32))
    sealed = bytes(noise.write_message(plaintext[:IN_HANDSHAKE]))
    for at in range(IN_HANDSHAKE, len(plaintext), IN_TRANSPORT):
        sealed += noise.encrypt(plaintext[at : at + IN_TRANSPORT])
    return sealed


def unseal(box: Letterbox, sealed: bytes) -> Letter:
    noise = _noise(box)
    noise.set_as_responder()
    noise.set_keypair_from_private_bytes(Keypair.STATIC, box.private)
    noise.start_handshake()
    try:
        plaintext = bytes(noise.read_message(sealed[:NOISE_MESSAGE]))
        for at in range(NOISE_MESSAGE, len(sealed), NOISE_MESSAGE):
            plaintext += noise.decrypt(sealed[at : at + NOISE_MESSAGE])
    except (InvalidTag, NoiseInvalidMessage, NoiseValueError):
        raise ValueError("a Noise message does not open") from None
    reader = Reader(plaintext)
    letter_fields = reader.take(reader.integer(4))
    require(not any(reader.rest()), "the padding is not zero")
    return Letter.decode(letter_fields, box.kind)


def wrap(box: Letterbox, queue: bytes, sealed: bytes, salt: bytes = b"") -> bytes:
    return seal_envelope(box.day_key, ENVELOPE_LABEL, queue, LETTER, sealed, salt)


def unwrap(box: Letterbox, queue: bytes, blob: bytes) -> bytes:
    kind, sealed = open_envelope(box.day_key, ENVELOPE_LABEL, queue, blob)
    require(kind == LETTER, "not a letter")
    require(len(sealed) + 5 == len(blob) - 32, "it does not fill its envelope")
    return sealed
