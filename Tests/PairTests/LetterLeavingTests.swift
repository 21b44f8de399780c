import Basics
import Simulation
import Testing
import Wire

@testable import Pair

@Suite struct LetterLeavingTests {
    private let pair: Pair
    private var world: World { pair.world }
    private var sender: SimulatedNode { pair.inviter }
    private var receiver: SimulatedNode { pair.joiner }

    init() throws { pair = try Pair() }

    @Test func aMessageIsLeftOnceItHasWaitedFourSeconds() throws {
        let letterbox = try #require(sender.heldLetterbox)
        receiver.kill()
        try sender.start()
        world.run(for: .seconds(10))
        let id = try sender.send("hello")
        world.run(for: .milliseconds(3950))
        #expect(world.copies(in: letterbox) == [0, 0])
        world.run(for: .milliseconds(200))
        #expect(world.copies(in: letterbox) == [1, 1])
        #expect(sender.left == [id])
    }

    @Test func aContactThatAnswersGetsNoLetterHoweverLateItReads() throws {
        try sender.send("hello")
        world.run(for: .minutes(1))
        #expect(receiver.unread == ["hello"])
        #expect(world.copies(in: try #require(sender.heldLetterbox)) == [0, 0])
    }

    @Test(arguments: [23, 24] as [Int64])
    func aLifetimeUnderADayLeavesOnlyWhatIsAskedFor(hours: Int64) throws {
        try sender.act { try $0.propose(lifetime: .hours(hours), to: $0.peerID()) }
        world.run(for: .seconds(2))
        try? receiver.act { try $0.answer(.lifetime, from: $0.peerID(), accepting: true) }
        world.run(for: .seconds(2))
        try #require(sender.contact?.lifetime.value.duration == .hours(hours))
        receiver.kill()
        let plain = try sender.send("plain")
        let asked = try sender.leave("asked")
        world.run(for: .seconds(30))
        #expect(sender.left == (hours < 24 ? [asked] : [plain, asked]))
    }

    @Test(arguments: [true, false])
    func eitherSideCanTurnLettersOffAndOnAgain(isSender: Bool) throws {
        let letterbox = try #require(sender.heldLetterbox)
        let chooser = isSender ? sender : receiver
        try chooser.act { try $0.set("letters", to: "off") }
        world.run(for: .seconds(2))
        receiver.kill()
        #expect(try sender.refusal() == (isSender ? .turnedOff : .turnedOffByContact))
        try sender.send("hello")
        world.run(for: .seconds(30))
        sender.stop()
        #expect(world.copies(in: letterbox) == [0, 0])

        for node in [sender, receiver] { try node.start() }
        try chooser.act { try $0.set("letters", to: nil) }
        world.run(for: .seconds(5))
        receiver.kill()
        let id = try sender.leave("again")
        world.run(for: .seconds(1))
        #expect(sender.left == [id])
    }

    @Test func requireVerifiedLeavesNothingForAnUnverifiedContact() throws {
        let letterbox = try #require(sender.heldLetterbox)
        try sender.act { try $0.set("require-verified", to: "on") }
        receiver.kill()
        #expect(try sender.refusal() == .unverified)
        try sender.send("withheld")
        world.run(for: .seconds(30))
        sender.stop()
        #expect(world.copies(in: letterbox) == [0, 0])

        try sender.start()
        try sender.act { try $0.markVerified($0.peerID()) }
        // Its device may have moved unseen, so only what is asked for is left.
        try sender.send("plain")
        world.run(for: .seconds(30))
        #expect(world.copies(in: letterbox) == [0, 0])
        try sender.leave("verified")
        world.run(for: .seconds(1))
        #expect(world.copies(in: letterbox) == [1, 1])
    }

    @Test func aReleasedPeerIsSentNothingNew() throws {
        let released = try world.addNode()
        let modern = try world.addNode()
        released.capabilities = []
        try released.start()
        try released.join(modern.invite())
        world.run(for: .seconds(5))
        try modern.send("hello")
        world.run(for: .seconds(1))
        #expect(released.unreadMessages.map(\.sent) == [nil])
        let statement = try #require(released.device?.orderedPeers.first?.terms.theirs)
        #expect(statement.letters == nil)
        #expect(receiver.device?.orderedPeers.first?.terms.theirs?.letters != nil)

        released.kill()
        #expect(try modern.refusal() == .unsupported)
        try modern.send("again")
        world.run(for: .seconds(30))
        modern.stop()
        #expect(modern.errands.count == 0)
    }

    @Test func aLetterHoldsUpTo250000Bytes() throws {
        receiver.kill()
        #expect(try sender.refusal(ofBodies: [250_001]) == .tooLong)
        try sender.leave(bodiesOf: [250_000])
        sender.stop()
        try receiver.start()
        world.run(for: .seconds(3))
        #expect(receiver.unreadMessages.map(\.body.count) == [250_000])
    }

    @Test func unreadLettersTakeAtMostAThousandBlobs() throws {
        receiver.kill()
        #expect(try sender.refusal(ofBodies: Array(repeating: 1, count: 501)) == .tooMany)
        try sender.start()
        try sender.act { try $0.send(Array(repeating: [1], count: 501), to: $0.peerID()) }
        world.run(for: .seconds(6))
        #expect(try sender.refusal() == .tooMany)
        #expect(world.copies(in: try #require(sender.heldLetterbox)) == [500, 500])
    }

    @Test func unreadLettersTakeAtMostFourMebibytes() throws {
        let letterbox = try #require(sender.heldLetterbox)
        receiver.kill()
        try sender.start()
        let fitting = (4 << 20) / (2 * SealedLetter.blobSize(bodySize: 200_000))
        try sender.leave(bodiesOf: Array(repeating: 200_000, count: fitting))
        #expect(try sender.refusal(ofBodies: [200_000]) == .tooMany)
        world.run(for: .seconds(2))
        let blobs = LetterQueue.allCases.flatMap { world.blobs(in: $0, of: letterbox) }
        #expect(blobs.count == 2 * fitting)
        #expect(((7 << 19)...(4 << 20)).contains(blobs.reduce(0) { $0 + $1.count }))
    }

    @Test(arguments: [nil, -3700, 3700, -3500, 3500] as [Int64?])
    func aRelayCountsOnlyIfItsDateIsWithinAnHour(offset: Int64?) throws {
        receiver.kill()
        sender.relayClockOffset = offset
        let id = try sender.leave("hello")
        world.run(for: .seconds(5))
        let counts = offset.map { abs($0) < 3600 } ?? false
        #expect(sender.left.contains(id) == counts)
        #expect(sender.obstacles[id] == (counts ? nil : .wrongClock(world.relays[0].address)))
    }

    @Test func aLetterIsLeftAsSoonAsTheClockIsPutRight() throws {
        receiver.kill()
        sender.clockOffset = 5 * 3600
        let id = try sender.leave("hello")
        world.run(for: .seconds(5))
        #expect(sender.left.isEmpty)
        sender.clockOffset = 0
        world.run(for: .seconds(1))
        #expect(sender.left == [id])
    }

    @Test func aFullRelayIsNamedAndTriedAgain() throws {
        receiver.kill()
        world.relays[0].isFull = true
        let id = try sender.leave("hello")
        world.run(for: .seconds(1))
        #expect(sender.obstacles[id]?.kind == .relayFull)
        #expect(sender.left.isEmpty)
        world.relays[0].isFull = false
        world.run(for: .seconds(2))
        #expect(sender.left == [id])
    }

    @Test func aLivingSenderLeavesAgainWhatARelayHasLost() throws {
        receiver.kill()
        try sender.leave("hello")
        world.run(for: .seconds(10))
        for isUp in [false, true] { world.set(world.relays[0], up: isUp) }
        world.run(for: .seconds(10))
        #expect(world.copies(in: try #require(sender.heldLetterbox)) == [1, 1])
    }
}
