import Basics
import Pair
import Support
import Wire

/// One seeded history in which joiners with the right words and with wrong ones race for a short code, by a relay and the
/// local network, while frames are lost, late, repeated and replayed.
package final class ShortCodeScenario {
    private static let nameplate: UInt16 = 7

    private let switchboard: Switchboard
    private let dice: SeededEntropy
    private let inviter: Speaker
    private let code: ShortCode
    private var knowers: [Speaker] = []
    private var guessers: [Speaker] = []
    private var hasRestarted = false
    private var loss = 0

    private var world: World { switchboard.world }

    /// Returns whether a pair was made.
    @discardableResult
    package static func run(seed: UInt64) throws -> Bool {
        do {
            let scenario = try ShortCodeScenario(seed: seed)
            try scenario.play()
            try scenario.checkGuesses()
            try scenario.checkEnding()
            return scenario.inviter.node.isPaired
        } catch { throw Violation("short code: \(error)") }
    }

    private init(seed: UInt64) throws {
        dice = SeededEntropy(~seed)
        switchboard = try Switchboard(seed: seed)
        inviter = try switchboard.addSpeaker()
        code = ShortCode(nameplate: Self.nameplate, password: 0)
        try inviter.offer(code)
        switchboard.network = { [unowned self] _ in
            guard !dice.chance(percent: loss) else { return [] }
            return (0...dice.below(3)).map { _ in .milliseconds(5 + dice.below(dice.pick([20, 300, 4000]))) }
        }
    }

    private func play() throws {
        loss = dice.pick([0, 30, 70])
        let knowsWords = Array(repeating: true, count: dice.pick([1, 1, 1, 2, 0]))
        var generator = dice
        for knows in (knowsWords + Array(repeating: false, count: dice.pick([0, 0, 1, 2, 3, 5]))).shuffled(
            using: &generator)
        {
            let joiner = try switchboard.addSpeaker()
            if knows { knowers.append(joiner) } else { guessers.append(joiner) }
            let words = knows ? code : ShortCode(nameplate: Self.nameplate, password: UInt32(guessers.count))
            let ways = switchboard.authorities
            try joiner.request(words, through: dice.pick([ways, [ways[0]], [ways[1]]]))
            for _ in 0..<dice.below(4) { try disturb() }
        }
        loss = 0
        world.run(for: .minutes(4))
    }

    private func disturb() throws {
        switch dice.below(40) {
        case 0:
            hasRestarted = true
            try inviter.restart()
        case 1..<8: switchboard.forget()
        default: for _ in 0..<3 { switchboard.inject(dice.pick(switchboard.posts)) }
        }
        world.run(for: .milliseconds(dice.pick([0, 30, 1500])))
    }

    private func checkGuesses() throws {
        guard (knowers + guessers).allSatisfy({ $0.confirmations.count <= 1 }) else {
            throw Violation("one guess: a join confirmed two sessions")
        }
        guard !guessers.contains(where: \.hasPairingCode), knowers.count(where: \.hasPairingCode) <= 1 else {
            throw Violation("secrecy: the pairing code went to wrong words, or to two joiners")
        }
        let wrong = inviter.node.alarms.count { $0 == .wrongGuess }
        let reused = inviter.node.alarms.count { $0 == .codeReused }
        guard wrong <= guessers.count, reused <= max(0, knowers.count - 1),
            !knowers.contains(where: { $0.failures.contains(.wrongWords) })
        else { throw Violation("false alarm: \(wrong) wrong guesses and \(reused) reuses") }
        let told = guessers.count { $0.failures == [.wrongWords] }
        guard wrong + reused <= ShortOffer.guessLimit, told <= wrong else {
            throw Violation("count: \(told) guessers were answered, and \(wrong) reported")
        }
        guard hasRestarted || wrong + reused == min(ShortOffer.guessLimit, guessers.count + max(0, knowers.count - 1))
        else {
            throw Violation("count: only \(wrong + reused) guesses were reported")
        }
    }

    private func checkEnding() throws {
        let isTaken = knowers.contains(where: \.hasPairingCode)
        let isGuessedOut = inviter.node.pairingFailures.contains(.guessed)
        guard isTaken == inviter.node.isPaired, !(isTaken && isGuessedOut) else {
            throw Violation("ending: a pairing code that was given did not pair")
        }
        guard hasRestarted || knowers.isEmpty || isTaken || (isGuessedOut && guessers.count >= ShortOffer.guessLimit)
        else {
            throw Violation("ending: the right words got no pairing code")
        }
        for speaker in knowers + guessers where speaker.hasPairingCode { speaker.node.kill() }
        world.run(for: ShortCode.lifeLimit)
        let listeners = ([inviter] + knowers + guessers).flatMap(\.listening)
        guard listeners.isEmpty, inviter.node.device?.isPairing == false, !world.isSpinning else {
            throw Violation("ending: something outlives the short code")
        }
    }
}
