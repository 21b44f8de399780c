import Basics
import Primitives
import Wire

/// The first and the spare queue of one letterbox, on one day and one relay.
///
/// A fetch deletes what it takes, so this keeps one rule: before it fetches from a queue, every unread letter that came
/// from here lies in the other. Then a cut fetch or a crash, at any moment, leaves a copy. For the same reason it runs
/// one errand at a time.
final class QueuePair {
    /// Takes a letter that has opened. Returns whether it is unread, and so must be kept on the relay.
    typealias Deliver = (Letter) -> Bool

    private static let longestWait = Duration.seconds(55)
    /// Letters that were just fetched get this long to be read, which saves putting them back.
    private static let readingTime = Duration.milliseconds(100)
    /// How long after the last reading the spare is emptied, so that letters which come together share one look.
    private static let tidyDelay = Duration.seconds(1)
    /// With so many read letters in the spare it is emptied although others are unread, or it would fill.
    private static let clutterLimit = (count: 256, bytes: 256 << 10)
    /// A send key may post to both queues at once, so a spare copy can land a moment after the look that missed it.
    private static let secondLookDelay = Duration.seconds(10)
    /// Quick answers that bring nothing new, before they are treated like failures.
    private static let fruitlessLimit = 12

    private struct Running {
        let errand: Errand.ID
        let isFetch: Bool
        var blobs = 0
        var broughtNews = false
    }

    let letterbox: Letterbox
    let relay: RelayAddress
    private let privateKey: Secret
    private lazy var keys = X25519(privateKey: privateKey)
    private let context: Context

    private var copies = Copies()
    /// The queues that are to be fetched until they are empty, in this order. A *look* is the spare and then the first.
    private var sweeps: [LetterQueue] = []
    private var running: Running?
    private var retry: RetryTimer?
    private var notBefore: Instant?
    private var fruitless = 0

    /// An errand has ended since its last turn.
    private(set) var hasNews = false

    private(set) var plannedLook: Instant?
    private var lookBegan: Instant?
    /// When the latest look that was completed had begun. All that was left before then has been fetched.
    private(set) var collectedUntil: Instant?
    /// A look that begins earlier, for whatever reason, does not stand in for this one.
    private var secondLook: Instant?
    /// Letters may be waiting here that are older than those which have come from elsewhere.
    private var isBehind = false

    init(_ letterbox: Letterbox, privateKey: Secret, relay: RelayAddress, context: Context) {
        self.letterbox = letterbox
        self.privateKey = privateKey
        self.relay = relay
        self.context = context
    }

    var day: Int64 { letterbox.key.day }
    var holdsUnread: Bool { !copies.isEmpty }
    var isLooking: Bool { plannedLook != nil || lookBegan != nil }
    var isIdle: Bool { running == nil && sweeps.isEmpty && !isLooking && copies.isEmpty && nextLook == nil }
    /// Whether letters that have come should wait a moment for others from here, so that they show in order.
    var isGathering: Bool { (isBehind && retry == nil) || (running?.blobs ?? 0) > 0 }
    /// Whether a reader that wants all that has been left should wait.
    var isCollecting: Bool { retry == nil && (isBehind || lookBegan != nil || !sweeps.isEmpty) }
    /// Whether `putBack` has more to do, and the relay has not failed.
    var isPuttingBack: Bool { retry == nil && LetterQueue.allCases.contains(where: copies.areMissing) }

    private var now: Instant { context.now.instant }

    // MARK: What to collect

    /// The sender has told of new letters.
    func sweepFirst() {
        if !sweeps.contains(.first) { sweeps.append(.first) }
        retry?.hurry(at: now)
    }

    func planLook(at time: Instant) { plannedLook = earliest(plannedLook, time) }

    /// For a start or an outage: a letter may be in only one queue, and the relay may have lost those that we put back.
    func recover(at time: Instant) {
        copies.doubt()
        isBehind = true
        if letterbox.kind == .sendKey { secondLook = now + Self.secondLookDelay }
        planLook(at: time)
    }

    /// The relay answers again.
    func hurry() { retry = nil }

    func forget(_ id: MessageID) { copies.remove(id, at: now) }

    /// Takes over the unread letters of a relay that is no longer used.
    func adopt(from other: QueuePair) { copies.adopt(other.copies) }

    func close() {
        let errand = running.take()?.errand
        if let errand { context.cancel(errand: errand) }
    }

    // MARK: A turn

    /// `isPolled` keeps a fetch waiting on the first. Returns when it next needs a turn.
    func advance(isPolled: Bool, mayFetch: Bool, for party: any Party, deliver: @escaping Deliver) -> Instant? {
        hasNews = false
        guard running == nil else { return nil }
        if let retry, !retry.isDue(at: now) { return retry.due }
        if let due = nextLook, now >= due, lookBegan == nil { beginLook() }

        let wanted = mayFetch ? sweeps.first ?? (isPolled ? .first : nil) : nil
        let safeguard = wanted?.other ?? .spare
        if copies.areMissing(from: safeguard) {
            if let notBefore, now < notBefore { return notBefore }
            post(to: safeguard, for: party)
        } else if let wanted {
            fetch(wanted, for: party, deliver: deliver)
        }
        return running == nil && lookBegan == nil ? nextLook : nil
    }

    /// Instead of `advance`, for a device that stops: it fetches no more, and fills both queues again.
    func putBack(for party: any Party) {
        if running?.isFetch == true {
            close()
            // If the device goes on after all, the look that this has cut short must begin again.
            lookBegan = nil
        }
        guard running == nil, retry == nil else { return }
        let queue = [LetterQueue.spare, .first].first(where: copies.areMissing)
        if let queue { post(to: queue, for: party) }
    }

    private var nextLook: Instant? { earliest(plannedLook, secondLook, tidyingLook) }

    /// For clearing the read letters out of the spare.
    private var tidyingLook: Instant? {
        let clutter = copies.clutter
        guard let lastRead = copies.lastRead, clutter.count > 0 else { return nil }
        if copies.isEmpty { return lastRead + Self.tidyDelay }
        // Unread letters are posted twice in a look, so it waits until there is more to be gained than that.
        let isFilling = clutter.count >= Self.clutterLimit.count || clutter.bytes >= Self.clutterLimit.bytes
        return isFilling && clutter.bytes >= copies.size ? now : nil
    }

    private func beginLook() {
        plannedLook = nil
        if let due = secondLook, now >= due { secondLook = nil }
        lookBegan = now
        sweeps = [.spare, .first]
    }

    // MARK: Errands

    private func fetch(_ queue: LetterQueue, for party: any Party, deliver: @escaping Deliver) {
        let isSweep = !sweeps.isEmpty
        if isSweep { sweeps.removeFirst() }
        let untilLook = nextLook.map { max(.seconds(1), $0 - now) } ?? Self.longestWait
        let wait = isSweep ? .zero : min(Self.longestWait, untilLook)
        let mailbox = letterbox.mailbox(queue, on: relay)
        let began = now
        copies.beginFetch(from: queue)
        let caller = OpenErrands.Caller(party: party) { [self] blob in
            take(blob, from: mailbox, queue: queue, deliver: deliver)
        } finish: { [self] outcome in
            hasNews = true
            let fetched = running.take()
            guard let fetched, case .answered = outcome else { return fetchFailed() }
            if isSweep { swept(queue, isEmpty: fetched.blobs == 0) }
            if fetched.blobs > 0 { notBefore = now + Self.readingTime }
            let isEndOfSweep = isSweep && fetched.blobs == 0
            pace(wasFruitful: fetched.broughtNews || isEndOfSweep || now - began >= .milliseconds(900))
        }
        let isUrgent = letterbox.kind == .sendKey || lookBegan == nil
        running = Running(
            errand: context.run(.fetch(wait: wait), on: mailbox, isUrgent: isUrgent, for: caller), isFetch: true)
    }

    private func take(_ blob: Bytes, from mailbox: Mailbox, queue: LetterQueue, deliver: Deliver) {
        running?.blobs += 1
        guard let sealed = SealedLetter(unwrapping: blob, from: mailbox, of: letterbox),
            let letter = sealed.opened(in: letterbox, with: keys)
        else { return }
        guard deliver(letter) else { return copies.noteRead(size: blob.count, from: queue, at: now) }
        let isNew = copies.add(sealed, id: letter.id, size: blob.count, from: queue)
        if isNew { running?.broughtNews = true }
    }

    private func swept(_ queue: LetterQueue, isEmpty: Bool) {
        guard isEmpty else {
            if sweeps.first != queue { sweeps.insert(queue, at: 0) }
            return
        }
        isBehind = isBehind && plannedLook != nil
        guard queue == .first else { return }
        copies.firstWasEmptied()
        guard let began = lookBegan, !sweeps.contains(.spare) else { return }
        collectedUntil = began
        lookBegan = nil
    }

    private func fetchFailed() {
        lookBegan = nil
        recover(at: now)
        backOff()
    }

    private func post(to queue: LetterQueue, for party: any Party) {
        let mailbox = letterbox.mailbox(queue, on: relay)
        let batch = copies.missing(from: queue, upTo: LetterLimits.batchSize)
        let blobs = batch.map { $0.sealed.blob(for: mailbox, of: letterbox, entropy: context.entropy) }
        let caller = OpenErrands.Caller(
            party: party,
            finish: { [self] outcome in
                hasNews = true
                running = nil
                guard case .answered = outcome else { return backOff() }
                copies.posted(batch, to: queue, at: now)
                if fruitless <= Self.fruitlessLimit { retry = nil }
            })
        running = Running(errand: context.run(.post(blobs), on: mailbox, isUrgent: true, for: caller), isFetch: false)
    }

    /// A relay that answers at once with rubbish or replays must not keep us fetching.
    private func pace(wasFruitful: Bool) {
        fruitless = wasFruitful ? 0 : fruitless + 1
        if fruitless > Self.fruitlessLimit { backOff() } else { retry = nil }
    }

    /// A contact's queues wait longer, since its ordinary poll tells when the relay is back.
    private func backOff() {
        let longest: Duration = letterbox.kind == .sendKey ? .seconds(20) : .minutes(5)
        var timer = retry ?? RetryTimer(now: now)
        timer.backOff(at: now, pause: .milliseconds(500)...longest, entropy: context.entropy)
        retry = timer
    }
}

extension LetterQueue {
    var other: Self { self == .first ? .spare : .first }
}

extension Letter {
    /// That of its live copy. A withdrawal has that of the message which it withdraws.
    var id: MessageID { MessageID(run: run, number: number) }
}
