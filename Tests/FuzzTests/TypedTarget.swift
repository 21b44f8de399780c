import Basics
import Net
import Pair
import Wire

@testable import Reference
@testable import dyad
@testable import dyad_relay

extension Target {
    /// Addresses, quantities, command lines, keys, and other text that people type or save.
    static let typed = Self(
        "typed",
        [addresses, proxies, pushAddresses, durations, sizes, messageIDs, relayArguments, shellWords, keys, names])
}

private let addresses = Parser(
    "relay addresses",
    seeds: try Vectors.texts("addresses", "relay") + Vectors.texts("code", "relays") + [
        "<https://a/b/ #amp;token=c>".bytes
    ]
) { input in
    let address = try RelayAddress(input.text)
    try require((try? RelayAddress(address.full)) == address, "an address reads back the same")
    try require(!address.isLocal && address.full.visible() == address.full, "an address is printable, and a relay's")
}

private let proxies = Parser.roundTrip(
    "proxies", seeds: ["socks5h://[::1]:9050".bytes, "'SOCKS5H://a'".bytes, "http://a:3128/".bytes]
) {
    try Proxy($0.text).description.bytes
}

private let pushAddresses = Parser("push addresses", seeds: ["https://push.example:8/a/b?up=1&auth=%2F".bytes]) {
    input in
    let address = try PushAddress(input.text)
    try require(
        address.full.utf8.count > 1024 || (try? PushAddress(address.full))?.full == address.full,
        "it reads back the same")
    try require(!address.target.prefix { $0 != "?" }.contains("/."), "no path leads upwards")
}

private let durations = Parser("durations", seeds: ["30", "1.5 m", "7d", "250ms"].map(\.bytes)) { input in
    let duration = try Quantities.duration(input.text, for: "")
    try require(
        (try? Quantities.duration(Quantities.describe(duration), for: "")) == duration, "it reads back the same")
}

private let sizes = Parser("sizes", seeds: ["4096", "64K", "1.5 GiB"].map(\.bytes)) { input in
    let size = try Quantities.size(input.text, for: "")
    let shown = try? Quantities.size(Quantities.describe(bytes: Int64(size)), for: "")
    try require(shown.map { abs($0 - size) <= size / 99 } == true, "a size is shown to within a hundredth")
}

private let messageIDs = Parser.roundTrip("message ids", seeds: ["00000000000000ff-12".bytes]) {
    try accepted(MessageID($0.text)).description.bytes
}

private let relayArguments = Parser(
    "arguments",
    seeds: [
        "--listen [::1]:8443 --public-host=a.example:1 --threads 2 --max-memory 1G --ttl 2h --state-dir d",
        "--plain --metrics-listen :9 --queue-rate 0 --client-timeout 5 --token-file t -h -- healthcheck",
        "--cert c --key k --waker https://a/b#pin=\(sampleKey.revealed.hex)&token=t",
        "waker --push-server https://push.example --push-interval 1m",
    ].map(\.bytes)
) { input in
    // `--waker @FILE` would read whatever file the input names.
    guard !input.contains(UInt8(ascii: "@")) else { throw Malformed() }
    let words = input.split(separator: 32).map { Bytes($0) }
    _ = try dyad_relay.Settings(Arguments(words, options: dyad_relay.Settings.options, command: "")) { _ in "/home" }
}

private let shellWords = Parser("shell words", seeds: [#"dyad send 'a b' "c\"d" e\ f"#.bytes]) { input in
    let text = input.text
    _ = BashLine(text).replacement(of: text, toMake: (BashLine(text).words.last ?? "") + text)
    try require(BashLine(text.shellQuoted).words.map(\.bytes) == [text.bytes], "a quoted word is one word")
}

private let keys = Parser("keys", seeds: ["aé\u{1b}[1;5D\u{1b}OA\u{1b}[200~b\r\nc\u{1b}[201~\r".bytes]) { input in
    let start = System.now
    var (one, other) = (Keyboard(), Keyboard())
    let isSame = one.keys(from: input) == input.pieces.flatMap { other.keys(from: Bytes($0)) }
    // A pause after an escape does change its meaning.
    try require(isSame || System.now - start > .milliseconds(200), "cuts change no key")
}

private let names = Parser(
    "names and saved text",
    seeds: ["../.a\u{202e}b.txt".bytes, [0xff, 0xfe, 0x61, 0, 13, 0, 10, 0], String(repeating: "é", count: 130).bytes]
) { input in
    let (text, name) = (String(savedText: input), FileRecord.safeName(String(systemBytes: input)))
    try require(!(text.visible() + name).unicodeScalars.contains(where: \.controlsTerminals), "text stays text")
    try require(
        (1...255).contains(name.systemBytes.count) && !name.utf8.contains(47) && !".-".utf8.contains(name.bytes[0])
            && name != "~",
        "an offered name is a plain file name")
    try require(FileRecord.safeName(name).systemBytes == name.systemBytes, "a safe name stays as it is")
    try require(String(systemBytes: input).systemBytes == input, "a path keeps its bytes")
    _ = try Tokens(file: input, path: "", maxMemory: 1 << 28)
}
