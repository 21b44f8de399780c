import Basics
import Primitives
import Simulation
import Support
import Testing
import Wire

extension PairingCode {
    static func sample(seed: UInt64 = 1, flags: Flags = [], relays: [String]? = nil) throws -> Self {
        let random = SeededEntropy(seed)
        let relays = relays ?? ["https://relay.example:8443#pin=" + random.bytes(32).hex]
        return Self(
            flags: flags, expires: 1_800_000_000, psk: random.secret(), inviterKey: random.bytes(32),
            relays: try relays.map(RelayAddress.init))
    }

    /// With a right length and checksum around any body.
    static func framing(_ body: some Collection<UInt8>) -> Bytes {
        var bytes = Bytes()
        bytes.append(bigEndian: UInt16(body.count + 7))
        bytes += body
        return bytes + checksum(bytes)
    }

    var body: Bytes { Bytes(bytes.dropFirst(2).dropLast(5)) }
}

@Suite struct PairingCodeTests {
    @Test(arguments: [
        [], ["https://a"],
        ["https://a#token=t=#", "https://[::1]:1/p/q", "https://b#pin=\(String(repeating: "0f", count: 32))&token=x"],
        ["a", "b", "c"].map { "https://\($0)/" + String(repeating: "p", count: RelayAddress.lengthLimit - 10) },
    ])
    func everyShapeOfCodeRoundTrips(relays: [String]) throws {
        let code = try PairingCode.sample(flags: [.exclusive, .requiresHybrid], relays: relays)
        #expect(try PairingCode(findingIn: code.text) == code)
    }

    @Test func everySingleTypoIsCaught() throws {
        // Eighty bytes, so that the last digit has no filling, which a reader ignores.
        let code = try PairingCode.sample(relays: ["https://a"])
        try #require(code.bytes.count == 80)
        let text = Bytes(code.text.utf8)
        func isCaught(_ text: Bytes) -> Bool {
            (try? PairingCode(findingIn: String(decoding: text, as: UTF8.self))) == nil
        }
        for index in text.indices {
            let others = "0123456789ABCDEFGHJKMNPQRSTVWXYZ?".utf8.filter {
                Crockford.value(of: $0) != Crockford.value(of: text[index])
            }
            #expect(others.allSatisfy { isCaught(text[..<index] + [$0] + text[(index + 1)...]) }, "at \(index)")
        }
    }

    @Test func everyDroppedDoubledOrSwappedCharacterIsCaught() throws {
        let text = Array(try PairingCode.sample(relays: ["https://a"]).text)
        for index in 1..<text.count - 1 {
            var (dropped, doubled, swapped) = (text, text, text)
            dropped.remove(at: index)
            doubled.insert(text[index], at: index)
            swapped.swapAt(index, index + 1)
            for slip in [dropped, doubled, swapped] where !slip.starts(with: text) {
                #expect(throws: PrintedCodeError.self) { try PairingCode(findingIn: String(slip)) }
            }
        }
    }

    @Test func everyCutIsCaughtAndCalledACut() throws {
        let text = try PairingCode.sample().text
        for length in 0..<text.count {
            #expect(throws: length < 5 ? PrintedCodeError.missing : .cut) {
                try PairingCode(findingIn: String(text.prefix(length)))
            }
            #expect(throws: PrintedCodeError.missing) { try PairingCode(findingIn: String(text.suffix(length))) }
        }
    }

    @Test(arguments: [5, 6, 40])
    func aTypoIsCalledATypo(index: Int) throws {
        var text = Array(try PairingCode.sample().text)
        text[index] = text[index] == "Z" ? "Y" : "Z"
        #expect(throws: PrintedCodeError.mistyped) { try PairingCode(findingIn: String(text)) }
    }

    @Test(arguments: 3..<8)
    func anUnknownFlagRejectsTheCode(bit: Int) throws {
        let code = try PairingCode.sample(flags: .init(rawValue: 1 << bit))
        #expect(throws: PrintedCodeError.unknownFlag) { try PairingCode(findingIn: code.text) }
    }

    @Test(arguments: [
        ["http://a"], [""], ["a:0"], ["a b"], ["A"], ["a:443"], ["a/"], ["u@a"], ["a\u{1b}[2J"], ["a#token=x"],
        ["a", "a/p"],
        ["a", "b", "c", "d"],
    ])
    func aBadOrUncanonicalRelayRejectsTheCode(locations: [String]) throws {
        var body = try PairingCode.sample(relays: []).body
        for location in locations { for part in [Bytes(location.utf8), [], []] { body.append(sized: part) } }
        let text = PairingCode.prefix + Crockford.encode(PairingCode.framing(body))
        #expect(throws: PrintedCodeError.badRelay) { try PairingCode(findingIn: text) }
    }

    @Test func aDamagedBodyUnderARightChecksumIsRefusedOrHasOneSpelling() throws {
        let random = SeededEntropy(1)
        let body = try PairingCode.sample(relays: ["https://[::1]:8/p#token=t", "https://relay.example"]).body
        for _ in 0..<1500 {
            let bytes = PairingCode.framing(random.mutation(of: body))
            if let code = try? PairingCode(bytes: bytes) { #expect(code.bytes == bytes) }
        }
    }

    @Test func crockfordRoundTripsAndForgivesLookalikes() {
        #expect(Crockford.encode(Bytes("foobar".utf8)) == "CSQPYRK1E8")
        #expect("oOiIlLzU".utf8.map(Crockford.value) == [0, 0, 1, 1, 1, 1, 31, nil])
        for size in 0..<12 {
            let bytes = SeededEntropy(1).bytes(size)
            #expect(Crockford.bytes(Crockford.encode(bytes).utf8.compactMap(Crockford.value)) == bytes)
        }
    }
}
