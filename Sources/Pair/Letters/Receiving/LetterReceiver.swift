import Basics
import Wire

/// All the letters of one contact or send key, from the relay to the conversation, and the keys and ids that are stored
/// for them.
///
///     queues -> collector -> sorter -> conversation -> read log -> store
final class LetterReceiver {
    /// How long letters wait for older ones that another day or relay may bring.
    private static let gatheringLimit = Duration.seconds(2)
    /// Reading is stored this soon, and then no more often than `writePause`.
    private static let writeDelay = Duration.milliseconds(100)
    private static let writePause = Duration.seconds(1)
    private static let storeRetryPause = Duration.seconds(5)

    private let kind: Letterbox.Kind
    private let conversation: Conversation
    private let context: Context
    private let collector: LetterCollector
    private var sorter = LetterSorter()
    /// The cost of each letter that is in the sorter, or is shown and unread.
    private var unread: [MessageID: Int] = [:]
    /// Their sum. At `Limits.unread`, fetching stops.
    private(set) var cost = 0

    private var nextWrite: Instant?
    private var writesPausedUntil: Instant?
    /// A withdrawal has been acted on and is not stored yet. A fetch could take its last copy, and after a crash its
    /// message would then come back, so fetching waits for the next attempt to write.
    private var hasFreshWithdrawal = false
    private var forgottenBefore: Int64 = 0
    private var nextHourlyLook: Instant
    /// The Unix time and the result of the last whole turn. Nil when something has happened since.
    private var lastTurn: (unixTime: Int64, deadline: Instant?)?

    init(kind: Letterbox.Kind, stored: Letterboxes, conversation: Conversation, context: Context) {
        self.kind = kind
        self.conversation = conversation
        self.context = context
        collector = LetterCollector(context: context)
        nextHourlyLook = context.now.instant + .hours(1)
        for own in stored.own { context.provenTime.noteStoredKey(ofDay: own.keyDay, at: context.now.instant) }
    }

    /// Those that have been shown.
    var unreadCount: Int { unread.count - sorter.held.count }
    var waitingCount: Int { sorter.waitingCount }
    var isCollecting: Bool { collector.isCollecting || sorter.unsortedSince != nil }
    var isPuttingBack: Bool { context.isClosing && collector.isPuttingBack }

    private var now: Instant { context.now.instant }

    // MARK: What happens between turns

    func heard(_ notice: LetterNotice, by relay: RelayAddress) {
        collector.heard(notice, by: relay)
        lastTurn = nil
    }

    func relayIsBack() {
        collector.recover()
        lastTurn = nil
    }

    /// What is stored has changed, or the relays have.
    func review() { lastTurn = nil }

    /// The message has been read, withdrawn or dropped, whichever way it came.
    func finished(_ id: MessageID) {
        guard !unread.isEmpty else { return }
        let released = unread.removeValue(forKey: id)
        guard let released else { return }
        cost -= released
        sorter.remove(id)
        collector.forget(id)
        lastTurn = nil
    }

    func close() { collector.close() }

    // MARK: A turn

    /// `isAway` is for a contact without a session, whose notices could have been lost unseen.
    func advance(
        _ stored: Letterboxes, relays: [RelayAddress], isAway: Bool, for party: any Party,
        store: (Letterboxes) throws(Failure) -> Void
    ) -> Instant? {
        guard !context.isClosing else {
            collector.putBack(for: party)
            return nil
        }
        if let lastTurn, isUnchanged(since: lastTurn) { return lastTurn.deadline }
        if now >= nextHourlyLook {
            nextHourlyLook = now + context.entropy.jitter(.hours(1))
            if isAway { collector.look(isUrgent: false) }
        }
        var deadline = show()
        deadline = earliest(deadline, collect(stored.own, relays: relays, for: party))
        deadline = earliest(deadline, keep(stored, relays: relays, store: store))
        if !stored.own.isEmpty { deadline = earliest(deadline, now + LetterLimits.calendarInterval) }
        lastTurn = (context.now.unixTime, deadline)
        return deadline
    }

    /// For a device that stops or moves: what was read is stored now, and errands that failed get one more try.
    func flush(_ stored: Letterboxes, store: (Letterboxes) throws(Failure) -> Void) {
        collector.hurry()
        lastTurn = nil
        if conversation.log.hasChanged { write(stored, store: store) }
    }

    private func isUnchanged(since turn: (unixTime: Int64, deadline: Instant?)) -> Bool {
        guard turn.unixTime == context.now.unixTime, sorter.held.isEmpty, !collector.hasNews else { return false }
        if conversation.log.hasChanged, nextWrite == nil { return false }
        return turn.deadline.map { now < $0 } ?? true
    }

    // MARK: Fetching and showing

    private func collect(_ letterboxes: [OwnLetterbox], relays: [RelayAddress], for party: any Party) -> Instant? {
        let fromBeforeMove = letterboxes.filter(\.isFromBeforeMove).map(\.id)
        let mayFetch = cost < Limits.unread && !(hasFreshWithdrawal && conversation.log.hasChanged)
        return collector.advance(letterboxes, relays: relays, mayFetch: mayFetch, for: party) {
            [unowned self] letter, letterbox in
            take(letter, on: letterbox.key.day, isFromBeforeMove: fromBeforeMove.contains(letterbox.id))
        }
    }

    /// Returns whether it is unread.
    private func take(_ fetched: Letter, on day: Int64, isFromBeforeMove: Bool) -> Bool {
        var letter = fetched
        // Only a contact's daemon can make up for a gap, and only a send key has many writers to tell apart.
        if kind == .sendKey { letter.waitsForPredecessor = false } else { letter.from = nil }
        let id = letter.id
        guard letter.content == .withdrawal || context.provenTime.unixTime(context.now) < letter.expires else {
            return false
        }
        lastTurn = nil
        conversation.noteLetter(of: letter.run, on: day)
        guard !conversation.log.contains(id) else { return false }
        let isWithdrawn = sorter.held[id]?.letter.content == .withdrawal
        switch letter.content {
        case .withdrawal:
            guard kind == .contact else { return false }
            if !isWithdrawn { finished(id) }
            guard !conversation.isUnread(id) else {
                withdraw(id)
                return false
            }
            // It stands in for its message, so the next in line waits for what that one waited for.
            hold(letter, size: 0, isFromBeforeMove: isFromBeforeMove)
        case .message(let body):
            guard !isWithdrawn else { return false }
            hold(letter, size: body.count, isFromBeforeMove: isFromBeforeMove)
        }
        return true
    }

    private func withdraw(_ id: MessageID) {
        conversation.withdraw(id)
        hasFreshWithdrawal = true
    }

    private func hold(_ letter: Letter, size: Int, isFromBeforeMove: Bool) {
        if unread[letter.id] == nil {
            unread[letter.id] = size + LetterLimits.letterCost
            cost += size + LetterLimits.letterCost
        }
        guard !conversation.isUnread(letter.id) else { return }
        sorter.add(letter, isFromBeforeMove: isFromBeforeMove, at: now)
    }

    /// Returns when a letter that waits may be due.
    private func show() -> Instant? {
        guard !sorter.held.isEmpty || sorter.unsortedSince != nil else { return nil }
        if let since = sorter.unsortedSince, collector.isGathering, now < since + Self.gatheringLimit {
            return since + Self.gatheringLimit
        }
        let turn = sorter.takeDue(at: now, provenTime: context.provenTime.unixTime(context.now)) {
            conversation.isUnread($0) || conversation.log.contains($0)
        }
        var shown: [(Letter, LetterMarks)] = []
        for (held, isAfterGap) in turn.due {
            let id = held.letter.id
            if held.letter.content == .withdrawal { withdraw(id) }
            if conversation.log.contains(id) {
                finished(id)
            } else if !conversation.isUnread(id) {
                let marks = LetterMarks(
                    isAfterGap: isAfterGap, isUnverified: held.isFromBeforeMove, from: held.letter.from)
                shown.append((held.letter, marks))
            }
        }
        conversation.show(shown)
        if turn.foundGap { collector.look(isUrgent: true) }
        return turn.deadline
    }

    // MARK: Storing

    /// Gives up old keys and ids, and stores what has been read. Returns when a write is due.
    private func keep(_ stored: Letterboxes, relays: [RelayAddress], store: (Letterboxes) throws(Failure) -> Void)
        -> Instant?
    {
        let provenDay = context.provenTime.day(context.now)
        var draft = stored
        draft.own = stored.own.compactMap {
            $0.aged(firstOpenDay: collector.firstOpenDay(of: $0, relays: relays), provenDay: provenDay)
        }
        // A post that is tried again after midnight brings one id on two days.
        let oldest = kind == .sendKey ? (stored.own.first?.keyDay ?? 0) - 1 : provenDay - LetterLimits.keyDays
        if oldest > forgottenBefore {
            forgottenBefore = oldest
            conversation.log.forget(before: oldest)
        }
        guard draft.own != stored.own || conversation.log.hasChanged else {
            nextWrite = nil
            return nil
        }
        let due = nextWrite ?? max(now + Self.writeDelay, writesPausedUntil ?? now)
        nextWrite = due
        guard now >= due else { return due }
        write(draft, store: store)
        // The next turn lets go of the days that have just been given up, or tries again.
        return now + Self.writeDelay
    }

    /// A write that fails keeps nothing from being shown.
    private func write(_ stored: Letterboxes, store: (Letterboxes) throws(Failure) -> Void) {
        var draft = stored
        conversation.log.trim()
        draft.readLog = conversation.log.encoded
        nextWrite = nil
        hasFreshWithdrawal = false
        do {
            try store(draft)
            conversation.log.noteStored()
            writesPausedUntil = now + Self.writePause
        } catch {
            context.report(.cannotStore(error))
            writesPausedUntil = now + Self.storeRetryPause
        }
    }
}
