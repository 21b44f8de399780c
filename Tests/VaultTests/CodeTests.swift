import Basics
import Foundation
import Primitives
import Testing
import Vault

@Suite struct CodeTests {
    @Test(arguments: [
        (Code.Kind.password, "caf\u{e9} au lait", ["cafe\u{301} au lait", "caf\u{e9} au lait\r\n", "café au lait\n"]),
        (.pin, "159632", ["159 632\n", "１５９６３２"]), (.pattern, "1-5-9-6-3-2", ["159632\r\n", "1, 5, 9, 6, 3, 2"]),
    ])
    func aCodeWorksHoweverItWasTypedButOnlyAsItsType(kind: Code.Kind, set: String, typed: [String]) throws {
        let machine = try Machine.plain()
        try machine.open(nil).changeCode(to: Code(set, kind: kind), at: 0)
        for text in typed { #expect(try machine.holdsMain(machine.open(Code(text, kind: kind)))) }
        for other in Code.Kind.allCases where other != kind { #expect(try machine.find(Code(set, kind: other)) == nil) }
        #expect(try machine.find(nil) == nil)
    }

    @Test(arguments: [
        (Code.Kind.password, "seven77"), (.password, "two long\nlines"), (.pin, "123"), (.pin, "1234567890123"),
        (.pin, "12a4"), (.pattern, "15963"), (.pattern, "123456"), (.pattern, "159631"), (.pattern, "159630"),
    ])
    func aWeakCodeIsRefused(kind: Code.Kind, text: String) throws {
        let machine = try Machine()
        #expect(failure { try machine.open(nil).changeCode(to: Code(text, kind: kind), at: 0) }?.kind == "weak-code")
    }

    @Test func wrongCodesAreDelayedAcrossRestartsAndLogged() throws {
        let machine = try Machine.full()
        var now: Int64 = 1_000_000
        for count in 1...11 {
            #expect(failure { try machine.gate().signIn(.wrong, at: now) }?.kind == "wrong-code")
            guard count >= 5 else { continue }
            now += count < 10 ? 30 : 300
            #expect(failure { try machine.gate().signIn(.main, at: now - 1) }?.kind == "too-many-attempts")
        }
        let log = try machine.gate().signIn(.main, at: now).attempts
        #expect(log.suffix(12).map(\.succeeded) == Array(repeating: false, count: 11) + [true] && log.last?.time == now)
        #expect(failure { try machine.gate().signIn(.wrong, at: now) }?.kind == "wrong-code")
        #expect(try machine.gate().signIn(.decoy, at: now).attempts.map(\.succeeded) == [true])
    }

    @Test func settingCodesThatAreFreeBringsNoDelay() throws {
        let machine = try Machine.full()
        let main = try machine.open(.main)
        for number in 0..<6 { try main.changeCode(to: Code("another code \(number) \r\n \n", kind: .password), at: 0) }
        #expect(try machine.holdsMain(machine.gate().signIn(Code("another code 5", kind: .password), at: 0)))
    }

    @Test func theLogKeepsAHundredAttempts() throws {
        let gate = try Machine.full().gate()
        for _ in 0..<101 { _ = try gate.signIn(.main, at: 0) }
        #expect(gate.front.attempts.count == 100)
    }

    @Test func settingACodeCannotOverwriteAVaultAndCountsAsAnAttempt() throws {
        let machine = try Machine.full()
        let decoy = try machine.open(.decoy)
        #expect(failure { try decoy.changeCode(to: .main, at: 0) }?.kind == "code-taken")
        #expect(failure { try decoy.changeCode(to: .panic, at: 0) }?.kind == "code-taken")
        #expect(failure { try decoy.makeDecoy(code: .main, at: 0) }?.kind == "code-taken")
        #expect(failure { try decoy.setPanic(code: .main, target: nil, at: 0) }?.kind == "code-taken")
        #expect(failure { try decoy.makeDecoy(code: .decoy, at: 0) }?.kind == "code-taken")
        #expect(failure { try decoy.changeCode(to: .new, at: 0) }?.kind == "too-many-attempts")
        #expect(failure { try machine.recover(Machine.ownPhrase, newCode: .main) }?.kind == "code-taken")
        #expect(failure { try decoy.setPhrase(Phrase(Machine.words)) }?.kind == "phrase-taken")
        #expect(try machine.holdsMain(machine.open(.main)) && machine.holdsDecoy(machine.open(.decoy)))
    }

    @Test(arguments: ["leaving no-code", "code", "phrase"])
    func anOldHeaderOpensNothingNew(change: String) throws {
        let (machine, old) = change == "leaving no-code" ? (try Machine.plain(), nil) : (try Machine.full(), Code.main)
        let (before, pool) = (try files(under: machine.home.directory), try files(under: machine.disk.path(.pool)))
        let vault = try machine.open(old)
        if change == "phrase" {
            try vault.setPhrase(Phrase("quite another phrase"))
        } else {
            try vault.changeCode(to: .new, at: machine.now)
        }
        #expect(try files(under: machine.disk.path(.pool)) == pool)
        try vault.save(pairings: [9])
        try machine.put(["later": [9]], in: vault)
        for (path, bytes) in before where !Files.exists(path) || path.contains("/headers/") {
            try Files.write(bytes, to: path)
        }
        let stale = try machine.open(old)
        #expect(try stale.pairings { $0 } == Machine.pairings)
        // Going from one code to another keeps the master key.
        #expect(try (stale.index.find("later") != nil) == (change == "code"))
    }

    @Test func lockingLeavesOnlyThePairings() throws {
        let machine = try Machine.full()
        let vault = try machine.open(.main)
        vault.lock()
        try vault.save(pairings: [7])
        #expect(failure { try vault.index }?.kind == "locked")
        #expect(failure { try vault.changeCode(to: .new, at: 0) }?.kind == "locked")
        vault.unlock(from: try machine.open(.main))
        #expect(try machine.contents(of: vault) == Machine.items && vault.pairings { $0 } == [7])
    }

    @Test func aPhraseResetsTheCodeHoweverItWasTypedAndReturnsNoPairing() throws {
        let machine = try Machine.full()
        let typed = Machine.words.uppercased().split(separator: " ").enumerated().map { "\($0 + 1).  \($1)\r\n" }
        let vault = try machine.recover(typed.joined())
        #expect(try machine.contents(of: vault) == Machine.items && vault.pairings { $0 }.isEmpty)
        #expect(try vault.profile.isMain && machine.find(.main) == nil)
        let decoy = try machine.recover(" The CAFE\u{301} by  the ferry shuts at nine\n", newCode: .wrong)
        #expect(try machine.contents(of: decoy) == Machine.decoyItems && !decoy.profile.isMain)
        #expect(failure { try machine.recover("not anybody's phrase") }?.kind == "wrong-phrase")
    }

    @Test func aSlipInThePhraseIsNamed() {
        let words = Machine.words.split(separator: " ").map(String.init)
        func cause(_ words: [String]) -> String { failure { try Phrase(words.joined(separator: " ")) }?.cause ?? "" }
        for position in 0..<12 {
            var typed = words
            typed[position] = "qx" + typed[position]
            #expect(cause(typed).contains("word \(position + 1) "))
        }
        #expect(cause(words.dropLast()).contains("11 words"))
        #expect(cause(Array(repeating: "abandon", count: 12)).contains("wrong or out of order"))
        #expect(cause(["too", "short"]).contains("twelve words"))
    }

    @Test(.enabled(if: System.environment("DYAD_PUBLIC_VECTORS") != nil, "DYAD_PUBLIC_VECTORS is not set"))
    func everyBIP39VectorIsReproducedBothWays() throws {
        struct Vectors: Decodable { let english: [[String]] }
        let file = try Files.read(#require(System.environment("DYAD_PUBLIC_VECTORS")) + "/bip39.json", limit: 1 << 22)
        let vectors = try JSONDecoder().decode(Vectors.self, from: Data(file)).english
        #expect(vectors.count == 24)
        for vector in vectors {
            let (entropy, words) = (try #require(Bytes(hex: vector[0])), vector[1].components(separatedBy: " "))
            #expect(Phrase.words(for: entropy) == words && Phrase.entropy(of: words) == entropy)
        }
    }
}
