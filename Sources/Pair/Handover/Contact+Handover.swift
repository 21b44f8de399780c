import Basics
import Primitives
import Wire

/// How a stored contact changes when either device moves. `identity` is always our own static public key.
extension Contact {
    /// A sealed file may open under any of these. The first is the one to seal under, since the peer is sure to have it.
    package func epochs(identity: Bytes) -> [Epoch] {
        let next = nextKeys?.epoch.map { [$0] } ?? []
        return [presentEpoch(identity: identity)] + next + formerEpochs
    }

    /// The contact as our new device will hold it, with a token for this move under each handover key.
    package func moved(from old: Bytes, to new: Bytes) -> Self {
        func addingToken(to keys: PairKeys) -> PairKeys {
            var keys = keys
            keys.tokens.append(Handover(keys, role: role).token(from: old, to: new))
            return keys
        }
        var copy = self
        copy.keys.epoch = presentEpoch(identity: old)
        copy.keys = addingToken(to: copy.keys)
        copy.nextKeys = nextKeys.map(addingToken)
        return copy
    }

    /// Takes in the handshake after a move, and returns the keys that are to replace the present ones.
    /// Only the joiner keeps them in the contact: see `Rekeying`.
    mutating func accept(_ handover: HandoverResult, identity: Bytes) -> PairKeys {
        keys.epoch = presentEpoch(identity: identity)
        if handover.mover == .peer {
            // The contact becomes unverified even if its key stays, since the SAS that was compared is replaced.
            peerKey = handover.peerKey
            isVerified = false
            isNewDevice = true
        }
        sas = handover.sas
        letters.noteHandover()
        var next = PairKeys(key: pairKey, session: handover.secret)
        next.epoch = Epoch(pairKey: next.pairKey, role: role, ours: identity, theirs: peerKey)
        if role == .joiner { nextKeys = next }
        return next
    }

    /// Ends the present epoch.
    mutating func replaceKeys(with next: PairKeys, identity: Bytes) {
        formerEpochs = Array(([presentEpoch(identity: identity)] + formerEpochs).prefix(Limits.formerEpochs))
        firstPairKey = firstPairKey ?? pairKey
        keys = next
        nextKeys = nil
    }

    private func presentEpoch(identity: Bytes) -> Epoch {
        keys.epoch ?? Epoch(pairKey: pairKey, role: role, ours: identity, theirs: peerKey)
    }
}
