import Basics
import Net
import Wire

/// Why a relay did not do what was asked.
struct RelayProblem: Error {
    let failure: Failure
    var status: Int?
    var retryAfter: Duration?
    var cause: NetError?
}

/// One connection, for one queue only, so that a relay cannot link queues by their connection.
final class QueueClient {
    /// How long a relay may be silent beyond the wait that we asked for.
    static let patience = Duration.seconds(8)

    let relay: RelayAddress
    private let http: HTTPClient
    private let headers: [(String, String)]
    private let health: RelayHealth

    init(relay: RelayAddress, queue: Bytes, dialer: Dialer, health: RelayHealth) {
        (self.relay, self.health) = (relay, health)
        http = HTTPClient(dialer: dialer, endpoint: Endpoint(host: relay.host, port: relay.port, pin: relay.pin))
        headers = [("Dyad-Queue", queue.hex)] + (relay.token.map { [("Authorization", "Bearer " + $0)] } ?? [])
    }

    func close() { http.close() }

    func send(_ batch: Bytes, then completion: @escaping (RelayProblem?) -> Void) {
        let headers = headers + [("Content-Type", "application/octet-stream")]
        request("/v1/send", headers: headers, body: batch, wait: .zero) { [relay] result in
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

    private func request(
        _ route: String, headers: [(String, String)], body: Bytes, wait: Duration,
        then completion: @escaping (Result<HTTPResponse, RelayProblem>) -> Void
    ) {
        let request = HTTPRequest(method: "POST", target: relay.prefix + route, headers: headers, body: body)
        http.send(request, patience: wait + Self.patience) { [relay, health] result in
            if let date = try? result.get().date { health.compareClock(with: date, of: relay) }
            completion(result.mapError { RelayProblem($0, from: relay) })
        }
    }
}

extension RelayProblem {
    init(_ error: NetError, from relay: RelayAddress) {
        let name = relay.location
        func unreachable(_ why: String) -> Failure {
            Failure(
                .failed, "relay-unreachable", "cannot reach the relay \(name): \(why)",
                remedy: "check that dyad-relay is running there, and that the network and any firewall let you through")
        }
        let failure =
            switch error {
            case .unknownHost: unreachable("its name does not resolve")
            case .unreachable(let why): unreachable(why)
            case .timedOut: unreachable("it does not answer")
            case .cut: unreachable("the connection was cut")
            case .wrongPin:
                Failure(
                    .refused, "wrong-pin", "the key of the relay \(name) does not match its pin",
                    remedy:
                        "if its operator changed the key, get the new address ('dyad relay replace' updates existing pairs); if not, someone is intercepting"
                )
            case .badCertificate(let why):
                Failure(
                    .refused, "bad-certificate", "the certificate of the relay \(name) is not trusted: \(why)",
                    remedy:
                        "use the whole address with its #pin=, or name your own authority in SSL_CERT_FILE before the daemon starts"
                )
            case .notTLS:
                Failure(
                    .failed, "relay-not-tls", "\(name) does not speak TLS",
                    remedy: "check the port; a --plain relay needs a proxy with TLS in front")
            case .tls(let why):
                Failure(
                    .failed, "relay-tls", "TLS with \(name) failed: \(why)",
                    remedy: "the relay, or its proxy, must offer TLS 1.3")
            case .malformed: Self.notARelay(name, "with something that is not HTTP")
            }
        self.init(failure: failure, cause: error)
    }

    /// Nothing of the answer but its status is repeated, since the relay is not trusted.
    init(_ response: HTTPResponse, from relay: RelayAddress) {
        let name = relay.location
        let failure =
            switch response.status {
            case 401:
                Failure(
                    .refused, "bad-token",
                    "the relay \(name) " + (relay.token == nil ? "needs a token" : "refuses this token"),
                    remedy: "ask its operator for one, and add token=TOKEN after the # of its address")
            case 413:
                Failure(
                    .failed, "relay-limit", "\(name) refuses frames of this size",
                    remedy: "raise its proxy's body limit to 4 MiB")
            case 429:
                Failure(
                    .failed, "relay-busy", "the queue on \(name) is full or too busy",
                    remedy: "wait; it is tried again by itself")
            case 503:
                Failure(
                    .failed, "relay-full", "the relay \(name) is full or unavailable",
                    remedy: "wait, or ask its operator")
            case 300..<400: Self.notARelay(name, "with a redirect, which is never followed")
            case 200: Self.notARelay(name, "with a body that is no batch")
            default: Self.notARelay(name, "with status \(response.status)")
            }
        self.init(failure: failure, status: response.status, retryAfter: response.retryAfter)
    }

    private static func notARelay(_ name: String, _ how: String) -> Failure {
        Failure(
            .failed, "relay-bad-answer", "\(name) answered \(how)",
            remedy: "check the address, and any proxy in front of the relay")
    }
}
