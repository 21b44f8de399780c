import Basics
import Primitives

/// What the inviter prints and the joiner pastes.
package struct PairingCode: PrintedCode {
    package struct Flags: OptionSet, Sendable {
        package let rawValue: UInt8
        package init(rawValue: UInt8) { self.rawValue = rawValue }

        /// No relay but those named may carry this pair.
        package static let exclusive = Self(rawValue: 1)
        /// The inviter refuses the classical suite.
        package static let requiresHybrid = Self(rawValue: 2)
        /// It joins two devices of one person, for a move.
        package static let move = Self(rawValue: 4)
        static let known: Self = [.exclusive, .requiresHybrid, .move]
    }

    package static let prefix = "dyad1"
    package static let relayLimit = 3
    package static let defaultLife = Duration.seconds(300)
    package static let lifeLimit = Duration.seconds(3600)
    /// From a code with no relay to one with three of the longest.
    package static let sizes = 76...(76 + relayLimit * (RelayAddress.lengthLimit + 5))

    package let flags: Flags
    /// Unix time, by the inviter's clock.
    package let expires: Int64
    package let psk: Secret
    package let inviterKey: Bytes
    /// All https, because no other `RelayAddress` exists.
    package let relays: [RelayAddress]

    package init(flags: Flags, expires: Int64, psk: Secret, inviterKey: Bytes, relays: [RelayAddress]) {
        precondition(relays.count <= Self.relayLimit)
        self.flags = flags
        self.expires = expires
        self.psk = psk
        self.inviterKey = inviterKey
        self.relays = relays
    }

    package var bytes: Bytes {
        var body = [flags.rawValue]
        body.append(bigEndian: UInt32(clamping: expires))
        body += psk.revealed + inviterKey
        return Self.framed(body, relays: relays)
    }

    package init(bytes: Bytes) throws(PrintedCodeError) {
        var reader = try Self.body(of: bytes)
        guard let flags = try? Flags(rawValue: reader.byte()) else { throw .mistyped }
        guard Flags.known.isSuperset(of: flags) else { throw .unknownFlag }
        self.flags = flags
        do {
            expires = Int64(try reader.bigEndian(UInt32.self))
            psk = Secret(copying: try reader.take(Secret.keySize))
            inviterKey = try reader.take(X25519.size)
        } catch {
            throw .mistyped
        }
        relays = try Self.relays(from: &reader, limit: Self.relayLimit)
        // One spelling only, since the handshake binds these very bytes.
        guard self.bytes == bytes else { throw .badRelay }
    }

    /// Text that holds two different codes is refused.
    package init(findingIn pasted: String) throws(PrintedCodeError) {
        let text = try PastedText<Self>(pasted)
        var problem = PrintedCodeError.missing
        for reading in text.readings {
            let finds = text.finds(in: reading)
            if let code = finds.codes.first {
                guard finds.codes.allSatisfy({ $0 == code }) else { throw .several }
                self = code
                return
            }
            problem = max(problem, finds.problem)
        }
        problem = text.explaining(problem)
        throw problem == .missing && SendKey.appears(in: pasted) ? .otherKind : problem
    }
}
