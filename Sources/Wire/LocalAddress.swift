import Basics
import Primitives

/// How a mailbox is found and entered on the local network. Its queue address is never sent: an announcement shows
/// only a tag, which anyone can copy, so both ends of a connection prove that they know the address.
package struct LocalAddress {
    package static let serviceType = "_dyad._tcp"
    package static let nonceSize = 16
    package static let proofSize = 32
    package static let ports: ClosedRange<UInt16> = 61000...65095

    private let key: Secret
    package let tag: String
    /// Where to listen if it is free. It changes with the tag, and stays the same across a restart.
    package let port: UInt16

    package init(queue: Bytes) {
        key = Secret(copying: queue)
        let digest = HKDF.key(from: key, label: "dyad1 local tag").revealed
        tag = Bytes(digest.prefix(16)).hex
        port = Self.ports.lowerBound + (UInt16(digest[16]) << 8 | UInt16(digest[17])) % UInt16(Self.ports.count)
    }

    /// `nonces` is the listener's, then the sender's. `place` is the listener's IP address and port, so that whoever has
    /// copied a tag cannot pass the proofs along.
    package func proof(ofListener: Bool, nonces: Bytes, place: Bytes) -> Secret {
        HKDF.key(from: key, label: ofListener ? "dyad1 local listener" : "dyad1 local sender", context: nonces + place)
    }
}
