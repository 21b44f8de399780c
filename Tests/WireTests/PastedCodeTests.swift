import Basics
import Foundation
import Simulation
import Support
import Testing
import Wire

extension String {
    fileprivate func lines(_ width: Int) -> [String] {
        stride(from: 0, to: count, by: width).map { String(dropFirst($0).prefix(width)) }
    }

    fileprivate func wrapped(_ width: Int = 40, with separator: String = "\n") -> String {
        lines(width).joined(separator: separator)
    }

    fileprivate func behind(_ margin: (Int) -> String) -> String {
        lines(30).enumerated().map { margin($0.offset) + $0.element }.joined(separator: "\n")
    }
}

private let prose = """
    I ran dyad invite bob with dyad 1.0.0, so now you run 'dyad join alice' and paste the code, which starts with the \
    usual letters. If dyad is not installed there yet, tell me, and I will run dyad invite again once it is.
    """

let mishaps: [String: @Sendable (String) -> String] = [
    "upper case": { $0.uppercased() },
    "lower case": { $0.lowercased() },
    "look-alikes": { $0.replacing("0", with: "O").replacing("1", with: "l") },
    "CRLF": { $0.wrapped(with: "\r\n") + "\r\n" },
    "groups": { $0.wrapped(4, with: " ") },
    "hyphenation": { $0.wrapped(with: "-\n") },
    "quotes": { "“\($0)”." },
    "angle brackets": { "<\($0.wrapped())>" },
    "mail quoting": { $0.behind { _ in "> > " } },
    "mail quoting with initials": { $0.behind { _ in "AB> " } },
    "byte-order mark": { "\u{feff}" + $0 },
    "invisible characters": { $0.wrapped(3, with: "\u{200b}\u{ad}\u{2060}\u{a0}\u{200e}") },
    "full width": { String(String.UnicodeScalarView($0.unicodeScalars.compactMap { .init($0.value + 0xfee0) })) },
    "typography": { $0.lowercased().replacing("x", with: "×").replacing("ff", with: "ﬀ").replacing("st", with: "ﬆ") },
    "quoted-printable": { $0.wrapped(with: "=\r\n") + "=20" },
    "quoted-printable escapes": { $0.wrapped(with: "=E2=80=8B=0A=\r\n") },
    "HTML": { "<p>Code:&nbsp;<b>\($0.wrapped(with: "<wbr>&shy;</b><br />&#8203;<b>"))</b></p>" },
    "HTML with long styles": {
        $0.wrapped(with: "</span><span style=\"\(String(repeating: "color:red;", count: 40))\">")
    },
    "HTML in quoted-printable": { $0.wrapped(with: "<br class=3D\"a\">").wrapped(41, with: "=\r\n") },
    "a stray angle bracket": { "<3 " + $0.wrapped(with: "=20\n> ") },
    "markdown": { "```text\n\($0.wrapped())\n```\n" },
    "markdown emphasis": { "**_`\($0.wrapped(with: "\\\n"))`_**" },
    "markdown link": { "[\($0)](https://chat.example/\($0))" },
    "URL escapes": { "?text=Code%3A%20" + $0.wrapped(with: "%0D%0A") },
    "JSON string": { "{\"text\":\"Code:\\n\($0.wrapped(with: "\\r\\n"))\"}" },
    "bracketed paste": { "\u{1b}[200~\($0.wrapped(with: "\r"))\u{1b}[201~" },
    "colours": { $0.wrapped(with: "\u{1b}(B\u{1b}[0m\n\u{1b}[1;32m") },
    "box": { $0.wrapped(with: " │\n│ ") },
    "line numbers": { $0.behind { "  \($0 + 8)\t" } },
    "log": { $0.behind { "Dec 25 09:00:0\($0) host dyad[71]: " } },
    "grep": { $0.behind { "notes.txt:\($0 + 8):" } },
    "chat": { $0.behind { "[12:0\($0)] <alice> " } },
    "chat with words first": { $0.behind { "[12:0\($0)] alice: " + ($0 == 0 ? "here it is: " : "") } },
    "chat with backticks": { ("`" + $0 + "`").behind { "12:0\($0) alice: " } },
    "prose": { "\(prose)\n\n\($0.wrapped())\n\n\(prose)" },
    "prose that touches it": { "dyad invite\($0)dyad join" },
    "much prose": { String(repeating: "dyad invite, ", count: 100) + $0 },
    "twice": { "\($0)\nOn Friday you wrote:\n> \($0.wrapped(with: "\n> "))" },
    "after a cut copy": { "\($0.prefix(50))…\n\($0)" },
]

@Suite struct PastedCodeTests {
    @Test(arguments: mishaps.keys.sorted())
    func aCodeSurvives(mishap: String) throws {
        let damage = try #require(mishaps[mishap])
        for seed in UInt64(0)..<4 {
            let code = try PairingCode.sample(seed: seed)
            #expect(try PairingCode(findingIn: damage(code.text)) == code)
        }
    }

    @Test func aCodeSurvivesWrappingAtAnyWidth() throws {
        let code = try PairingCode.sample()
        for width in 1...code.text.count { #expect(try PairingCode(findingIn: code.text.wrapped(width)) == code) }
    }

    @Test(arguments: [String.Encoding.utf8, .utf16LittleEndian, .utf16BigEndian], ["", "\u{feff}"])
    func aCodeSurvivesBeingSaved(encoding: String.Encoding, mark: String) throws {
        let code = try PairingCode.sample()
        let saved = try #require((mark + code.text.wrapped(with: "\r\n")).data(using: encoding))
        #expect(try PairingCode(findingIn: String(savedText: Bytes(saved))) == code)
    }

    @Test(arguments: ["", "dyad invite", "dyad 1.0.0", prose])
    func proseAloneHoldsNoCode(text: String) {
        #expect(throws: PrintedCodeError.missing) { try PairingCode(findingIn: text) }
    }

    @Test func twoDifferentCodesAreNotGuessedBetween() throws {
        let text = try PairingCode.sample(seed: 1).text + "\n" + PairingCode.sample(seed: 2).text
        #expect(throws: PrintedCodeError.several) { try PairingCode(findingIn: text) }
    }

    @Test func tooMuchTextIsRefused() {
        #expect(throws: PrintedCodeError.tooLong) {
            try PairingCode(findingIn: String(repeating: " ", count: PairingCode.pasteLimit + 1))
        }
    }

    @Test func damagedTextNeverGivesAnotherCode() throws {
        let (random, code) = (SeededEntropy(1), try PairingCode.sample(relays: []))
        for (_, mishap) in mishaps.sorted(by: { $0.key < $1.key }) {
            for _ in 0..<8 {
                let text = String(savedText: random.mutation(of: Bytes(mishap(code.text).utf8)))
                #expect((try? PairingCode(findingIn: text)) ?? code == code)
            }
        }
    }
}
