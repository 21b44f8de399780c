import Basics
import Primitives

/// A letterbox and its relays as printed text, for a sender that has no home and no daemon.
package struct SendKey: PrintedCode {
    package static let prefix = "dyadkey1"
    package static let relayLimit = 3
    /// In one text. Each takes up to nine connections.
    package static let countLimit = 16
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

    package init(bytes: Bytes) throws(PrintedCodeError) {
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

    /// Every key in the text, once each. One that is damaged fails them all, since its receiver would otherwise be
    /// passed over without a word.
    package static func all(in pasted: String) throws(PrintedCodeError) -> [SendKey] {
        let text = try PastedText<Self>(pasted)
        // A reading that leaves out markup or margins may have left out a whole key with them.
        let evident = text.readings.map(text.evidentCount).max() ?? 0
        var problem = PrintedCodeError.missing
        for reading in text.readings {
            let finds = text.finds(in: reading)
            problem = max(problem, finds.problem)
            guard !finds.codes.isEmpty else { continue }
            guard finds.codes.count + finds.damagedCopies >= evident, !text.hasStray(beside: finds.codes) else {
                problem = max(problem, .cut)
                continue
            }
            var keys: [SendKey] = []
            for key in finds.codes where !keys.contains(key) { keys.append(key) }
            guard keys.count <= countLimit else { throw .several }
            return keys
        }
        if evident > PastedText<Self>.startLimit { throw .several }
        throw PairingCode.appears(in: pasted) ? .otherKind : text.explaining(problem)
    }
}
