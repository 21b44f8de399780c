import Basics
import Net
import Wire

/// One connection, for one queue only, so that a relay cannot link queues by their connection.
final class QueueClient {
    enum GuestRight: String {
        case maySend = "send"
        case mayFetch = "fetch"
    }

    /// How long a relay may be silent beyond the wait that we asked for.
    static let patience = Duration.seconds(8)

    let relay: RelayAddress
    private let http: HTTPClient
    private let headers: [(String, String)]
    private let health: RelayHealth?
    private let role: ServerRole
    /// The Unix time that the latest answer bore, if any.
    private(set) var relayTime: Int64?

    /// With no queue, it is a waker's.
    init(relay: RelayAddress, queue: Bytes?, http: HTTPClient, health: RelayHealth) {
        self.relay = relay
        self.health = queue == nil ? nil : health
        role = queue == nil ? .waker : .relay
        self.http = http
        let named = queue.map { [("Dyad-Queue", $0.hex)] } ?? []
        headers = named + (relay.token.map { [("Authorization", "Bearer " + $0)] } ?? [])
    }

    /// About a round trip to the relay. Nil until it has answered.
    var roundTrip: Duration? { http.quickestExchange }

    func dial(as priority: DialPriority) { http.priority = priority }

    func connectAhead() { http.connectAhead() }

    func close() { http.close() }

    /// A proxy may swallow the batch at once and pass it on slowly, which looks like silence. So a second is allowed
    /// for each 8 kB.
    func send(letters batch: Bytes, then completion: @escaping (RelayProblem?) -> Void) {
        send(batch, allowance: .seconds(batch.count / 8000), then: completion)
    }

    func send(_ batch: Bytes, allowance: Duration = .zero, then completion: @escaping (RelayProblem?) -> Void) {
        let headers = headers + [("Content-Type", "application/octet-stream")]
        request("/v1/send", headers: headers, body: batch, wait: allowance) { [relay] result in
            switch result {
            case .success(let response): completion(response.status == 204 ? nil : RelayProblem(response, from: relay))
            case .failure(let problem): completion(problem)
            }
        }
    }

    func fetch(wait: Duration, then completion: @escaping (Result<[Bytes], RelayProblem>) -> Void) {
        request("/v1/fetch?wait=\(wait.seconds)", headers: headers, body: [], wait: wait) { [relay] result in
            completion(
                result.flatMap { response in
                    if response.status == 204 { return .success([]) }
                    if response.status == 200, let blobs = try? Batch.blobs(in: response.body) {
                        return .success(blobs)
                    }
                    return .failure(RelayProblem(response, from: relay))
                })
        }
    }

    /// Lets anyone do that one thing with this queue, for a while, on a relay that asks for a token.
    func openToGuests(who right: GuestRight, then completion: @escaping (RelayProblem?) -> Void) {
        request("/v1/guests?may=\(right.rawValue)", headers: headers, body: [], wait: .zero) { [relay] result in
            switch result {
            case .success(let response): completion(response.status == 204 ? nil : RelayProblem(response, from: relay))
            case .failure(let problem): completion(problem)
            }
        }
    }

    /// One request about wake-ups, after which the connection ends. Succeeds with whether it registered something new.
    @discardableResult
    func tell(
        _ route: String, header: (String, String)? = nil, ids: [Bytes] = [],
        then completion: @escaping (Result<Bool, RelayProblem>) -> Void
    ) -> QueueClient {
        request(route, headers: headers + (header.map { [$0] } ?? []), body: Bytes(ids.joined()), wait: .zero) {
            [self] result in
            close()
            completion(
                result.flatMap { response in
                    if response.status == 204 { return .success(false) }
                    if response.status == 200, response.body.starts(with: "new".utf8) { return .success(true) }
                    return .failure(RelayProblem(aboutWakeUps: response, from: relay, role))
                })
        }
        return self
    }

    private func request(
        _ route: String, headers: [(String, String)], body: Bytes, wait: Duration,
        then completion: @escaping (Result<HTTPResponse, RelayProblem>) -> Void
    ) {
        let request = HTTPRequest(method: "POST", target: relay.prefix + route, headers: headers, body: body)
        http.send(request, patience: wait + Self.patience) { [weak self, relay, health, role] result in
            let date = try? result.get().date
            self?.relayTime = date
            if let date { health?.compareClock(with: date, of: relay) }
            completion(result.mapError { RelayProblem($0, from: relay, role) })
        }
    }
}

extension RelayAddress {
    var endpoint: Endpoint { Endpoint(host: host, port: port, pin: pin) }
}
