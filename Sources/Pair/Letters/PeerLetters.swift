import Basics
import Wire

/// A pair's letters in both directions, while the daemon runs.
final class PeerLetters {
    let receiver: LetterReceiver
    let sender: LetterSender
    private let context: Context
    /// Since when there has been no session, or an answer has been awaited that is now overdue.
    private var awaySince: Instant?

    init(_ contact: Contact, run: RunID, conversation: Conversation, context: Context) {
        self.context = context
        receiver = LetterReceiver(
            kind: .contact, stored: contact.letters.incoming, conversation: conversation, context: context)
        sender = LetterSender(contact: contact.id, run: run, context: context)
    }

    /// What keeps every letter to that peer from being left.
    func obstacle(for peer: Peer) -> LetterObstacle? {
        guard context.usesLetters else { return .turnedOff }
        guard !peer.paths.present.relays.isEmpty else { return .noRelay }
        let stored = peer.contact.letters
        guard stored.held == nil else { return nil }
        if stored.isRefused { return .turnedOffByContact }
        return peer.terms.theirs?.capabilities.contains(.letters) == false ? .unsupported : .noLetterbox
    }

    /// Why new messages of these sizes could not be left, if that is known already.
    func obstacle(toBodies sizes: [Int], for peer: Peer) -> LetterObstacle? {
        let general = obstacle(for: peer)
        // While the contact answers, its letterbox is on its way.
        let isAboutToChange = general == .noLetterbox && !peer.isAway
        return (isAboutToChange ? nil : general) ?? sender.obstacle(toBodies: sizes)
    }

    /// The stored contact, the relays or the settings have changed.
    func review() {
        receiver.review()
        sender.review()
    }

    func relayIsBack() {
        receiver.relayIsBack()
        sender.relayIsBack()
    }

    func storeWhatWasRead(of peer: Peer) {
        receiver.flush(peer.contact.letters.incoming, store: peer.store(letterboxes:))
    }

    func close() {
        receiver.close()
        sender.close()
    }

    func advance(for peer: Peer) -> Instant? {
        awaySince = peer.hasSession ? peer.delivery.silentSince : awaySince ?? context.now.instant
        ageHeldKey(of: peer)
        let collecting = receiver.advance(
            peer.contact.letters.incoming, relays: peer.paths.present.relays, isAway: awaySince != nil, for: peer,
            store: peer.store(letterboxes:))
        guard !sender.isEmpty || (awaySince != nil && peer.delivery[outbox: .messages].queuedCount > 0) else {
            sender.review()
            return collecting
        }
        let situation = LetterSender.Situation(
            contact: peer.contact, relays: peer.paths.present.relays, obstacle: obstacle(for: peer),
            awaySince: awaySince)
        return earliest(collecting, sender.advance(peer.delivery[outbox: .messages], in: situation, for: peer))
    }

    // MARK: The contact's key

    private static let storeRetryPause = Duration.minutes(1)
    private var agingPausedUntil = Instant(milliseconds: 0)

    /// A home that sends keeps only yesterday's key.
    private func ageHeldKey(of peer: Peer) {
        let yesterday = context.provenTime.day(context.now) - 1
        guard let day = peer.contact.letters.held?.key.day, day < yesterday, context.now.instant >= agingPausedUntil
        else { return }
        do throws(Failure) {
            try peer.store { $0.letters.held = $0.letters.held?.stepped(to: yesterday) }
        } catch {
            context.report(.cannotStore(error))
            agingPausedUntil = context.now.instant + Self.storeRetryPause
        }
    }
}

extension Peer {
    fileprivate func store(letterboxes: Letterboxes) throws(Failure) { try store { $0.letters.incoming = letterboxes } }
}
