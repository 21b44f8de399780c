import Basics

/// ChaCha20-Poly1305 (RFC 8439). The nonce is four zero bytes and a little-endian counter, as in Noise §12.3.
package enum ChaChaPoly {
    package static let tagSize = AEAD.tagSize
    private static let cipher = AEAD("ChaCha20-Poly1305")

    package static func seal(
        _ plaintext: Bytes, key: Secret, counter: UInt64, authenticating context: Bytes, behind prefix: Bytes = []
    ) -> Bytes {
        cipher.seal(
            plaintext, key: key, nonce: AEAD.nonce(counter.byteSwapped), authenticating: context, behind: prefix)
    }

    package static func open(_ sealed: Bytes, key: Secret, counter: UInt64, authenticating context: Bytes)
        throws(CryptoError) -> Bytes
    {
        try open(sealed[...], key: key, counter: counter, authenticating: context)
    }

    package static func open(_ sealed: ArraySlice<UInt8>, key: Secret, counter: UInt64, authenticating context: Bytes)
        throws(CryptoError) -> Bytes
    {
        try cipher.open(sealed, key: key, nonce: AEAD.nonce(counter.byteSwapped), authenticating: context)
    }
}
