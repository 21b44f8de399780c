import Basics
import Net
import Primitives
import Wire

/// Leaves one run of letters for send keys. It is all of `dyad post` that touches the network, and needs no daemon.
package final class Poster: CourierDelegate {
    /// One key's couriers, and how far they have come with the latest letters.
    private struct Recipient {
        let couriers: [Courier]
        var unleft: Set<UInt64> = []
        var failure: Failure?

        var isSettled: Bool { unleft.isEmpty || failure != nil }
        /// What a relay that is still being tried has said comes before what an abandoned one said.
        var latestFailure: Failure? {
            couriers.filter { !$0.isRetired }.compactMap(\.failure).first ?? couriers.compactMap(\.failure).first
        }
    }

    /// How long passing failures are waited out, if there is no deadline.
    package static let patience = Duration.seconds(30)
    /// And the longest if there is one, so that a letter is not left with most of its life gone.
    private static let longestPatience = Duration.days(1)
    private static let letterLife = Duration.days(7)
    /// How long a slower relay is waited for at the end, or as long as the quickest took if that is more.
    private static let relayGrace = Duration.seconds(1)
    /// The same for a bell's answer, or a quarter of that time. It normally comes with the letter's own.
    private static let bellGrace = Duration.milliseconds(20)

    /// The messages that are left for every key, from the first on.
    package private(set) var leftCount: UInt64 = 0
    package let run: RunID
    private let loop: EventLoop
    private let from: String?
    private let deadline: Instant?
    private let warn: (String) -> Void
    private var recipients: [Recipient] = []
    private var warned: Set<RelayAddress> = []
    /// What the first letters took, connecting included.
    private var firstRound: Duration?
    private var roundStart: Instant
    /// The Unix time of the latest letter.
    private var lastSent: Int64?

    package init(keys: [SendKey], from: String?, proxy: Proxy?, deadline: Instant?, warn: @escaping (String) -> Void)
        throws(Failure)
    {
        let loop = try EventLoop()
        let dialer = try Dialer(loop: loop)
        dialer.use(proxy.map { .proxy($0) } ?? .direct)
        self.loop = loop
        self.from = from
        self.deadline = deadline
        self.warn = warn
        run = SystemEntropy().number()
        roundStart = loop.now
        recipients = keys.map { key in
            Recipient(couriers: key.relays.map { Courier(key, to: $0, dialer: dialer, loop: loop, delegate: self) })
        }
    }

    /// Returns once they are left for every key. If one key fails, the others are served first, and the run is over.
    package func leave(_ bodies: [Bytes]) throws(Failure) {
        let letters = zip((leftCount + 1)..., bodies).map { letter(number: $0, body: $1) }
        roundStart = loop.now
        for index in recipients.indices {
            recipients[index].unleft = Set(letters.map(\.number))
            recipients[index].failure = nil
        }
        for recipient in recipients {
            for courier in recipient.couriers { courier.add(letters) }
        }
        work(until: deadline) { recipients.allSatisfy(\.isSettled) }
        firstRound = firstRound ?? loop.now - roundStart

        let firstUnleft = recipients.compactMap { $0.unleft.min() }.min()
        leftCount = firstUnleft.map { $0 - 1 } ?? leftCount + UInt64(letters.count)
        for courier in recipients.flatMap(\.couriers) { courier.leftThrough = leftCount }
        guard let index = recipients.firstIndex(where: { !$0.unleft.isEmpty }) else { return }
        let failure = recipients[index].failure ?? .notLeftInTime(latest: recipients[index].latestFailure)
        throw failure.inPosting(toKey: index + 1, of: recipients.count, served: recipients.count { $0.unleft.isEmpty })
    }

    /// Lets slower relays catch up until there is input, or the deadline comes.
    package func work(untilReadable input: Descriptor) throws(Failure) {
        var isReadable = false
        try loop.watch(input.number, for: .read) { [loop] _ in
            isReadable = true
            loop.stop()
        }
        work(until: deadline) { isReadable }
        loop.unwatch(input.number)
    }

    /// Gives the other relays and the bells a moment, since what is cut off here is never sent.
    package func finish() {
        guard let firstRound else { return }
        let couriers = recipients.flatMap(\.couriers)
        linger(for: max(Self.relayGrace, firstRound)) { couriers.contains(where: \.isBusy) }
        linger(for: max(Self.bellGrace, firstRound / 4)) { couriers.contains(where: \.isRinging) }
        for recipient in recipients where recipient.unleft.isEmpty {
            for courier in recipient.couriers where courier.isBusy || courier.failure != nil {
                let cause = courier.failure?.cause ?? "the relay \(courier.relay.location) is slow to answer"
                warnOnce(of: courier.relay, cause + "; another relay holds what was left")
            }
        }
        for courier in couriers { courier.close() }
    }

    private func letter(number: UInt64, body: Bytes) -> Letter {
        let now = loop.clock.unixTime
        // The receiver may have forgotten an id from before yesterday, and would report a gap.
        let isChained = lastSent.map { $0 / 86400 >= now / 86400 - 1 } ?? false
        lastSent = now
        return Letter(
            run: run, number: number, predecessor: isChained ? number - 1 : nil, sent: now,
            expires: now + Self.letterLife.seconds, from: from, content: .message(body))
    }

    private func linger(for grace: Duration, while isWanted: () -> Bool) {
        let end = loop.now + grace
        work(until: min(end, deadline ?? end)) { !isWanted() }
    }

    /// `isDone` is asked after each piece of news from a courier.
    private func work(until end: Instant?, isDone: () -> Bool) {
        let timer = end.map { loop.after($0 - loop.now) { [loop] in loop.stop() } }
        while !isDone(), end.map({ loop.now < $0 }) ?? true { loop.run() }
        timer?.cancel()
    }

    private func warnOnce(of relay: RelayAddress, _ warning: String) {
        let (isNew, _) = warned.insert(relay)
        if isNew { warn(warning) }
    }

    // MARK: News from couriers

    private func place(of courier: Courier) -> Int? {
        recipients.firstIndex { $0.couriers.contains { $0 === courier } }
    }

    func courier(_ courier: Courier, left numbers: [UInt64]) {
        if let index = place(of: courier) { recipients[index].unleft.subtract(numbers) }
        loop.stop()
    }

    func courierRang(_ courier: Courier) { loop.stop() }

    func courierFailed(_ courier: Courier) {
        loop.stop()
        guard let index = place(of: courier), !recipients[index].isSettled else { return }
        let recipient = recipients[index]
        guard let failure = recipient.latestFailure, recipient.couriers.allSatisfy({ $0.failure != nil }) else {
            return
        }
        // Each relay's outage counts from when it began or these letters came, whichever is later.
        let outages = recipient.couriers.filter { !$0.isRetired }.map {
            loop.now - max($0.backoff.since ?? loop.now, roundStart)
        }
        guard let outage = outages.min(), outage < (deadline == nil ? Self.patience : Self.longestPatience) else {
            recipients[index].failure = failure
            return
        }
        // One failure is most likely a connection that went stale while idle.
        if outage > .milliseconds(100), !courier.isRetired, let cause = courier.failure?.cause {
            warnOnce(of: courier.relay, cause + "; trying again")
        }
    }
}
