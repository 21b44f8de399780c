import Basics
import Primitives
import Wire

/// The session in use, the one before it, and the clock that retires them.
struct Sessions {
    private(set) var current: Session?
    private var previous: (session: Session, until: Instant)?
    /// When the current session should be replaced. An unused one has nothing to protect.
    private var retirement: Instant?
    private var hasRetired = false
    /// For how long since then the peer has kept answering, and when it last did.
    private var overdue: (total: Duration, last: Instant)?

    var deadline: Instant? { earliest(previous?.until, hasRetired ? nil : retirement) }

    mutating func adopt(_ session: Session, at now: Instant) {
        // Frames from an earlier run of the peer are of no use.
        let old = current.flatMap { $0.peerStream == session.peerStream ? ($0, now + Limits.sessionGrace) : nil }
        self = Self(current: session, previous: old)
    }

    mutating func seal(_ plaintext: Bytes, entropy: any Entropy) -> Envelope? {
        current?.seal(plaintext, entropy: entropy)
    }

    mutating func open(_ payload: Bytes) -> (plaintext: Bytes, isCurrent: Bool)? {
        current?.open(payload).map { ($0, true) } ?? previous?.session.open(payload).map { ($0, false) }
    }

    mutating func carriedMessage(at now: Instant) { retirement = retirement ?? now + Limits.sessionLife }

    /// True once, when it is time for a replacement.
    mutating func advance(to now: Instant) -> Bool {
        if let until = previous?.until, now >= until { previous = nil }
        guard !hasRetired, let retirement, now >= retirement else { return false }
        hasRetired = true
        return true
    }

    /// True when the peer has answered for an hour without a replacement, as if someone were dropping only handshakes.
    /// Long gaps count as short ones, so that waking from sleep raises no alarm.
    mutating func peerAnswered(at now: Instant) -> Bool {
        guard hasRetired else { return false }
        let total = overdue.map { $0.total + min(now - $0.last, .minutes(7)) } ?? .zero
        overdue = (total, now)
        return total >= Limits.replacementOverdue
    }
}
