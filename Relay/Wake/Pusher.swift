import Basics
import Net

/// Posts to the endpoints of one push server, each at most once an interval. A slow server delays no other.
final class Pusher {
    private struct Topic {
        var phone: Subscriptions.Phone
        /// It was woken since its last push began, or that push failed.
        var isOwed = true
        var failures = 0
    }

    private static let body = Bytes("something is waiting".utf8)
    /// RFC 8030 §5.2 requires a TTL.
    private static let headers = [("Content-Type", "text/plain"), ("TTL", "86400")]
    private static let connectionLimit = 8
    private static let attempts = 3

    private let dialer: Dialer
    private let loop: EventLoop
    private let interval: Duration
    /// Those that wait for their turn, are being posted to, or rest after that.
    private var topics: [String: Topic] = [:]
    private var turns = Deque<String>()
    private var connections = 0
    private var pace = Pace()
    private var pause: Timer?
    private var trouble: Trouble
    private var isStopped = false
    /// Those with a push under way.
    private var posting: Set<String> = []

    private struct Courier: WakeCourier {
        let pushers: [Pusher]
        let woken: Backlog<Subscriptions.Phone>

        func noteWorkUnderWay() {
            let owed = pushers.flatMap { pusher in
                pusher.topics.filter { $0.value.isOwed || pusher.posting.contains($0.key) }.map(\.value.phone)
            }
            woken.underWay.withLock { $0 = owed }
        }

        func stop() { for pusher in pushers { pusher.isStopped = true } }
    }

    private init(origin: String, interval: Duration, dialer: Dialer, loop: EventLoop) {
        self.interval = interval
        self.dialer = dialer
        self.loop = loop
        trouble = Trouble(with: origin)
    }

    /// The loop keeps the pushers. There is one for each listed origin, and so none that could post elsewhere.
    static func start(
        for servers: [PushAddress], interval: Duration, woken: Backlog<Subscriptions.Phone>, loop: EventLoop
    ) throws(Failure) -> any WakeCourier {
        let dialer = try Dialer(loop: loop)
        let pushers = Dictionary(
            servers.map { ($0.endpoint, Pusher(origin: $0.origin, interval: interval, dialer: dialer, loop: loop)) }
        ) { first, _ in first }
        try woken.attach(to: loop) {
            for phone in woken.take(upTo: .max) { pushers[phone.address.endpoint]?.wake(phone) }
        }
        return Courier(pushers: Array(pushers.values), woken: woken)
    }

    private func wake(_ phone: Subscriptions.Phone) {
        // With the query, which is all that tells one of Gotify's users from another.
        let name = phone.address.full
        if topics[name] == nil {
            guard topics.count < Limits.wakeBacklog else { return }
            turns.append(name)
        }
        topics[name] = Topic(phone: phone)
        postNext()
    }

    private func postNext() {
        pause.take()?.cancel()
        guard !isStopped, connections < Self.connectionLimit, !turns.isEmpty else { return }
        if pace.wait(at: loop.now) == .zero, let name = turns.first {
            turns.popFirst()
            post(to: name)
        }
        pause = loop.after(pace.wait(at: loop.now)) { [self] in postNext() }
    }

    private func post(to name: String) {
        guard let address = topics[name]?.phone.address else { return }
        topics[name]?.isOwed = false
        connections += 1
        posting.insert(name)
        pace.noteStart(at: loop.now)
        let client = HTTPClient(dialer: dialer, endpoint: address.endpoint)
        let request = HTTPRequest(method: "POST", target: address.target, headers: Self.headers, body: Self.body)
        client.send(request, patience: .seconds(8)) { [self] result in
            client.close()
            connections -= 1
            posting.remove(name)
            note(result, for: name)
            loop.after(interval) { [self] in
                if topics[name]?.isOwed == true { turns.append(name) } else { topics[name] = nil }
                postNext()
            }
            postNext()
        }
    }

    private func note(_ result: Result<HTTPResponse, NetError>, for name: String) {
        let wasTaken = trouble.note(result, at: loop.now)
        if wasTaken { return pace.noteSuccess(at: loop.now) }
        let response = try? result.get()
        if let response, response.asksToSlowDown { pace.noteRefusal(at: loop.now, retryAfter: response.retryAfter) }
        let mayPass = response.map { $0.status == 429 || $0.status >= 500 } ?? true
        guard mayPass, var topic = topics[name] else { return }
        topic.failures += 1
        topic.isOwed = topic.isOwed || topic.failures < Self.attempts
        topics[name] = topic
    }
}

extension HTTPResponse {
    fileprivate var asksToSlowDown: Bool { status == 429 || (status == 503 && retryAfter != nil) }
}
