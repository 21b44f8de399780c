import Basics
import Primitives
import Wire

/// A pair's direct path over the local network.
///
/// A device announces only today's mailbox, so that no announcement ties one day to the next. It looks for the peer's
/// of three days, which shows nothing and allows for a clock that is off.
struct LocalPath {
    /// How long after a missed answer the relay carries everything as well.
    private static let doubtTime = Duration.seconds(3)

    private var day: Int64?
    private var incoming: Mailbox?
    private var outgoing: [Mailbox] = []
    /// Those of `outgoing` that the driver has a connection to.
    private(set) var reached: [Mailbox] = []
    private(set) var doubtedUntil: Instant?
    private(set) var lastHeard: Instant?

    /// Whether it alone carries what we send.
    var isTrusted: Bool { !reached.isEmpty && doubtedUntil == nil }

    mutating func refresh(key: Secret, role: Role, for party: any Party, in context: Context) {
        if let until = doubtedUntil, context.now.instant >= until { doubtedUntil = nil }
        guard context.usesLAN else { return close(in: context) }
        let today = Rotation.day(context.now.unixTime)
        guard today != exchange(&day, with: today) else { return }
        let own = Mailbox.pair(key: key, to: role, day: today, relay: .local)
        let theirs = (today - 1...today + 1).map { Mailbox.pair(key: key, to: role.other, day: $0, relay: .local) }
        incoming.map(context.ignore)
        context.watch(own, for: party)
        for mailbox in outgoing where !theirs.contains(mailbox) { context.ignore(mailbox) }
        for mailbox in theirs where !outgoing.contains(mailbox) { context.seek(mailbox, for: party) }
        (incoming, outgoing, reached) = (own, theirs, reached.filter(theirs.contains))
    }

    mutating func close(in context: Context) {
        guard let incoming else { return }
        ([incoming] + outgoing).forEach(context.ignore)
        self = Self()
    }

    mutating func reach(_ mailbox: Mailbox, isConnected: Bool) {
        reached.removeAll { $0 == mailbox }
        if isConnected, outgoing.contains(mailbox) { reached.append(mailbox) }
    }

    mutating func heard(at now: Instant) { lastHeard = now }

    /// A connection can look alive and carry nothing, as when someone on the network stands in the middle of it.
    mutating func doubt(at now: Instant) { if !reached.isEmpty { doubtedUntil = now + Self.doubtTime } }
}
