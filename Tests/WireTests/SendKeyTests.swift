import Basics
import Support
import Testing
import Wire

extension SendKey {
    static func sample(seed: UInt64 = 1, relays: [String]? = nil) throws -> Self {
        let relays = relays ?? ["https://relay.example:8443#pin=" + SeededEntropy(seed + 100).bytes(32).hex]
        return Self(letterbox: Letterbox.sample(seed: seed).letterbox, relays: try relays.map(RelayAddress.init))
    }

    /// With a right length and checksum around any body.
    fileprivate static func text(around body: some Collection<UInt8>) -> String {
        var bytes = Bytes()
        bytes.append(bigEndian: UInt16(body.count + 7))
        bytes += body
        return prefix + Crockford.encode(bytes + checksum(bytes))
    }
}

@Suite struct SendKeyTests {
    private let key: SendKey
    private let other: SendKey

    init() throws {
        key = try .sample()
        other = try .sample(seed: 2)
    }

    @Test func theShortestAndTheLongestKeysAreRead() throws {
        let longest = ["a", "b", "c"].map { "https://\($0)#token=" + String(repeating: "t", count: 1008) }
        for relays in [["https://a"], longest] {
            let key = try SendKey.sample(relays: relays)
            #expect(try SendKey.all(in: key.text) == [key])
        }
    }

    @Test(arguments: mishaps.keys.sorted())
    func keysSurviveWhatPairingCodesDo(mishap: String) throws {
        let damage = try #require(mishaps[mishap])
        #expect(try SendKey.all(in: damage(key.text)) == [key])
        #expect(try SendKey.all(in: damage(key.text) + "\n" + damage(other.text)) == [key, other])
    }

    @Test(arguments: ["", " ", ",", "\r\n", "\n# the dyad key list: bob's dyad key is next\nKEY=", "\", \""])
    func severalKeysAreReadOnceEach(separator: String) throws {
        #expect(try SendKey.all(in: [key, other, key].map(\.text).joined(separator: separator)) == [key, other])
    }

    @Test func aCutKeyAndAMistypedOneAreToldApart() {
        for length in [8, 9, 30, 100, key.text.count - 1] {
            #expect(throws: PrintedCodeError.cut) { try SendKey.all(in: String(key.text.prefix(length))) }
        }
        for index in stride(from: 12, to: key.text.count - 1, by: 7) {
            var slip = Array(key.text)
            slip[index] = slip[index] == "7" ? "8" : "7"
            #expect(throws: PrintedCodeError.mistyped) { try SendKey.all(in: String(slip)) }
        }
    }

    @Test func aDamagedKeyBesideAGoodOneIsNeverPassedOver() {
        let text = other.text
        var damaged = [text.dropLast(2), text.prefix(30), text.dropFirst(), text.dropFirst(60)].map(String.init)
        damaged.append(text.dropLast(2).map { "\($0) " }.joined())
        for index in [0, 7, 8, 9, 12, 100] {
            var slip = Array(text)
            slip[index] = slip[index] == "7" ? "8" : "7"
            damaged.append(String(slip))
        }
        for bad in damaged {
            for both in [
                "\(key.text) \(bad)", "\(bad)\n\(key.text)", "A=\(key.text)\nB=\(bad)", "\(key.text) <\(bad)>",
            ] {
                #expect(throws: PrintedCodeError.self, "\(both)") { try SendKey.all(in: both) }
            }
        }
    }

    @Test func aKeyAndAPairingCodeAreEachRefusedAsTheOther() throws {
        let code = try PairingCode.sample().text
        for text in [code, String(code.dropLast(9)), key.text + "\n" + code] {
            #expect(throws: PrintedCodeError.otherKind) { try SendKey.all(in: text) }
        }
        for text in [key.text, String(key.text.dropLast(9))] {
            #expect(throws: PrintedCodeError.otherKind) { try PairingCode(findingIn: text) }
        }
    }

    @Test func aKeyIsRecognisedEvenInPartButProseIsNot() {
        for text in [key.text, "DYAD_KEY=" + key.text.lowercased(), String(key.text.prefix(40))] {
            #expect(SendKey.appears(in: text))
        }
        for text in ["", "keys start with dyadkey1 and go on for a while", "dyad key list", "the dyad key is old"] {
            #expect(!SendKey.appears(in: text))
        }
        #expect(throws: PrintedCodeError.missing) { try SendKey.all(in: "run dyad key list, then dyad invite") }
    }

    @Test(arguments: [17, 70]) func tooManyKeysAreRefused(count: UInt64) throws {
        let texts = try (1...count).map { try SendKey.sample(seed: $0, relays: ["https://a"]).text }
        #expect(try SendKey.all(in: texts.prefix(16).joined(separator: " ")).count == 16)
        #expect(throws: PrintedCodeError.several) { try SendKey.all(in: texts.joined(separator: " ")) }
    }

    @Test func aRightChecksumDoesNotExcuseABadKey() throws {
        let body = Bytes(key.bytes.dropFirst(2).dropLast(5))
        let fixed = Bytes(body.prefix(77))
        let relay = Bytes(body.dropFirst(77))
        #expect(try SendKey.all(in: SendKey.text(around: body)) == [key])
        var cases: [(Bytes, PrintedCodeError)] = [
            ([1] + body.dropFirst(), .unknownFlag), (body + relay, .badRelay), (fixed + [1, 65, 0, 0], .badRelay),
            (fixed + [2, 47, 47, 0, 0], .badRelay), (Bytes(body.prefix(9)) + [1] + body.dropFirst(10), .mistyped),
        ]
        cases += Letterbox.lowOrderKeys.map { (Bytes(body.prefix(45)) + $0 + relay, .mistyped) }
        for (body, problem) in cases { #expect(throws: problem) { try SendKey.all(in: SendKey.text(around: body)) } }
        #expect(throws: PrintedCodeError.self) { try SendKey.all(in: SendKey.text(around: fixed)) }
    }
}
