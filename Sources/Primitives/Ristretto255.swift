import Basics
import CSystem

/// The group of RFC 9496. Elements are in their encodings, and scalars are little-endian.
package enum Ristretto255 {
    package static let size = 32

    package static func element(fromHash hash: Secret) -> Secret {
        precondition(hash.count == SHA512.size)
        return Secret { output in _ = hash.withBytes { crypto_core_ristretto255_from_hash(output, $0) } }
    }

    /// Refuses what is no element's encoding, and a result that is the identity, which anyone could predict.
    package static func multiply(_ element: Secret, by scalar: Secret) throws(CryptoError) -> Secret {
        precondition(scalar.count == size)
        // libsodium 1.0.18 ignores the top bit, which would give each element a second encoding.
        guard element.count == size, element.withBytes({ $0[size - 1] < 0x80 }) else { throw .badKey }
        var status: Int32 = -1
        let product = Secret { output in
            status = scalar.withBytes { scalar in
                element.withBytes { crypto_scalarmult_ristretto255(output, scalar, $0) }
            }
        }
        guard status == 0 else { throw .badKey }
        return product
    }
}
