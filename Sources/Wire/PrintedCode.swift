import Basics
import Primitives

/// A secret that people copy as text: a prefix, and the Base32 of `length (2) || body || relays || checksum (5)`.
package protocol PrintedCode: Equatable, Sendable {
    static var prefix: String { get }
    /// The lengths that its bytes can have.
    static var sizes: ClosedRange<Int> { get }

    var bytes: Bytes { get }
    init(bytes: Bytes) throws(PrintedCodeError)
}

/// Why text gave no code or key. A later case says more than an earlier one.
package enum PrintedCodeError: Error, Comparable {
    case missing, cut, mistyped
    /// A send key where a pairing code belongs, or the reverse.
    case otherKind
    case unknownFlag, badRelay
    /// More than the reader takes.
    case several
    case tooLong
}

extension PrintedCode {
    package static var pasteLimit: Int { 256 * 1024 }
    static var checksumSize: Int { 5 }

    package var text: String { Self.prefix + Crockford.encode(bytes) }

    /// Whether the text holds one, whole or damaged. The prefix alone, as in prose, is not enough.
    package static func appears(in pasted: String) -> Bool {
        guard let text = try? PastedText<Self>(pasted) else { return false }
        return text.readings.contains { text.evidentCount(in: $0) > 0 }
    }

    package static func checksum(_ bytes: Bytes) -> Bytes {
        Bytes(SHA256.hash(prefix.utf8 + bytes).prefix(checksumSize))
    }

    static func framed(_ body: Bytes, relays: [RelayAddress]) -> Bytes {
        var body = body
        for relay in relays {
            body.append(sized: Bytes(relay.location.dropFirst("https://".count).utf8))
            body.append(sized: relay.pin ?? [])
            body.append(sized: Bytes((relay.token ?? "").utf8))
        }
        var bytes = Bytes()
        bytes.append(bigEndian: UInt16(2 + body.count + checksumSize))
        bytes += body
        return bytes + checksum(bytes)
    }

    /// A reader of what stands between the length and the checksum, if both are right.
    static func body(of bytes: Bytes) throws(PrintedCodeError) -> ByteReader {
        let checked = Bytes(bytes.dropLast(checksumSize))
        var reader = ByteReader(checked)
        guard checksum(checked) == bytes.suffix(checksumSize),
            (try? Int(reader.bigEndian(UInt16.self))) == bytes.count
        else { throw .mistyped }
        return reader
    }

    static func relays(from reader: inout ByteReader, limit: Int) throws(PrintedCodeError) -> [RelayAddress] {
        var relays: [RelayAddress] = []
        while !reader.isAtEnd, relays.count < limit {
            guard let location = try? reader.sized(), let pin = try? reader.sized(), let token = try? reader.sized()
            else { throw .mistyped }
            var address = Bytes("https://".utf8) + location + Bytes("#".utf8)
            if !pin.isEmpty { address += "pin=\(pin.hex)&".utf8 }
            if !token.isEmpty { address += "token=".utf8 + token }
            guard let relay = try? RelayAddress(String(decoding: address, as: UTF8.self)),
                !relays.contains(where: { $0.authority == relay.authority })
            else { throw .badRelay }
            relays.append(relay)
        }
        return relays
    }
}
