import Basics

/// A TLS server, and how to recognise it.
package struct Endpoint: Hashable, Sendable {
    /// A name, an IPv4 address, or an IPv6 address without brackets.
    package var host: String
    package var port: UInt16
    /// The SHA-256 of the server's DER SubjectPublicKeyInfo. Without one, its chain and host name are verified.
    package var pin: Bytes?
    /// No TLS. Only for a server that an operator has named with `http://`.
    package var isPlain = false

    package init(host: String, port: UInt16, pin: Bytes? = nil) {
        self.host = host
        self.port = port
        self.pin = pin
    }

    /// As a URL and the Host header write it.
    package var authority: String {
        (host.contains(":") ? "[\(host)]" : host) + (port == (isPlain ? 80 : 443) ? "" : ":\(port)")
    }
}

/// The key that a server has proved to hold.
package struct ServerKey: Equatable, Sendable {
    package let pin: Bytes
    /// Whether a certificate authority vouches for it under the host's name.
    package let hasTrustedChain: Bool
}

/// Why a request got no answer.
package enum NetError: Error, Equatable {
    case unknownHost
    /// With the system's reason, such as "Connection refused".
    case unreachable(String)
    case timedOut
    case wrongPin
    case badCertificate(String)
    /// The server speaks something else, most likely plain HTTP.
    case notTLS
    case tls(String)
    /// The connection ended before the answer did. The server may have acted on the request.
    case cut
    /// The answer is not HTTP or is over a limit, or the request holds characters that HTTP cannot carry.
    case malformed
    case proxy(ProxyError)
}
