import Basics

/// A line of the token file: `TOKEN [name=NAME] [share=SIZE] [# comment]`.
///
/// A name needs its `name=`. Otherwise a stray note such as `old tokens` would let in whoever sends `old`, and
/// `alice TOKEN` would show a token in the metrics.
struct TokenLine {
    /// An address holds 1,024 characters, and the shortest spends some of them on its host.
    static let lengthLimit = 1024 - "https://h#token=".utf8.count
    static let nameLimit = 64
    static let form = "TOKEN name=NAME share=SIZE # comment"

    let token: String
    private(set) var name: String?
    private(set) var share: Int?

    /// Nil for a line that is not of this form. Throws for one that tries to give a name or a share and fails, since
    /// skipping that would lock its users out. No failure repeats the line, which may be nearly a token.
    init?(_ line: String, place: String, maxMemory: Int) throws(Failure) {
        let words = line.unicodeScalars.split(whereSeparator: \.properties.isWhitespace).map { String($0).trimmed }
            .filter { !$0.isEmpty }.prefix { $0.utf8.first != UInt8(ascii: "#") }
        guard let token = words.first else { return nil }
        self.token = token
        let settings = words.dropFirst()
        guard !settings.isEmpty else {
            guard Self.fitsAnAddress(token) else { return nil }
            return
        }
        guard words.contains(where: { Self.setting(in: $0) != nil }) else { return nil }

        func bad(_ problem: String) -> Failure {
            .usage("\(place) \(problem)", remedy: "write it like: TOKEN name=ops share=64M # comment")
        }
        guard Self.fitsAnAddress(token), Self.setting(in: token) == nil else {
            throw bad("does not start with a token")
        }
        for word in settings {
            switch Self.setting(in: word) {
            case ("name", let value)? where name == nil:
                guard Self.isName(value) else {
                    throw bad("needs a name of 1 to \(Self.nameLimit) ASCII letters, digits and -._")
                }
                name = value
            case ("share", let value)? where share == nil:
                guard let size = Self.size(value, of: maxMemory), size >= Limits.leastShare else {
                    throw bad("needs a share of at least 512K, as a size or as up to 100% of --max-memory")
                }
                share = size
            default: throw bad("has more than a token, one name= and one share=")
            }
        }
        guard name != nil else { throw bad("has a share and no name") }
    }

    /// The quotes are then part of the token, which is seldom what was meant.
    var isQuoted: Bool {
        token.utf8.count > 2 && token.utf8.first == token.utf8.last && "\"'`".utf8.contains { $0 == token.utf8.first }
    }

    /// A name needs no escaping in a label of a metric.
    static func isName(_ text: String) -> Bool {
        (1...nameLimit).contains(text.utf8.count)
            && text.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-._".contains($0)) }
    }

    private static func fitsAnAddress(_ word: String) -> Bool {
        word.utf8.count <= lengthLimit && word.utf8.allSatisfy { (0x21..<0x7f).contains($0) && $0 != UInt8(ascii: "&") }
    }

    private static func setting(in word: String) -> (key: String, value: String)? {
        let parts = word.utf8.split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
            .map { String(decoding: $0, as: UTF8.self) }
        let key = parts[0].excerpt.lowercased()
        return parts.count == 2 && ["name", "share"].contains(key) ? (key, parts[1]) : nil
    }

    private static func size(_ text: String, of maxMemory: Int) -> Int? {
        guard text.utf8.last == UInt8(ascii: "%") else { return try? Quantities.size(text, for: "a share") }
        guard let percent = Double(String(text.unicodeScalars.dropLast())), (0...100).contains(percent) else {
            return nil
        }
        return Int(Double(maxMemory) * percent / 100)
    }
}
