import Basics
import Wire

/// What a short code needs of the device that holds its pairing code.
extension Device {
    /// Nil once it has expired.
    package func invitation(with pairingCode: PairingCode) -> Invitation? {
        invitations.map(\.invitation).first { $0.pairingCode == pairingCode }
    }

    /// Revokes the pairing code, if it is still open.
    package func giveUp(_ pairingCode: PairingCode, because reason: PairingFailure) {
        for open in invitations where open.invitation.pairingCode == pairingCode && open.invitation.state == .open {
            do { try open.revoke(because: reason) } catch { context.report(.cannotStore(error)) }
        }
    }

    package func raise(_ event: SecurityEvent, about name: String) { context.report(.security(event, name: name)) }
}
