import Basics
import CSystem
import Glibc
import Net
import Testing

/// Generous, because it is only ever reached by a test that fails.
let defaultPatience = Duration.seconds(30)

extension EventLoop {
    /// Runs until the condition holds.
    func run(until condition: @escaping () -> Bool) throws {
        let deadline = now + defaultPatience
        while !condition() {
            try #require(now < deadline, "the condition never held")
            after(.milliseconds(1)) { self.stop() }
            run()
        }
    }
}

func loopback(_ host: String = "127.0.0.1", port: UInt16 = 0) throws -> SocketAddress {
    try #require(SocketAddress(literal: host, port: port))
}

/// A server on the test's own loop that answers each request's head as the test tells it to.
final class ScriptedServer {
    final class Peer {
        let channel: Channel
        var heads = HeadReader()
        var unsent: ArraySlice<UInt8> = []
        var closesWhenSent = false
        var isReading = true

        init(channel: Channel) { self.channel = channel }
    }

    let loop: EventLoop
    let endpoint: Endpoint
    private(set) var requests: [HTTPHead] = []
    private(set) var peers: [Peer] = []
    private(set) var acceptedCount = 0
    var script: (Peer) -> Void = { _ in }
    private let listener: Int32
    private let context: TLSContext
    private let speaksTLS: Bool

    init(certificate: TestCertificate? = nil, speaksTLS: Bool = true) throws {
        let certificate = try certificate ?? TestCertificate()
        self.speaksTLS = speaksTLS
        loop = try EventLoop()
        context = try TLSContext(.server)
        SSL_CTX_use_certificate(context.pointer, certificate.certificate)
        SSL_CTX_use_PrivateKey(context.pointer, certificate.key)
        SSL_CTX_set_num_tickets(context.pointer, 2)  // As most servers do.
        listener = try Sockets.listen(on: loopback())
        let port = try #require(SocketAddress(boundTo: listener)).port
        endpoint = Endpoint(host: "127.0.0.1", port: port, pin: certificate.pin)
        try loop.watch(listener, for: .read) { [unowned self] _ in accept() }
    }

    deinit { close(listener) }

    func answer(with text: String, thenClose: Bool = false) {
        script = {
            $0.unsent += text.utf8
            $0.closesWhenSent = thenClose
        }
    }

    func drop(_ peer: Peer) {
        loop.unwatch(peer.channel.socket)
        peer.channel.finish()
        peers.removeAll { $0 === peer }
    }

    func serve(_ peer: Peer) {
        do {
            if let interest = try peer.channel.handshake() { return loop.modify(peer.channel.socket, to: interest) }
        } catch {
            return drop(peer)
        }
        var buffer = Bytes(repeating: 0, count: Channel.recordSize)
        while peer.isReading {
            let result = peer.channel.read(into: &buffer)
            if result == .blocked(.read) { break }
            guard case .moved(let count) = result else { return drop(peer) }
            var input = buffer[..<count]
            if let head = try? peer.heads.read(from: &input) { requests.append(head) } else if speaksTLS { continue }
            script(peer)
        }
        while !peer.unsent.isEmpty, case .moved(let count) = peer.channel.write(peer.unsent) {
            peer.unsent.removeFirst(count)
        }
        if peer.unsent.isEmpty, peer.closesWhenSent { return drop(peer) }
        loop.modify(peer.channel.socket, to: [peer.isReading ? .read : [], peer.unsent.isEmpty ? [] : .write])
    }

    /// Sends one request, by default from a new client.
    func ask(
        _ request: HTTPRequest = HTTPRequest(method: "GET", target: "/"), by client: HTTPClient? = nil,
        patience: Duration = defaultPatience
    ) throws -> Result<HTTPResponse, NetError> {
        var result: Result<HTTPResponse, NetError>?
        try (client ?? self.client()).send(request, patience: patience) { result = $0 }
        #expect(result == nil, "the completion was called synchronously")
        try loop.run { result != nil }
        return try #require(result)
    }

    func client() throws -> HTTPClient { HTTPClient(dialer: try Dialer(loop: loop), endpoint: endpoint) }

    private func accept() {
        let socket = dyad_accept(listener)
        guard socket >= 0 else { return }
        let peer = Peer(channel: Channel(socket: socket))
        acceptedCount += 1
        peers.append(peer)
        #expect(throws: Never.self) {
            if speaksTLS { try peer.channel.acceptTLS(context) }
            try loop.watch(socket, for: .read) { [unowned self] _ in serve(peer) }
        }
    }
}

extension Result {
    var error: Failure? { if case .failure(let error) = self { error } else { nil } }
}

let noContent = "HTTP/1.1 204 No Content\r\n\r\n"
