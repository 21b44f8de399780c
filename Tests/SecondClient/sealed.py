"""Sealed files and their prekeys."""

import os
from dataclasses import dataclass, field
from typing import Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from .addressing import Role
from .notation import ZERO_NONCE, Reader, base32, decrypt, dh, digits, from_base32, kdf, public, require, sha256

MAGIC, HEADER_SIZE, CONTENT_SIZE, CHUNK = b"dyad-sealed\0\1", 1158, 1113, 65536
BEGIN, END = "-----BEGIN DYAD SEALED FILE-----", "-----END DYAD SEALED FILE-----"


def chunk_nonce(number: int, last: bool) -> bytes:
    return (number | last << 63).to_bytes(12)


def encrypt_chunks(key: bytes, data: bytes) -> bytes:
    parts = (data[at : at + CHUNK] for at in range(0, len(data) + 1, CHUNK))
    return b"".join(AESGCM(key).encrypt(chunk_nonce(n, len(part) < CHUNK), part, None) for n, part in enumerate(parts))


def decrypt_chunks(key: bytes, data: bytes) -> bytes:
    parts = (data[at : at + CHUNK + 16] for at in range(0, len(data) + 1, CHUNK + 16))
    return b"".join(decrypt(AESGCM(key), part, chunk_nonce(n, len(part) < CHUNK + 16)) for n, part in enumerate(parts))


def armor(file: bytes) -> str:
    text = base32(file)
    return "\n".join([BEGIN, *(text[at : at + 64] for at in range(0, len(text), 64)), END, ""])


def unarmor(text: str) -> bytes:
    found = digits(text)
    found = found[found.index(base32(MAGIC[:10])) : found.index(digits(END))]
    require(base32(file := from_base32(found)) == found, "the filling is not zero")
    return file


@dataclass(frozen=True)
class Offer:
    """`keys` is the batch by id, with the last resort as 0, or empty for none."""

    next: int
    end: int
    mark: bytes
    first: int = 1
    keys: dict[int, bytes] = field(default_factory=dict)

    def encode(self) -> bytes:
        out = self.next.to_bytes(4) + self.end.to_bytes(4) + self.mark
        if self.keys:
            out += self.first.to_bytes(4) + bytes([len(self.keys) - 1])
        return out + b"".join(key for _, key in sorted(self.keys.items()))

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = Reader(data)
        head = reader.integer(4), reader.integer(4), reader.take(8)
        if not reader:
            return cls(*head)
        first, count = reader.integer(4), reader.integer(1)
        return cls(*head, first, {number: reader.take(32) for number in [0, *range(first, first + count)]})


@dataclass
class Prekeys:
    """`ours` are private and `theirs` public. Ours are only ever the first 32."""

    ours: dict[int, bytes] = field(default_factory=lambda: {number: os.urandom(32) for number in range(33)})
    unspent: int = 1
    theirs: dict[int, bytes] = field(default_factory=dict)
    next: int = 1
    end: int = 1

    def offer(self, batch: bool = True) -> bytes:
        mark = self.theirs[self.end - 1][:8] if self.next < self.end else bytes(8)
        keys = {number: public(key) for number, key in self.ours.items() if not 0 < number < self.unspent}
        return Offer(self.next, self.end, mark, self.unspent, keys if batch else {}).encode()

    def take(self, offer: Offer) -> None:
        self.unspent = max(self.unspent, offer.next)
        if max(offer.keys, default=0) >= self.end:
            self.theirs, self.next, self.end = offer.keys, max(self.next, offer.first), max(offer.keys) + 1

    def spend(self) -> tuple[int, bytes]:
        require(self.next < self.end, "no prekeys are left")
        self.next += 1
        return self.next - 1, self.theirs[self.next - 1]


@dataclass(frozen=True)
class Direction:
    """Files to one side of a pair. `identities` is I ‖ J."""

    to: Role
    pair_key: bytes
    identities: bytes

    def file_key(self, shared: bytes, prekey: bytes, header: bytes) -> bytes:
        return kdf(shared + self.pair_key, f"dyad1 sealed file to {self.to}", self.identities + prekey + sha256(header))

    def seal(self, data: bytes, number: int, prekey: bytes, offer: bytes, ephemeral: bytes, salt: bytes) -> bytes:
        content = (number.to_bytes(4) + public(ephemeral) + offer).ljust(CONTENT_SIZE, b"\0")
        header = MAGIC + salt + self._header_cipher(salt).encrypt(ZERO_NONCE, content, None)
        return header + encrypt_chunks(self.file_key(dh(ephemeral, prekey), prekey, header), data)

    def open(self, file: bytes, prekeys: dict[int, bytes]) -> tuple[bytes, int, Offer]:
        """The contents, the prekey's id and the sender's offer."""
        header = Reader(file[:HEADER_SIZE])
        require(header.take(len(MAGIC)) == MAGIC, "not a sealed file")
        content = Reader(decrypt(self._header_cipher(header.take(16)), header.rest()))
        number, ephemeral, offer = content.integer(4), content.take(32), Offer.decode(content.rest())
        require(number in prekeys, "already opened")
        key = self.file_key(dh(prekeys[number], ephemeral), public(prekeys[number]), header.data)
        return decrypt_chunks(key, file[HEADER_SIZE:]), number, offer

    def _header_cipher(self, salt: bytes) -> AESGCM:
        return AESGCM(kdf(self.pair_key, f"dyad1 sealed header to {self.to}", self.identities, salt))
