import Basics
import Simulation
import Support
import Testing
import Wire

private func sample(_ seed: UInt64 = 1, at location: String? = "relay.example:8443") throws -> ShortCode {
    ShortCode(drawingFrom: SeededEntropy(seed), relay: try location.map { try RelayAddress("https://" + $0) })
}

/// Ways to write the four words.
private let spellings: [String: @Sendable ([String]) -> String] = [
    "hyphens": { $0.joined(separator: "-") },
    "spaces": { $0.joined(separator: " ") },
    "commas": { $0.joined(separator: ", ") },
    "tabs and odd spaces": { $0.joined(separator: "\t\u{a0}") },
    "en dashes": { $0.joined(separator: "–") },
    "spaced dashes": { $0.joined(separator: " — ") },
    "unbreakable hyphens": { $0.joined(separator: "‑") },
    "mixed": { "\($0[0])-\($0[1]) \($0[2])–\($0[3])" },
    "upper case": { $0.joined(separator: "-").uppercased() },
    "four letters": { $0.map { $0.prefix(4) }.joined(separator: " ") },
    "five letters": { $0.map { $0.prefix(5) }.joined(separator: "-") },
    "wrapped at a hyphen": { "\($0[0])-\($0[1])-\r\n> \($0[2])-\($0[3])" },
    "invisible characters": { $0.map { "\($0.prefix(2))\u{ad}\u{200b}\($0.dropFirst(2))" }.joined(separator: "-") },
]

/// What may stand around them. Most of these words are in the list.
private let settings: [String: @Sendable (String) -> String] = [
    "alone": { $0 },
    "a line": { "\u{feff}  \($0)\r\n" },
    "quotes": { "“\($0)”." },
    "brackets": { "(<\($0)>)!" },
    "colours": { "\u{1b}[1m\($0)\u{1b}[0m" },
    "a sentence": { "ok so the code is \($0), if you are ready" },
    "four other words": { "Please enter this code: \($0)" },
    "JSON": { "{\"event\":\"code\",\"code\":\"\($0)\",\"expires\":1}" },
    "twice": { "\($0)\nOn Friday you wrote:\n> \($0)" },
]

@Suite struct TypedShortCodeTests {
    @Test(arguments: spellings.keys.sorted())
    func theWordsAreReadHoweverTheyAreWritten(spelling: String) throws {
        let spell = try #require(spellings[spelling])
        for (seed, (name, surround)) in settings.sorted(by: { $0.key < $1.key }).enumerated() {
            for location in [nil, "relay.example:8443"] {
                let code = try sample(UInt64(seed), at: location)
                let text = surround(spell(code.words) + (location.map { "@" + $0 } ?? ""))
                #expect((try? ShortCode(findingIn: text)) == code, "\(name): \(text)")
                #expect(ShortCode.appears(in: text), "\(name): \(text)")
            }
        }
    }

    @Test func hyphensOrARelaySetTheWordsOffFromOthersOfTheList() throws {
        let (bare, addressed) = (try sample(at: nil), try sample())
        #expect(try ShortCode(findingIn: "please use this code \(bare.text) before you leave home") == bare)
        #expect(try ShortCode(findingIn: "this code—\(bare.text)—will expire") == bare)
        #expect(try ShortCode(findingIn: "ana@home:~$ dyad invite bob\n\(bare.text)\nana@home:~$") == bare)
        let spaced = addressed.words.joined(separator: " ")
        #expect(try ShortCode(findingIn: "please use this code \(spaced) @ relay.example:8443 now") == addressed)
        #expect(try ShortCode(findingIn: "\(spaced) at relay.example:8443") == addressed)
        #expect(try ShortCode(findingIn: "\(bare.text) at 10:30") == bare)
        #expect(try ShortCode(findingIn: bare.words.joined(separator: "\n")) == bare)
    }

    @Test(arguments: [
        "relay.example", "10.0.0.1:1", "[::1]:8443", "[2001:db8::1]", "a.example/Dyad/v-1", "dyad1.local",
    ])
    func theRelayIsReadToItsEnd(location: String) throws {
        let code = try sample(at: location)
        for text in [code.text, "[\(code.text)]", "Is it \(code.text)?", code.text + ".", "\(code.text)—quick"] {
            #expect(try ShortCode(findingIn: text) == code)
            #expect(ShortCode.appears(in: text))
        }
    }

    @Test(arguments: ["", "::1", "relay:0", "relay:99999", "bücher.example", "relay#token=abc", "http://relay"])
    func aBadRelayIsRefusedAndNotDropped(location: String) throws {
        let text = try sample(at: nil).text + "@" + location
        #expect(throws: ShortCodeError.badRelay) { try ShortCode(findingIn: text) }
    }

    @Test(arguments: [
        "@local\nhost:42601", "@localhost:42\n601", "@localhost: 42601", " at localhost port 42601", " @bob see you",
    ])
    func aRelayThatMayBeCutShortIsRefused(ending: String) throws {
        let text = try sample(at: nil).text + ending
        #expect(throws: ShortCodeError.badRelay) { try ShortCode(findingIn: text) }
    }

    @Test(arguments: ["\n@relay:42601", " at relay:42601"])
    func aRelayOnItsOwnLineOrWithoutADotIsNotDropped(ending: String) throws {
        #expect(try ShortCode(findingIn: sample(at: nil).text + ending) == sample(at: "relay:42601"))
    }

    @Test func aWordBeforeTheRelayNeverShiftsThePasswordIntoTheNameplate() throws {
        #expect(try ShortCode(findingIn: "peace once jungle again").words.last == "again")
        #expect(try ShortCode(findingIn: "picnic peace once jungle at relay.example").words.first == "picnic")
        #expect(throws: ShortCodeError.ambiguous) {
            try ShortCode(findingIn: "picnic peace once jungle again at relay.example")
        }
    }

    @Test func aWholeWordBeatsALongerOneThatStartsWithIt() {
        for (index, word) in WordList.words.enumerated() {
            #expect(WordList.indexOfWord(startingWith: word) == index)
            #expect(WordList.indexOfWord(startingWith: String(word.prefix(4))) == index)
        }
        for other in ["", "aba", "abandons", "abanx"] { #expect(WordList.indexOfWord(startingWith: other) == nil) }
    }

    @Test func unknownWordsAreNamedByTheirPlace() throws {
        var words = try sample().words
        words[2] = "slat"
        let text = "it is " + words.joined(separator: "-")
        #expect(throws: ShortCodeError.unknownWords([2])) { try ShortCode(findingIn: text) }
        let place = try #require(ShortCode.firstUnknownWord(in: text))
        #expect(String(Array(text)[place]) == "slat")
        words[0] = "9"
        #expect(throws: ShortCodeError.unknownWords([0, 2])) { try ShortCode(findingIn: words.joined(separator: " ")) }
    }

    @Test func aWrongWordIsNeverRepaired() throws {
        let words = try sample().words
        var refused = 0
        for last in WordList.words.prefix(128) {
            let typed = words.dropLast() + [last]
            do throws(ShortCodeError) {
                let read = try ShortCode(findingIn: typed.joined(separator: " "))
                #expect(read.words == Array(typed))
            } catch {
                #expect(error == .checksum)
                refused += 1
            }
        }
        // The last five bits are the checksum.
        #expect(refused == 128 - 128 / 32)
    }

    @Test func theChecksumNeverChoosesBetweenReadings() throws {
        let (one, other) = (try sample(1, at: nil), try sample(2, at: nil))
        let spaced = one.words.joined(separator: " ")
        for text in [
            "the code \(spaced) is good", "\(one.text) or \(other.text)", "\(one.text) or one-time-only-code",
            "\(one.text)@a.example \(one.text)@b.example",
        ] {
            #expect(throws: ShortCodeError.ambiguous) { try ShortCode(findingIn: text) }
        }
        #expect(throws: ShortCodeError.wordCount(5)) { try ShortCode(findingIn: "code-\(one.text)@a.example") }
        #expect(throws: ShortCodeError.wordCount(5)) { try ShortCode(findingIn: spaced + " please") }
        #expect(throws: ShortCodeError.wordCount(3)) {
            try ShortCode(findingIn: one.words.dropLast().joined(separator: "-"))
        }
    }

    @Test(arguments: ["", "hello world", "dyad invite", "write to ana@example.org", "there is no code in here at all"])
    func proseHoldsNoShortCode(text: String) {
        #expect(!ShortCode.appears(in: text))
        #expect(throws: ShortCodeError.missing) { try ShortCode(findingIn: text) }
    }

    @Test func aLongCodeIsNeverTakenForWordsThoughItIsDamaged() throws {
        let (long, words) = (try PairingCode.sample().text, try sample().text)
        for damaged in [long, String(long.prefix(30)), String(long.dropLast()), long.dropLast(9) + "000000000"] {
            #expect(!ShortCode.appears(in: "Please enter this code: \(damaged)"))
            #expect(!ShortCode.appears(in: "\(words)\n\(damaged)"))
        }
    }

    @Test func tooMuchTextIsRefused() throws {
        let text = try sample().text + String(repeating: " ", count: PairingCode.pasteLimit)
        #expect(throws: ShortCodeError.tooLong) { try ShortCode(findingIn: text) }
    }
}
