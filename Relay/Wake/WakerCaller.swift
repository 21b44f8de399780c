import Basics
import Net

/// `--waker`: the address that a waker printed, with any token.
struct WakerAddress: Equatable {
    private(set) var endpoint: Endpoint
    let prefix: String
    private(set) var token: String?

    /// `@FILE` keeps a token out of the argument list.
    init(_ argument: String) throws(Failure) {
        let bad = Failure.usage(
            "--waker is not a waker's address",
            remedy: "give the first line that 'dyad-relay waker' printed, in quotes, or @FILE with that line")
        let text =
            argument.utf8.first == UInt8(ascii: "@")
            ? try SavedText.read(String(argument.unicodeScalars.dropFirst()), for: "--waker").savedLines.first ?? ""
            : argument
        guard let address = WebAddress(text), let endpoint = address.endpoint, address.query.isEmpty else { throw bad }
        self.endpoint = endpoint
        prefix = address.path
        for parameter in address.fragment {
            if parameter.hasPrefix("token=") {
                token = String(parameter.dropFirst(6))
            } else {
                guard parameter.hasPrefix("pin="), !endpoint.isPlain, let pin = Bytes(hex: parameter.dropFirst(4)),
                    pin.count == 32
                else { throw bad }
                self.endpoint.pin = pin
            }
        }
    }
}

/// Passes the ids of rung bells to the one waker that the operator named, over one connection.
final class WakerCaller: WakeCourier {
    /// However many bells are rung, the waker gets ten requests a second.
    private static let spacing = Duration.milliseconds(100)
    private static let retryPause = Duration.seconds(2)
    /// By then the messages may well have been read, and their senders ring again if not.
    private static let retryLimit = Duration.minutes(5)

    private let waker: WakerAddress
    private let rung: Backlog<QueueName>
    private let loop: EventLoop
    private let client: HTTPClient
    private var isBusy = true
    private var isStopped = false
    /// The ids of the call that is under way, or waits to be repeated.
    private var calling: [QueueName] = []
    private var trouble: Trouble

    /// It first calls with no ids, so that a wrong address is reported at the start.
    init(_ waker: WakerAddress, rung: Backlog<QueueName>, loop: EventLoop) throws(Failure) {
        self.waker = waker
        self.rung = rung
        self.loop = loop
        client = HTTPClient(dialer: try Dialer(loop: loop), endpoint: waker.endpoint)
        trouble = Trouble(with: "the waker")
        try rung.attach(to: loop) { if !self.isBusy { self.callNext() } }
        call([], until: loop.now)
    }

    func noteWorkUnderWay() { rung.underWay.withLock { $0 = calling } }

    func stop() {
        isStopped = true
        client.close()
    }

    private func callNext() {
        let ids = rung.take(upTo: Wake.batchLimit)
        isBusy = !ids.isEmpty
        if isBusy { call(ids, until: loop.now + Self.retryLimit) }
    }

    private func call(_ ids: [QueueName], until end: Instant) {
        guard !isStopped else { return }
        calling = ids
        let request = HTTPRequest(
            method: "POST", target: waker.prefix + "/v1/wake",
            headers: waker.token.map { [("Authorization", "Bearer " + $0)] } ?? [], body: ids.flatMap(\.bytes))
        client.send(request, patience: .seconds(8)) { [self] result in
            if trouble.note(result, at: loop.now) || loop.now >= end {
                calling = []
                loop.after(Self.spacing) { self.callNext() }
            } else {
                let requested = min((try? result.get().retryAfter) ?? .zero, Self.retryLimit)
                loop.after(max(Self.retryPause, requested)) { self.call(ids, until: end) }
            }
        }
    }
}

/// Tells the operator that a server fails, at most once a minute, and never for whom.
struct Trouble {
    private let server: String
    private var lastReport: Instant?

    init(with server: String) { self.server = server }

    /// Returns whether the request was taken.
    mutating func note(_ result: Result<HTTPResponse, NetError>, at now: Instant) -> Bool {
        let cause: String
        switch result {
        case .success(let response) where (200..<300).contains(response.status): return true
        case .success(let response) where (300..<400).contains(response.status):
            cause = "it answers with a redirect, which is never followed"
        case .success(let response) where response.status == 429:
            cause = "it answers with status 429, so this address is over its limits there"
        case .success(let response): cause = "it answers with status \(response.status)"
        case .failure(.unreachable(let why)), .failure(.badCertificate(let why)), .failure(.tls(let why)): cause = why
        case .failure(.unknownHost), .failure(.proxy): cause = "its name does not resolve"
        case .failure(.wrongPin): cause = "its key does not match the pin"
        case .failure(.notTLS): cause = "it does not speak TLS"
        case .failure(.timedOut), .failure(.cut), .failure(.malformed): cause = "no proper answer came"
        }
        if lastReport.map({ now - $0 >= .minutes(1) }) ?? true {
            lastReport = now
            Descriptor.error.say("dyad-relay: warning: a call to \(server) failed: \(cause)")
        }
        return false
    }
}
