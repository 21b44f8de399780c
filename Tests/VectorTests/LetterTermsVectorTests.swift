import Basics
import Testing
import Wire

@testable import Pair

@Suite struct LetterTermsVectorTests {
    private struct Vector: Decodable {
        let held, offering, refusing, run, packet, stored: Hex
        let sent: [Int64]
        let read: [UInt64]
    }

    private let vector: Vector

    init() throws { vector = try Frozen.load("letter-terms") }

    @Test func aStatementNamesOneLetterboxAndOffersAnother() throws {
        let statement = try Statement(Fields(vector.offering.bytes))
        let terms = try #require(statement.letters)
        #expect(terms.held == vector.held.number && terms.offer?.key.day == 20818 && !terms.isRefusing)
        #expect(statement.capabilities.contains(.letters) && statement.fields.encoded == vector.offering.bytes)
    }

    @Test func aStatementRefusesLetters() throws {
        let statement = try Statement(Fields(vector.refusing.bytes))
        #expect(statement.letters == LetterTerms(held: nil, offer: nil, isRefusing: true))
        #expect(statement.fields.encoded == vector.refusing.bytes)
    }

    @Test func aPacketsRemarksDateItsMessages() throws {
        let packet = try Packet(vector.packet.bytes)
        #expect(packet.remarks?.hasLeftLetter == true && packet.sections[.messages]?.pieces.map(\.sent) == vector.sent)
        #expect(packet.encoded == vector.packet.bytes)
    }

    @Test func aClosedLetterboxFromBeforeAMoveIsReadWithItsIds() throws {
        let letters = try ContactLetters(Fields(vector.stored.bytes))
        let own = try #require(letters.incoming.own.first)
        #expect(own.keyDay == 20818 && own.firstOpenDay == 20819 && own.lastDay == 20821 && own.isFromBeforeMove)
        #expect(letters.isRefused && letters.held == nil && letters.fields.encoded == vector.stored.bytes)

        let log = try ReadLog(letters.incoming.readLog)
        #expect((0..<9).filter { log.contains(MessageID(run: vector.run.number, number: $0)) } == vector.read)
        #expect(log.encoded == letters.incoming.readLog)
    }
}
