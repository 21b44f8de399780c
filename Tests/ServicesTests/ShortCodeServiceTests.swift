import Basics
import Pair
import Services
import Simulation
import Testing
import Wire

@Suite struct ShortCodeServiceTests {
    private let switchboard: Switchboard
    private let inviter: Speaker
    private let joiner: Speaker
    private let code = ShortCode(nameplate: 7, password: 1)
    private let wrongCode = ShortCode(nameplate: 7, password: 2)

    init() throws {
        switchboard = try Switchboard(seed: 1)
        inviter = try switchboard.addSpeaker()
        joiner = try switchboard.addSpeaker()
    }

    private func pause(_ time: Duration = .seconds(1)) { switchboard.world.run(for: time) }

    /// A new device tries those words.
    private func attempt(_ words: ShortCode, through authority: String? = nil) throws -> Speaker {
        let speaker = try switchboard.addSpeaker()
        try speaker.request(words, through: authority.map { [$0] })
        return speaker
    }

    @Test func theRightWordsPairInFourFrames() throws {
        let pairingCode = try inviter.offer(code)
        try joiner.request(code)
        pause()
        #expect(joiner.outcomes == [.success(pairingCode)] && switchboard.posts.count == 4)
        #expect(
            inviter.node.isPaired && inviter.node.contact?.sas == joiner.node.contact?.sas
                && inviter.node.alarms.isEmpty)
    }

    /// The same seed gives both runs the same ids, scalars and salts, so whatever differs comes from the password.
    @Test func nothingThatARelaySeesDependsOnThePasswordOutsideTheExchange() throws {
        let runs = try [1, 2, 0x7f_ffff].map { (password: UInt32) in
            let switchboard = try Switchboard(seed: 1)
            let words = ShortCode(nameplate: 7, password: password)
            try switchboard.addSpeaker().offer(words)
            try switchboard.addSpeaker().request(words, through: switchboard.authorities)
            switchboard.world.run(for: .seconds(1))
            return switchboard.posts
        }
        for posts in runs {
            #expect(posts.count == 6 && posts.map(\.queue) == runs[0].map(\.queue))
            #expect(posts.map(\.blob.count) == runs[0].map(\.blob.count))
            // Each envelope opens with the nameplate alone, and holds the same but for the exchange's own values.
            #expect(posts.allSatisfy { $0.frame != nil } && posts.map(\.frame?.id) == runs[0].map(\.frame?.id))
            #expect(posts.map(\.frame?.encoded.count) == runs[0].map(\.frame?.encoded.count))
            #expect(posts.map(\.frame?.encoded.first) == runs[0].map(\.frame?.encoded.first))
        }
        #expect(runs[0][0].frame != runs[1][0].frame)
    }

    @Test func threeWrongGuessesEndBothCodesEvenIfTheyRaceByDifferentPaths() throws {
        let pairingCode = try inviter.offer(code)
        let guessers = try (0..<6).map { try attempt(wrongCode, through: switchboard.authorities[$0 % 2]) }
        pause(.minutes(3))
        #expect(guessers.count { $0.failures == [.wrongWords] } == 3 && guessers.count { $0.failures == [.ended] } == 3)
        #expect(
            inviter.node.alarms == [.wrongGuess, .wrongGuess, .wrongGuess] && inviter.node.pairingFailures == [.guessed]
        )

        try joiner.request(code)
        pause()
        try joiner.node.join(pairingCode)
        pause()
        #expect(joiner.failures == [.ended] && joiner.node.pairingFailures == [.revoked])
    }

    @Test func twoWrongGuessesLeaveTheCodeWorking() throws {
        try inviter.offer(code)
        for words in [wrongCode, wrongCode, code] {
            try joiner.request(words)
            pause()
        }
        #expect(joiner.failures == [.wrongWords, .wrongWords] && joiner.node.isPaired)
    }

    @Test func afterARightGuessNoOtherSessionGetsTheCodeAndWrongOnesDoNotRevokeIt() throws {
        switchboard.network = { if case .fourth? = $0.frame?.step { [] } else { [.milliseconds(10)] } }
        try inviter.offer(code)
        try joiner.request(code)
        pause(.milliseconds(100))
        let others = try [code, wrongCode, wrongCode].map { try attempt($0, through: switchboard.authorities[1]) }
        pause(.minutes(1))
        #expect(others.map(\.failures) == [[.used], [.wrongWords], [.wrongWords]] && !joiner.hasPairingCode)
        #expect(Set(inviter.node.alarms) == [.codeReused, .wrongGuess] && inviter.node.pairingFailures.isEmpty)

        switchboard.network = { _ in [.milliseconds(10)] }
        pause(.seconds(15))
        #expect(joiner.node.isPaired)
    }

    @Test(arguments: 0..<4)
    func theLossAndTheReplayOfAnyFrameAreNoGuess(lost: Int) throws {
        switchboard.network = { [unowned switchboard] _ in
            switchboard.posts.count == lost + 1 ? [] : [.milliseconds(10)]
        }
        try inviter.offer(code)
        try joiner.request(code)
        pause(.seconds(3))
        for post in switchboard.posts.reversed() { switchboard.inject(post) }
        pause()
        #expect(joiner.node.isPaired && inviter.node.alarms.isEmpty && joiner.confirmations.count == 1)
        // Repeats are the same bytes.
        #expect(Set(switchboard.posts.map(\.frame?.encoded)).count == 4)
    }

    @Test func aFalseInviterGetsOneGuessForEachJoinAndThreeInAQuarterOfAnHour() throws {
        switchboard.network = { if case .refused? = $0.frame?.step { [] } else { [.milliseconds(10), .seconds(2)] } }
        for _ in 0..<3 { try switchboard.addSpeaker().offer(wrongCode) }
        try joiner.request(code, through: switchboard.authorities)
        pause(.minutes(1))
        #expect(joiner.confirmations.count == 1)

        for _ in 0..<4 { try joiner.request(code) }
        pause(.minutes(3))
        #expect(joiner.confirmations.count == 3 && joiner.failures.allSatisfy { $0 == .triedTooOften })
        #expect(throws: ShortCodeFailure.triedTooOften) { try joiner.request(code) }
        pause(.minutes(15))
        #expect(throws: Never.self) { try joiner.request(code) }
    }

    @Test(arguments: [[1], [2], [1, 2], [1, 1]])
    func everyKeyOfAnUnverifiedRelayMustBeTheOneThatThePairingCodeNames(seen: [UInt8]) throws {
        let pinned = try RelayAddress(switchboard.relay.location + "#pin=" + Bytes(repeating: 1, count: 32).hex)
        try inviter.offer(code, relay: pinned)
        try joiner.request(code, seeing: seen.map { Bytes(repeating: $0, count: 32) })
        pause()
        let isGenuine = !seen.contains(2)
        #expect(joiner.failures == (isGenuine ? [] : [.impostor(authority: pinned.authority)]))
        #expect(joiner.hasPairingCode == isGenuine && joiner.node.alarms == (isGenuine ? [] : [.relayImpostor]))
    }

    @Test func aPairingCodeWithNoPinVouchesForNoUnverifiedRelay() throws {
        try inviter.offer(code)
        try joiner.request(code, seeing: [Bytes(repeating: 1, count: 32)])
        pause()
        #expect(joiner.failures == [.impostor(authority: switchboard.relay.authority)])
    }

    @Test func aPurposeTakesOnlyItsOwnFlags() {
        let flags: [PairingCode.Flags] = [[], .requiresHybrid, .move, [.move, .requiresHybrid]]
        #expect(flags.map(ShortChannel.Purpose.pair.fits) == [true, true, false, false])
        #expect(flags.map(ShortChannel.Purpose.move.fits) == [false, false, false, true])
    }

    @Test func theWordsOfAMoveDoNotReachAJoin() throws {
        try inviter.offer(code, flags: .move)
        try joiner.request(code)
        pause(.minutes(16))
        #expect(
            joiner.failures == [.silence] && joiner.confirmations.isEmpty && inviter.node.pairingFailures == [.expired])
    }

    @Test func aRevokedInvitationAndARestartEachEndTheShortCode() throws {
        try inviter.offer(code)
        try inviter.node.act { try $0.revoke(SimulatedNode.peer) }
        try joiner.request(code)
        pause()
        let other = ShortCode(nameplate: 8, password: 1)
        try inviter.offer(other)
        try inviter.restart()
        try joiner.request(other)
        pause(.minutes(16))
        #expect(joiner.failures == [.ended, .silence])
    }

    @Test func seededHistoriesKeepEveryPromise() throws {
        #expect(Set(try (UInt64(0)..<12).map { try ShortCodeScenario.run(seed: $0) }) == [true, false])
    }
}
