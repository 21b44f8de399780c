import Basics
import Net

/// `HOST`, `HOST:PORT` or `:PORT`, where an IPv6 host stands in brackets if a port follows.
struct HostAndPort: Equatable {
    /// Empty for every interface.
    var host: String
    var port: UInt16?
}

extension HostAndPort {
    init?(_ text: String) {
        self.init(host: text)
        if SocketAddress(literal: text, port: 0) == nil, !text.hasSuffix("]"), let colon = text.lastIndex(of: ":") {
            guard let number = ArraySlice(text[colon...].utf8.dropFirst()).decimal.flatMap(UInt16.init(exactly:)) else {
                return nil
            }
            (host, port) = (String(text[..<colon]), number)
        }
        if host.hasPrefix("["), host.hasSuffix("]") { host = String(host.dropFirst().dropLast()) }
        let isName = host.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-._".contains($0)) }
        guard isName || SocketAddress(literal: host, port: 0) != nil else { return nil }
    }
}

/// The command line, checked.
struct Settings {
    enum Security: Equatable {
        case selfMade(directory: String)
        case given(certificate: String, key: String)
        case plain
    }

    static let options = [
        Option("listen", "HOST:PORT", help: "where to listen; port 0 picks one (port 8443 of every interface)"),
        Option("public-host", "HOST[:PORT]", help: "how clients reach this relay, for the printed address"),
        Option("state-dir", "DIR", help: "where the self-made key is kept (~/.local/state/dyad-relay)"),
        Option("cert", "FILE", help: "a PEM certificate chain, in place of the self-made key"),
        Option("key", "FILE", help: "its PEM private key"),
        Option("plain", help: "no TLS, behind a proxy that has it; listens on loopback by default"),
        Option("threads", "N", help: "threads that serve connections (1)"),
        Option("max-memory", "SIZE", help: "the most memory that the process may hold (256M)"),
        Option("ttl", "DUR", help: "how long an unfetched blob is kept (7d)"),
        Option("queue-rate", "N", help: "requests a second on one queue; 0 for no limit (1000)"),
        Option("token-file", "FILE", help: "serve only clients with one of these tokens, one a line"),
        Option("metrics-listen", "HOST:PORT", help: "serve Prometheus totals at /metrics there, without TLS"),
        Option("client-timeout", "DUR", help: "how long a client may stall in a handshake, request or answer (20s)"),
        Option("help", help: "show this help"),
        Option("version", help: "show the version"),
    ]

    static let help = """
        Usage: dyad-relay [OPTION]...
               dyad-relay healthcheck [OPTION]...
               dyad-relay manual | completion SHELL

        Holds encrypted blobs for dyad, in memory, until they are fetched. The first line of
        output is the relay's address: give it to 'dyad invite NAME --relay ADDRESS'.
        'healthcheck' exits 0 if the relay that was started here with the same options answers.

        Options:
        \(Arguments.columns(options.map { ($0.usage, $0.help) }))
        SIGHUP reloads the certificate, key and tokens. SIGTERM stops the relay, and its blobs are lost.
        """

    private static let defaultPort: UInt16 = 8443
    /// Room for one blob of the largest size.
    private static let leastMemory = 512 << 10

    let isHealthCheck: Bool
    let security: Security
    let listen: HostAndPort
    let publicHost: HostAndPort?
    let metricsListen: HostAndPort?
    let threads: Int
    let maxMemory: Int
    let lifetime: Duration
    let queueRate: Int
    let tokenFile: String?
    let clientTimeout: Duration

    init(_ arguments: Arguments, environment: (String) -> String? = System.environment) throws(Failure) {
        isHealthCheck = arguments.operands == [Bytes("healthcheck".utf8)]
        guard arguments.operands.isEmpty || isHealthCheck else {
            throw .usage("dyad-relay takes only options, or 'healthcheck'", remedy: "see 'dyad-relay --help'")
        }
        security = try Self.security(arguments, environment)
        listen =
            try Self.place("listen", in: arguments)
            ?? HostAndPort(host: security == .plain ? "127.0.0.1" : "", port: Self.defaultPort)
        metricsListen = try Self.place("metrics-listen", in: arguments)
        publicHost = try arguments.value("public-host").map { text throws(Failure) in
            guard let place = HostAndPort(text.trimmed), !place.host.isEmpty, place.port != 0 else {
                throw .usage(
                    "--public-host cannot be '\(text.visible())'",
                    remedy: "write it like relay.example.org, 192.0.2.7:8443 or [2001:db8::7]:8443")
            }
            return place
        }
        threads = try arguments.integer("threads", in: 1...256) ?? 1
        queueRate = try arguments.integer("queue-rate", in: 0...10_000_000) ?? 1000
        tokenFile = arguments.value("token-file")
        lifetime = try Self.period("ttl", in: arguments) ?? .days(7)
        clientTimeout = try Self.period("client-timeout", in: arguments) ?? .seconds(20)
        maxMemory = try Quantities.size(arguments.value("max-memory") ?? "256M", for: "--max-memory")
        guard maxMemory >= Self.leastMemory else {
            throw .usage("--max-memory is too small to hold a blob", remedy: "give at least 512K; the default is 256M")
        }
    }

    private static func security(_ arguments: Arguments, _ environment: (String) -> String?) throws(Failure) -> Security
    {
        switch (arguments.has("plain"), arguments.value("cert"), arguments.value("key")) {
        case (true, nil, nil): return .plain
        case (true, _, _): throw .usage("--plain uses no certificate", remedy: "drop --plain, or --cert and --key")
        case (false, let certificate?, let key?): return .given(certificate: certificate, key: key)
        case (false, nil, nil): break
        case (false, _, _): throw .usage("--cert and --key go together", remedy: "give both, or neither")
        }
        // systemd lists a unit's state directories with colons between them.
        let fromSystemd = environment("STATE_DIRECTORY")?.split(separator: ":").first.map(String.init)
        let base = environment("XDG_STATE_HOME") ?? environment("HOME").map { $0 + "/.local/state" }
        guard let directory = arguments.value("state-dir") ?? fromSystemd ?? base.map({ $0 + "/dyad-relay" }),
            !directory.isEmpty
        else { throw .usage("there is nowhere to keep the relay's key", remedy: "give --state-dir DIR, or set HOME") }
        return .selfMade(directory: directory)
    }

    private static func place(_ name: String, in arguments: Arguments) throws(Failure) -> HostAndPort? {
        guard let text = arguments.value(name) else { return nil }
        guard let place = HostAndPort(text.trimmed), place.port != nil else {
            throw .usage(
                "--\(name) cannot be '\(text.visible())'",
                remedy: "write it like 127.0.0.1:8443, [::1]:8443, or :8443 for every interface")
        }
        return place
    }

    private static func period(_ name: String, in arguments: Arguments) throws(Failure) -> Duration? {
        let period = try arguments.duration(name)
        guard period != .zero else { throw .usage("--\(name) cannot be zero", remedy: "write it like 30s, 5m or 7d") }
        return period
    }
}
