import Basics

/// `https://HOST[:PORT][/PREFIX][#pin=HEX&token=TOKEN]`, in canonical form.
package struct RelayAddress: Hashable, Sendable, CustomStringConvertible {
    package static let lengthLimit = 1024
    /// In bytes, with whatever wraps it.
    package static let pasteLimit = 4 * lengthLimit

    /// In lower case; an IPv6 address is in its shortest form, without brackets.
    package let host: String
    package let port: UInt16
    /// Empty, or a path that starts with a slash and does not end with one.
    package let prefix: String
    /// The SHA-256 of the server's SubjectPublicKeyInfo.
    package let pin: Bytes?
    package let token: String?

    /// Stands for the local network, where a mailbox is the recipient itself. No text parses to it.
    package static let local = Self()

    private init() {
        host = ""
        port = 0
        prefix = ""
        pin = nil
        token = nil
    }

    /// The pin and the token must be another address's.
    package init(locationOf other: Self, pin: Bytes? = nil, token: String? = nil) {
        host = other.host
        port = other.port
        prefix = other.prefix
        self.pin = pin
        self.token = token
    }

    package var isLocal: Bool { port == 0 }

    package var withoutPinAndToken: Self { Self(locationOf: self) }

    /// Takes an address as it was pasted: wrapped, or in quotes or angle brackets.
    package init(_ pasted: String) throws(Failure) {
        guard pasted.utf8.count <= Self.pasteLimit else { throw Self.bad("it is too long") }
        var text = Substring(
            String(
                pasted.unicodeScalars.filter { !$0.properties.isWhitespace && $0.properties.generalCategory != .format }
            ))
        while let first = text.first, let last = text.dropFirst().last, "<\"'`“‘".contains(first),
            ">\"'`”’".contains(last)
        {
            text = text.dropFirst().dropLast()
        }
        if text.lowercased().hasPrefix("http://") {
            throw Failure(
                .usage, .relayNotHTTPS, "a relay address must use https, and this one uses http",
                remedy: "use the address that dyad-relay printed, or put a --plain relay behind a proxy that has TLS")
        }
        guard text.lowercased().hasPrefix("https://") else { throw Self.bad("it does not start with https://") }
        guard text.utf8.allSatisfy({ $0 > 0x20 && $0 < 0x7f }) else {
            throw Self.bad("it holds a character outside printable ASCII (write such a host name in its xn-- form)")
        }

        let location = text.dropFirst("https://".count).prefix { $0 != "#" }
        let authority = location.prefix { $0 != "/" }
        (host, port) = try Self.hostAndPort(authority)
        let segments = location[authority.endIndex...].split(separator: "/")
        guard segments.allSatisfy({ $0.allSatisfy { $0.isLetter || $0.isNumber || "-._~%+@:".contains($0) } }) else {
            throw Self.bad("its path holds a character that a path cannot")
        }
        prefix = segments.map { "/" + $0 }.joined()
        (pin, token) = try Self.parameters(text[location.endIndex...].dropFirst())
        // The limit is on the canonical form, so that whatever is accepted can be stored and read back.
        guard full.utf8.count <= Self.lengthLimit else { throw Self.bad("it is over \(Self.lengthLimit) characters") }
    }

    /// The host and port, which is all that queue addresses depend on.
    package var authority: String { isLocal ? "local" : "\(bracketedHost):\(port)" }

    /// Without the pin and the token.
    package var location: String { "https://\(port == 443 ? bracketedHost : authority)\(prefix)" }

    /// Safe to show: without the token.
    package var description: String { location + (pin.map { "#pin=" + $0.hex } ?? "") }

    /// With the token.
    package var full: String { description + (token.map { (pin == nil ? "#" : "&") + "token=" + $0 } ?? "") }

    private var bracketedHost: String { host.contains(":") ? "[\(host)]" : host }

    private static func hostAndPort(_ authority: Substring) throws(Failure) -> (String, UInt16) {
        var host: String
        let rest: Substring
        if authority.first == "[", let close = authority.firstIndex(of: "]") {
            guard let address = String(canonicalIPv6: authority[..<close].dropFirst()) else {
                throw bad("its IPv6 address is not valid")
            }
            host = address
            rest = authority[close...].dropFirst()
        } else {
            host = authority.prefix { $0 != ":" }.lowercased()
            rest = authority.dropFirst(host.count)
            if host.hasSuffix(".") { host.removeLast() }
            guard (1...253).contains(host.count), !host.hasSuffix("."),
                host.allSatisfy({ $0.isLetter || $0.isNumber || "-._".contains($0) })
            else { throw bad("its host is not a name or an address (IPv6 goes in brackets)") }
        }
        if rest.isEmpty { return (host, 443) }
        guard rest.first == ":", rest.dropFirst().allSatisfy(\.isNumber), let port = UInt16(rest.dropFirst()), port > 0
        else {
            throw bad("its port is not a number from 1 to 65535")
        }
        return (host, port)
    }

    private static func parameters(_ fragment: Substring) throws(Failure) -> (Bytes?, String?) {
        var (pin, token): (Bytes?, String?)
        for parameter in fragment.split(separator: "&") {
            let name = parameter.prefix { $0 != "=" }
            let value = parameter[name.endIndex...].dropFirst()
            switch name.lowercased() {
            case "pin" where pin == nil, "amp;pin" where pin == nil:
                pin = Bytes(hex: value.filter { $0 != ":" })
                guard pin?.count == 32 else { throw bad("its pin is not 64 hex digits") }
            case "token" where token == nil, "amp;token" where token == nil:
                guard !value.isEmpty else { throw bad("its token is empty") }
                token = String(value)
            default: throw bad("only pin= and token= may follow the #, once each")
            }
        }
        return (pin, token)
    }

    /// Never repeats the address, which may hold a token.
    private static func bad(_ reason: String) -> Failure {
        Failure(
            .usage, .badRelayAddress, "that is not a relay address: \(reason)",
            remedy: "copy the whole first line that dyad-relay printed, in quotes: 'https://HOST:PORT#pin=HEX'")
    }
}
