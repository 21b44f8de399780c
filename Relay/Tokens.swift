import Basics
import CSystem
import Net

/// The bearer tokens that a private relay accepts. Only their hashes are kept.
struct Tokens: Sendable {
    static let rule = """
        write each line as '\(TokenLine.form)', where all but the token may be left out, and a token is at most \
        \(TokenLine.lengthLimit) ASCII characters with no space or &
        """

    private var digests: [Bytes] = []
    /// These two go by the place in `digests`.
    private var names: [String?] = []
    private var shares: [Share?] = []
    private var limits: [String: Int?] = [:]
    /// The numbers of the lines that no relay address could carry, so that whoever was meant to use them is locked out.
    private var unusableLines: [Int] = []
    private var quotedLines: [Int] = []

    var hasUsableToken: Bool { unusableLines.count < digests.count }

    /// Blank lines and lines that start with `#` are skipped. A share in percent is of `maxMemory`.
    init(file contents: Bytes, path: String, maxMemory: Int) throws(Failure) {
        let lines = contents.numberedLines.filter { !$0.text.hasPrefix("#") }
        // An emptied file must not open the relay to everyone, nor quietly lock everyone out.
        guard (1...Limits.tokens).contains(lines.count) else {
            throw .usage(
                "\(path) holds \(lines.count) tokens",
                remedy: "write from 1 to \(Limits.tokens), one a line; 'openssl rand -hex 16' makes a good one")
        }
        var owners: [String: String?] = [:]
        for (number, text) in lines {
            let place = "line \(number) of \(path)"
            let line = try TokenLine(text, place: place, maxMemory: maxMemory)
            // A client other than dyad can send a line that fits no address, so the whole of it still counts.
            digests.append(Self.digest(ArraySlice((line?.token ?? text).utf8)))
            names.append(line?.name)
            guard let line else {
                unusableLines.append(number)
                continue
            }
            if line.isQuoted { quotedLines.append(number) }
            let earlier = owners.updateValue(line.name, forKey: line.token)
            if let earlier, earlier != line.name {
                throw .usage("\(place) repeats a token under another name", remedy: "list each token once")
            }
            try addLimit(of: line, at: place)
        }
        shares = names.map { _ in nil }
        if let index = names.firstIndex(where: { $0.map(owners.keys.contains) ?? false }) {
            throw .usage(
                "line \(lines[index].number) of \(path) has a token as its name",
                remedy: "choose another name, since the metrics show it")
        }
    }

    private mutating func addLimit(of line: TokenLine, at place: String) throws(Failure) {
        guard let name = line.name else { return }
        let earlier = limits[name] ?? nil
        guard earlier == nil || line.share == nil || earlier == line.share else {
            throw .usage(
                "\(place) gives its name another share than an earlier line does",
                remedy: "tokens with one name have one share between them, so give it once")
        }
        limits.updateValue(earlier ?? line.share, forKey: name)
    }

    /// Puts the names and their limits in force.
    mutating func register(with table: Shares) throws(Failure) {
        let byName = try table.list(limits)
        shares = names.map { $0.flatMap { byName[$0] } }
    }

    /// For the operator. They never repeat a line, which may be nearly a token.
    var warnings: [String] {
        func list(_ lines: [Int]) -> String {
            "\(lines.count) of the lines in --token-file (line \(lines.prefix(5).map(String.init).joined(separator: ", "))"
                + (lines.count > 5 ? " and more)" : ")")
        }
        return (unusableLines.isEmpty ? [] : ["\(list(unusableLines)) cannot be a token: \(Self.rule)"])
            + (quotedLines.isEmpty ? [] : ["\(list(quotedLines)) will work only if clients send the quotes too"])
    }

    /// Returns the token's share, if it has a name. Takes the same time whichever token matches, and however much of
    /// one does.
    func admit(authorization: ArraySlice<UInt8>) throws(Refusal) -> Share? {
        guard authorization.prefix(7).matches("bearer ") else { throw .unauthorized }
        let offered = Self.digest(authorization.dropFirst(7).drop { $0 == UInt8(ascii: " ") })
        var match: Int?
        for index in digests.indices where CRYPTO_memcmp(digests[index], offered, offered.count) == 0 { match = index }
        guard let match else { throw .unauthorized }
        return shares[match]
    }

    private static func digest(_ token: ArraySlice<UInt8>) -> Bytes {
        var digest = Bytes(repeating: 0, count: 32)
        let result = token.withUnsafeBytes { EVP_Digest($0.baseAddress, $0.count, &digest, nil, EVP_sha256(), nil) }
        // Two failures must not compare equal.
        return result == 1 ? digest : digest.map { _ in .random(in: 0...255) }
    }
}
