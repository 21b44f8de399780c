import Basics
import Wire

/// What `dyad post` says when letters are not left.
extension Failure {
    private static let setClock = "set this machine's clock, as with 'timedatectl set-ntp true', and post again"

    static func clock(isOffBy seconds: Int64, from relay: RelayAddress) -> Self {
        let size = abs(seconds) < 2 * 86400 ? "\(abs(seconds) / 60) minutes" : "\(abs(seconds) / 86400) days"
        return Self(
            .failed, .clockSkew,
            "this machine's clock is \(size) \(seconds > 0 ? "ahead of" : "behind") that of the relay \(relay.location), "
                + "so the receiver might never find the letter",
            remedy: setClock + "; if it is right, tell the relay's operator")
    }

    static func clockOutsideKey(isBefore: Bool) -> Self {
        Self(
            .failed, .clockSkew,
            "this machine's clock shows a date \(isBefore ? "before" : "over a century after") the send key was made",
            remedy: setClock)
    }

    static func noDate(from relay: RelayAddress) -> Self {
        Self(
            .failed, .relayBadAnswer,
            "\(relay.location) answered without a Date header, so this machine's clock cannot be checked",
            remedy: "let any proxy in front of the relay pass that header on")
    }

    /// `latest` is what a relay last said, if any did.
    static func notLeftInTime(latest: Failure?) -> Self {
        guard let latest else {
            return Self(
                .timedOut, .timeout, "timed out before a relay had answered",
                remedy: "check the network and DYAD_PROXY, or allow more time")
        }
        return Self(.timedOut, latest.kind, "timed out: " + latest.cause, remedy: latest.remedy)
    }

    /// A relay's problems are worded for a device, which has settings and a daemon. A send key has neither.
    func inPosting(toKey place: Int, of count: Int, served: Int) -> Self {
        let newKey = "ask the receiver for a new key"
        let remedy =
            switch kind {
            case .relayUnreachable:
                "check that dyad-relay is running there, and that the network lets you through; "
                    + "only DYAD_PROXY names a proxy"
            case .relayBusy: "post again once the receiver has been online and has read what waits"
            case .badToken: "\(newKey), made with a token that the relay takes"
            case .wrongPin: "if its operator changed the key, \(newKey); if not, someone is intercepting"
            case .badCertificate: "check this machine's clock, or name the authority in SSL_CERT_FILE or SSL_CERT_DIR"
            case .needsProxy: "start Tor, and set DYAD_PROXY=socks5h://127.0.0.1:9050"
            case .proxyUnreachable, .proxyBadAnswer: "check DYAD_PROXY, and that a proxy of that kind is running there"
            case .proxyLogin: "DYAD_PROXY takes no login, so name a local proxy that logs in for you"
            default: self.remedy
            }
        let cause = count == 1 ? cause : "key \(place): \(cause) (left for \(served) of \(count) keys)"
        return Self(status, kind, cause, remedy: remedy)
    }
}
