import Basics
import Primitives
import Wire

/// A pair key, with the identities that held it. A move replaces both.
package struct Era: Equatable {
    package let pairKey: Secret
    package let inviterKey: Bytes
    package let joinerKey: Bytes

    init(pairKey: Secret, role: Role, ours: Bytes, theirs: Bytes) {
        self.pairKey = pairKey
        (inviterKey, joinerKey) = role == .inviter ? (ours, theirs) : (theirs, ours)
    }
}

extension Contact {
    /// The first is the one to seal a file under, since the peer is sure to have it. A file may open under any.
    package func eras(identity: Bytes) -> [Era] { [Era(pairKey: pairKey, role: role, ours: identity, theirs: peerKey)] }
}
