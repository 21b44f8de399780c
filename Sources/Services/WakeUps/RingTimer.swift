import Basics
import Pair

/// When to ring for a contact that is away: once for each silence, again for later news, and then ever more seldom.
struct RingTimer {
    /// Long enough for a contact that is there to answer.
    private static let delay = Duration.seconds(4)
    /// The least time between a ring and the one for further news.
    private static let newsPause = Duration.minutes(10)
    private static let repeats = Duration.hours(1)...Duration.days(1)
    /// How long a file offer or a safe's request counts as waiting.
    private static let summonsLife = Duration.minutes(10)

    /// The next ring. Nil while nothing waits.
    private(set) var due: Instant?
    /// They are counted, so that a further one is news.
    private var summonses: (count: Int, until: Instant)?
    /// The rings of this silence.
    private var rung: (first: Instant, last: Instant)?
    /// How much was waiting at the last update.
    private var lastWaiting = 0

    /// Nil when it holds nothing that is worth keeping.
    var deadline: Instant? { earliest(due, summonses?.until) }

    mutating func summon(at now: Instant) { summonses = ((summonses?.count ?? 0) + 1, now + Self.summonsLife) }

    /// Only messages and summonses count as waiting, so receipts, probes and handshakes never ring.
    mutating func update(_ presence: Presence, at now: Instant) {
        if let end = summonses?.until, presence.hasAnswered || now >= end { summonses = nil }
        let waiting = presence.isAway || presence.needsRingNow ? presence.queuedMessages + (summonses?.count ?? 0) : 0
        if waiting == 0 {
            due = nil
            rung = nil
        } else if waiting > lastWaiting {
            due = earliest(due, rung.map { $0.last + Self.newsPause } ?? now + Self.delay)
        }
        if presence.needsRingNow, rung == nil { due = now }
        lastWaiting = waiting
    }

    func needsTurn(at now: Instant) -> Bool { deadline.map { now >= $0 } ?? false }

    func isDue(at now: Instant) -> Bool { due.map { now >= $0 } ?? false }

    /// Each pause is three times the silence so far.
    mutating func noteRing(at now: Instant) {
        let first = rung?.first ?? now
        rung = (first, now)
        due = now + min(Self.repeats.upperBound, max(Self.repeats.lowerBound, (now - first) * 3))
    }
}
