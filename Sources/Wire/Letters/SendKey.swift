import Basics
import Primitives

/// A letterbox and its relays as printed text, for a sender that has no home and no daemon.
package struct SendKey: PrintedCode, Sendable {
    package static let prefix = "dyadkey1"
    package static let relayLimit = 3
    /// From a key with one relay, whose name is one letter, to one with three of the longest.
    package static let sizes = 88...(84 + relayLimit * (RelayAddress.lengthLimit + 5))

    package let letterbox: Letterbox
    package let relays: [RelayAddress]

    package init(letterbox: Letterbox, relays: [RelayAddress]) {
        precondition(letterbox.kind == .sendKey && (1...Self.relayLimit).contains(relays.count))
        self.letterbox = letterbox
        self.relays = relays
    }

    package var bytes: Bytes {
        let flags: UInt8 = 0
        var body = [flags]
        body.append(bigEndian: letterbox.id)
        body.append(bigEndian: UInt32(clamping: letterbox.key.day))
        body += letterbox.key.secret.revealed + letterbox.publicKey
        return Self.framed(body, relays: relays)
    }

    package init(bytes: Bytes) throws(PairingCodeError) {
        var reader = try Self.body(of: bytes)
        guard (try? reader.byte()) == 0 else { throw .unknownFlag }
        do {
            let id = try reader.bigEndian(UInt64.self)
            let day = try DayKey.day(reader.number(size: 4))
            let key = DayKey(day: day, secret: Secret(copying: try reader.take(Secret.keySize)))
            letterbox = Letterbox(
                kind: .sendKey, id: id, publicKey: try Letterbox.usable(reader.take(X25519.size)), key: key)
        } catch {
            throw .mistyped
        }
        relays = try Self.relays(from: &reader, limit: Self.relayLimit)
        guard !relays.isEmpty, self.bytes == bytes else { throw .badRelay }
    }
}
