import Basics
import Foundation
import Primitives
import Support
import Testing
import Wire

@testable import Pair
@testable import Vault

/// `Vectors/letters-home`, which has a contact and a send key that have each left a letter.
@Suite struct SampleLettersTests {
    private struct Sample: Decodable { let key, readFromKey, readFromContact: String }

    private let sample: Sample
    private let pairings: Pairings

    init() throws {
        sample = try Frozen.load("letters-home")
        let directory = try ScratchDirectory()
        try FileManager.default.copyItem(atPath: Frozen.directory + "/letters-home", toPath: directory.path + "/home")
        let disk = Disk(home: try Home(path: directory.path + "/home"), entropy: SeededEntropy(1))
        pairings = try #require(try Authenticator(disk) { [] }.openWithoutPasscode()).pairings(Pairings.init)
        withExtendedLifetime(directory) {}
    }

    @Test func theStoredKeyOpensWhatThePrintedOneSeals() throws {
        let printed = try #require(try SendKey.all(in: sample.key).first)
        let stored = try #require(pairings.sendKeys.first)
        #expect(stored.name == "ci" && stored.relays == printed.relays)

        let own = stored.incoming.own[0]
        let day = own.keyDay + 3
        let letter = Letter(run: 1, number: 1, sent: 2, expires: 3, content: .message([4]))
        let sealed = SealedLetter(
            letter, to: try #require(printed.letterbox.stepped(to: day)), entropy: SeededEntropy(1))
        let letterbox = try #require(own.letterbox.stepped(to: day))
        #expect(sealed.opened(in: letterbox, with: X25519(privateKey: own.privateKey)) == letter)
    }

    @Test func eachSenderKeepsItsOwnIds() throws {
        let ids = try [sample.readFromKey, sample.readFromContact].map { try #require(MessageID($0)) }
        let ofKey = try ReadLog(#require(pairings.sendKeys.first).incoming.readLog)
        let ofContact = try ReadLog(#require(pairings.contacts.first).letters.incoming.readLog)
        #expect(ids.map(ofKey.contains) == [true, false] && ids.map(ofContact.contains) == [false, true])
    }

    @Test func theContactHasALetterboxEachWay() throws {
        let letters = try #require(pairings.contacts.first).letters
        #expect(letters.incoming.own.map(\.letterbox.kind) == [.contact] && letters.held?.kind == .contact)
    }
}
