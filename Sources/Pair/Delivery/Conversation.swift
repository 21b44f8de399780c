import Basics
import Wire

/// The messages of one contact or send key once they have come, live or as letters: first unread, then in the history,
/// then forgotten. Each is shown once, however many ways it comes.
final class Conversation {
    /// A message, or one copy of it, needs no more room. Whoever holds that room takes these after each call.
    struct Release {
        let id: MessageID
        /// Nil if it came only as a letter.
        let footprint: Inbox.Footprint?
        /// False if the message is still unread, and a later copy has taken this one's place.
        let isFinished: Bool
    }

    /// It is longer than the sender waits, so that the sender never takes the dropping of a message for its reading.
    private static let unreadLife = Limits.unreadLife + .hours(1)

    private let contact: Contact.ID
    private let context: Context
    private(set) var unread = Unread()
    private(set) var history = History()
    var log: ReadLog
    private var releases: [Release] = []

    init(with contact: Contact.ID, stored: Letterboxes, context: Context) {
        self.contact = contact
        self.context = context
        // Without its log a message may be shown again, which is better than a home that does not open.
        log = (try? ReadLog(stored.readLog)) ?? ReadLog()
    }

    private var now: Instant { context.now.instant }

    /// When the next message expires here, unread or read.
    func expiry(lifetime: Duration) -> Instant? { earliest(unreadExpiry, history.expiry(lifetime: lifetime)) }

    private var unreadExpiry: Instant? { unread.oldest.map { $0.time + Self.unreadLife } }

    func isUnread(_ id: MessageID) -> Bool { unread[id] != nil }

    func takeReleases() -> [Release] { exchange(&releases, with: []) }

    // MARK: Live messages

    func take(_ arrivals: [Inbox.Arrival], from run: RunID) {
        let arrivalsBefore = context.arrivals
        for arrival in arrivals {
            switch arrival {
            case .message(let footprint, let body, let sent):
                take(MessageID(run: run, number: footprint.numbers.lowerBound), footprint, body: body, sent: sent)
            case .withdrawn(let numbers):
                for id in unread.ids(of: run, in: numbers) { removeUnread(id) }
                log.insert(numbers, of: run, on: context.now.day)
            }
        }
        if context.arrivals > arrivalsBefore { context.report(.arrived(contact)) }
    }

    private func take(_ id: MessageID, _ footprint: Inbox.Footprint, body: Bytes, sent: Int64?) {
        if let earlier = unread[id] {
            // Its letter came first, or a run that has come back after another sends it again. It stays one message.
            releases.append(Release(id: id, footprint: earlier.footprint, isFinished: false))
            unread.setFootprint(footprint, of: id)
        } else if log.contains(id) {
            finish(id, footprint)
        } else {
            append(id, body: body, sent: sent, marks: nil, footprint: footprint)
        }
    }

    // MARK: Letters

    /// None of them has been shown yet.
    func show(_ letters: [(letter: Letter, marks: LetterMarks)]) {
        for (letter, marks) in letters {
            guard case .message(let body) = letter.content else { continue }
            append(letter.id, body: body, sent: letter.sent, marks: marks, footprint: nil)
        }
        if !letters.isEmpty { context.report(.arrived(contact)) }
    }

    func withdraw(_ id: MessageID) {
        removeUnread(id)
        log.insert(id.number..<id.number + 1, of: id.run, on: context.now.day)
    }

    /// From now on, what is read of that run is stored.
    func noteLetter(of run: RunID, on day: Int64) { log.noteLetter(of: run, on: day) }

    // MARK: Reading

    /// Moves a message to the history, if it is unread.
    func markRead(_ id: MessageID) {
        let removed = removeUnread(id)
        guard var message = removed else { return }
        message.readAt = now
        history.append(message)
    }

    /// Reports what has become of messages that `run`, which is ours, sent. Those that were read join the history.
    func report(_ changes: [Outbox.Change], of run: RunID) {
        for change in changes {
            let id = MessageID(run: run, number: change.number)
            if change.state == .read {
                history.append(
                    Message(
                        id: id, contact: contact, isOutgoing: true, body: change.body, time: change.queuedAt ?? now,
                        readAt: now))
            }
            context.report(.state(id, change.state, contact))
        }
    }

    /// Drops the messages whose time is over, unread and read.
    func expire(lifetime: Duration) {
        while let oldest = unread.oldest, now >= oldest.time + Self.unreadLife { removeUnread(oldest.id) }
        history.expire(at: now, lifetime: lifetime)
    }

    private func append(_ id: MessageID, body: Bytes, sent: Int64?, marks: LetterMarks?, footprint: Inbox.Footprint?) {
        context.arrivals += 1
        let message = Message(
            id: id, contact: contact, isOutgoing: false, body: body, time: now, arrival: context.arrivals, sent: sent,
            letter: marks)
        unread.append(message, footprint: footprint)
    }

    /// Nil if no such message is unread.
    @discardableResult
    private func removeUnread(_ id: MessageID) -> Message? {
        let entry = unread.remove(id)
        guard let entry else { return nil }
        finish(id, entry.footprint)
        return entry.message
    }

    private func finish(_ id: MessageID, _ footprint: Inbox.Footprint?) {
        log.insert(footprint?.numbers ?? id.number..<id.number + 1, of: id.run, on: context.now.day)
        releases.append(Release(id: id, footprint: footprint, isFinished: true))
    }
}
