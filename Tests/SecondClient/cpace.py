"""CPace in the suite CPACE-RISTR255-SHA512, with the initiator-responder transcript. The group is libsodium's."""

import ctypes
import ctypes.util
import hashlib

from .notation import require, sized

DSI = b"CPaceRistretto255"
HASH_BLOCK = 128

sodium = ctypes.CDLL(ctypes.util.find_library("sodium") or "libsodium.so")
require(sodium.sodium_init() >= 0, "libsodium does not start")


def lv_cat(*parts: bytes) -> bytes:
    return b"".join(sized(part) for part in parts)


def generator_string(prs: bytes, ci: bytes, sid: bytes) -> bytes:
    padding = max(0, HASH_BLOCK - len(lv_cat(DSI, prs)) - 1)
    return lv_cat(DSI, prs, bytes(padding), ci, sid)


def generator(prs: bytes, ci: bytes, sid: bytes) -> bytes:
    point = ctypes.create_string_buffer(32)
    sodium.crypto_core_ristretto255_from_hash(point, hashlib.sha512(generator_string(prs, ci, sid)).digest())
    return point.raw


def scalar(randomness: bytes) -> bytes:
    return randomness[:31] + bytes([randomness[31] & 15])


def multiply(factor: bytes, point: bytes) -> bytes:
    """The draft's scalar_mult_vfy, but it raises ValueError where that gives the identity."""
    require(len(factor) == len(point) == 32, "not the size of a scalar or a share")
    require(point[31] < 128, "the share's top bit is set")  # libsodium 1.0.18 ignores that bit.
    product = ctypes.create_string_buffer(32)
    status = sodium.crypto_scalarmult_ristretto255(product, factor, point)
    require(status == 0, "the share does not decode, or gives the identity")
    return product.raw


def isk(sid: bytes, k: bytes, ya: bytes, yb: bytes, ada: bytes = b"", adb: bytes = b"") -> bytes:
    """The intermediate session key, from the shared point and both shares."""
    return hashlib.sha512(lv_cat(DSI + b"_ISK", sid, k) + lv_cat(ya, ada) + lv_cat(yb, adb)).digest()
