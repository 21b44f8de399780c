import Basics
import Net
import Primitives
import Wire

/// The connections to one letterbox's queues and bell, on one relay and one day.
final class LetterLine {
    /// As for a contact's messages.
    private static let ringSpacing = Duration.minutes(10)
    /// A receiver looks for letters by its own day, so a sender's clock must be this close to the truth.
    private static let skewLimit: Int64 = 3600

    private struct Connection {
        let mailbox: Mailbox
        let http: HTTPClient
        let client: QueueClient

        init(to mailbox: Mailbox, dialer: Dialer, health: RelayHealth) {
            self.mailbox = mailbox
            http = HTTPClient(dialer: dialer, endpoint: mailbox.relay.endpoint, circuit: SystemEntropy().bytes(16).hex)
            http.priority = .command
            client = QueueClient(relay: mailbox.relay, queue: mailbox.queue, http: http, health: health)
        }
    }

    let letterbox: Letterbox
    private(set) var isRinging = false
    private let loop: EventLoop
    private let spare: Connection
    private let first: Connection
    private let bell: Connection
    private var lastRing: Instant?

    init(_ letterbox: Letterbox, on relay: RelayAddress, dialer: Dialer, loop: EventLoop) {
        self.letterbox = letterbox
        self.loop = loop
        let health = RelayHealth(clock: loop.clock)
        spare = Connection(to: letterbox.mailbox(.spare, on: relay), dialer: dialer, health: health)
        first = Connection(to: letterbox.mailbox(.first, on: relay), dialer: dialer, health: health)
        bell = Connection(to: letterbox.bell(on: relay), dialer: dialer, health: health)
    }

    func close() {
        for connection in [spare, first, bell] { connection.http.close() }
        isRinging = false
    }

    /// Completes when every queue has answered. One without a problem has taken all the letters, and the relay's clock
    /// agrees with ours.
    func post(
        _ letters: [SealedLetter], to queues: [LetterQueue],
        then completion: @escaping ([LetterQueue: RelayProblem]) -> Void
    ) {
        var problems: [LetterQueue: RelayProblem] = [:]
        var unanswered = queues.count
        for queue in queues {
            let connection = queue == .spare ? spare : first
            var batch = Bytes()
            for letter in letters {
                Batch.append(letter.blob(for: connection.mailbox, of: letterbox, entropy: SystemEntropy()), to: &batch)
            }
            connection.client.send(letters: batch) { [unowned self] problem in
                problems[queue] = problem ?? clockProblem(on: connection).map { RelayProblem(failure: $0) }
                unanswered -= 1
                if unanswered == 0 { completion(problems) }
            }
        }
        // The handshakes run side by side, so that a later request costs one round trip and not three.
        first.http.connectAhead()
        if isRingDue { bell.http.connectAhead() }
    }

    /// Whatever comes of it, the letters are no worse off.
    func ring(then completion: @escaping () -> Void) {
        guard isRingDue else { return }
        lastRing = loop.now
        isRinging = true
        bell.client.tell("/v1/ring") { [unowned self] _ in
            isRinging = false
            completion()
        }
    }

    /// For when the last ring may have come before its letters, or not at all.
    func forgetRing() { lastRing = nil }

    private var isRingDue: Bool { !isRinging && (lastRing.map { loop.now - $0 >= Self.ringSpacing } ?? true) }

    private func clockProblem(on connection: Connection) -> Failure? {
        let relay = connection.mailbox.relay
        guard let relayTime = connection.client.relayTime else { return .noDate(from: relay) }
        let skew = loop.clock.unixTime - relayTime
        return abs(skew) > Self.skewLimit ? .clock(isOffBy: skew, from: relay) : nil
    }
}
