import Basics
import Pair
import Primitives
import Simulation
import Support
import Wire

extension Target {
    /// The exchange behind a short code. Anyone can write to its queues, so a stranger's frames reach both sides.
    static let short = Self(
        "short",
        [
            .roundTrip(
                "short frames", seeds: try Vectors.hex("short-code", "first", "second", "third", "fourth", "refusal")
            ) { try ShortFrame($0).encoded },
            strangerAtTheInviter, strangerAtTheJoiner,
        ])
}

private let code = ShortCode(nameplate: 7, password: 1)
private let channel = ShortChannel(.pair, nameplate: 7, authority: "local")
private let start = Instant(milliseconds: 0)

private func scripts(_ keys: String...) throws -> [Bytes] {
    [Bytes(parts: try keys.flatMap { try Vectors.hex("short-code", $0) })]
}

private let strangerAtTheInviter = Parser("a stranger at a short code's inviter", seeds: try scripts("first", "third"))
{
    input in
    let pairingCode = PairingCode(flags: [], expires: 1, psk: sampleKey, inviterKey: sampleKey.revealed, relays: [])
    var offer = ShortOffer(
        code, for: pairingCode, authorities: [channel.authority], expires: start + .minutes(1),
        entropy: SeededEntropy(1))
    var judged: Set<Bytes> = []
    for frame in input.parts.prefix(24).compactMap({ try? ShortFrame($0) }) {
        let answer = offer.answer(frame, on: channel, at: start)
        let again = offer.answer(frame, on: channel, at: start)
        try require(answer == again, "a repeat gets the same answer")
        if case .third(let share, _) = frame.step, answer?.step == .refused(.wrongWords) {
            judged.insert(frame.id + share)
        }
    }
    let reported = offer.takeEvents().count { $0 == .wrongGuess }
    try require(!offer.isTaken, "a stranger is not given the pairing code")
    try require(reported == judged.count && reported <= ShortOffer.guessLimit, "each guess is reported, up to three")
    guard reported > 0 else { throw Malformed() }
}

/// Each frame is given the joiner's id, which is public and which no fuzzer would hit.
private let strangerAtTheJoiner = Parser("a stranger at a short code's joiner", seeds: try scripts("second", "fourth"))
{
    input in
    let entropy = SeededEntropy(1)
    let tries = ShortCodeTries(entropy: entropy)
    var request = ShortRequest(code, for: .pair, authorities: [channel.authority], at: start, entropy: entropy)
    let id = try accepted(request.advance(at: start, entropy: entropy).first).0.id
    var confirmations: Set<Bytes> = []
    for (index, frame) in input.parts.prefix(24).compactMap({ try? ShortFrame($0) }).enumerated() {
        let now = start + .seconds(15 * Int64(index))
        request.receive(ShortFrame(id: id, frame.step), on: channel, tries: tries, at: now)
        for (sent, _) in request.advance(at: now, entropy: entropy) {
            if case .third(_, let confirmation) = sent.step { confirmations.insert(confirmation) }
        }
    }
    try require((try? request.outcome?.get()) == nil, "a stranger's pairing code is not taken")
    try require(confirmations.count <= 1, "a join gives one guess away")
    _ = try accepted(confirmations.first)
}
