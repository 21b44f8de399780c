import Basics
import Primitives

/// One queue on one relay. Knowing its address is the only credential for it.
///
/// Every address depends on the relay's name, so one relay cannot drain a pair's queue on another.
package struct Mailbox: Hashable, Sendable {
    package let relay: RelayAddress
    package let queue: Bytes

    /// Where joiners write to the holder of a code.
    package static func rendezvous(psk: Secret, relay: RelayAddress) -> Self {
        Self(relay, key: psk, label: "dyad1 queue rendezvous", context: [])
    }

    /// Where the inviter answers one attempt, so that two joiners cannot take each other's frames.
    package static func reply(psk: Secret, attempt: Bytes, relay: RelayAddress) -> Self {
        Self(relay, key: psk, label: "dyad1 queue reply", context: attempt)
    }

    /// One direction of a pair, on one UTC day.
    package static func pair(key: Secret, to recipient: Role, day: Int64, relay: RelayAddress) -> Self {
        var context = Bytes()
        context.append(bigEndian: day)
        return Self(relay, key: key, label: "dyad1 queue " + recipient.direction, context: context)
    }

    private init(_ relay: RelayAddress, key: Secret, label: String, context: Bytes) {
        self.relay = relay
        queue = HKDF.key(from: key, label: label, context: context + relay.authority.utf8).revealed
    }

    package func hash(into hasher: inout Hasher) { queue.withUnsafeBytes { hasher.combine(bytes: $0) } }
}
