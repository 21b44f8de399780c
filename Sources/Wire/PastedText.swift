import Basics

/// Text that should hold a pairing code or send keys, and that mail, chat, a phone or a terminal may have changed.
///
/// A code states its own length and ends in a checksum, so it is safe to try several readings of the text.
struct PastedText<Code: PrintedCode> {
    /// What one reading holds.
    struct Finds {
        /// In order, with any repeats.
        var codes: [Code] = []
        /// How many that are damaged begin as one of `codes` does.
        var damagedCopies = 0
        var problem = PrintedCodeError.missing
    }

    /// How many places that look like the start of a code are tried in each reading.
    static var startLimit: Int { 64 }
    /// The most words that a log or a chat is taken to put before each line.
    private static var marginLimit: Int { 8 }
    /// So many digits in a row tell one code from another, and a code from a word.
    private static var tellingLength: Int { 16 }
    /// A run of so many letters and digits is no prose, and is longer than a SHA-256 in hex.
    private static var strayLength: Int { 100 }

    /// The most literal first.
    let readings: [Bytes]

    init(_ pasted: String) throws(PrintedCodeError) {
        guard pasted.utf8.count <= Code.pasteLimit else { throw .tooLong }
        let plain = Self.plain(pasted)
        let unmarked = Self.withoutMarkup(plain)
        let whole = plain == unmarked ? [plain] : [plain, unmarked]
        readings = whole + whole.flatMap(Self.withoutMargins)
    }

    func finds(in reading: Bytes) -> Finds {
        let digits = Self.digits(of: reading)
        let all = Self.starts(in: digits)
        // Prose such as "dyad invite" also reads as the prefix; a real code's length starts with a low digit.
        let likely = Array(all.filter { digits[$0...].first ?? 0 <= 1 }.prefix(Self.startLimit))
        var finds = Finds()
        var goodHeads: Set<ArraySlice<UInt8>> = []
        var damagedHeads: [ArraySlice<UInt8>] = []
        for start in likely.isEmpty ? Array(all.prefix(1)) : likely {
            let head = digits[start...].prefix(Self.tellingLength)
            do throws(PrintedCodeError) {
                finds.codes.append(try Self.code(from: digits[start...]))
                goodHeads.insert(head)
            } catch {
                finds.problem = max(finds.problem, error)
                damagedHeads.append(head)
            }
        }
        finds.damagedCopies = damagedHeads.count(where: goodHeads.contains)
        return finds
    }

    /// Prose such as "dyad invite" reads as the start of a code, but is not a damaged one.
    func explaining(_ problem: PrintedCodeError) -> PrintedCodeError {
        problem <= .mistyped && readings.allSatisfy { Self.offsetOfPrefix(in: $0[...]) == nil } ? .missing : problem
    }

    /// How many codes surely start in it, whole or damaged: the prefix runs on into digits, or is followed, however it
    /// is spaced, by a possible length and by flags that exist.
    func evidentCount(in reading: Bytes) -> Int {
        let unbroken = Self.words(in: reading).reduce(0) { count, word in
            let digits = Self.digits(of: word)
            return count + Self.starts(in: digits).count { digits.count - $0 >= Self.tellingLength }
        }
        let digits = Self.digits(of: reading)
        let headed = Self.starts(in: digits).count { start in
            let head = Crockford.bytes(digits[start...].prefix(Self.tellingLength))
            return head.count >= 3 && Code.sizes.contains(Int(head[0]) << 8 | Int(head[1])) && head[2] < 8
        }
        return max(unbroken, headed)
    }

    /// Whether the text holds a long word that neither starts one of `codes` nor is a part of one: most likely a code
    /// that has lost its own start.
    func hasStray(beside codes: [Code]) -> Bool {
        let known = codes.map { Self.digits(of: $0.text.utf8) }
        let headLength = Code.prefix.utf8.count + Self.tellingLength
        return Self.words(in: readings[0]).contains { word in
            guard word.count >= Self.strayLength else { return false }
            let digits = Self.digits(of: word)
            // An escape such as `%0A` may touch either end.
            let inner = digits.dropFirst(2).dropLast(2)
            return !known.contains { digits.contains($0.prefix(headLength)) || $0.contains(inner) }
        }
    }

    // MARK: Digits

    /// U is no digit, but as a slip it should fail the checksum, not shorten the code.
    private static func value(of character: UInt8) -> UInt8? {
        character | 0x20 == UInt8(ascii: "u") ? 0 : Crockford.value(of: character)
    }

    private static func digits(of text: some Sequence<UInt8>) -> Bytes { text.compactMap(value) }

    private static func words(in text: Bytes) -> [ArraySlice<UInt8>] { text.split { value(of: $0) == nil } }

    /// The place behind each prefix.
    private static func starts(in digits: Bytes) -> [Int] {
        let marker = Self.digits(of: Code.prefix.utf8)
        return digits.indices.filter { digits[$0] == marker[0] && digits[$0...].starts(with: marker) }
            .map { $0 + marker.count }
    }

    private static func code(from digits: ArraySlice<UInt8>) throws(PrintedCodeError) -> Code {
        guard digits.count >= 4 else { throw .cut }
        let size = Crockford.bytes(digits.prefix(4)).reduce(0) { $0 << 8 | Int($1) }
        guard Code.sizes.contains(size) else { throw digits.count < Code.sizes.lowerBound ? .missing : .mistyped }
        let own = digits.prefix(Crockford.digitCount(size))
        guard own.count == Crockford.digitCount(size) else {
            // A slip in the length looks like a cut, unless the true length makes the rest check out.
            let present = Crockford.bytes(own)
            var mended = Bytes()
            mended.append(bigEndian: UInt16(present.count))
            throw (try? Code(bytes: mended + present.dropFirst(2))) == nil ? .cut : .mistyped
        }
        return try Code(bytes: Crockford.bytes(own))
    }

    // MARK: Readings

    /// ASCII, with typographic substitutions undone and terminal escape sequences removed.
    private static func plain(_ text: String) -> Bytes {
        let substitutes: [Unicode.Scalar: String] = ["×": "x", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬅ": "st", "ﬆ": "st"]
        var result = Bytes()
        var rest = text.unicodeScalars[...]
        while let scalar = rest.popFirst() {
            switch scalar.value {
            case 0x1b where rest.first == "[": rest = rest.dropFirst().drop { $0.value < 0x40 }.dropFirst()
            case 0x1b where rest.first == "(": rest = rest.dropFirst(2)
            case 0..<0x80: result.append(UInt8(scalar.value))
            case 0xff01...0xff5e: result.append(UInt8(scalar.value - 0xfee0))  // Full-width forms.
            default: result += (substitutes[scalar] ?? "").utf8
            }
        }
        return result
    }

    /// Without HTML tags and entities, quoted-printable and percent escapes, and escapes such as `\n`.
    private static func withoutMarkup(_ text: Bytes) -> Bytes {
        var result = Bytes()
        var rest = text[...]
        while let byte = rest.popFirst() {
            switch Unicode.Scalar(byte) {
            case "<" where isTag(rest):
                rest = rest.drop { $0 != UInt8(ascii: ">") }
            case "&" where rest.prefix(10).contains(UInt8(ascii: ";")):
                rest = rest.drop { $0 != UInt8(ascii: ";") }
            case "=", "%":
                if let escaped = Bytes(hex: String(decoding: rest.prefix(2), as: UTF8.self)) {
                    result += escaped
                    rest = rest.dropFirst(2)
                }
            case "\\" where rest.first.map("nrt".utf8.contains) ?? false:
                rest = rest.dropFirst()
                result.append(UInt8(ascii: "\n"))
            default: result.append(byte)
            }
        }
        return result
    }

    /// Whether what follows a `<` starts like a tag and closes before the next one opens.
    private static func isTag(_ rest: ArraySlice<UInt8>) -> Bool {
        guard let first = rest.first, (97...122).contains(first | 0x20) || "/!=".utf8.contains(first) else {
            return false
        }
        return rest.first { $0 == UInt8(ascii: "<") || $0 == UInt8(ascii: ">") } == UInt8(ascii: ">")
    }

    /// For a code wrapped in a log or a chat that puts something, such as a time and a name, before every line: the
    /// text from the code's start, once for each guess at what to leave out of the later lines.
    private static func withoutMargins(_ text: Bytes) -> [Bytes] {
        let lines = text.split { $0 == 10 || $0 == 13 }.drop { offsetOfPrefix(in: $0) == nil }
        guard lines.count > 1, let first = lines.first, let offset = offsetOfPrefix(in: first) else { return [] }
        let margin = first.prefix(offset)
        let start = Bytes(first.dropFirst(offset))
        let later = lines.dropFirst()
        let isBlank = { (byte: UInt8) in byte == 32 || byte == 9 }
        let words = later.map { $0.split(whereSeparator: isBlank) }
        // The first line may have words of its own between the margin and the code.
        let byWords = (0..<min(marginLimit, margin.split(whereSeparator: isBlank).count)).map { count in
            start + words.flatMap { $0.dropFirst(count + 1).joined() }
        }
        // A margin that touches the code, as in `file:12:`, ends with a mark that the code does not hold.
        guard let mark = margin.last, !isBlank(mark) else { return byWords }
        return byWords + [start + later.flatMap { $0.split(separator: mark).last ?? [] }]
    }

    private static func offsetOfPrefix(in text: ArraySlice<UInt8>) -> Int? {
        let marker = Bytes(Code.prefix.utf8)
        return text.indices.first {
            text[$0] | 0x20 == marker[0] && text[$0...].starts(with: marker) { $0 | 0x20 == $1 }
        }
        .map { $0 - text.startIndex }
    }
}
