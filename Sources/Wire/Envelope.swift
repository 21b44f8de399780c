import Basics
import Primitives

/// The part a device played in pairing. It keeps it for good: the joiner starts every handshake.
package enum Role: UInt8, Sendable {
    case inviter = 1
    case joiner = 2

    package var other: Self { self == .inviter ? .joiner : .inviter }
    var direction: String { self == .inviter ? "to inviter" : "to joiner" }
}

/// The outer layer of every frame. It hides everything but a size bucket from whoever lacks the PSK.
package struct Envelope: Equatable {
    package enum Kind: UInt8 {
        case ratchet = 1
        case handshake = 2
        case reset = 3
        case letter = 4
        case notice = 5
        case shortCode = 6
    }

    /// The largest sealed part. With the salt and the tag it fits a relay's 256 KiB.
    package static let sealedLimit = 63 * 4096
    private static let headerSize = 5

    package let kind: Kind
    package let payload: Bytes

    package init(_ kind: Kind, _ payload: Bytes) {
        self.kind = kind
        self.payload = payload
    }

    package static func bucket(for size: Int) -> Int {
        size <= 256 ? 256 : size <= 1024 ? 1024 : (size + 4095) / 4096 * 4096
    }

    /// The largest payload that seals to the same size as one of `size` bytes.
    package static func capacity(forPayload size: Int) -> Int { bucket(for: headerSize + size) - headerSize }

    static func blobSize(forPayload size: Int) -> Int { bucket(for: headerSize + size) + SaltedBox.overhead }

    /// The key depends on the queue's address. Otherwise a relay could serve an old frame on every queue, and learn
    /// from who answers which of today's queues belongs to yesterday's pair.
    package func sealed(to recipient: Role, queue: Bytes, psk: Secret, entropy: any Entropy) -> Bytes {
        sealed(label: Self.label(recipient), queue: queue, key: psk, entropy: entropy)
    }

    func sealed(label: String, queue: Bytes, key: Secret, entropy: any Entropy) -> Bytes {
        let size = Self.bucket(for: Self.headerSize + payload.count)
        precondition(size <= Self.sealedLimit)
        var plaintext = [kind.rawValue]
        plaintext.reserveCapacity(size)
        plaintext.append(bigEndian: UInt32(payload.count))
        plaintext += payload
        plaintext += repeatElement(0, count: size - plaintext.count)
        return SaltedBox.seal(plaintext, key: key, label: label, context: queue, entropy: entropy)
    }

    /// Nil for anything that is not an envelope for `recipient` under this PSK, our own included.
    package init?(opening blob: Bytes, as recipient: Role, queue: Bytes, psk: Secret) {
        self.init(opening: blob, label: Self.label(recipient), queue: queue, key: psk)
    }

    init?(opening blob: Bytes, label: String, queue: Bytes, key: Secret) {
        let size = blob.count - SaltedBox.overhead
        guard size == Self.bucket(for: size), size <= Self.sealedLimit,
            let plaintext = try? SaltedBox.open(blob, key: key, label: label, context: queue)
        else { return nil }
        var reader = ByteReader(plaintext)
        guard let kind = try? Kind(rawValue: reader.byte()),
            let payload = try? reader.take(Int(reader.bigEndian(UInt32.self))),
            reader.isOnlyPadding
        else { return nil }
        self.init(kind, payload)
    }

    private static func label(_ recipient: Role) -> String { "dyad1 envelope " + recipient.direction }
}
