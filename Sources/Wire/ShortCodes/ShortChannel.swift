import Basics
import Primitives

/// The two queues of one nameplate, on one relay or on the local network.
///
/// It never holds the password. So no address and no envelope can depend on that, or a relay could guess it offline.
package struct ShortChannel: Hashable, Sendable {
    package enum Purpose: UInt8, Sendable {
        case pair = 1
        case move = 2

        /// A recorded exchange falls to a quantum computer, and a move must not fall with it.
        package func fits(_ flags: PairingCode.Flags) -> Bool {
            self == .move ? flags.isSuperset(of: [.move, .requiresHybrid]) : !flags.contains(.move)
        }
    }

    package let purpose: Purpose
    package let nameplate: UInt16
    /// The relay's, or `local`.
    package let authority: String

    package init(_ purpose: Purpose, nameplate: UInt16, authority: String) {
        self.purpose = purpose
        self.nameplate = nameplate
        self.authority = authority
    }

    /// CPace's channel identifier.
    var identifier: Bytes {
        var bytes = Bytes("dyad1 short".utf8) + [purpose.rawValue]
        bytes.append(bigEndian: nameplate)
        return bytes + authority.utf8
    }

    /// Anyone can derive it. The envelope only makes these frames look like all others.
    private var key: Secret { Secret(copying: SHA256.hash(identifier)) }

    package func queue(to recipient: Role) -> Bytes {
        HKDF.key(from: key, label: "dyad1 queue short " + recipient.direction).revealed
    }

    /// For a relay that is verified, or the local network.
    package func mailbox(to recipient: Role, on relay: RelayAddress) -> Mailbox {
        precondition(relay.authority == authority)
        return Mailbox(relay, queue: queue(to: recipient))
    }

    package func blob(of frame: ShortFrame, to recipient: Role, entropy: any Entropy) -> Bytes {
        Envelope(.shortCode, frame.encoded).sealed(
            to: recipient, queue: queue(to: recipient), psk: key, entropy: entropy)
    }

    package func frame(in blob: Bytes, as recipient: Role) -> ShortFrame? {
        guard let envelope = Envelope(opening: blob, as: recipient, queue: queue(to: recipient), psk: key),
            envelope.kind == .shortCode
        else { return nil }
        return try? ShortFrame(envelope.payload)
    }
}
