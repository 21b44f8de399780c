import Basics
import Wire

/// Why a message cannot be left as a letter.
package enum LetterObstacle: Equatable {
    case turnedOff
    /// The contact has turned letters off, or has no room for another letterbox just now.
    case turnedOffByContact
    /// The contact runs an earlier release.
    case unsupported
    /// The two have not been online together since they paired, upgraded or moved.
    case noLetterbox
    /// The pair uses only the local network.
    case noRelay
    case unverified
    /// Its body is over `Letter.bodyLimit`.
    case tooLong
    /// Unread letters already take `Limits.letterBytes` or `Limits.letterBlobs`.
    case tooMany
    /// The pair has agreed on a short lifetime, so nothing is left unless someone asks.
    case shortLifetime
    /// The message is only for a verified device, so it is not left unless someone asks.
    case requiresVerified
    /// That relay's `Date` is missing, or over an hour from our clock.
    case wrongClock(RelayAddress)
    case relay(Failure)

    package var kind: ErrorKind {
        switch self {
        case .unverified: .unverified
        case .tooLong: .messageTooLarge
        case .tooMany: .tooMany
        case .wrongClock: .clockSkew
        case .relay(let failure): failure.kind
        case .turnedOff, .turnedOffByContact: .lettersOff
        case .unsupported: .peerTooOld
        case .noLetterbox: .noLetterbox
        case .noRelay: .noRelay
        case .shortLifetime, .requiresVerified: .onlyOnRequest
        }
    }
}
