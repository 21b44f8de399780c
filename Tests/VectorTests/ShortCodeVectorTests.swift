import Basics
import Pair
import Primitives
import Simulation
import Testing
import Wire

@Suite struct ShortCodeVectorTests {
    private struct Vector: Decodable {
        let nameplate: UInt16
        let password: UInt32
        let purpose: UInt8
        let relay: String?
        let authority, text: String
        let queueToInviter, queueToJoiner, id, joinerRandomness, inviterSeed, pairingCode: Hex
        let first, second, third, fourth, refusal, salt, blob: Hex
    }

    @Test func theWordsTheQueuesAndEveryFrameAreReproduced() throws {
        let now = Instant(milliseconds: 0)
        for vector in try Frozen.list("short-code", of: Vector.self, count: 3) {
            let code = ShortCode(
                nameplate: vector.nameplate, password: vector.password, relay: try vector.relay.map(RelayAddress.init))
            let purpose = try #require(ShortChannel.Purpose(rawValue: vector.purpose))
            let channel = ShortChannel(purpose, nameplate: code.nameplate, authority: vector.authority)
            #expect(code.text == vector.text)
            #expect(channel.queue(to: .inviter) == vector.queueToInviter.bytes)
            #expect(channel.queue(to: .joiner) == vector.queueToJoiner.bytes)

            let opening = try ShortSession.Opening(
                code, on: channel, entropy: Scripted(vector.id, vector.joinerRandomness))
            let first = ShortFrame(id: opening.id, .first(share: opening.share))
            #expect(first.encoded == vector.first.bytes)
            #expect(channel.blob(of: first, to: .inviter, entropy: Scripted(vector.salt)) == vector.blob.bytes)

            var offer = ShortOffer(
                code, for: try PairingCode(bytes: vector.pairingCode.bytes), authorities: [vector.authority],
                expires: now + .minutes(1), entropy: Scripted(vector.inviterSeed))
            let second = offer.answer(first, on: channel, at: now)
            #expect(second?.encoded == vector.second.bytes)

            let session = try opening.session(withInviter: Bytes(vector.second.bytes.suffix(32)))
            let third = ShortFrame(
                id: opening.id, .third(share: session.share, confirmation: session.confirmation.revealed))
            let fourth = offer.answer(third, on: channel, at: now)
            #expect(third.encoded == vector.third.bytes && fourth?.encoded == vector.fourth.bytes)
            #expect(session.open(Bytes(vector.fourth.bytes.dropFirst(17))) == vector.pairingCode.bytes)
            #expect(try ShortFrame(vector.refusal.bytes) == ShortFrame(id: opening.id, .refused(.wrongWords)))
        }
    }

    @Test func aStoredInvitationSaysThatAShortCodeStandsInForIt() throws {
        struct Sample: Decodable { let record: Hex }
        let record = try Frozen.load("short-invitation", as: Sample.self).record.bytes
        let pairings = try Pairings(record)
        #expect(pairings.invitations.map(\.isShort) == [true] && pairings.encoded == record)
    }
}
