import Basics
import Pair
import Wire

/// An outside record of what was sent, left, shown and read, and of what that entitles each message to.
final class LetterLedger {
    final class Entry {
        let id: MessageID
        let body: Bytes
        /// Nil for the holder of a send key.
        let sender: Correspondent?
        let senderLife: Int?
        let receiver: Correspondent
        let time: Instant
        fileprivate let blowsBefore: Int

        /// It was left on request, at a stop or by a send key, so it need not wait long for its predecessor.
        var mayJumpGap = false
        /// Something worse than a blow has happened to its letter, such as a relay's restart.
        var isExcused = false
        var isLeft = false
        var isCancelled = false
        /// The receiver's blows before a withdrawal that surely reached a relay.
        var blowsBeforeWithdrawal: Int?
        /// Its sender knows that it was read, or has failed.
        fileprivate var isSettled = false
        fileprivate var shownInLife: Int?
        fileprivate var readInLife: Int?
        fileprivate var wasAfterGap = false
        /// The receiver has had time to store that it was read.
        fileprivate var isStored = false

        fileprivate init(_ id: MessageID, _ body: Bytes, from: Correspondent?, to: Correspondent, at now: Instant) {
            self.id = id
            self.body = body
            sender = from
            senderLife = from?.life
            receiver = to
            time = now
            blowsBefore = to.blows
        }

        var hasLivingSender: Bool { sender.map { $0.life == senderLife && $0.node.isRunning } ?? false }
        var wasRead: Bool { readInLife != nil }
        var blows: Int { receiver.blows - blowsBefore }
        fileprivate var isUnread: Bool {
            receiver.node.device?.unread(limit: .max).contains { $0.id == id } ?? false
        }
    }

    /// Clocks that count as right can be this far apart.
    private static let skew = Duration.hours(2)
    /// When a letter stops waiting for its predecessor.
    static let longWait = Limits.unreadLife - .days(1)

    private unowned let world: World
    private(set) var entries: [Entry] = []
    /// The life of its receiver in which a letter of each run was last shown.
    private var letterLives: [RunID: Int] = [:]
    private(set) var violation: Violation?
    private(set) var tally = LetterScenario.Tally()
    /// A sender whose clock is behind writes an early expiry into its letters.
    var hasSlowClocks = false
    var hasMoves = false

    init(in world: World) { self.world = world }

    subscript(id: MessageID) -> Entry? { entries.first { $0.id == id } }

    func fail(_ what: String) { violation = violation ?? Violation(what) }

    // MARK: What happens

    @discardableResult
    func sent(_ id: MessageID, _ body: Bytes, from sender: Correspondent?, to receiver: Correspondent) -> Entry {
        let entry = Entry(id, body, from: sender, to: receiver, at: world.now)
        entries.append(entry)
        return entry
    }

    func noticed(_ notice: Notice, by person: Correspondent) {
        switch notice {
        case .arrived: lookAtUnread(of: person)
        case .left(let id, _): self[id]?.isLeft = true
        case .state(let id, let state, _): noteState(state, of: id)
        case .security(let event, _) where event != .newDevice || !hasMoves: fail("false alarm: \(event.rawValue)")
        default: break
        }
    }

    func read(_ message: Message, by person: Correspondent) {
        guard let entry = self[message.id] else { return }
        if !entry.wasRead, message.letter != nil {
            tally.letters += 1
            if entry.blows > 0, !entry.hasLivingSender { tally.survivors += 1 }
        }
        entry.readInLife = person.life
    }

    /// The person's daemon has had the time, and the disk, to store what it has read of runs that left letters.
    func stored(by person: Correspondent) {
        for entry in entries where entry.receiver === person && entry.readInLife == person.life {
            if letterLives[entry.id.run] == person.life { entry.isStored = true }
        }
    }

    func restored(_ person: Correspondent) {
        for entry in entries where entry.receiver === person { entry.isStored = false }
    }

    // MARK: What is due

    /// The letters that must still be shown to that person, whatever has become of their senders.
    func owed(to person: Correspondent) -> [Entry] {
        entries.filter { entry in
            guard entry.receiver === person, entry.isLeft, !entry.isCancelled, !entry.wasRead else { return false }
            return entry.blows <= 1 && isPromised(entry) && !entry.isUnread
        }
    }

    /// The messages that the person can still read, although a withdrawal was left for them.
    func withdrawn(from person: Correspondent) -> [Entry] {
        entries.filter { entry in
            guard entry.receiver === person, let before = entry.blowsBeforeWithdrawal else { return false }
            return person.blows - before <= 1 && isPromised(entry) && entry.isUnread
        }
    }

    /// Messages whose sender still runs and does not know their end.
    var unsettled: [Entry] { entries.filter { $0.hasLivingSender && !$0.isSettled } }

    /// Whether the receiver may lack an earlier message that nobody has promised it.
    func mayBeHeldUp(_ entry: Entry) -> Bool {
        let owed = owed(to: entry.receiver)
        return earlier(than: entry).contains { earlier in
            !earlier.isStored && earlier.shownInLife != entry.receiver.life && !owed.contains { $0 === earlier }
        }
    }

    private func isPromised(_ entry: Entry) -> Bool {
        !entry.isExcused && age(of: entry) < Limits.unreadLife - Self.skew
    }
    private func age(of entry: Entry) -> Duration { world.now - entry.time }

    private func earlier(than entry: Entry) -> [Entry] {
        entries.filter { $0.id.run == entry.id.run && $0.id.number < entry.id.number }
    }

    // MARK: Checks

    private func noteState(_ state: MessageState, of id: MessageID) {
        guard let entry = self[id] else { return }
        switch state {
        case .queued, .delivered: return
        case .read: if !entry.wasRead { fail("receipt: \(id) is reported read, and was not") }
        case .failed(let reason):
            let isDue = entry.isCancelled || reason == .moved || age(of: entry) >= Limits.unreadLife
            if !isDue { fail("loss: \(id) failed for no reason") }
        }
        entry.isSettled = true
    }

    private func lookAtUnread(of person: Correspondent) {
        let last = person.lastSeen.life == person.life ? person.lastSeen.arrival : 0
        for message in person.node.device?.unread(after: last, limit: .max) ?? [] {
            person.lastSeen = (person.life, message.arrival)
            shown(message, to: person)
        }
    }

    private func shown(_ message: Message, to person: Correspondent) {
        let id = message.id
        guard let entry = self[id], entry.body == message.body, entry.receiver === person,
            (entry.sender != nil) == (person.node.device?.contact(message.contact) != nil)
        else { return fail("content: \(id) was never sent like that") }
        if entry.shownInLife == person.life { fail("once-only: \(id) was shown twice") }
        if entry.isStored { fail("once-only: \(id) was shown again after a restart") }
        if person.isReleased, message.sent != nil { fail("released peer: \(id) came with remarks") }
        if message.letter?.isUnverified == true, !hasMoves { fail("false alarm: \(id) is marked unverified") }
        if message.letter != nil { letterLives[id.run] = person.life }
        if message.letter?.isAfterGap == true { checkGap(before: entry) } else { checkOrder(of: entry) }
        entry.shownInLife = person.life
    }

    /// Each earlier message has come, is given up, or lies before a gap that the reader was told of.
    private func checkOrder(of entry: Entry) {
        var followsWithdrawal = false
        for earlier in earlier(than: entry).reversed() where !entry.wasAfterGap {
            // A withdrawal that is stored stands for all that was shown before it, although a restart has dropped that.
            let wasShown = followsWithdrawal ? earlier.shownInLife != nil : earlier.shownInLife == entry.receiver.life
            let hasCome = earlier.wasRead || wasShown
            followsWithdrawal = followsWithdrawal || earlier.isCancelled
            guard hasCome || earlier.isCancelled || age(of: earlier) >= Limits.unreadLife - Self.skew else {
                return fail("order: \(entry.id) was shown before \(earlier.id), with no mark")
            }
            if earlier.wasAfterGap { return }
        }
    }

    private func checkGap(before entry: Entry) {
        entry.wasAfterGap = true
        tally.gaps += 1
        let earlier = earlier(than: entry)
        if earlier.allSatisfy({ $0.shownInLife == entry.receiver.life }) {
            fail("order: \(entry.id) is marked after a gap, and there is none")
        }
        // A letter stops waiting along with a withdrawal before it.
        let oldest = earlier.first(where: \.isCancelled) ?? entry
        let hasWaited =
            entry.mayJumpGap || hasSlowClocks
            ? age(of: oldest) >= .seconds(10) : age(of: oldest) >= Self.longWait - Self.skew
        if !hasWaited { fail("order: \(entry.id) did not wait for its predecessor") }
    }
}
