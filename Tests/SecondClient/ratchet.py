"""The Double Ratchet."""

import copy
import os
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from .notation import ZERO_NONCE, Reader, decrypt, dh, mac, public, require

MOST_SKIPPED = 2000


def advance(chain: bytes) -> tuple[bytes, bytes]:
    """The message key and the next chain key."""
    return mac(chain, b"\1"), mac(chain, b"\2")


@dataclass
class Ratchet:
    """The joiner starts with only `theirs`, and the inviter with only `ours`. A chain is empty while there is none."""

    root: bytes
    context: bytes
    ours: bytes = b""
    theirs: bytes = b""
    sending: bytes = b""
    receiving: bytes = b""
    sent: int = 0
    previous: int = 0
    received: int = 0
    skipped: dict[tuple[bytes, int], bytes] = field(default_factory=dict)

    def encrypt(self, plaintext: bytes, fresh: bytes = b"") -> bytes:
        """`fresh` is the private key to use if this message starts a chain."""
        if not self.sending:
            self.ours, self.previous, self.sent = fresh or os.urandom(32), self.sent, 0
            self.sending = self._step_root()
        header = public(self.ours) + self.previous.to_bytes(4) + self.sent.to_bytes(4)
        key, self.sending = advance(self.sending)
        self.sent += 1
        return header + ChaCha20Poly1305(key).encrypt(ZERO_NONCE, plaintext, self.context + header)

    def decrypt(self, message: bytes) -> bytes:
        reader, trial = Reader(message), copy.deepcopy(self)
        key = trial._key(reader.take(32), reader.integer(4), reader.integer(4))
        plaintext = decrypt(ChaCha20Poly1305(key), reader.rest(), context=self.context + message[:40])
        vars(self).update(vars(trial))
        return plaintext

    def _key(self, theirs: bytes, previous: int, number: int) -> bytes:
        if (theirs, number) in self.skipped:
            return self.skipped.pop((theirs, number))
        if theirs != self.theirs:
            if self.receiving:
                self._skip_to(previous)
            self.theirs, self.received, self.sending = theirs, 0, b""
            self.receiving = self._step_root()
        require(self.receiving and number >= self.received, "a repeat")
        self._skip_to(number)
        key, self.receiving = advance(self.receiving)
        self.received += 1
        return key

    def _skip_to(self, number: int) -> None:
        require(number - self.received <= MOST_SKIPPED, "too many skipped keys")
        while self.received < number:
            self.skipped[self.theirs, self.received], self.receiving = advance(self.receiving)
            self.received += 1
        self.skipped = dict(list(self.skipped.items())[-MOST_SKIPPED:])

    def _step_root(self) -> bytes:
        both = HKDF(SHA256(), 64, self.root, b"dyad1 ratchet").derive(dh(self.ours, self.theirs))
        self.root = both[:32]
        return both[32:]
