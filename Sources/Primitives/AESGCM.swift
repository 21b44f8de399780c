import Basics

/// AES-256-GCM. The nonce is four zero bytes and a big-endian counter.
package enum AESGCM {
    package static let tagSize = AEAD.tagSize
    private static let cipher = AEAD("AES-256-GCM")

    package static func seal(_ plaintext: Bytes, key: Secret, counter: UInt64 = 0, behind prefix: Bytes = []) -> Bytes {
        cipher.seal(plaintext, key: key, nonce: AEAD.nonce(counter), behind: prefix)
    }

    package static func open(_ sealed: ArraySlice<UInt8>, key: Secret, counter: UInt64 = 0) throws(CryptoError) -> Bytes
    {
        try cipher.open(sealed, key: key, nonce: AEAD.nonce(counter))
    }
}
