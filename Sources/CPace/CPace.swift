import Basics
import Primitives

/// One party's run of CPace, a key exchange that is authenticated by a password (draft-irtf-cfrg-cpace-21).
///
/// It is the suite CPACE-RISTR255-SHA512 in the initiator-responder setting, whose transcript is ordered. Each run gives
/// the other party one guess at the password, and an observer none.
package struct CPace {
    package enum Role { case initiator, responder }

    /// What a party sends: `Ya` and `ADa`, or `Yb` and `ADb`.
    package struct Message: Equatable {
        package let share: Bytes
        package let associatedData: Bytes

        package init(share: Bytes, associatedData: Bytes = []) {
            self.share = share
            self.associatedData = associatedData
        }
    }

    package static let shareSize = Ristretto255.size
    private static let dsi = Bytes("CPaceRistretto255".utf8)

    package let message: Message
    private let role: Role
    private let sessionID: Bytes
    private let scalar: Secret

    /// `randomness` is 32 uniform bytes that serve no other run.
    package init(
        _ role: Role, password: Secret, channel: Bytes, sessionID: Bytes, associatedData: Bytes = [],
        randomness: Secret
    ) throws(CryptoError) {
        self.role = role
        self.sessionID = sessionID
        scalar = Self.sampleScalar(from: randomness)
        let generator = Self.generator(password: password, channel: channel, sessionID: sessionID)
        message = Message(
            share: try Ristretto255.multiply(generator, by: scalar).revealed, associatedData: associatedData)
    }

    /// `ISK`. It equals the other party's only if the password, the channel and the session's id were the same.
    package func sessionKey(with theirs: Message) throws(CryptoError) -> Secret {
        let shared = try Ristretto255.multiply(Secret(copying: theirs.share), by: scalar)
        let transcript = role == .initiator ? Self.transcript(message, theirs) : Self.transcript(theirs, message)
        let before = Self.lvCat(Self.dsi + "_ISK".utf8, sessionID)
        return SHA512.hash(Self.join(before, prependingLengthTo: shared, transcript))
    }

    /// `calculate_generator`.
    static func generator(password: Secret, channel: Bytes, sessionID: Bytes) -> Secret {
        let string = generatorString(password: password, channel: channel, sessionID: sessionID)
        return Ristretto255.element(fromHash: SHA512.hash(string))
    }

    /// The zeros fill the hash's first block, so that the password is hashed with nothing that an attacker varies.
    static func generatorString(password: Secret, channel: Bytes, sessionID: Bytes) -> Secret {
        let used = lvCat(dsi).count + lengthPrefix(password.count).count + password.count + 1
        let zeros = Bytes(repeating: 0, count: max(0, SHA512.blockSize - used))
        return join(lvCat(dsi), prependingLengthTo: password, lvCat(zeros, channel, sessionID))
    }

    /// `transcript_ir`.
    static func transcript(_ initiator: Message, _ responder: Message) -> Bytes {
        lvCat(initiator.share, initiator.associatedData) + lvCat(responder.share, responder.associatedData)
    }

    /// `lv_cat`: each part behind its length in LEB128.
    static func lvCat(_ parts: Bytes...) -> Bytes { parts.flatMap { lengthPrefix($0.count) + $0 } }

    private static func lengthPrefix(_ count: Int) -> Bytes {
        var prefix = Bytes()
        prefix.append(varint: UInt64(count))
        return prefix
    }

    /// Keeps the secret part out of ordinary memory.
    private static func join(_ before: Bytes, prependingLengthTo secret: Secret, _ after: Bytes) -> Secret {
        Secret(joining: [Secret(copying: before + lengthPrefix(secret.count)), secret, Secret(copying: after)])
    }

    /// `sample_scalar`: the low 252 bits, which are always below the group's order.
    private static func sampleScalar(from randomness: Secret) -> Secret {
        precondition(randomness.count == Ristretto255.size)
        return Secret { scalar in
            randomness.withBytes { scalar.update(from: $0, count: Ristretto255.size) }
            scalar[Ristretto255.size - 1] &= 0x0f
        }
    }
}
