import Basics
import CSystem

/// What the clients on one loop share: the TLS settings, the trust store and the resolver.
package final class Dialer {
    /// Where Debian, Fedora, openSUSE and Alpine keep their roots. OpenSSL's own default is not used, because a
    /// bundled build looks under the prefix that it was built for.
    private static let systemTrustFiles = [
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ]

    let loop: EventLoop
    /// For the look-up, the connection and the TLS handshake together.
    let connectLimit: Duration
    private let resolver: Resolver
    private let context: TLSContext
    private let trustFile: String?
    private var hasLoadedTrust = false

    /// `trustFile` replaces the system's certificate authorities.
    package init(
        loop: EventLoop, trustFile: String? = System.environment("SSL_CERT_FILE"), connectLimit: Duration = .seconds(8),
        lookUp: @escaping @Sendable (String) -> [SocketAddress] = { SocketAddress.lookUp($0) }
    ) throws(Failure) {
        self.loop = loop
        self.trustFile = trustFile
        self.connectLimit = connectLimit
        context = try TLSContext(.client)
        resolver = try Resolver(loop: loop, lookUp: lookUp)
    }

    /// The first step: a byte stream to the endpoint. A tunnel belongs here, so that TLS runs end to end inside it.
    func connect(to endpoint: Endpoint, completion: @escaping (Result<Int32, NetError>) -> Void) -> Connector {
        Connector(host: endpoint.host, port: endpoint.port, loop: loop, resolver: resolver, completion: completion)
    }

    /// The second step. It takes the socket, even if it throws.
    func secure(_ socket: Int32, for endpoint: Endpoint) throws(NetError) -> Channel {
        let channel = Channel(socket: socket)
        if endpoint.pin == nil { try loadTrust() }
        try channel.startTLS(context, to: endpoint)
        return channel
    }

    /// Parsing the roots takes tens of milliseconds, which a device with only pinned relays never pays.
    private func loadTrust() throws(NetError) {
        guard !hasLoadedTrust else { return }
        guard let path = trustFile ?? Self.systemTrustFiles.first(where: Files.exists) else {
            throw .badCertificate("no certificate authorities are installed; install ca-certificates")
        }
        guard SSL_CTX_load_verify_file(context.pointer, path) == 1 else {
            throw .badCertificate("cannot load certificate authorities from \(path): \(TLSContext.takeError())")
        }
        hasLoadedTrust = true
    }
}
