import Basics
import Net

/// Which port a connection came to. Metrics are served on their own, and nothing else is served there.
enum Port: Sendable { case relay, waker, metrics }

/// What a request's head asks for.
struct Request {
    enum Route: Equatable {
        case send(QueueName)
        case fetch(QueueName, wait: Int)
        indirect case wake(WakeRequest)
        case health
        case metrics
    }

    let route: Result<Route, Refusal>
    /// That of its token, if the token has a name.
    let share: Share?
    let framing: BodyReader.Framing
    let keepsAlive: Bool
    let expectsContinue: Bool
    /// The answer to HEAD has no body.
    let isHead: Bool

    /// Throws when it is unclear where the request ends, after which the connection cannot be used.
    init(_ head: HTTPHead, port: Port, tokens: Tokens?, desk: (any WakeDesk)?) throws(HTTPError) {
        let line = try head.requestLine()
        framing = try head.framing() ?? .length(0)
        guard !(line.isOldVersion && framing == .chunked) else { throw .malformed }  // RFC 9112 §6.1
        keepsAlive = !line.isOldVersion && !head.list("connection", contains: "close")
        expectsContinue = !line.isOldVersion && head.list("expect", contains: "100-continue")
        isHead = line.method.spells("HEAD")
        var share: Share?
        do throws(Refusal) {
            let found = try Self.route(line, head, port: port, tokens: tokens, desk: desk, share: &share)
            if case .length(let length) = framing, length > Batch.sizeLimit { throw .bodyTooLarge }
            route = .success(found)
        } catch {
            route = .failure(error)
        }
        self.share = share
    }

    private static func route(
        _ line: HTTPHead.RequestLine, _ head: HTTPHead, port: Port, tokens: Tokens?, desk: (any WakeDesk)?,
        share: inout Share?
    ) throws(Refusal) -> Route {
        let path = line.target.prefix { $0 != UInt8(ascii: "?") }
        let isSend = path.spells("/v1/send")
        let isForQueue = port == .relay && (isSend || path.spells("/v1/fetch"))
        guard isForQueue || (port != .metrics && desk?.serves(path) == true) else {
            let isHealth = path.spells("/healthz")
            guard isHealth || (port == .metrics && path.spells("/metrics")) else { throw .noSuchRoute }
            guard line.method.spells("GET") || line.method.spells("HEAD") else { throw .needsGet }
            return isHealth ? .health : .metrics
        }
        guard line.method.spells("POST") else { throw .needsPost }
        if let tokens { share = try tokens.admit(authorization: try? head.value(of: "authorization")) }
        if !isForQueue, let desk { return .wake(try desk.request(for: path, head)) }
        guard let queue = head.name(in: "dyad-queue") else { throw .badQueue }
        return isSend ? .send(queue) : .fetch(queue, wait: try wait(in: line.target.dropFirst(path.count + 1)))
    }

    /// Other parameters are ignored, so that later clients can add some.
    private static func wait(in query: ArraySlice<UInt8>) throws(Refusal) -> Int {
        let parameters = query.split(separator: UInt8(ascii: "&"))
        guard let parameter = parameters.last(where: { $0.prefix(5).spells("wait=") }) else { return 0 }
        guard let seconds = parameter.dropFirst(5).decimal else { throw .badWait }
        return min(seconds, Limits.longestWait)
    }
}

extension HTTPHead {
    func name(in field: StaticString) -> QueueName? { (try? value(of: field)).flatMap { QueueName(hex: $0) } }
}
