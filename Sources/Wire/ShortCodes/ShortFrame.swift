import Basics
import CPace

/// One step of the exchange that carries a pairing code to whoever knows its short code.
///
///     frame = step (1) || id (16) || the step's content
package struct ShortFrame: Equatable {
    /// Nothing proves a refusal, since after wrong words there is no key to prove it with.
    package enum Refusal: UInt8, Sendable {
        case wrongWords = 1
        /// Another session has been given the pairing code.
        case used = 2
        /// The short code was revoked, or guessed at too often.
        case ended = 3
    }

    package enum Step: Equatable {
        case first(share: Bytes)
        case second(share: Bytes)
        /// It has the share of `first` again, so that the inviter needs to remember nothing before this.
        case third(share: Bytes, confirmation: Bytes)
        case fourth(sealedCode: Bytes)
        case refused(Refusal)
    }

    package static let idSize = 16
    private static let confirmationSize = 32

    package let id: Bytes
    package let step: Step

    package init(id: Bytes, _ step: Step) {
        self.id = id
        self.step = step
    }

    package init(_ bytes: Bytes) throws(Malformed) {
        var reader = ByteReader(bytes)
        let number = try reader.byte()
        id = try reader.take(Self.idSize)
        switch number {
        case 1: step = .first(share: try reader.take(CPace.shareSize))
        case 2: step = .second(share: try reader.take(CPace.shareSize))
        case 3:
            step = .third(share: try reader.take(CPace.shareSize), confirmation: try reader.take(Self.confirmationSize))
        case 4: step = .fourth(sealedCode: reader.rest())
        case 5: step = .refused(Refusal(rawValue: try reader.byte()) ?? .ended)
        default: throw Malformed()
        }
        guard reader.isAtEnd else { throw Malformed() }
    }

    package var encoded: Bytes {
        switch step {
        case .first(let share): [1] + id + share
        case .second(let share): [2] + id + share
        case .third(let share, let confirmation): [3] + id + share + confirmation
        case .fourth(let sealedCode): [4] + id + sealedCode
        case .refused(let refusal): [5] + id + [refusal.rawValue]
        }
    }
}
