import Basics

/// Looks names up without blocking the loop. It caches nothing, so a change of network takes effect at once.
final class Resolver {
    typealias LookUp = @Sendable (String) -> [SocketAddress]

    struct Ticket {
        fileprivate let host: String
        fileprivate let serial: UInt64
    }

    /// A look-up cannot be interrupted, so this many dead name servers delay the names behind them.
    private static let threadLimit = 4

    private let loop: EventLoop
    private let lookUp: LookUp
    private let answers: ThreadQueue<(host: String, addresses: [SocketAddress])>
    /// Has an entry, perhaps empty, for every name that is queued or being looked up.
    private var waiting: [String: [UInt64: ([SocketAddress]) -> Void]] = [:]
    private var queued = Deque<String>()
    private var threads = 0
    private var nextSerial: UInt64 = 0

    init(loop: EventLoop, lookUp: @escaping LookUp) throws(Failure) {
        self.loop = loop
        self.lookUp = lookUp
        answers = try ThreadQueue()
        try answers.attach(to: loop) { [weak self] in self?.finish($0.host, with: $0.addresses) }
    }

    deinit { answers.detach(from: loop) }

    /// Callers who ask for one name at the same time share a look-up. The completion is never called synchronously.
    func resolve(_ host: String, completion: @escaping ([SocketAddress]) -> Void) -> Ticket {
        nextSerial += 1
        if waiting[host] == nil { queued.append(host) }
        waiting[host, default: [:]][nextSerial] = completion
        startThreads()
        return Ticket(host: host, serial: nextSerial)
    }

    func cancel(_ ticket: Ticket) { _ = waiting[ticket.host]?.removeValue(forKey: ticket.serial) }

    private func startThreads() {
        while threads < Self.threadLimit, let host = queued.popFirst() {
            // A name that nobody wants any more is not sent out: a proxy may have been set since.
            guard waiting[host]?.isEmpty == false else {
                waiting[host] = nil
                continue
            }
            threads += 1
            do {
                try Threads.start { [answers, lookUp] in answers.post((host, lookUp(host))) }
            } catch {
                answers.post((host, []))
            }
        }
    }

    private func finish(_ host: String, with addresses: [SocketAddress]) {
        threads -= 1
        // One at a time, because a completion may cancel another or ask again.
        for serial in waiting[host, default: [:]].keys.sorted() {
            let completion = waiting[host]?.removeValue(forKey: serial)
            completion?(addresses)
        }
        if waiting[host]?.isEmpty == false { queued.append(host) } else { waiting[host] = nil }
        startThreads()
    }
}
