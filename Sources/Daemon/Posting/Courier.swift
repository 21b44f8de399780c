import Basics
import Net
import Primitives
import Wire

protocol CourierDelegate: AnyObject {
    /// The relay has taken both copies of every letter with these numbers.
    func courier(_ courier: Courier, left numbers: [UInt64])
    /// The relay has answered the ring of a bell, or failed to.
    func courierRang(_ courier: Courier)
    /// It has paused, or has given up. The courier's `failure` says why.
    func courierFailed(_ courier: Courier)
}

/// Takes one send key's letters to one relay, in order, a batch at a time.
final class Courier {
    /// The letters that travel in one batch.
    private struct Parcel {
        let numbers: [UInt64]
        let letters: [SealedLetter]
        let size: Int
        var progress = CopyProgress()
    }

    private enum State {
        case idle, posting, pausing
        /// Trying again would get the same answer.
        case retired
    }

    private static let letterLimit = 1000
    /// What a relay that lags behind the others may still be owed. Past it, the oldest letters are left to them.
    private static let backlogLimit = 8 << 20

    let relay: RelayAddress
    /// Some relay holds every letter up to this number.
    var leftThrough: UInt64 = 0
    /// Of the latest attempt.
    private(set) var failure: Failure?
    private(set) var backoff = Backoff()
    private let key: SendKey
    private let dialer: Dialer
    private let loop: EventLoop
    private unowned let delegate: any CourierDelegate
    private var state = State.idle
    private var backlog = Deque<Letter>()
    private var backlogSize = 0
    private var parcel: Parcel?
    private var line: LetterLine?
    /// Under the 1 MiB that proxies allow by default. It halves on 413.
    private var sizeLimit = 1_000_000
    private var retry: Timer?

    init(_ key: SendKey, to relay: RelayAddress, dialer: Dialer, loop: EventLoop, delegate: any CourierDelegate) {
        self.key = key
        self.relay = relay
        self.dialer = dialer
        self.loop = loop
        self.delegate = delegate
    }

    var isRetired: Bool { state == .retired }
    /// Whether waiting a moment might get more out.
    var isBusy: Bool { state == .posting && failure == nil }
    var isRinging: Bool { line?.isRinging ?? false }

    func add(_ letters: [Letter]) {
        guard !isRetired else { return }
        trimBacklog()
        for letter in letters {
            backlog.append(letter)
            backlogSize += letter.sizeInBatch
        }
        if state == .idle { advance() }
    }

    func close() {
        retry.take()?.cancel()
        line.take()?.close()
        state = .retired
    }

    private var today: Int64 { loop.clock.unixTime / 86400 }

    /// Only letters that another relay holds are dropped. One of an earlier day goes too, since the receiver forgets
    /// ids by the day, and would show a late copy again.
    private func trimBacklog() {
        dropLetters { $0.number <= leftThrough && (backlogSize > Self.backlogLimit || $0.sent / 86400 < today) }
    }

    private func dropLetters(while isDone: (Letter) -> Bool) {
        while let letter = backlog.first, isDone(letter) {
            backlog.popFirst()
            backlogSize -= letter.sizeInBatch
        }
    }

    // MARK: Posting

    private func advance() {
        trimBacklog()
        guard !backlog.isEmpty else {
            state = .idle
            return
        }
        state = .posting
        // The day is read at each attempt: after a long outage or a sleep, the receiver may have given up the old one.
        let day = today
        if line?.letterbox.key.day != day {
            line?.close()
            parcel = nil
            line = key.letterbox.stepped(to: day).map { LetterLine($0, on: relay, dialer: dialer, loop: loop) }
        }
        guard let line else { return retire(.clockOutsideKey(isBefore: day < key.letterbox.key.day)) }
        let parcel = parcel ?? nextParcel(for: line.letterbox)
        let queues = parcel.progress.nextQueues(batchSize: parcel.size)
        let start = loop.now
        line.post(parcel.letters, to: queues) { [unowned self] problems in
            var parcel = parcel
            parcel.progress.note(taken: queues.filter { problems[$0] == nil }, after: loop.now - start)
            self.parcel = parcel
            if let problem = problems[.spare] ?? problems[.first] { failed(parcel, problem) } else { posted(parcel) }
        }
        // Ringing beside the last post costs no round trip. After a failure it waits until the letters are left.
        if queues.contains(.first), backoff.since == nil { ring() }
    }

    private func nextParcel(for letterbox: Letterbox) -> Parcel {
        var letters: [Letter] = []
        var size = 0
        for letter in backlog.prefix(Self.letterLimit) {
            guard letters.isEmpty || size + letter.sizeInBatch <= sizeLimit else { break }
            letters.append(letter)
            size += letter.sizeInBatch
        }
        return Parcel(
            numbers: letters.map(\.number),
            letters: letters.map { SealedLetter($0, to: letterbox, entropy: SystemEntropy()) }, size: size)
    }

    private func posted(_ done: Parcel) {
        failure = nil
        guard done.progress.isLeft, let last = done.numbers.last else { return advance() }
        parcel = nil
        backoff.reset()
        ring()
        dropLetters { $0.number <= last }
        delegate.courier(self, left: done.numbers)
        advance()
    }

    private func ring() { line?.ring { [unowned self] in delegate.courierRang(self) } }

    private func failed(_ refused: Parcel, _ problem: RelayProblem) {
        if problem.status == 413, refused.letters.count > 1 {
            sizeLimit = refused.size / 2
            parcel = nil
            return advance()
        }
        guard problem.mayPass else { return retire(problem.failure) }
        failure = problem.failure
        state = .pausing
        line?.forgetRing()
        retry = loop.after(backoff.pause(at: loop.now, requested: problem.retryAfter)) { [unowned self] in advance() }
        delegate.courierFailed(self)
    }

    private func retire(_ failure: Failure) {
        self.failure = failure
        close()
        backlog = Deque()
        delegate.courierFailed(self)
    }
}

extension Letter {
    fileprivate var sizeInBatch: Int {
        let bodySize = if case .message(let body) = content { body.count } else { 0 }
        return Batch.prefixSize + SealedLetter.blobSize(bodySize: bodySize)
    }
}

extension RelayProblem {
    /// Whether the same request may succeed in a moment. A wrong pin, token, clock or setting will not mend by itself.
    fileprivate var mayPass: Bool {
        let passing: [ErrorKind] = [.relayUnreachable, .relayBusy, .relayFull, .proxyUnreachable]
        return passing.contains(failure.kind) || status.map { $0 >= 500 } == true
    }
}
