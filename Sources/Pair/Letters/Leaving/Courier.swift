import Basics
import Wire

/// One leaving of one message or withdrawal, which each relay's courier carries.
final class Parcel {
    let number: UInt64
    /// False once its message is read or cancelled, or a later parcel has taken its place.
    var isWanted = true
    /// The relays that do not hold it, each with the cause of its latest failure.
    var failures: [RelayAddress: LetterObstacle] = [:]

    init(number: UInt64) { self.number = number }
}

/// Brings letters to one relay, a batch at a time: to the spare, then to the first, then a notice to the contact.
final class Courier {
    /// Where one day's letters go.
    struct Destination {
        let letterbox: Letterbox
        /// The pair's queue on a relay, and a notice sealed for it.
        let notice: (RelayAddress) -> (mailbox: Mailbox, blob: Bytes)
    }

    enum Report {
        case held([Parcel])
        case failed([Parcel], LetterObstacle)
    }

    private struct Trip {
        let parcels: [Parcel]
        let day: Int64
        /// Those that the relay has not taken yet.
        var posts: [(mailbox: Mailbox, blobs: [Bytes])]
    }

    let relay: RelayAddress
    private let context: Context
    /// Those of the trip stay at the front until it is over.
    private var parcels = Deque<Parcel>()
    private var trip: Trip?
    private var errand: Errand.ID?
    private var retry: RetryTimer?
    private var reports: [Report] = []
    private var hasTravelled = false
    /// When the relay's `Date` was last found to be far from our clock.
    private var disagreement: Moment?

    init(relay: RelayAddress, context: Context) {
        self.relay = relay
        self.context = context
    }

    /// Whether waiting a moment might get a letter to the relay.
    var isBusy: Bool { errand != nil || (retry == nil && !parcels.isEmpty) }

    private var now: Instant { context.now.instant }

    func add(_ parcel: Parcel) { parcels.append(parcel) }

    /// Someone waits, or the relay is back.
    func hurry() { retry = nil }

    func takeReports() -> [Report] { exchange(&reports, with: []) }

    /// Gives up the trip that is under way. Its parcels stay.
    func stop() {
        let running = errand.take()
        if let running { context.cancel(errand: running) }
        trip = nil
    }

    /// `letter` is nil for a parcel that may no longer go. Returns when it next needs a turn.
    func advance(to destination: Destination, for party: any Party, letter: (Parcel) -> Letter?) -> Instant? {
        guard errand == nil else { return nil }
        if trip?.day != destination.letterbox.key.day || trip?.parcels.allSatisfy(\.isWanted) != true { trip = nil }
        if trip == nil { parcels = Deque(parcels.filter(\.isWanted)) }
        guard !parcels.isEmpty else {
            retry = nil
            return nil
        }
        if let disagreement, Self.hasClockStepped(from: disagreement, to: context.now) {
            self.disagreement = nil
            retry = nil
        }
        if let retry, !retry.isDue(at: now) { return retry.due }
        if trip == nil { trip = pack(for: destination, letter: letter) }
        guard let post = trip?.posts.first else { return nil }
        // Three handshakes at once, and not one before each post. Later trips find the connections open.
        if !exchange(&hasTravelled, with: true) { context.effects.append(.expectQueues(count: 3, on: relay)) }
        let caller = OpenErrands.Caller(party: party, finish: { [self] in finished($0) })
        errand = context.run(.post(post.blobs), on: post.mailbox, isUrgent: true, for: caller)
        return nil
    }

    private func pack(for destination: Destination, letter: (Parcel) -> Letter?) -> Trip? {
        var packed: [(parcel: Parcel, sealed: SealedLetter)] = []
        var size = 0
        for parcel in parcels {
            guard let letter = letter(parcel) else { continue }
            size += SealedLetter.blobSize(bodySize: letter.bodySize)
            guard packed.isEmpty || size <= LetterLimits.batchSize else { break }
            packed.append((parcel, SealedLetter(letter, to: destination.letterbox, entropy: context.entropy)))
        }
        guard !packed.isEmpty else { return nil }
        let copies = [LetterQueue.spare, .first].map { queue in
            let mailbox = destination.letterbox.mailbox(queue, on: relay)
            return (
                mailbox,
                packed.map { $0.sealed.blob(for: mailbox, of: destination.letterbox, entropy: context.entropy) }
            )
        }
        let notice = destination.notice(relay)
        return Trip(
            parcels: packed.map(\.parcel), day: destination.letterbox.key.day,
            posts: copies + [(notice.mailbox, [notice.blob])])
    }

    private func finished(_ outcome: Errand.Outcome) {
        errand = nil
        switch outcome {
        case .answered(let relayTime) where !Self.agrees(relayTime, with: context.now):
            // The relay has taken them all the same, so each further try would only add to the wrong day's queue.
            trip = nil
            disagreement = context.now
            fail(.wrongClock(relay), pause: .hours(1) ... .hours(1))
        case .answered:
            trip?.posts.removeFirst()
            guard let done = trip, done.posts.isEmpty else { return }
            let held = Set(done.parcels.map(ObjectIdentifier.init))
            parcels = Deque(parcels.filter { !held.contains(ObjectIdentifier($0)) })
            trip = nil
            retry = nil
            reports.append(.held(done.parcels))
        case .failed(let failure):
            // A relay that refuses is still there and holds the earlier posts. After any other failure it may not.
            if failure.kind != .relayBusy, failure.kind != .relayFull { trip = nil }
            fail(.relay(failure), pause: .milliseconds(500) ... .minutes(1))
        }
    }

    private func fail(_ obstacle: LetterObstacle, pause: ClosedRange<Duration>) {
        var timer = retry ?? RetryTimer(now: now)
        timer.backOff(at: now, pause: pause, entropy: context.entropy)
        retry = timer
        reports.append(.failed(Array(parcels), obstacle))
    }

    private static func hasClockStepped(from earlier: Moment, to now: Moment) -> Bool {
        abs(now.unixTime - earlier.unixTime - (now.instant - earlier.instant).seconds) > 60
    }

    private static func agrees(_ relayTime: Int64?, with now: Moment) -> Bool {
        let tolerance = LetterLimits.clockTolerance.seconds
        return relayTime.map((now.unixTime - tolerance...now.unixTime + tolerance).contains) ?? false
    }
}

extension Letter {
    fileprivate var bodySize: Int {
        if case .message(let body) = content { body.count } else { 0 }
    }
}
