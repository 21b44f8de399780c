import Basics

/// A page of section 1 of the manual, in man(7) macros.
package struct ManualPage {
    package private(set) var source = ""

    package init(program: String, summary: String) {
        // Unjustified and unhyphenated, so that an option can be searched for and copied.
        source = ".TH \(Self.escape(program.uppercased())) 1 \"\" \"dyad \(dyadVersion)\"\n.ad l\n.nh\n"
        section("Name")
        line("\(program) - \(summary)")
    }

    package mutating func section(_ title: String) { source += ".SH \(Self.escape(title.uppercased()))\n" }
    package mutating func subsection(_ title: String) { source += ".SS \(Self.escape(title))\n" }

    /// Indented lines, such as a table's, keep their layout. Others are filled.
    package mutating func paragraph(_ text: String) {
        guard !text.isEmpty else { return }
        source += ".PP\n"
        for row in text.split(separator: "\n").map(String.init) {
            let isLaidOut = row.hasPrefix(" ")
            if isLaidOut { source += ".br\n" }
            line(row)
        }
    }

    package mutating func list(_ items: [(term: String, meaning: String)]) {
        for item in items {
            source += ".TP\n\\fB\(Self.escape(item.term))\\fR\n"
            line(item.meaning)
        }
    }

    package mutating func list(_ options: [Option]) { list(options.map { ($0.usage, $0.help) }) }

    /// A leading `\&` keeps a dot from starting a request.
    private mutating func line(_ text: String) {
        source += (text.hasPrefix(".") ? "\\&" : "") + Self.escape(text) + "\n"
    }

    private static func escape(_ text: String) -> String {
        text.unicodeScalars.map { scalar in
            switch scalar {
            case "\\": "\\e"
            case "-": "\\-"
            case "'": "\\(aq"
            case "\"": "\\(dq"
            case "`": "\\(ga"
            case "~": "\\(ti"
            case _ where scalar.isASCII: String(scalar)
            default:
                "\\[u\(String(scalar.value | 0x100_0000, radix: 16).uppercased().suffix(scalar.value > 0xffff ? 5 : 4))]"
            }
        }.joined()
    }
}
