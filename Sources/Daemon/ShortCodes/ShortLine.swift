import Basics
import Net
import Primitives
import Wire

/// Polls one of a short code's queues at a relay, and posts to the other. It may lose any frame: the joiner repeats.
final class ShortLine {
    enum Event {
        case received(Bytes)
        /// The relay answers again, and may have lost what it held.
        case regained
        /// The line goes on trying. `hasWorked` says whether a request of the same kind ever has.
        case failed(RelayProblem, hasWorked: Bool)
    }

    /// Short, so that a connection which died in silence does not cost much of the code's life.
    private static let longestWait = Duration.seconds(20)
    /// Anyone can post to these queues. These bound what a flood costs; it can spoil the code in any case.
    private static let blobsPerFetch = 64
    private static let fetchesPerSecond = 20
    private static let postLimit = 16
    /// How long a poll stays away after another joiner's has displaced it.
    private static let turn = Duration.seconds(1)

    private let queues: any ShortQueues
    private unowned let transport: Transport
    /// Nil once it is closed.
    private var onEvent: ((Event) -> Void)?
    private var timer: Timer?
    private var backoff = Backoff()
    private var hasFetched = false
    private var hasPosted = false
    private var isDisplaced = false
    private var openPosts = 0
    private var second = (start: Instant(milliseconds: 0), fetches: 0)

    init(_ queues: any ShortQueues, transport: Transport, onEvent: @escaping (Event) -> Void) {
        self.queues = queues
        self.transport = transport
        self.onEvent = onEvent
        fetch()
    }

    private var loop: EventLoop { transport.loop }

    /// Whether the last fetch succeeded.
    var isAnswering: Bool { hasFetched && backoff.since == nil }

    func post(_ blob: Bytes) {
        guard openPosts < Self.postLimit else { return }
        var batch = Bytes()
        Batch.append(blob, to: &batch)
        send(batch, mayRepeat: true)
        // The answer goes to whoever polls when it comes.
        if isDisplaced { fetch() }
    }

    func close() {
        onEvent = nil
        timer.take()?.cancel()
        queues.close()
    }

    private func send(_ batch: Bytes, mayRepeat: Bool) {
        openPosts += 1
        queues.send(batch) { [self] problem in
            openPosts -= 1
            guard let problem else {
                hasPosted = true
                return
            }
            // One cut is most likely a connection that went stale while idle.
            if problem.cause == .cut, mayRepeat { return send(batch, mayRepeat: false) }
            onEvent?(.failed(problem, hasWorked: hasPosted))
        }
    }

    private func fetch() {
        timer.take()?.cancel()
        isDisplaced = false
        let started = loop.now
        if started - second.start >= .seconds(1) { second = (started, 0) }
        guard second.fetches < Self.fetchesPerSecond else { return resume(after: second.start + .seconds(1) - started) }
        second.fetches += 1
        // Unless the relay is answering, a poll does not wait, so that its state is known at once.
        let wait = isAnswering ? min(Self.longestWait, transport.pollWait) : .zero
        queues.fetch(wait: wait) { [self] result in
            switch result {
            // The wait is asked for in whole seconds, and clocks differ a little.
            case .success(let blobs): answered(blobs, isEarly: loop.now - started < wait - .seconds(2))
            case .failure(let problem):
                resume(after: backoff.pause(at: loop.now, requested: problem.retryAfter))
                onEvent?(.failed(problem, hasWorked: hasFetched))
            }
        }
    }

    private func answered(_ blobs: [Bytes], isEarly: Bool) {
        let wasLost = backoff.since != nil
        hasFetched = true
        backoff.reset()
        if blobs.isEmpty, isEarly {
            isDisplaced = true
            resume(after: SystemEntropy().jitter(Self.turn))
        } else {
            fetch()
        }
        if wasLost { onEvent?(.regained) }
        for blob in blobs.suffix(Self.blobsPerFetch) { onEvent?(.received(blob)) }
    }

    private func resume(after pause: Duration) { timer = loop.after(pause) { [self] in fetch() } }
}
