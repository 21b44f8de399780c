import Basics
import CSystem

package enum CryptoError: Error, Equatable {
    /// A tag did not verify.
    case notAuthentic
    /// A public key or a ciphertext of the wrong size, of low order, or otherwise unusable.
    case badKey
}

package struct X25519: Sendable {
    package static let size = 32

    package let privateKey: Secret
    package let publicKey: Bytes

    package init(privateKey: Secret) {
        precondition(privateKey.count == Self.size)
        var publicKey = Bytes(repeating: 0, count: Self.size)
        var edwards = publicKey
        privateKey.withBytes { scalar in
            // libsodium has a table for the base point only in the curve's Edwards form, which saves a third of the time.
            // The conversion sees nothing but the public key. The table refuses a scalar of all zeros.
            if crypto_scalarmult_ed25519_base(&edwards, scalar) != 0 || dyad_montgomery_form(edwards, &publicKey) != 1 {
                crypto_scalarmult_curve25519_base(&publicKey, scalar)
            }
        }
        self.privateKey = privateKey
        self.publicKey = publicKey
    }

    package init(entropy: any Entropy) { self.init(privateKey: entropy.secret()) }

    /// Refuses a key of low order, whose result anyone could predict.
    package func sharedSecret(with peer: Bytes) throws(CryptoError) -> Secret {
        guard peer.count == Self.size else { throw .badKey }
        var status: Int32 = -1
        let shared = Secret { output in status = privateKey.withBytes { crypto_scalarmult_curve25519(output, $0, peer) }
        }
        guard status == 0 else { throw .badKey }
        return shared
    }
}
