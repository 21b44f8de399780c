import Basics
import Net
import Testing

@testable import dyad_relay

@Suite struct SettingsTests {
    private func settings(_ line: String, environment: [String: String] = ["HOME": "/h"]) throws -> Settings {
        let words = line.split(separator: " ").map { Bytes($0.utf8) }
        return try Settings(Arguments(words, options: Settings.options, command: "dyad-relay")) { environment[$0] }
    }

    @Test func defaultsAreAsDocumented() throws {
        let defaults = try settings("")
        #expect(defaults.listen == HostAndPort(host: "", port: 8443))
        #expect(defaults.maxMemory == 256 << 20 && defaults.lifetime == .days(7) && defaults.queueRate == 1000)
        #expect(try settings("--plain").listen == HostAndPort(host: "127.0.0.1", port: 8443))
    }

    @Test func theStateDirectoryIsTheFirstThatIsNamed() throws {
        var environment = ["STATE_DIRECTORY": "/s:/t", "XDG_STATE_HOME": "/x", "HOME": "/h"]
        #expect(try settings("--state-dir /d", environment: environment).security == .selfMade(directory: "/d"))
        for (variable, path) in [
            ("STATE_DIRECTORY", "/s"), ("XDG_STATE_HOME", "/x/dyad-relay"), ("HOME", "/h/.local/state/dyad-relay"),
        ] {
            #expect(try settings("", environment: environment).security == .selfMade(directory: path))
            environment[variable] = nil
        }
        #expect(throws: Failure.self) { try settings("", environment: environment) }
    }

    @Test(arguments: [
        ("--listen [::1]:0", "::1", "https://[::1]:9", false),
        ("--listen localhost:0", "127.0.0.1", "https://localhost:9", false),
        ("", "::", "https://[2001:db8::7]:9", true), ("--listen 0.0.0.0:0", "0.0.0.0", "https://10.0.0.7:9", true),
        ("--public-host relay.test", "::", "https://relay.test:9", false),
        ("--public-host 2001:db8::1", "::", "https://[2001:db8::1]:9", false),
        ("--public-host relay.test:443", "::", "https://relay.test", false),
        ("--plain --public-host relay.test", "127.0.0.1", "https://relay.test", false),
        ("--plain", "127.0.0.1", "http://127.0.0.1:9", true),
    ])
    func thePrintedAddressFollowsTheFlags(line: String, bound: String, expected: String, warns: Bool) throws {
        let bound = try #require(SocketAddress(literal: bound, port: 9))
        let address = PublicAddress(try settings(line), boundTo: bound, pin: nil) {
            ["127.0.0.1", "fe80::1%eth0", "10.0.0.7", "2001:db8::7"]
        }
        #expect(address.text == expected && (address.warning != nil) == warns)
    }
}
