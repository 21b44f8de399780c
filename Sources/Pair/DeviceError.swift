import Basics

/// Why a `Device` refused a call. Nothing has changed when one is thrown, unless the call says otherwise.
package enum DeviceError: TypedError, Equatable {
    case contactRemoved
    /// The inviter has not confirmed the pairing.
    case notConfirmed(Contact.ID)

    case badName
    /// A contact, an open invitation or a join has it, in any case.
    case nameTaken(String)
    case noOpenInvitation(name: String)
    /// There are `Limits.contacts` contacts, or `Limits.pairingCodes` pairing codes.
    case noRoomToPair
    case pairingCodeLifeOutOfRange
    /// This device printed the pairing code that it was to join with.
    case ownPairingCode
    /// A join was given a pairing code that is for a move.
    case pairingCodeIsForMove
    /// A move was given an ordinary pairing code.
    case pairingCodeIsNotForMove
    /// The pairing code has no relay, and the local network is off.
    case localNetworkOff
    /// The hybrid suite is required, and this device has no ML-KEM.
    case hybridUnavailable

    case messageTooLarge
    case outboxFull(Contact.ID)
    case noSuchMessage(MessageID)
    case cannotLeave(LetterObstacle, Contact.ID)
    case tooManySendKeys

    /// A pair has from one to `PairingCode.relayLimit` relays.
    case relayCountOutOfRange
    case tooManyConfiguredRelays
    case lifetimeOutOfRange
    /// The pair may use only the relays of its pairing code.
    case exclusive(Contact.ID)
    case noProposal(Contact.ID, Term)
    case tooManyProposals(Contact.ID)

    /// The store refused, and this is what it said.
    case cannotStore(Failure)

    package var kind: ErrorKind {
        switch self {
        case .contactRemoved: .noSuchContact
        case .notConfirmed: .notPaired
        case .badName: .badName
        case .nameTaken: .nameTaken
        case .noOpenInvitation: .noSuchCode
        case .noRoomToPair, .tooManyProposals, .tooManySendKeys: .tooMany
        case .cannotLeave(let obstacle, _): obstacle.kind
        case .pairingCodeLifeOutOfRange, .relayCountOutOfRange, .tooManyConfiguredRelays, .lifetimeOutOfRange: .usage
        case .ownPairingCode: .ownCode
        case .pairingCodeIsForMove, .pairingCodeIsNotForMove: .wrongKindOfCode
        case .localNetworkOff: .lanOff
        case .hybridUnavailable: .pqUnavailable
        case .messageTooLarge: .messageTooLarge
        case .outboxFull: .outboxFull
        case .noSuchMessage: .noSuchMessage
        case .exclusive: .exclusive
        case .noProposal: .noProposal
        case .cannotStore(let failure): failure.kind
        }
    }
}

/// Passes on the store's failure as a `DeviceError`.
func storing(_ write: @autoclosure () throws(Failure) -> Void) throws(DeviceError) {
    do { try write() } catch { throw .cannotStore(error) }
}
