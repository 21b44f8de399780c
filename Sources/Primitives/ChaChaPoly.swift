import Basics
import CSystem

/// ChaCha20-Poly1305 (RFC 8439). The nonce is four zero bytes and a little-endian counter, as in Noise §12.3.
package enum ChaChaPoly {
    package static let tagSize = 16

    package static func seal(_ plaintext: Bytes, key: Secret, counter: UInt64, authenticating context: Bytes) -> Bytes {
        precondition(key.count == Secret.keySize)
        return Bytes(unsafeUninitializedCapacity: plaintext.count + tagSize) { output, count in
            _ = key.withBytes {
                crypto_aead_chacha20poly1305_ietf_encrypt(
                    output.baseAddress!, nil, plaintext, UInt64(plaintext.count), context, UInt64(context.count), nil,
                    nonce(counter), $0)
            }
            count = plaintext.count + tagSize
        }
    }

    package static func open(
        _ sealed: Bytes, key: Secret, counter: UInt64, authenticating context: Bytes
    ) throws(CryptoError) -> Bytes {
        precondition(key.count == Secret.keySize)
        guard sealed.count >= tagSize else { throw .notAuthentic }
        var plaintext = Bytes(repeating: 0, count: sealed.count - tagSize)
        let status = key.withBytes {
            crypto_aead_chacha20poly1305_ietf_decrypt(
                &plaintext, nil, nil, sealed, UInt64(sealed.count), context, UInt64(context.count), nonce(counter), $0)
        }
        guard status == 0 else { throw .notAuthentic }
        return plaintext
    }

    private static func nonce(_ counter: UInt64) -> Bytes {
        var nonce: Bytes = [0, 0, 0, 0]
        nonce.append(bigEndian: counter.byteSwapped)
        return nonce
    }
}
