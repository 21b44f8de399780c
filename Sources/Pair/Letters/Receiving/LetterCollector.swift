import Basics
import Wire

/// Spaces out the looks that nobody has asked for, so that a start with many contacts does not crowd the line.
struct LookPace {
    private static let spacing = Duration.milliseconds(100)
    private static let burst = spacing * 16

    /// Each look moves it on by `spacing`, and begins no earlier than `burst` before it.
    private var paidUntil = Instant(milliseconds: 0)

    /// Returns when the look may begin.
    mutating func reserve(at now: Instant) -> Instant {
        paidUntil = max(paidUntil, now) + Self.spacing
        return max(now, paidUntil + (.zero - Self.burst))
    }
}

/// Decides which days and relays of one sender's letterboxes are collected from, and when a day is finished.
final class LetterCollector {
    private let context: Context
    /// By letterbox, day and relay, in the order in which they became of interest.
    private var pairs: [QueuePair] = []
    private var needsRecovery = true
    /// When the calendar was last read.
    private var lastReading: Moment?
    /// Notices that have come, each with the relay that brought it.
    private var notices: [(notice: LetterNotice, relay: RelayAddress)] = []

    init(context: Context) { self.context = context }

    var isGathering: Bool { pairs.contains(where: \.isGathering) }
    var isCollecting: Bool { needsRecovery || !notices.isEmpty || pairs.contains(where: \.isCollecting) }
    var isPuttingBack: Bool { pairs.contains(where: \.isPuttingBack) }
    var hasNews: Bool { pairs.contains(where: \.hasNews) }

    private var now: Instant { context.now.instant }

    func heard(_ notice: LetterNotice, by relay: RelayAddress) {
        guard !notices.contains(where: { $0 == (notice, relay) }) else { return }
        notices.append((notice, relay), keepingLast: LetterLimits.letterboxes * Int(LetterLimits.keyDays))
    }

    /// A notice may have been lost, and the relay may have lost what we put back.
    func recover() { needsRecovery = true }

    /// Looks in both queues of every open day.
    func look(isUrgent: Bool) {
        for pair in pairs where isUrgent || !pair.isLooking {
            pair.planLook(at: isUrgent ? now : timeOfNextLook(at: pair))
        }
    }

    func forget(_ id: MessageID) {
        for pair in pairs { pair.forget(id) }
    }

    func putBack(for party: any Party) {
        for pair in pairs { pair.putBack(for: party) }
    }

    func hurry() {
        for pair in pairs { pair.hurry() }
    }

    func close() {
        for pair in pairs { pair.close() }
        pairs = []
    }

    /// `deliver` is given each letter with the letterbox that brought it, at the key of the letter's day.
    func advance(
        _ letterboxes: [OwnLetterbox], relays: [RelayAddress], mayFetch: Bool, for party: any Party,
        deliver: @escaping (Letter, Letterbox) -> Bool
    ) -> Instant? {
        followCalendar(letterboxes, relays: relays)
        followNotices(letterboxes, relays: relays)
        if needsRecovery {
            needsRecovery = false
            hurry()
            for pair in pairs { pair.recover(at: pair.plannedLook ?? timeOfNextLook(at: pair)) }
        }
        var deadline: Instant?
        for pair in pairs {
            if isOver(pair.day), !isCollected(pair), !pair.isLooking { pair.planLook(at: timeOfNextLook(at: pair)) }
            let isPolled = pair.letterbox.kind == .sendKey && !isOver(pair.day) && pair.day >= context.now.day - 1
            let next = pair.advance(isPolled: isPolled, mayFetch: mayFetch, for: party) { [box = pair.letterbox] in
                deliver($0, box)
            }
            deadline = earliest(deadline, next)
        }
        return deadline
    }

    /// The earliest day of that letterbox which is not both collected on every relay and read.
    func firstOpenDay(of own: OwnLetterbox, relays: [RelayAddress]) -> Int64 {
        let ofLetterbox = pairs.filter { $0.letterbox.id == own.id }
        var day = own.firstOpenDay
        while !relays.isEmpty, ofLetterbox.count(where: { $0.day == day && isCollected($0) }) == relays.count {
            day += 1
        }
        if let lastDay = own.lastDay, day > lastDay { day = lastDay + 1 }
        return ofLetterbox.filter(\.holdsUnread).map(\.day).reduce(day, min)
    }

    // MARK: Days

    /// Whether no more letters can come to that day's queues, as of some time ago.
    private func isOver(_ day: Int64, since age: Duration = .zero) -> Bool {
        let end = (day + 1) * Rotation.secondsPerDay + LetterLimits.lateness.seconds
        return context.provenTime.unixTime(context.now) - age.seconds >= end
    }

    private func isCollected(_ pair: QueuePair) -> Bool {
        pair.collectedUntil.map { isOver(pair.day, since: now - $0) } ?? false
    }

    /// A send key's queues do not wait their turn, since it is polled only after its look.
    private func timeOfNextLook(at pair: QueuePair) -> Instant {
        pair.letterbox.kind == .sendKey ? now : context.lookPace.reserve(at: now)
    }

    private func followCalendar(_ letterboxes: [OwnLetterbox], relays: [RelayAddress]) {
        let knownCount = pairs.count
        for own in letterboxes {
            for day in own.openDays(context.now) {
                for relay in relays { _ = pair(of: own, day: day, relay: relay) }
            }
        }
        // A day that sleep or a step of the clock brings may have letters that were noticed, or half fetched, before.
        if pairs.count > knownCount, let lastReading, hasJumped(since: lastReading) { needsRecovery = true }
        lastReading = context.now
        let ended = pairs.filter { pair in
            guard let own = letterboxes.first(where: { $0.id == pair.letterbox.id }), pair.day >= own.keyDay,
                relays.contains(pair.relay)
            else { return true }
            return !own.openDays(context.now).contains(pair.day) && pair.isIdle
        }
        for old in ended {
            old.close()
            pairs.removeAll { $0 === old }
            pairs.first { $0.letterbox == old.letterbox && relays.contains($0.relay) }?.adopt(from: old)
        }
    }

    /// Whether the clock was stepped, or went on for longer than a device that is awake lets pass between two readings.
    private func hasJumped(since reading: Moment) -> Bool {
        let passed = Duration.seconds(context.now.unixTime - reading.unixTime)
        return abs((passed - (now - reading.instant)).seconds) > 2 || passed > LetterLimits.calendarInterval * 2
    }

    private func followNotices(_ letterboxes: [OwnLetterbox], relays: [RelayAddress]) {
        for (notice, relay) in exchange(&notices, with: []) where relays.contains(relay) {
            let own = letterboxes.first { $0.id == notice.letterbox && $0.opens(day: notice.day, context.now) }
            let knownCount = pairs.count
            guard let own, let pair = pair(of: own, day: notice.day, relay: relay) else { continue }
            pair.sweepFirst()
            // Our clock is on another day, so this one had no look at the start, and an earlier run may have emptied its first.
            if pairs.count > knownCount { pair.planLook(at: now) }
        }
    }

    /// Makes it if it is new.
    private func pair(of own: OwnLetterbox, day: Int64, relay: RelayAddress) -> QueuePair? {
        let known = pairs.first { $0.letterbox.id == own.id && $0.day == day && $0.relay == relay }
        if let known { return known }
        guard let letterbox = own.letterbox.stepped(to: day) else { return nil }
        let pair = QueuePair(letterbox, privateKey: own.privateKey, relay: relay, context: context)
        pairs.append(pair)
        return pair
    }
}
