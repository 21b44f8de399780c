import Basics
import Primitives

/// One queue on one relay. Knowing its address is the only credential for it.
///
/// Every address depends on the relay's name, so one relay cannot drain a pair's queue on another.
package struct Mailbox: Hashable, Sendable {
    package let relay: RelayAddress
    package let queue: Bytes

    /// Where joiners write to the holder of a pairing code.
    package static func rendezvous(psk: Secret, relay: RelayAddress) -> Self {
        Self(relay, key: psk, label: "dyad1 queue rendezvous", context: [])
    }

    /// Where the inviter answers one attempt, so that two joiners cannot take each other's frames.
    package static func reply(psk: Secret, attempt: Bytes, relay: RelayAddress) -> Self {
        Self(relay, key: psk, label: "dyad1 queue reply", context: attempt)
    }

    /// One direction of a pair, on one UTC day.
    package static func pair(key: Secret, to recipient: Role, day: Int64, relay: RelayAddress) -> Self {
        Self(relay, key: key, label: "dyad1 queue " + recipient.direction, day: day)
    }

    /// What is rung to wake the recipient. It holds no blobs, and cannot be told to belong with the pair's queues.
    package static func bell(key: Secret, to recipient: Role, day: Int64, relay: RelayAddress) -> Self {
        Self(relay, key: key, label: "dyad1 bell " + recipient.direction, day: day)
    }

    /// For a bell. It looks random to all but its owner, for whom it is the same after a restart.
    package func wakeID(identity: Secret) -> Bytes {
        HKDF.key(from: identity, label: "dyad1 wake id", context: queue).revealed
    }

    private init(_ relay: RelayAddress, key: Secret, label: String, day: Int64) {
        var context = Bytes()
        context.append(bigEndian: day)
        self.init(relay, key: key, label: label, context: context)
    }

    init(_ relay: RelayAddress, key: Secret, label: String, context: Bytes) {
        self.relay = relay
        queue = HKDF.key(from: key, label: label, context: context + relay.authority.utf8).revealed
    }

    init(_ relay: RelayAddress, queue: Bytes) {
        self.relay = relay
        self.queue = queue
    }

    package func hash(into hasher: inout Hasher) { queue.withUnsafeBytes { hasher.combine(bytes: $0) } }
}
