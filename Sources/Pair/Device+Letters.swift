import Basics
import Wire

/// Messages for one contact that neither it nor a relay has.
package struct UnleftMessages {
    package let contact: Contact.ID
    package let count: Int
    /// Why the first is not left. Nil while that is still being tried, or has not been.
    package let obstacle: LetterObstacle?
}

/// Leaving letters out of turn, and what a stop needs.
extension Device {
    /// Leaves them as if they had waited for an absent contact, for a sender that may be ended at any moment.
    package func leaveSoon(_ ids: [MessageID]) {
        for id in ids {
            guard let peer = runs[id.run].flatMap({ peers[$0] }),
                let message = peer.delivery[outbox: .messages].message(id.number)
            else { continue }
            if let obstacle = peer.letters.obstacle(toBodies: [], for: peer) ?? peer.obstacle(toUnasked: message) {
                context.report(.cannotLeave(id, obstacle, peer.contact.id))
            } else {
                peer.letters.sender.leave([message], because: .absence)
                context.schedule(peer)
            }
        }
    }

    /// Starts to leave everything that was sent and is not read, delivered or not. What requires a verified device is left
    /// only if `isAsked`.
    package func leaveUnread(isAsked: Bool = false) {
        for peer in orderedPeers where peer.delivery[outbox: .messages].cost > 0 {
            let obstacle = peer.letters.obstacle(for: peer)
            guard obstacle == nil || obstacle == .noLetterbox else { continue }
            peer.letters.sender.leaveAll(in: peer.delivery[outbox: .messages], isAsked: isAsked)
            context.schedule(peer)
        }
    }

    /// Stops collecting, and leaves the relays and the store as the next start should find them. `watchAgain` undoes it.
    package func putLettersBack() {
        context.isClosing = true
        storeWhatWasRead()
        for party in parties { context.schedule(party) }
    }

    /// Stores now what would have been stored within a second.
    package func storeWhatWasRead() {
        for peer in orderedPeers { peer.letters.storeWhatWasRead(of: peer) }
        for holder in orderedKeyHolders { holder.storeWhatWasRead() }
    }

    /// False once every relay has taken the letters that are being left or put back, or has failed.
    package var isLeavingLetters: Bool {
        peers.values.contains { $0.letters.sender.isBusy || $0.letters.receiver.isPuttingBack }
            || keyHolders.values.contains(where: \.receiver.isPuttingBack)
    }

    package var unleftMessages: [UnleftMessages] { pairings.contacts.compactMap { unleftMessages(for: $0.id) } }

    package func unleftMessages(for contact: Contact.ID) -> UnleftMessages? {
        guard let peer = peers[contact], peer.delivery[outbox: .messages].queuedCount > 0 else { return nil }
        let sender = peer.letters.sender
        let unleft = peer.delivery[outbox: .messages].messages.filter {
            $0.state == .queued && !sender.isLeft($0.number)
        }
        guard let first = unleft.first else { return nil }
        let obstacle = peer.letters.obstacle(for: peer) ?? sender.obstacle(to: first) ?? peer.obstacle(toUnasked: first)
        return UnleftMessages(contact: contact, count: unleft.count, obstacle: obstacle)
    }

    /// Whether letters of that contact or send key, or of any, may be about to be shown.
    package func isCollectingLetters(from id: Contact.ID?) -> Bool {
        guard let id else {
            return peers.values.contains(where: \.letters.receiver.isCollecting)
                || keyHolders.values.contains(where: \.receiver.isCollecting)
        }
        return (peers[id]?.letters.receiver ?? keyHolders[id]?.receiver)?.isCollecting ?? false
    }
}

extension Peer {
    /// Why that message is not left unless someone asks. Nil once someone has.
    fileprivate func obstacle(toUnasked message: Outbox.Summary) -> LetterObstacle? {
        guard !letters.sender.hasLetter(message.number) else { return nil }
        if contact.hasShortLifetime { return .shortLifetime }
        return letters.sender.needsRequest(message) ? .requiresVerified : nil
    }
}
