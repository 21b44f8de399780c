import Basics
import Net
import Wire

/// Connections that are made before their queues are known, so that a new pair does not wait for handshakes.
///
/// Each is handed out once and has carried no request, so it still serves one queue only. It goes only to an address
/// with the host, port and pin that it was made for.
final class SpareConnections {
    /// Under the time for which a relay keeps a connection that has sent no request.
    private static let life = Duration.seconds(15)
    /// For all relays together: enough for one pairing code's, around midnight.
    private static let limit = 3 * PairingCode.relayLimit

    private struct Spare {
        let http: HTTPClient
        let expiry: Timer
    }

    private let loop: EventLoop
    /// Oldest first.
    private var spares: [Spare] = []

    init(loop: EventLoop) { self.loop = loop }

    /// Starts to connect as many as are missing of `count`.
    func keep(count: Int, to server: Endpoint, making make: () -> HTTPClient) {
        let missing = min(count - spares.count { $0.http.endpoint == server }, Self.limit - spares.count)
        for _ in 0..<max(0, missing) {
            let http = make()
            http.connectAhead()
            let expiry = loop.after(Self.life) { [self] in
                spares.removeAll { $0.http === http }
                http.close()
            }
            spares.append(Spare(http: http, expiry: expiry))
        }
    }

    /// It may be connected, connecting, or have failed. Its first request deals with each.
    func take(to server: Endpoint) -> HTTPClient? {
        guard let index = spares.firstIndex(where: { $0.http.endpoint == server }) else { return nil }
        let spare = spares.remove(at: index)
        spare.expiry.cancel()
        return spare.http
    }

    func closeAll() {
        for spare in exchange(&spares, with: []) {
            spare.expiry.cancel()
            spare.http.close()
        }
    }
}
