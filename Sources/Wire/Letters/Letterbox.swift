import Basics
import Primitives

/// Each letter is left twice, so that one cut fetch or one crash of the receiver cannot destroy it.
package enum LetterQueue: UInt8, CaseIterable, Sendable {
    case first, spare
}

/// What a sender holds in order to leave letters for one receiver. Its addresses are those of the day of its key.
package struct Letterbox: Equatable, Sendable {
    package enum Kind: UInt8, Sendable {
        case contact, sendKey
    }

    private enum Tag: UInt64, FieldTag {
        case kind = 1
        case id = 2
        case publicKey = 3
        case day = 4
        case dayKey = 5
    }

    /// Every private key gives zero with a point of low order, so any one serves to find them.
    private static let probe = X25519(privateKey: Secret(copying: Bytes(repeating: 1, count: X25519.size)))

    package let kind: Kind
    package let id: UInt64
    package let publicKey: Bytes
    package let key: DayKey

    package init(kind: Kind, id: UInt64, publicKey: Bytes, key: DayKey) {
        self.kind = kind
        self.id = id
        self.publicKey = publicKey
        self.key = key
    }

    package func stepped(to day: Int64) -> Letterbox? {
        key.stepped(to: day).map { Letterbox(kind: kind, id: id, publicKey: publicKey, key: $0) }
    }

    package func mailbox(_ queue: LetterQueue, on relay: RelayAddress) -> Mailbox {
        Mailbox(relay, key: key.secret, label: "dyad1 letter queue", context: [queue.rawValue])
    }

    /// What is rung to wake the receiver.
    package func bell(on relay: RelayAddress) -> Mailbox {
        Mailbox(relay, key: key.secret, label: "dyad1 letter bell", context: [])
    }

    package var fields: Fields {
        var fields = Fields()
        fields.add(Tag.kind, number: UInt64(kind.rawValue))
        fields.add(Tag.id, number: id)
        fields.add(Tag.publicKey, publicKey)
        fields.add(Tag.day, number: UInt64(clamping: key.day))
        fields.add(Tag.dayKey, key.secret.revealed)
        return fields
    }

    package init(_ fields: Fields) throws(Malformed) {
        guard let kind = UInt8(exactly: try fields.number(Tag.kind)).flatMap(Kind.init) else { throw Malformed() }
        self.init(
            kind: kind, id: try fields.number(Tag.id), publicKey: try Self.usable(fields.bytes(Tag.publicKey)),
            key: DayKey(day: try DayKey.day(fields.number(Tag.day)), secret: try fields.secret(Tag.dayKey)))
    }

    /// A public key as it was read from a peer or a file. Sealing relies on this check.
    static func usable(_ publicKey: Bytes) throws(Malformed) -> Bytes {
        guard (try? probe.sharedSecret(with: publicKey)) != nil else { throw Malformed() }
        return publicKey
    }
}
