"""Relay addresses, pairing codes, queues and envelopes."""

import ipaddress
import os
import re
from dataclasses import dataclass
from typing import Literal, Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from .notation import ZERO_NONCE, Reader, base32, decrypt, digits, from_base32, kdf, require, sha256, sized

Role = Literal["inviter", "joiner"]
OTHER: dict[Role, Role] = {"inviter": "joiner", "joiner": "inviter"}
EXCLUSIVE, HYBRID_REQUIRED, MOVING = 1, 2, 4
RATCHET, HANDSHAKE, RESET, LETTER, NOTICE, SHORT_CODE = 1, 2, 3, 4, 5, 6
SIZES = [256, 1024, *range(4096, 258_048 + 1, 4096)]
ADDRESS = re.compile(r"https://(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d+))?((?:/[\w.~%+@:-]+)*)/?(?:#(.*))?", re.A | re.I)


@dataclass(frozen=True)
class Relay:
    host: str
    port: int
    prefix: str
    pin: bytes
    token: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := ADDRESS.fullmatch(text)):
            raise ValueError("not a relay address")
        host, port, prefix, fragment = match.groups("")
        host = f"[{ipaddress.IPv6Address(host[1:-1])}]" if host[0] == "[" else host.lower().removesuffix(".")
        named = dict(part.split("=", 1) for part in fragment.split("&") if part)
        relay = cls(host, int(port or 443), prefix, bytes.fromhex(named.get("pin", "")), named.get("token", ""))
        require(0 < relay.port < 65536 and len(relay.pin) in (0, 32), "a bad port or pin")
        return relay

    @property
    def authority(self) -> bytes:
        return f"{self.host}:{self.port}".encode()

    @property
    def place(self) -> str:
        return self.host + ("" if self.port == 443 else f":{self.port}") + self.prefix

    def encode(self) -> bytes:
        return sized(self.place.encode()) + sized(self.pin) + sized(self.token.encode())


def read_relays(reader: Reader) -> tuple[Relay, ...]:
    """Those that end a pairing code or a send key."""
    relays = []
    while reader:
        place, pin, token = reader.sized().decode(), reader.sized().hex(), reader.sized().decode()
        relays.append(Relay.parse(f"https://{place}#pin={pin}&token={token}"))
    require(len({relay.authority for relay in relays}) == len(relays) <= 3, "repeated or too many relays")
    return tuple(relays)


def checksummed(prefix: str, body: bytes) -> bytes:
    """The body between its length and its checksum."""
    data = (2 + len(body) + 5).to_bytes(2) + body
    return data + sha256(prefix.encode() + data)[:5]


def read_checksummed(prefix: str, text: str) -> Reader:
    """The body of the first code or key in a text."""
    data = from_base32(digits(text).partition(prefix.upper())[2])
    data = data[: int.from_bytes(data[:2])]
    require(checksummed(prefix, data[2:-5]) == data, "a wrong checksum")
    return Reader(data[2:-5])


@dataclass(frozen=True)
class Code:
    flags: int
    expires: int
    psk: bytes
    inviter_key: bytes
    relays: tuple[Relay, ...]

    def encode(self) -> bytes:
        body = bytes([self.flags]) + self.expires.to_bytes(4) + self.psk + self.inviter_key
        return checksummed("dyad1", body + b"".join(relay.encode() for relay in self.relays))

    @property
    def text(self) -> str:
        return "dyad1" + base32(self.encode())

    @classmethod
    def parse(cls, text: str) -> Self:
        reader = read_checksummed("dyad1", text)
        flags, expires, psk, key = reader.integer(1), reader.integer(4), reader.take(32), reader.take(32)
        code = cls(flags, expires, psk, key, read_relays(reader))
        require(flags < 8, "an unknown flag")
        require(code.encode() == checksummed("dyad1", reader.data), "not canonical")
        return code


def rendezvous_queue(psk: bytes, authority: bytes) -> bytes:
    return kdf(psk, "dyad1 queue rendezvous", authority)


def reply_queue(psk: bytes, attempt: bytes, authority: bytes) -> bytes:
    return kdf(psk, "dyad1 queue reply", attempt + authority)


def pair_queue(pair_key: bytes, to: Role, day: int, authority: bytes) -> bytes:
    return kdf(pair_key, f"dyad1 queue to {to}", day.to_bytes(8) + authority)


def bell(pair_key: bytes, to: Role, day: int, authority: bytes) -> bytes:
    return kdf(pair_key, f"dyad1 bell to {to}", day.to_bytes(8) + authority)


def wake_id(static_private: bytes, bell: bytes) -> bytes:
    return kdf(static_private, "dyad1 wake id", bell)


def relay_tag(first_pair_key: bytes, authority: bytes) -> bytes:
    return kdf(first_pair_key, "dyad1 relay tag", authority)[:8]


def local_service(queue: bytes) -> tuple[str, int]:
    """The tag and the port."""
    digest = kdf(queue, "dyad1 local tag")
    return digest[:16].hex(), 61000 + int.from_bytes(digest[16:18]) % 4096


def local_proof(queue: bytes, by: Literal["sender", "listener"], nonces: bytes, place: bytes) -> bytes:
    return kdf(queue, f"dyad1 local {by}", nonces + place)


def wrap(psk: bytes, to: Role, queue: bytes, kind: int, payload: bytes, salt: bytes = b"") -> bytes:
    return seal_envelope(psk, f"dyad1 envelope to {to}", queue, kind, payload, salt)


def unwrap(psk: bytes, to: Role, queue: bytes, blob: bytes) -> tuple[int, bytes]:
    return open_envelope(psk, f"dyad1 envelope to {to}", queue, blob)


def seal_envelope(key: bytes, label: str, queue: bytes, kind: int, payload: bytes, salt: bytes = b"") -> bytes:
    salt = salt or os.urandom(16)
    inner = bytes([kind]) + len(payload).to_bytes(4) + payload
    inner = inner.ljust(min(size for size in SIZES if size >= len(inner)), b"\0")
    return salt + AESGCM(kdf(key, label, queue, salt)).encrypt(ZERO_NONCE, inner, None)


def open_envelope(key: bytes, label: str, queue: bytes, blob: bytes) -> tuple[int, bytes]:
    require(len(blob) - 32 in SIZES, "not the size of an envelope")
    reader = Reader(decrypt(AESGCM(kdf(key, label, queue, blob[:16])), blob[16:]))
    kind, payload = reader.integer(1), reader.take(reader.integer(4))
    require(not any(reader.rest()), "the padding is not zero")
    return kind, payload
