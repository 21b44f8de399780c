"""The document's notation: encodings and primitives. Whatever fails to open or to parse raises ValueError."""

import hashlib
import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
ZERO_NONCE = bytes(12)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def varint(value: int) -> bytes:
    require(0 <= value < 1 << 56, "a varint is out of range")
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def fields(*pairs: tuple[int, bytes | int | None]) -> bytes:
    """An int is written as a number, and None is left out."""
    out = b""
    for tag, value in pairs:
        if isinstance(value, int):
            value = value.to_bytes((value.bit_length() + 7) // 8)
        if value is not None:
            out += varint(tag) + sized(value)
    return out


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def __bool__(self) -> bool:
        return self.at < len(self.data)

    def take(self, count: int) -> bytes:
        require(self.at + count <= len(self.data), "cut short")
        self.at += count
        return self.data[self.at - count : self.at]

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.at)

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        value = 0
        for shift in range(0, 56, 7):
            byte = self.integer(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError("a varint is too long")

    def sized(self) -> bytes:
        return self.take(self.varint())


class Fields:
    def __init__(self, data: bytes) -> None:
        self.values: dict[int, list[bytes]] = {}
        reader = Reader(data)
        while reader:
            self.values.setdefault(reader.varint(), []).append(reader.sized())

    def __contains__(self, tag: int) -> bool:
        return tag in self.values

    def __getitem__(self, tag: int) -> bytes:
        require(tag in self, f"field {tag} is missing")
        return self.values[tag][0]

    def each(self, tag: int) -> list[bytes]:
        return self.values.get(tag, [])

    def number(self, tag: int) -> int:
        require(len(self[tag]) <= 8, "a number is too long")
        return int.from_bytes(self[tag])


def base32(data: bytes) -> str:
    bits = "".join(f"{byte:08b}" for byte in data)
    return "".join(DIGITS[int(bits[at : at + 5].ljust(5, "0"), 2)] for at in range(0, len(bits), 5))


def digits(text: str) -> str:
    """Only the Base32 digits of a text, in their usual form."""
    return "".join(digit for digit in text.upper().translate(str.maketrans("OIL", "011")) if digit in DIGITS)


def from_base32(text: str) -> bytes:
    bits = "".join(f"{DIGITS.index(digit):05b}" for digit in digits(text))
    return bytes(int(bits[at : at + 8], 2) for at in range(0, len(bits) - 7, 8))


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def kdf(key: bytes, label: str, context: bytes = b"", salt: bytes = b"") -> bytes:
    return HKDF(SHA256(), 32, salt, label.encode() + b"\0" + context).derive(key)


def public(private: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw()


def dh(private: bytes, theirs: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private).exchange(X25519PublicKey.from_public_bytes(theirs))


def decrypt(cipher: AESGCM | ChaCha20Poly1305, data: bytes, nonce: bytes = ZERO_NONCE, context: bytes = b"") -> bytes:
    try:
        return cipher.decrypt(nonce, data, context)
    except InvalidTag:
        raise ValueError("a tag does not verify") from None
