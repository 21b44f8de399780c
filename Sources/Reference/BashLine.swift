import Basics

/// A command up to the cursor, split as bash would split it, with nothing expanded. Bash's own list of words keeps the
/// quotes and breaks at `=` and `:`, and it leaves the quoting of a completion to us.
struct BashLine {
    private(set) var words: [String] = []
    private var openQuote: Unicode.Scalar?
    private var isEscaping = false

    init(_ line: String) {
        var word: String?
        for scalar in line.unicodeScalars {
            if isEscaping {
                let keepsBackslash = openQuote == "\"" && !Self.escapedInDoubleQuotes.contains(scalar)
                word = (word ?? "") + (keepsBackslash ? "\\" : "") + String(scalar)
                isEscaping = false
            } else if scalar == "\\", openQuote != "'" {
                isEscaping = true
            } else if scalar == openQuote {
                openQuote = nil
            } else if openQuote == nil, scalar == "'" || scalar == "\"" {
                (openQuote, word) = (scalar, word ?? "")
            } else if openQuote == nil, " \t\n".unicodeScalars.contains(scalar) {
                if let finished = word.take() { words.append(finished) }
            } else {
                word = (word ?? "") + String(scalar)
            }
        }
        words.append(word ?? "")
    }

    /// What should replace `typed`, the end of the line, to make the last word `candidate`. Nil if it starts otherwise.
    func replacement(of typed: String, toMake candidate: String) -> String? {
        let start = (words.last ?? "").unicodeScalars
        guard candidate.unicodeScalars.starts(with: start) else { return nil }
        let kept = String(typed.unicodeScalars.dropLast(isEscaping ? 1 : 0))
        let text = kept + candidate.unicodeScalars.dropFirst(start.count).map(quote).joined()
        guard let openQuote else { return text }
        // Readline takes a quote at either end for the word's own, so there each must come twice.
        let ends = [text.unicodeScalars.first, text.unicodeScalars.last].map { $0 == openQuote ? "\(openQuote)" : "" }
        return ends[0] + text + ends[1]
    }

    private static let escapedInDoubleQuotes = "$`\"\\".unicodeScalars

    private func quote(_ scalar: Unicode.Scalar) -> String {
        switch (openQuote, scalar) {
        case ("'", "'"): "'\\''"
        case ("\"", "!"): "\"\\!\""
        case ("\"", _) where Self.escapedInDoubleQuotes.contains(scalar): "\\\(scalar)"
        case (nil, _) where scalar.isASCII && String(scalar).shellQuoted != String(scalar): "\\\(scalar)"
        default: String(scalar)
        }
    }
}
