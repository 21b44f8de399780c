import Basics

/// Text cut into words, each with what stands before it and the relay that follows it.
struct TypedWords {
    /// What stands between a word and the one before it.
    enum Gap {
        /// A hyphen alone, or one at which a line was wrapped.
        case hyphen
        /// A longer dash alone. A phone makes one of a hyphen, and prose sets a phrase off with it.
        case dash
        /// Spaces and commas, with any dashes among them.
        case space
        /// A colon, a quote or a bracket, which may introduce a code.
        case opening
        /// A line break or other punctuation.
        case stop

        var joins: Bool { self == .hyphen || self == .dash || self == .space }
    }

    struct Word {
        let gap: Gap
        /// Its place in `WordList`, if it is a word of that or the start of one.
        let index: Int?
        /// Its place among the text's scalars.
        let range: Range<Int>
        /// The place of what follows its `@`. It is empty if that cannot be told from the text around it.
        let relay: Range<Int>?
    }

    let scalars: [Unicode.Scalar]
    private(set) var words: [Word] = []
    private var position = 0

    init(_ text: String) {
        scalars = Array(text.unicodeScalars)
        while true {
            let gap = Self.gap(of: take { !Self.isInWord($0) })
            let start = position
            let spelling = take(while: Self.isInWord)
            if spelling.isEmpty { return }
            let range = start..<position
            let relay = takeRelay()
            words.append(
                Word(
                    gap: gap, index: WordList.indexOfWord(startingWith: spelling.lowercased()), range: range,
                    relay: relay))
        }
    }

    /// The text in `range`, in ASCII where it has such a form.
    func text(in range: Range<Int>) -> String { scalars[range].map(Self.plain).joined() }

    // MARK: Scanning

    /// Invisible characters and a terminal's escape sequences are passed over.
    private mutating func take(while belongs: (Unicode.Scalar) -> Bool) -> String {
        var taken = ""
        while position < scalars.count {
            let scalar = scalars[position]
            if scalar == "\u{1b}", scalars[(position + 1)...].first == "[" {
                let last = scalars[(position + 2)...].firstIndex { ("@"..."~").contains($0) }
                position = last.map { $0 + 1 } ?? scalars.count
            } else if Self.isInvisible(scalar) || belongs(scalar) {
                taken += Self.plain(scalar)
                position += 1
            } else {
                break
            }
        }
        return taken
    }

    /// Takes `@RELAY`, or `at RELAY` as it is said, if one of them comes next.
    private mutating func takeRelay() -> Range<Int>? {
        let origin = position
        let isSetOff = !take(while: \.properties.isWhitespace).isEmpty
        let sign = take { $0 == "@" || $0 == "＠" }
        let isSaid = sign.isEmpty && take(while: Self.isInWord).lowercased() == "at"
        if !sign.isEmpty || isSaid {
            _ = take(while: Self.isSpace)
            let range = takeLocation()
            let isEvident = Self.isEvidentHost(text(in: range))
            // An @ that stands apart may address a person, as in a chat.
            let isDoubtful = isRestOfLocationNext || (isSetOff && !isEvident)
            if !isSaid || isEvident { return isDoubtful ? range.prefix(0) : range }
        }
        position = origin
        return nil
    }

    private mutating func takeLocation() -> Range<Int> {
        let start = position
        var isInBrackets = false
        while position < scalars.count, Self.isInLocation(scalars[position]) {
            if scalars[position] == "]", !isInBrackets { break }
            if scalars[position] == "[" || scalars[position] == "]" { isInBrackets.toggle() }
            position += 1
        }
        while position > start, ".:!?".unicodeScalars.contains(scalars[position - 1]) { position -= 1 }
        return start..<position
    }

    /// Whether a port, or the end of a host's name, follows behind a space or a line break.
    private var isRestOfLocationNext: Bool {
        let rest = scalars[position...].drop { $0 == ":" || $0 == "." }.drop(while: \.properties.isWhitespace)
        let next = text(in: rest.prefix(while: Self.isInLocation).indices)
        let name = next.prefix { $0 != "/" }.drop { $0 == ":" }
        return UInt16(name) != nil || name.lowercased() == "port" || Self.isNameWithPort(name)
    }

    private static func isNameWithPort(_ text: Substring) -> Bool {
        let parts = text.split(separator: ":")
        return parts.count == 2 && !parts[0].contains("@") && parts[0].contains(where: \.isLetter)
            && UInt16(parts[1]) != nil
    }

    /// "At" is also followed by times and places, which are no hosts.
    private static func isEvidentHost(_ location: String) -> Bool {
        let labels = location.prefix { $0 != ":" && $0 != "/" }.split(separator: ".")
        guard let last = labels.last else { return false }
        let isName =
            labels.count > 1 && last.count > 1 && last.allSatisfy(\.isLetter) && labels[0].contains(where: \.isLetter)
        let isAddress = labels.count == 4 && labels.allSatisfy { UInt8($0) != nil } || location.hasPrefix("[")
        return isName || isAddress || labels == ["localhost"] || location.hasPrefix("https://")
            || isNameWithPort(location.prefix { $0 != "/" })
    }

    // MARK: Characters

    private static let hyphens = Set("-‐‑".unicodeScalars)
    private static let dashes = Set("‒–—―−".unicodeScalars)
    private static let openings = Set(":=\"'`“”‘’„«»‹›「([<*".unicodeScalars)
    private static let ligatures: [Unicode.Scalar: String] = [
        "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st",
    ]

    private static func gap(of text: String) -> Gap {
        let marks = Array(text.unicodeScalars)
        let isDash = { (mark: Unicode.Scalar) in hyphens.contains(mark) || dashes.contains(mark) }
        if let first = marks.first, hyphens.contains(first) {
            let isWrapped =
                marks.contains("\n") && marks.dropFirst().allSatisfy { $0.properties.isWhitespace || $0 == ">" }
            if marks.count == 1 || isWrapped { return .hyphen }
        }
        if marks.allSatisfy(isDash) { return .dash }
        if marks.allSatisfy({ isSpace($0) || isDash($0) || $0 == "," }) { return .space }
        return marks.contains(where: openings.contains) ? .opening : .stop
    }

    private static func plain(_ scalar: Unicode.Scalar) -> String {
        if scalar.isASCII { return String(scalar) }
        if isInvisible(scalar) { return "" }
        if hyphens.contains(scalar) { return "-" }
        let isFullWidth = (0xff01...0xff5e).contains(scalar.value)
        return isFullWidth ? String(Unicode.Scalar(UInt8(scalar.value - 0xfee0))) : ligatures[scalar] ?? String(scalar)
    }

    private static func isInvisible(_ scalar: Unicode.Scalar) -> Bool {
        !scalar.isASCII && scalar.properties.generalCategory == .format
    }

    private static func isSpace(_ scalar: Unicode.Scalar) -> Bool {
        scalar == "\t" || scalar.properties.generalCategory == .spaceSeparator
    }

    private static func isInWord(_ scalar: Unicode.Scalar) -> Bool {
        let properties = scalar.properties
        return properties.isAlphabetic || properties.numericType != nil || properties.generalCategory == .nonspacingMark
    }

    /// A letter outside ASCII belongs to it, so that such a host is refused and not cut short.
    private static func isInLocation(_ scalar: Unicode.Scalar) -> Bool {
        if isInWord(scalar) || isInvisible(scalar) { return true }
        return plain(scalar).unicodeScalars.allSatisfy("-._~%+@:/[]#=?!".unicodeScalars.contains)
    }
}
