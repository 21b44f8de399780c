import Basics
import Primitives

/// One pair's single-use keys for sealed files: our private ones, and the peer's public ones.
package struct Prekeys: Equatable {
    /// None, as for a contact that was stored without any.
    init() {}

    /// A first batch.
    init(entropy: any Entropy) {}

    init(stored: Bytes) throws(Malformed) {}

    /// Nil when there are none.
    var encoded: Bytes? { nil }

    /// What the pairing handshake carries to the peer.
    var greeting: Bytes? { nil }

    /// With the batch that the peer's pairing handshake carried.
    func greeted(by greeting: Bytes?) -> Self { self }
}
