import Basics
import Wire

/// One send key while the daemon runs. It only receives, and has no sessions.
final class KeyHolder: Party {
    private let context: Context
    /// As it is stored.
    private(set) var key: StoredSendKey
    let conversation: Conversation
    let receiver: LetterReceiver

    init(_ key: StoredSendKey, context: Context) {
        self.key = key
        self.context = context
        conversation = Conversation(with: key.id, stored: key.incoming, context: context)
        receiver = LetterReceiver(kind: .sendKey, stored: key.incoming, conversation: conversation, context: context)
        context.effects.append(.bellsChanged)
        context.schedule(self)
    }

    func close() {
        receiver.close()
        context.effects.append(.bellsChanged)
    }

    func markRead(_ id: MessageID) {
        conversation.markRead(id)
        passOnReleases()
        context.schedule(self)
    }

    func storeWhatWasRead() { receiver.flush(key.incoming, store: store) }

    /// Its letters come by errands, so it watches no mailbox.
    func receive(_ blob: Bytes, from mailbox: Mailbox) {}

    func regained() { receiver.relayIsBack() }

    func advance() -> Instant? {
        conversation.expire(lifetime: Limits.defaultLifetime)
        passOnReleases()
        let collecting = receiver.advance(key.incoming, relays: key.relays, isAway: false, for: self, store: store)
        return earliest(collecting, conversation.expiry(lifetime: Limits.defaultLifetime))
    }

    private func passOnReleases() {
        for release in conversation.takeReleases() { receiver.finished(release.id) }
    }

    private func store(_ letterboxes: Letterboxes) throws(Failure) {
        var draft = key
        draft.incoming = letterboxes
        try context.commit { $0.put(draft) }
        key = draft
    }
}
