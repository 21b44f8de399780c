import Basics
import Glibc
import Net
import Testing

/// A blocking connection to a running relay, over which a test can send any bytes at all.
final class Client {
    let channel: Channel
    private var unread: ArraySlice<UInt8> = []

    init(port: UInt16, tls endpoint: Endpoint? = nil) throws {
        channel = Channel(socket: try Sockets.connect(to: #require(SocketAddress(literal: "127.0.0.1", port: port))))
        try wait(for: .write)
        guard let endpoint else { return }
        try channel.startTLS(TLSContext(.client), to: endpoint)
        while let interest = try channel.handshake() { try wait(for: interest) }
    }

    convenience init(_ relay: RunningRelay, pin: Bytes? = nil) throws {
        try self.init(port: relay.port, tls: Endpoint(host: relay.host, port: relay.port, pin: pin ?? relay.pin))
    }

    func write(_ bytes: some Sequence<UInt8>) throws {
        var rest = ArraySlice(bytes)
        while !rest.isEmpty {
            switch channel.write(rest) {
            case .moved(let count): rest = rest.dropFirst(count)
            case .blocked(let interest): try wait(for: interest)
            case .ended, .broken: throw NetError.cut
            }
        }
    }

    /// What comes next; empty once the relay has closed.
    func read() throws -> ArraySlice<UInt8> {
        if !unread.isEmpty { return exchange(&unread, with: []) }
        var buffer = Bytes(repeating: 0, count: Channel.recordSize)
        while true {
            switch channel.read(into: &buffer) {
            case .moved(let count): return buffer[..<count]
            case .blocked(let interest): try wait(for: interest)
            case .ended, .broken: return []
            }
        }
    }

    func response(to method: String = "POST") throws -> HTTPResponse {
        var reader = ResponseReader(method: method)
        while true {
            unread = try read()
            guard !unread.isEmpty else { throw NetError.cut }
            if let response = try reader.read(from: &unread) { return response }
        }
    }

    func ask(_ bytes: some Sequence<UInt8>) throws -> HTTPResponse {
        try write(bytes)
        return try response()
    }

    func send(_ blobs: [Bytes], to queue: Int = 1) throws -> Int {
        try ask(post(queue: queue, body: batch(blobs))).status
    }

    func fetch(from queue: Int = 1) throws -> [Bytes] { try ask(post("/v1/fetch", queue: queue)).blobs() }

    private func wait(for interest: Interest) throws {
        let socket = Descriptor(channel.socket, name: "the relay")
        guard socket.wait(for: interest == .read ? POLLIN : POLLOUT, until: System.now + defaultPatience) else {
            throw TimedOut(waitingFor: "the relay")
        }
    }
}

/// A relay with its metrics on, by which tests learn when it has reached a state.
final class WatchedRelay {
    let relay: RunningRelay
    private let metricsPort: UInt16

    init(_ arguments: String...) throws {
        relay = try RunningRelay(arguments + ["--metrics-listen", "127.0.0.1:0"])
        let line = try relay.process.nextLine(on: .error) { $0.hasSuffix("/metrics") }
        metricsPort = try #require(line.dropLast("/metrics".count).split(separator: ":").last.flatMap { UInt16($0) })
    }

    func connect() throws -> Client { try Client(relay) }
    func connectToMetrics() throws -> Client { try Client(port: metricsPort) }

    func metric(_ name: String) throws -> Int {
        let lines = try connectToMetrics().ask("GET /metrics HTTP/1.1\r\n\r\n".utf8).text.split(separator: "\n")
        let line = try #require(lines.first { $0.hasPrefix("dyad_relay_\(name) ") })
        return try #require(line.split(separator: " ").last.flatMap { Int($0) })
    }

    func expect(_ name: String, toReach value: Int) throws {
        try eventually("\(name) to be \(value)") { try metric(name) == value }
    }

    /// A client whose fetch is waiting, and is the only one.
    func poll(queue: Int = 1, followedBy more: Bytes = []) throws -> Client {
        let client = try connect()
        try client.write(post("/v1/fetch?wait=55", queue: queue) + more)
        try expect("waiting_fetches", toReach: 1)
        return client
    }
}

func queueHex(_ number: Int) -> String { String((String(repeating: "c", count: 64) + String(number)).suffix(64)) }

func batch(_ blobs: [Bytes]) -> Bytes { blobs.reduce(into: []) { Batch.append($1, to: &$0) } }

func head(_ fields: String, target: String = "/v1/send", queue: Int = 1) -> Bytes {
    Bytes("POST \(target) HTTP/1.1\r\nHost: relay\r\nDyad-Queue: \(queueHex(queue))\r\n\(fields)\r\n".utf8)
}

func post(_ target: String = "/v1/send", queue: Int = 1, fields: String = "", body: Bytes = []) -> Bytes {
    head(fields + "Content-Length: \(body.count)\r\n", target: target, queue: queue) + body
}

func blob(_ count: Int, _ fill: Int = 0) -> Bytes { Bytes(repeating: UInt8(truncatingIfNeeded: fill), count: count) }

extension HTTPResponse {
    var text: String { String(decoding: body, as: UTF8.self) }

    func blobs() throws -> [Bytes] {
        try #require(status == 200 || status == 204)
        return status == 204 ? [] : try Batch.blobs(in: body)
    }
}
