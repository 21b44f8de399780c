import Basics
import CSystem

extension Character {
    /// The columns that it takes in a terminal.
    var width: Int {
        if isASCII { return 1 }
        let first = unicodeScalars[unicodeScalars.startIndex].properties
        // A flag, a joined family and a sign with the emoji selector are each one picture.
        if first.isEmojiPresentation || (first.isEmoji && unicodeScalars.contains("\u{fe0f}")) { return 2 }
        return unicodeScalars.reduce(0) { $0 + Int(dyad_scalar_width($1.value).magnitude) }
    }
}

extension StringProtocol {
    var width: Int { reduce(0) { $0 + $1.width } }
}

extension String {
    /// Cut with an ellipsis, or filled with spaces, to exactly that many columns.
    func fitted(to columns: Int) -> String {
        let shown = width <= columns ? self : (wrapped(to: columns - 1, atSpaces: false).first ?? "") + "…"
        return shown + String(repeating: " ", count: Swift.max(0, columns - shown.width))
    }

    /// Harmless rows of at most that many columns, broken at spaces where it can be.
    func wrapped(to columns: Int, atSpaces: Bool = true) -> [String] {
        var rows: [String] = []
        for line in split(omittingEmptySubsequences: false, whereSeparator: { $0 == "\n" || $0 == "\r\n" }) {
            let text = line.split(separator: "\t", omittingEmptySubsequences: false).joined(separator: "    ").visible()
            var (row, used) = ("", 0)
            for character in text {
                let width = character.width
                if used + width > columns, used > 0 {
                    let cut =
                        atSpaces && character != " "
                        ? row.lastIndex(of: " ").map(row.index(after:)) ?? row.endIndex : row.endIndex
                    rows.append(String(row[..<cut]))
                    row = String(row[cut...])
                    used = row.width
                    if atSpaces, character == " " { continue }
                }
                row.append(character)
                used += width
            }
            rows.append(row)
        }
        return rows
    }
}
