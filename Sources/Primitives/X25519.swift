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
        _ = privateKey.withBytes { crypto_scalarmult_curve25519_base(&publicKey, $0) }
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
