import Basics
import Simulation
import Support
import Testing
import Wire

@testable import Pair

/// Whatever numbers a sender chooses, what they make the receiver store must read back.
@Suite struct LetterEdgeTests {
    private static let lastNumber: UInt64 = (1 << 56) - 1
    private static let numbers: [UInt64] = [1, 2, 127, 128, 1 << 55, lastNumber - 1, lastNumber]

    /// The ranges are those that letters, live messages, live withdrawals and floors can bring.
    @Test(arguments: UInt64(0)..<40)
    func aReadLogReadsBack(seed: UInt64) throws {
        let dice = SeededEntropy(seed)
        var log = ReadLog()
        let runs: [RunID] = [0, 1, .max]
        for _ in 0..<8 {
            let (run, number) = (dice.pick(runs), dice.pick(Self.numbers))
            let day = dice.pick([-1, 0, 20_000, Int64.max / 86400])
            log.noteLetter(of: run, on: day)
            log.insert(dice.pick([number..<number + 1, 0..<number, number..<number + 2]), of: run, on: day)
        }
        let stored = try ReadLog(log.encoded)
        for run in runs {
            for id in Self.numbers.dropLast().map({ MessageID(run: run, number: $0) }) {
                #expect(stored.contains(id) == log.contains(id))
            }
        }
    }

    @Test(arguments: UInt64(0)..<8)
    func aReadLogHoldsExactlyWhatWasReadInARowOrNot(seed: UInt64) throws {
        let dice = SeededEntropy(seed)
        var log = ReadLog()
        var read: Set<MessageID> = []
        var next = MessageID(run: 0, number: 1)
        for run: RunID in [0, 1] { log.noteLetter(of: run, on: 1) }
        for _ in 0..<40 {
            if dice.chance(percent: 20) { next = MessageID(run: dice.pick([0, 1]), number: UInt64(dice.below(60))) }
            log.noteStored()
            log.insert(next.number..<next.number + 1, of: next.run, on: 1)
            #expect(log.hasChanged)
            read.insert(next)
            next = MessageID(run: next.run, number: next.number + 1)
        }
        let all = (0..<200 as Range<UInt64>).map { MessageID(run: $0 % 2, number: $0 / 2) }
        let stored = try ReadLog(log.encoded)
        #expect(Set(all.filter(log.contains)) == read && Set(all.filter(stored.contains)) == read)
    }

    @Test(arguments: [true, false])
    func noLetterKeepsAHomeFromOpening(isWithdrawal: Bool) throws {
        let pair = try Pair()
        let (world, receiver) = (pair.world, pair.joiner)
        let letterbox = try #require(pair.inviter.heldLetterbox?.stepped(to: world.unixTime / 86400))
        let mailbox = letterbox.mailbox(.first, on: world.relays[0].address)
        let lastTime: Int64 = (1 << 40) - 1
        for (run, sent) in [(RunID.min, 0), (RunID.max, lastTime)] {
            for number in Self.numbers {
                let letter = Letter(
                    run: run, number: number, sent: sent, expires: lastTime,
                    content: isWithdrawal ? .withdrawal : .message([]))
                let sealed = SealedLetter(letter, to: letterbox, entropy: world.entropy)
                world.inject(sealed.blob(for: mailbox, of: letterbox, entropy: world.entropy), into: mailbox)
            }
        }
        try receiver.start()
        world.run(for: .seconds(3))
        #expect(try receiver.read().count == (isWithdrawal ? 0 : 2 * Self.numbers.count))
        world.run(for: .seconds(3))
        #expect(receiver.unread.isEmpty)

        let log = try ReadLog(Pairings(receiver.disk).contacts[0].letters.incoming.readLog)
        #expect(log.contains(MessageID(run: .max, number: Self.lastNumber - 1)))
        try receiver.start()
        #expect(try pair.converses(within: .seconds(5)))
    }

    @Test(arguments: [0, DayKey.days.upperBound - 1])
    func noDayOfALetterboxOrANoticeKeepsAHomeFromOpening(day: Int64) throws {
        let pair = try Pair()
        let held = try #require(pair.inviter.heldLetterbox)
        let offer = Letterbox(
            kind: .contact, id: .max, publicKey: held.publicKey, key: DayKey(day: day, secret: held.key.secret))
        try pair.inviter.act { try $0.orderedPeers[0].store { $0.letters.held = offer } }
        try pair.joiner.act { device in
            let notice = LetterNotice(letterbox: held.id, day: day)
            device.orderedPeers[0].letters.receiver.heard(notice, by: pair.world.relays[0].address)
            device.clockJumped()
        }
        for node in [pair.inviter, pair.joiner] { try node.start() }
        #expect(try pair.converses(within: .seconds(5)))
    }

    @Test func aLetterThatIsDueWithItsPredecessorFollowsNoGap() {
        var sorter = LetterSorter()
        let start = Instant(milliseconds: 0)
        let letters = [
            Letter(run: 1, number: 2, predecessor: 1, sent: 0, expires: 60, content: .message([])),
            Letter(run: 1, number: 1, waitsForPredecessor: true, sent: 0, expires: 60, content: .message([])),
        ]
        for letter in letters { sorter.add(letter, isFromBeforeMove: false, at: start) }
        let due = sorter.takeDue(at: start + .seconds(11), provenTime: 11) { _ in false }.due
        #expect(due.map(\.held.letter.number) == [1, 2])
        #expect(due.map(\.isAfterGap) == [false, false])
    }

    @Test func aLogThatCannotBeReadIsDroppedAndTheHomeOpens() throws {
        let pair = try Pair()
        try pair.joiner.act { try $0.orderedPeers[0].store { $0.letters.incoming.readLog = [0xff] } }
        try pair.joiner.start()
        #expect(try pair.converses(within: .seconds(5)))
    }

    @Test func aRunThatLeftNoLetterIsBoundedAndPushesOutNoStoredOne() throws {
        var log = ReadLog()
        log.noteLetter(of: 1, on: 0)
        log.insert(1..<2, of: 1, on: 0)
        let last = 2 * UInt64(LetterLimits.storedRanges)
        for number in stride(from: 0, to: last, by: 2) { log.insert(number..<number + 1, of: 2, on: 0) }
        log.trim()
        #expect(log.contains(MessageID(run: 1, number: 1)))
        #expect(log.contains(MessageID(run: 2, number: 0)))
        log.insert(last..<last + 1, of: 2, on: 0)
        #expect(!log.contains(MessageID(run: 2, number: 0)))
        #expect(log.contains(MessageID(run: 2, number: last)))
    }
}
