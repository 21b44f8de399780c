import Basics
import Primitives
import Simulation
import Testing
import Wire

@testable import Pair

@Suite struct LetterKeyTests {
    private typealias Recording = [(blob: Bytes, mailbox: Mailbox)]

    /// What a thief opens of one day's recording with a copy of the receiver. It tries every stored key: stepped to that
    /// day where it can be, and otherwise passed off as that day's.
    private func opened(_ recording: Recording, of day: Int64, with disk: Bytes) throws -> [Letter] {
        let pairings = try Pairings(disk)
        let stored = pairings.contacts.flatMap(\.letters.incoming.own) + pairings.sendKeys.flatMap(\.incoming.own)
        try #require(!stored.isEmpty)
        return stored.flatMap { own -> [Letter] in
            let box = own.letterbox
            let relabelled = Letterbox(
                kind: box.kind, id: box.id, publicKey: box.publicKey, key: DayKey(day: day, secret: box.key.secret))
            let letterbox = box.stepped(to: day) ?? relabelled
            return recording.compactMap {
                SealedLetter(unwrapping: $0.blob, from: $0.mailbox, of: letterbox)?
                    .opened(in: letterbox, with: X25519(privateKey: own.privateKey))
            }
        }
    }

    @Test(arguments: [true, false])
    func aCopyTakenAfterADaysKeyIsGivenUpOpensNoneOfItsLetters(bySendKey: Bool) throws {
        let pair = try Pair()
        let world = pair.world
        let day = world.unixTime / 86400
        let key = try pair.joiner.createSendKey()
        pair.joiner.kill()
        var recording = Recording()
        world.observe = { recording.append(($0.blob, $0.mailbox)) }
        if bySendKey {
            let poster = SimulatedPoster(key, in: world)
            poster.onPosted = { recording.append(($0, $1)) }
            poster.post(Bytes("secret".utf8))
        } else {
            try pair.inviter.leave("secret")
        }
        world.run(for: .seconds(1))
        pair.inviter.kill()
        try pair.joiner.start()
        world.run(for: .seconds(15))
        #expect(texts(try pair.joiner.read()) == ["secret"])

        world.skip(.days(1))
        world.run(for: .seconds(15))
        let early = try opened(recording, of: day, with: pair.joiner.disk)
        #expect(early.first?.content == .message(Bytes("secret".utf8)))

        world.skip(.days(1))
        world.run(for: .seconds(15))
        #expect(try opened(recording, of: day, with: pair.joiner.disk).isEmpty)
        let dayKeys = try Pairings(pair.joiner.disk).ownLetterboxes.map(\.key.day)
        #expect(dayKeys == [day + 1, day + 1])
    }

    @Test func anUnreadLetterKeepsItsDaysKeyButNoneIsKeptOverNineDays() throws {
        let owner = try KeyOwner()
        let day = owner.world.unixTime / 86400
        owner.post("unread")
        owner.world.skip(.days(5))
        owner.world.run(for: .seconds(15))
        #expect(owner.node.device?.pairings.ownLetterboxes.map(\.key.day) == [day])

        // No day can be finished without the relay.
        owner.world.set(owner.world.relays[0], up: false)
        owner.world.skip(.days(10))
        owner.world.run(for: .seconds(15))
        #expect(owner.node.device?.pairings.ownLetterboxes.map(\.key.day) == [day + 6])
    }

    @Test(arguments: [-40, 40] as [Int64], [true, false])
    func oneWrongClockDestroysNoLetterbox(days: Int64, isRelays: Bool) throws {
        let pair = try Pair()
        let nodes = [pair.inviter, pair.joiner]
        _ = try pair.joiner.createSendKey()
        func stored() throws -> [Letterbox] {
            try nodes.map { try Pairings($0.disk) }.flatMap { $0.ownLetterboxes + $0.heldLetterboxes }
        }
        let before = try stored()
        for node in nodes {
            if isRelays { node.relayClockOffset = days * 86400 } else { node.clockOffset = days * 86400 }
            try node.start()
        }
        pair.world.run(for: .seconds(30))
        #expect(try stored() == before)
        #expect(before.count == 5)
    }

    @Test func aLetterboxThatIsClosedUnderASlowClockStillBringsItsLetters() throws {
        let pair = try Pair()
        let nodes = [pair.inviter, pair.joiner]
        pair.joiner.kill()
        try pair.inviter.leave("hello")
        pair.inviter.stop()
        // The two clocks agree with each other, so the pair connects.
        for node in nodes {
            node.clockOffset = -5 * 86400
            try node.start()
        }
        try pair.inviter.act { try $0.set("letters", to: "off") }
        pair.world.run(for: .seconds(10))
        try #require(pair.joiner.status?.letterObstacle == .turnedOffByContact)
        pair.joiner.clockOffset = 0
        pair.world.run(for: .seconds(5))
        #expect(pair.joiner.unread == ["hello"])
    }

    @Test(arguments: [6, 7, 12] as [Int64])
    func aLetterboxIsReplacedAfterAWeekAndTheOldOneEnds(days: Int64) throws {
        let pair = try Pair()
        let first = try #require(pair.inviter.heldLetterbox?.id)
        pair.inviter.kill()
        pair.world.skip(.days(days))
        pair.world.run(for: .seconds(15))
        try pair.inviter.start()
        pair.world.run(for: .seconds(15))
        #expect((pair.inviter.heldLetterbox?.id == first) == (days < 7))
        pair.world.skip(.days(3))
        pair.world.run(for: .seconds(15))
        #expect(pair.joiner.device?.pairings.ownLetterboxes.contains { $0.id == first } == (days < 7))
    }

    @Test func aRevokedKeyBringsNothingAndLeavesNothingOnDisk() throws {
        let owner = try KeyOwner()
        owner.post("before")
        #expect(owner.node.unread == ["before"])
        let secret = owner.key.letterbox.key.secret.revealed
        #expect(owner.node.disk.firstRange(of: secret) != nil)

        try owner.node.act { try $0.revokeSendKey($0.sendKeys[0].id) }
        let errands = owner.node.errands.count
        owner.post("after")
        #expect(owner.node.unread.isEmpty)
        try owner.node.start()
        owner.world.run(for: .minutes(2))
        #expect(owner.node.unread.isEmpty)
        #expect(owner.node.errands.count == errands)
        #expect(owner.node.disk.firstRange(of: secret) == nil)
    }

    @Test func removingAContactDestroysBothLetterboxes() throws {
        let pair = try Pair()
        let secrets = try [pair.inviter, pair.joiner].map { try #require($0.heldLetterbox).key.secret.revealed }
        #expect(secrets.allSatisfy { pair.joiner.disk.firstRange(of: $0) != nil })
        try pair.joiner.act { try $0.remove($0.peerID()) }
        #expect(secrets.allSatisfy { pair.joiner.disk.firstRange(of: $0) == nil })
    }
}
