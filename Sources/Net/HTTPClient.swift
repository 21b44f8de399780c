import Basics
import Glibc

/// One keep-alive TLS connection to one server, made on demand.
///
/// A request that is sent while others are under way is pipelined (RFC 9112 §9.3.2): it is written at once, and answered in
/// its turn. A failure of the connection fails them all. It never repeats a request and never follows a redirect. It stays alive while a request is under way.
package final class HTTPClient: DialerClient {
    private final class Exchange {
        /// What is still to be written, in order. The body is not copied.
        var unsent: [ArraySlice<UInt8>] = []
        var isUploadBroken = false
        var wasPipelined = false
        var sentCount = 0
        var reader: ResponseReader
        let patience: Duration
        var started: Instant
        var lastProgress: Instant
        let completion: (Result<HTTPResponse, NetError>) -> Void

        init(
            method: String, patience: Duration, now: Instant,
            completion: @escaping (Result<HTTPResponse, NetError>) -> Void
        ) {
            reader = ResponseReader(method: method)
            self.patience = patience
            started = now
            lastProgress = now
            self.completion = completion
        }

        /// A silence may last `patience`. The whole may last twice that, plus a millisecond for each byte of request
        /// or response body, which bounds a trickle and still suits a link of 8 kbit/s.
        var deadline: Instant {
            min(lastProgress + patience, started + (patience * 2 + .milliseconds(sentCount + reader.bodyCount)))
        }
    }

    /// Records read before other descriptors get a turn.
    private static let readsPerTurn = 64

    package let endpoint: Endpoint
    /// Its place in the line for connections. A change also moves one that is waiting there.
    package var priority = DialPriority.upload {
        didSet { if priority != oldValue, ticket?.isWaiting == true { connect() } }
    }
    private let dialer: Dialer
    private var loop: EventLoop { dialer.loop }
    private let circuit: String
    /// Set only for a client that does not verify its server.
    private var onKey: ((ServerKey) -> Void)?
    private var ticket: DialTicket?
    private var connector: (any Dialing)?
    private var channel: Channel?
    /// Oldest first. The first is the one whose answer comes next, and only its deadline runs.
    private var exchanges = Deque<Exchange>()
    /// The shortest time that an exchange has taken on an open connection, which is about a round trip.
    package private(set) var quickestExchange: Duration?
    private var meter = LoadMeter()
    /// The kernel's count for this connection, when that was last looked at.
    private var carriedCount: UInt64 = 0
    private var timer: Timer?

    /// `circuit` is the password for a proxy. Tor keeps streams with different ones apart.
    package init(dialer: Dialer, endpoint: Endpoint, circuit: String = "shared") {
        self.dialer = dialer
        self.endpoint = endpoint
        self.circuit = circuit
        dialer.register(self)
    }

    /// A client that takes any server for the right one. Its owner must judge the keys that `onKey` is given, one for each
    /// connection and before anything is sent on it. `onKey` must not use this client.
    package static func unverified(
        dialer: Dialer, host: String, port: UInt16, circuit: String, onKey: @escaping (ServerKey) -> Void
    ) -> HTTPClient {
        let client = HTTPClient(dialer: dialer, endpoint: Endpoint(host: host, port: port), circuit: circuit)
        client.onKey = onKey
        return client
    }

    deinit {
        dialer.unregister(ObjectIdentifier(self))
        disconnect()
    }

    /// `patience` bounds the time without progress in either direction, once connected. The completion is never
    /// called synchronously, nor after `close`; it may send the next request.
    package func send(
        _ request: HTTPRequest, patience: Duration, completion: @escaping (Result<HTTPResponse, NetError>) -> Void
    ) {
        let exchange = Exchange(
            method: request.method, patience: patience + dialer.extraPatience, now: loop.now, completion: completion)
        exchange.wasPipelined = !exchanges.isEmpty
        exchanges.append(exchange)
        guard let head = request.head(for: endpoint) else {
            timer?.cancel()
            disconnect()
            timer = loop.after(.zero) { self.fail(.malformed) }
            return
        }
        // The head shares its record with the start of the body, so that a small request is one packet.
        let shared = request.body.prefix(max(0, Channel.recordSize - head.count))
        exchange.unsent = [(head + shared)[...], request.body.dropFirst(shared.count)].filter { !$0.isEmpty }
        if exchanges.count == 1 {
            if let channel, !channel.isHandshaking { begin(on: channel) } else { connectAhead() }
        } else if let channel, !channel.isHandshaking {
            loop.modify(channel.socket, to: upload(on: channel).union(.read))
        }
    }

    /// Starts to connect before there is a request, unless it has already. A failure is not reported, and the first
    /// request after it connects afresh.
    package func connectAhead() {
        guard ticket == nil else { return }
        timer.take()?.cancel()
        connect()
    }

    /// Drops the connection and all requests. The client can be used again.
    package func close() {
        timer.take()?.cancel()
        disconnect()
        exchanges = Deque()
    }

    /// Drops the connection, and fails all requests as cut.
    func interrupt() {
        timer.take()?.cancel()
        disconnect()
        if !exchanges.isEmpty { timer = loop.after(.zero) { self.fail(.cut) } }
    }

    // MARK: Connecting

    var socket: Int32? { channel?.socket }
    var lastLoad: Instant? { meter.lastLoad }
    private var progress: SocketProgress? { socket.flatMap { SocketProgress(of: $0, at: loop.now) } }

    func closeIfIdle() { if exchanges.isEmpty { close() } }

    private func connect() {
        dialer.giveBack(ticket.take())
        ticket = dialer.takeTicket(to: endpoint, priority: priority) { [self] error in
            if let error { fail(error) } else { dial() }
        }
    }

    private func dial() {
        awaitConnection(dueAt: loop.now + dialer.connectLimit, lookingAfter: dialer.connectLimit)
        connector = dialer.connect(to: endpoint, circuit: circuit) { [self] result in
            connector = nil
            do throws(NetError) {
                try adopt(dialer.secure(result.get(), for: endpoint, goesOnUntrusted: onKey != nil))
            } catch {
                fail(error)
            }
        }
    }

    private func awaitConnection(dueAt deadline: Instant, lookingAfter pause: Duration) {
        timer = loop.after(pause) { [self] in
            let grace = Grace(limit: dialer.connectLimit, overdue: loop.now - deadline)
            if grace.covers(progress?.lastHeard, at: loop.now) || dialer.isLineBusy(beside: self, grace) {
                return awaitConnection(dueAt: deadline, lookingAfter: grace.step)
            }
            let error = connector?.lateness ?? .timedOut
            if let ticket { dialer.noteTimeout(of: ticket, as: error) }
            fail(error)
        }
    }

    private func adopt(_ channel: Channel) throws(NetError) {
        do {
            try loop.watch(channel.socket, for: .write) { [weak self] _ in self?.advance() }
        } catch {
            throw .unreachable(error.cause)
        }
        self.channel = channel
        carriedCount = 0
        if endpoint.isPlain { begin(on: channel) }
    }

    private func reportKey(of channel: Channel) throws(NetError) {
        guard let onKey else { return }
        guard let key = channel.serverKey else { throw .badCertificate("its key cannot be read") }
        onKey(key)
    }

    private func disconnect() {
        dialer.giveBack(ticket.take())
        connector.take()?.cancel()
        guard let channel else { return }
        self.channel = nil
        loop.unwatch(channel.socket)
        channel.finish()
    }

    // MARK: Exchanging

    private func begin(on channel: Channel) {
        if let ticket, ticket.isConnecting { dialer.noteConnected(ticket) }
        startClockOfFirst()
        loop.modify(channel.socket, to: upload(on: channel).union(.read))
    }

    private func startClockOfFirst() {
        timer.take()?.cancel()
        guard let first = exchanges.first else { return }
        first.started = loop.now
        first.lastProgress = loop.now
        awaitDeadline(of: first)
    }

    /// Progress only moves the deadline; the timer catches up when it fires.
    private func awaitDeadline(of exchange: Exchange, atLeast pause: Duration = .zero) {
        timer = loop.after(max(exchange.deadline - loop.now, pause)) { [self] in
            if let progress, progress.byteCount != carriedCount {
                carriedCount = progress.byteCount
                exchange.lastProgress = max(exchange.lastProgress, progress.lastHeard)
            }
            guard loop.now >= exchange.deadline else { return awaitDeadline(of: exchange) }
            let grace = Grace(limit: exchange.patience, overdue: loop.now - exchange.deadline)
            guard dialer.isLineBusy(beside: self, grace) else { return fail(.timedOut) }
            awaitDeadline(of: exchange, atLeast: grace.step)
        }
    }

    private func advance() {
        guard let channel else { return }
        guard !exchanges.isEmpty || channel.isHandshaking else { return checkIdle(channel) }
        do throws(NetError) {
            if channel.isHandshaking {
                if let interest = try channel.handshake() { return loop.modify(channel.socket, to: interest) }
                try reportKey(of: channel)
                return begin(on: channel)
            }
            // Reading comes first, because a refusal can arrive while the body is still going out.
            let interest = try download(on: channel)
            // A completion may have closed the connection.
            guard self.channel === channel else { return }
            loop.modify(channel.socket, to: interest.union(upload(on: channel)))
        } catch {
            fail(error)
        }
    }

    /// Returns what to wait for. A failure is left for the reading side to report, as an answer may precede it.
    private func upload(on channel: Channel) -> Interest {
        defer { channel.setCorked(false) }
        for exchange in exchanges where !exchange.unsent.isEmpty {
            let isLong = exchange.unsent.count > 1 || exchange.sentCount > 0
            if isLong { channel.setCorked(true) }
            let interest = write(exchange, to: channel)
            guard exchange.unsent.isEmpty else { return interest }
        }
        return []
    }

    private func write(_ exchange: Exchange, to channel: Channel) -> Interest {
        while !exchange.isUploadBroken, let part = exchange.unsent.first {
            switch channel.write(part) {
            case .moved(let count):
                if count < part.count { exchange.unsent[0].removeFirst(count) } else { exchange.unsent.removeFirst() }
                exchange.sentCount += count
            case .blocked(let interest): return interest
            case .ended, .broken: exchange.isUploadBroken = true
            }
        }
        return []
    }

    /// Completes each exchange whose answer is whole, and returns what to wait for.
    private func download(on channel: Channel) throws(NetError) -> Interest {
        var buffer = Bytes(repeating: 0, count: Channel.recordSize)
        var reads = 0
        while self.channel === channel, let first = exchanges.first,
            reads < Self.readsPerTurn || channel.hasBufferedInput
        {
            reads += 1
            switch channel.read(into: &buffer) {
            case .moved(let count):
                let hasCompletedAny = try take(buffer[..<count], from: channel)
                // Whatever follows a whole answer can wait for the next turn, unless TLS has it already.
                if hasCompletedAny { reads = Self.readsPerTurn }
            case .blocked(let needed): return needed.union(.read)
            case .ended:
                guard let response = first.reader.atEndOfInput else { throw .cut }
                completeFirst(with: response, keepingConnection: false)
            case .broken: throw .cut
            }
        }
        if self.channel === channel, exchanges.isEmpty, channel.hasBufferedInput { checkIdle(channel) }
        return .read
    }

    /// Returns whether the bytes ended an answer.
    private func take(_ bytes: ArraySlice<UInt8>, from channel: Channel) throws(NetError) -> Bool {
        var input = bytes
        var hasCompletedAny = false
        meter.carried(bytes.count, at: loop.now)
        while !input.isEmpty, self.channel === channel, let first = exchanges.first {
            first.lastProgress = loop.now
            let response: HTTPResponse?
            do { response = try first.reader.read(from: &input) } catch { throw .malformed }
            guard let response else { break }
            // Bytes left over in either direction would be taken for part of the next exchange.
            let isRestExpected = input.isEmpty || (exchanges.count > 1 && exchanges[1].sentCount > 0)
            let isClean = isRestExpected && first.unsent.isEmpty && first.reader.keepsAlive
            completeFirst(with: response, keepingConnection: isClean)
            hasCompletedAny = true
        }
        return hasCompletedAny
    }

    /// Between requests, anything but TLS's own housekeeping means that the connection is over.
    private func checkIdle(_ channel: Channel) {
        var buffer: Bytes = [0]
        if channel.read(into: &buffer) != .blocked(.read) { disconnect() }
    }

    private func completeFirst(with response: HTTPResponse, keepingConnection: Bool) {
        let first = exchanges.popFirst()
        guard let first else { return }
        meter.carried(first.sentCount, at: loop.now)
        // A pipelined request was written before its clock started, so its time says nothing about the path.
        if !first.wasPipelined { quickestExchange = min(loop.now - first.started, quickestExchange ?? .days(1)) }
        if keepingConnection { startClockOfFirst() } else { interrupt() }
        first.completion(.success(response))
    }

    /// The first request gets the error, and the others fail as cut a moment later, unless its completion closes the client.
    private func fail(_ error: NetError) {
        let first = exchanges.popFirst()
        interrupt()
        first?.completion(.failure(error))
    }
}
