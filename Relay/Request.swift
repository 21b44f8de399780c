import Basics
import Net

/// Which port a connection came to. Metrics are served on their own, and nothing else is served there.
enum Port: Sendable { case relay, waker, metrics }

/// What a request's head asks for.
struct Request {
    enum Route: Equatable {
        case send(QueueName)
        case fetch(QueueName, wait: Int)
        case openToGuests(QueueName, Grant.Operation)
        indirect case wake(WakeRequest)
        case health
        case metrics
    }

    struct Caller {
        /// That of its token, if the token has a name. A guest has that of the token which opened the queue.
        var share: Share?
        /// It has no token, at a relay that asks for one.
        var isGuest = false
    }

    let route: Result<Route, Refusal>
    let caller: Caller
    let framing: BodyReader.Framing
    let keepsAlive: Bool
    let expectsContinue: Bool
    /// The answer to HEAD has no body.
    let isHead: Bool

    /// Throws when it is unclear where the request ends, after which the connection cannot be used.
    init(_ head: HTTPHead, port: Port, context: ResponderContext, now: Instant) throws(HTTPError) {
        let line = try head.requestLine()
        framing = try head.framing() ?? .length(0)
        guard !(line.isOldVersion && framing == .chunked) else { throw .malformed }  // RFC 9112 §6.1
        keepsAlive = !line.isOldVersion && !head.list("connection", contains: "close")
        expectsContinue = !line.isOldVersion && head.list("expect", contains: "100-continue")
        isHead = line.method.spells("HEAD")
        var caller = Caller()
        do throws(Refusal) {
            let found = try Self.route(line, head, port: port, context: context, now: now, caller: &caller)
            if case .length(let length) = framing { try caller.checkBody(ofSize: length) }
            route = .success(found)
        } catch {
            route = .failure(error)
        }
        self.caller = caller
    }

    private static func route(
        _ line: HTTPHead.RequestLine, _ head: HTTPHead, port: Port, context: ResponderContext, now: Instant,
        caller: inout Caller
    ) throws(Refusal) -> Route {
        let path = line.target.prefix { $0 != UInt8(ascii: "?") }
        let query = line.target.dropFirst(path.count + 1)
        let operation: Grant.Operation? = path.spells("/v1/send") ? .send : path.spells("/v1/fetch") ? .fetch : nil
        let isForQueue = port == .relay && (operation != nil || path.spells("/v1/guests"))
        guard isForQueue || (port != .metrics && context.desk?.serves(path) == true) else {
            let isHealth = path.spells("/healthz")
            guard isHealth || (port == .metrics && path.spells("/metrics")) else { throw .noSuchRoute }
            guard line.method.spells("GET") || line.method.spells("HEAD") else { throw .needsGet }
            return isHealth ? .health : .metrics
        }
        guard line.method.spells("POST") else { throw .needsPost }
        caller = try admit(head, for: operation, context: context, now: now)
        if !isForQueue, let desk = context.desk { return .wake(try desk.request(for: path, head)) }
        guard let queue = head.name(in: "dyad-queue") else { throw .badQueue }
        return switch operation {
        case .send: .send(queue)
        case .fetch: .fetch(queue, wait: try wait(in: query))
        case nil: .openToGuests(queue, try guestOperation(in: query))
        }
    }

    /// A client that offers a token is judged by it alone, so that a wrong one fails on every queue alike.
    private static func admit(
        _ head: HTTPHead, for operation: Grant.Operation?, context: ResponderContext, now: Instant
    ) throws(Refusal) -> Caller {
        guard let tokens = context.tokens else { return Caller() }
        let authorization: ArraySlice<UInt8>?
        do { authorization = try head.value(of: "authorization") } catch { throw .unauthorized }
        if let authorization { return Caller(share: try tokens.admit(authorization: authorization)) }
        guard let operation, let queue = head.name(in: "dyad-queue") else { throw .unauthorized }
        return Caller(share: try context.store.admitGuest(to: queue, for: operation, now: now).share, isGuest: true)
    }

    private static func wait(in query: ArraySlice<UInt8>) throws(Refusal) -> Int {
        guard let value = value(after: "wait=", in: query) else { return 0 }
        guard let seconds = value.decimal else { throw .badWait }
        return min(seconds, Limits.longestWait)
    }

    private static func guestOperation(in query: ArraySlice<UInt8>) throws(Refusal) -> Grant.Operation {
        guard let value = value(after: "may=", in: query), value.spells("send") || value.spells("fetch") else {
            throw .badOperation
        }
        return value.spells("send") ? .send : .fetch
    }

    /// Other parameters are ignored, so that later clients can add some.
    private static func value(after start: StaticString, in query: ArraySlice<UInt8>) -> ArraySlice<UInt8>? {
        let parameters = query.split(separator: UInt8(ascii: "&"))
        return parameters.last { $0.prefix(start.utf8CodeUnitCount).spells(start) }?.dropFirst(start.utf8CodeUnitCount)
    }
}

extension Request.Caller {
    func checkBody(ofSize size: Int) throws(Refusal) {
        if isGuest, size > Limits.guestBody { throw .tooLargeForOpenQueue }
        if size > Batch.sizeLimit { throw .bodyTooLarge }
    }
}

extension HTTPHead {
    func name(in field: StaticString) -> QueueName? { (try? value(of: field)).flatMap { QueueName(hex: $0) } }
}
