"""The keys and labels of safes."""

import unicodedata
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from .notation import ZERO_NONCE, kdf, mac, sha256

CONTENT, NAME, CHECK, TAG = 1, 2, 3, 4


@dataclass(frozen=True)
class Half:
    safe: bytes
    secret: bytes

    def share(self, purpose: int, subject: bytes = b"") -> bytes:
        return mac(self.secret, self.safe + bytes([purpose]) + subject)

    def key(self, theirs: bytes, purpose: int, subject: bytes = b"") -> bytes:
        both = bytes(a ^ b for a, b in zip(self.share(purpose, subject), theirs, strict=True))
        return kdf(both, "dyad1 safe key", self.safe + bytes([purpose]) + subject)

    def tag(self, name: str) -> bytes:
        return self.share(TAG, unicodedata.normalize("NFC", name).encode())


def item_id(safe: bytes, nonces: bytes, name: bytes) -> bytes:
    return sha256(b"dyad1 safe item\0" + safe + nonces + name)


def label(name_key: bytes, nonces: bytes, name: bytes) -> bytes:
    return AESGCM(name_key).encrypt(ZERO_NONCE, nonces + bytes([len(name)]) + name.ljust(255, b"\0"), None)
