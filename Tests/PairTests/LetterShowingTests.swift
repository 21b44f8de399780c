import Basics
import Pair
import Simulation
import Testing
import Wire

@Suite struct LetterShowingTests {
    /// The receiver is off. The sender has no session, and a first message that is too long for a letter.
    private func pairWithGap() throws -> Pair {
        let pair = try Pair()
        pair.joiner.kill()
        try pair.inviter.start()
        try pair.inviter.act { try $0.send([Bytes(repeating: 1, count: 250_001)], to: $0.peerID()) }
        return pair
    }

    @Test func aLetterLeftOnRequestWaitsTenSecondsForItsPredecessor() throws {
        let pair = try pairWithGap()
        for text in ["second", "third"] { try pair.inviter.leave(text) }
        pair.world.run(for: .seconds(1))
        pair.inviter.kill()
        try pair.joiner.start()
        pair.world.run(for: .milliseconds(9900))
        #expect(pair.joiner.unread.isEmpty)
        #expect(pair.joiner.status?.waitingLetters == 2)
        pair.world.run(for: .milliseconds(500))
        #expect(pair.joiner.unread == ["second", "third"])
        #expect(pair.joiner.gapMarks == [true, false])
    }

    @Test(arguments: [true, false])
    func aLetterThatADaemonLeftByItselfWaitsSixDaysUnlessThatStopsInOrder(isOrderly: Bool) throws {
        let pair = try pairWithGap()
        try pair.inviter.send("second")
        pair.world.run(for: .seconds(5))
        if isOrderly { pair.inviter.stop() } else { pair.inviter.kill() }
        try pair.joiner.start()
        pair.world.run(for: .seconds(15))
        if !isOrderly {
            pair.world.skip(.days(6) - .minutes(2))
            pair.world.run(for: .minutes(1))
            #expect(pair.joiner.unread.isEmpty)
            #expect(pair.joiner.status?.waitingLetters == 1)
            pair.world.run(for: .minutes(1))
        }
        #expect(pair.joiner.gapMarks == [true])
    }

    @Test func aLetterThatWaitsFollowsItsPredecessorWhenThatComesLive() throws {
        let pair = try pairWithGap()
        try pair.inviter.send("second")
        pair.world.run(for: .seconds(5))
        pair.inviter.sleep()
        try pair.joiner.start()
        pair.world.run(for: .seconds(30))
        #expect(pair.joiner.status?.waitingLetters == 1)
        pair.inviter.wake()
        pair.world.run(for: .seconds(30))
        #expect(pair.joiner.unreadMessages.map(\.body.count) == [250_001, 6])
        #expect(!pair.joiner.gapMarks.contains(true))
    }

    @Test func aWithdrawalDoesNotHideTheGapBeforeIt() throws {
        let pair = try pairWithGap()
        let second = try pair.inviter.send("second")
        try pair.inviter.send("third")
        pair.world.run(for: .seconds(5))
        _ = try pair.inviter.act { try $0.cancel(second) }
        pair.world.run(for: .seconds(1))
        pair.inviter.kill()
        try pair.joiner.start()
        pair.world.run(for: .seconds(15))
        pair.world.skip(.days(6))
        pair.world.run(for: .seconds(15))
        #expect(pair.joiner.unread == ["third"])
        #expect(pair.joiner.gapMarks == [true])
    }

    @Test func aFullDiskKeepsNoLetterFromShowing() throws {
        let owner = try KeyOwner()
        var failedWrites = 0
        owner.node.writeFault = {
            failedWrites += 1
            return .diskFull
        }
        let before = owner.node.disk
        for text in ["one", "two"] {
            owner.post(text)
            #expect(texts(try owner.node.read()) == [text])
            owner.world.run(for: .seconds(6))
        }
        #expect(failedWrites > 0)
        owner.node.writeFault = { nil }
        owner.world.run(for: .seconds(6))
        #expect(owner.node.disk != before)
    }

    @Test func fetchingStopsAt32MebibytesUnreadAndGoesOnOnceTheyAreRead() throws {
        let owner = try KeyOwner()
        let poster = SimulatedPoster(owner.key, in: owner.world)
        let body = Bytes(repeating: 1, count: 250_000)
        for _ in 0..<136 {
            poster.post(body)
            owner.world.run(for: .milliseconds(50))
        }
        // Each counts as its body and 1,024 bytes, and the one that reaches the limit is the last.
        #expect(try owner.node.read().count == 134)
        owner.world.run(for: .seconds(1))
        #expect(owner.node.unreadMessages.count == 2)
    }

    @Test func aStopPutsUnreadLettersBackInBothQueuesAndReadingClearsThem() throws {
        let owner = try KeyOwner()
        owner.post("hello")
        #expect(owner.world.copies(in: owner.key.letterbox) == [0, 1])
        owner.node.stop()
        #expect(owner.world.copies(in: owner.key.letterbox) == [1, 1])
        try owner.node.start()
        owner.world.run(for: .seconds(12))
        #expect(texts(try owner.node.read()) == ["hello"])
        owner.world.run(for: .minutes(1))
        #expect(owner.world.copies(in: owner.key.letterbox) == [0, 0])
    }

    @Test func aReceiverPutsBackWhatARelayHasLost() throws {
        let owner = try KeyOwner()
        owner.post("hello")
        for isUp in [false, true] { owner.world.set(owner.world.relays[0], up: isUp) }
        owner.world.run(for: .seconds(15))
        try owner.node.start()
        owner.world.run(for: .seconds(1))
        #expect(owner.node.unread == ["hello"])
    }

    @Test(arguments: [5, 15, 25, 35])
    func aLookThatAClosingCutsShortIsMadeAgain(milliseconds: Int) throws {
        let pair = try Pair()
        pair.inviter.kill()
        try pair.joiner.start()
        pair.world.run(for: .milliseconds(milliseconds))
        pair.joiner.finishLetters()
        try pair.joiner.act { $0.watchAgain() }
        pair.world.run(for: .seconds(2))
        #expect(pair.joiner.device?.isCollectingLetters(from: nil) == false)
    }

    @Test func aLetterWhoseNoticeIsLostIsFoundByTheHourlyLook() throws {
        let pair = try Pair()
        let receiver = pair.joiner
        pair.inviter.sleep()
        try receiver.start()
        pair.world.run(for: .seconds(5))
        pair.world.network = { !$0.isUpload && receiver.envelope($0) != nil ? [] : World.steady($0) }
        pair.inviter.wake()
        try pair.inviter.leave("hello")
        pair.inviter.stop()
        pair.world.run(for: .minutes(59))
        #expect(receiver.unread.isEmpty)
        pair.world.run(for: .minutes(12))
        #expect(receiver.unread == ["hello"])
    }

    @Test func aLetterInTheSpareAloneIsFoundOnceTheClockIsPutRight() throws {
        let owner = try KeyOwner()
        owner.world.skip(.days(1))
        owner.world.run(for: .seconds(15))
        owner.post("hello")
        owner.node.kill()
        owner.node.clockOffset = -3 * 86400
        try owner.node.start()
        owner.world.run(for: .seconds(15))
        #expect(owner.node.unread.isEmpty)
        owner.node.clockOffset = 0
        owner.world.run(for: .seconds(3))
        #expect(owner.node.unread == ["hello"])
    }

    @Test func aHandoverMarksWhatTheOldLetterboxBringsAsUnverified() throws {
        let pair = try Pair()
        let world = pair.world
        let old = try #require(pair.inviter.heldLetterbox)
        let moved = try world.addNode()
        try pair.inviter.move(to: moved)
        world.run(for: .seconds(10))
        try #require(moved.heldLetterbox.map { $0.id != old.id } == true)

        // The replaced device, or its thief, writes with the key that it had.
        pair.joiner.kill()
        let today = try #require(old.stepped(to: world.unixTime / 86400))
        let letter = Letter(
            run: 1, number: 1, sent: world.unixTime - 5, expires: world.unixTime + 60,
            content: .message(Bytes("old".utf8)))
        let mailbox = today.mailbox(.first, on: world.relays[0].address)
        let sealed = SealedLetter(letter, to: today, entropy: world.entropy)
        world.inject(sealed.blob(for: mailbox, of: today, entropy: world.entropy), into: mailbox)
        try moved.leave("new")
        moved.stop()
        try pair.joiner.start()
        world.run(for: .seconds(3))
        #expect(pair.joiner.unread == ["old", "new"])
        #expect(pair.joiner.unreadMessages.map { $0.letter?.isUnverified } == [true, false])
    }
}
