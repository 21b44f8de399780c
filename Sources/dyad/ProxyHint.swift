import API
import Basics
import Net

/// Tells someone whose environment names a proxy that dyad does not use it. dyad takes none from there, because the
/// daemon outlives the shell that started it, and its route must not depend on which shell that was.
enum ProxyHint {
    /// In the order in which curl reads them.
    private static let variables = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
    /// Those that first reach a relay, and the one that says why nothing moves.
    private static let commands: Set = ["invite", "join", "relay add", "relay test", "move receive", "status"]

    /// It starts no daemon, and says nothing while the vault, and so the setting, is locked.
    static func give(for command: Command, _ run: Invocation) {
        guard commands.contains(command.name),
            let name = variables.first(where: { System.environment($0) != nil }), let value = System.environment(name),
            let status = try? run.runningDaemon()?.call(RPC.GetStatus()), !status.isLocked, status.vault.proxy == nil
        else { return }
        run.warn("\(name) is set, but dyad has no proxy and connects directly; to use it, run '\(remedy(for: value))'")
    }

    /// `post` has no home, and so no setting.
    static func giveForPost(_ run: Invocation) {
        guard System.environment("DYAD_PROXY") == nil,
            let name = variables.first(where: { System.environment($0) != nil })
        else { return }
        run.warn("\(name) is set, but post obeys only DYAD_PROXY and connects directly; set that to a proxy, or to off")
    }

    /// Only an address that has been parsed is repeated, since the rest may hold a password.
    private static func remedy(for value: String) -> String {
        let scheme = value.trimmed.lowercased().hasPrefix("socks") ? "socks5h" : "http"
        let hasLogin = value.contains("@")
        let afterLogin = value.split(separator: "@", omittingEmptySubsequences: false).last ?? ""
        let place = afterLogin.split(separator: "/").first { !$0.hasSuffix(":") } ?? ""
        guard !value.trimmed.lowercased().hasPrefix("https:") else {
            return "dyad config set proxy http://HOST:PORT"  // That port expects TLS, which dyad speaks to no proxy.
        }
        let address = (try? Proxy("\(scheme)://\(place)"))?.description.shellQuoted ?? "\(scheme)://HOST:PORT"
        return "dyad config set proxy \(address)" + (hasLogin && scheme == "http" ? " --login-file FILE" : "")
    }
}
