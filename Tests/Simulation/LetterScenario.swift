import Basics
import Pair
import Support
import Wire

/// One seeded history: two people who are seldom online together, and the holders of a send key, leave letters through
/// every fault. What was left must come although its sender has gone, and in the end old keys must be gone too.
package final class LetterScenario {
    /// What the histories have exercised.
    package struct Tally {
        /// Messages that were read as letters.
        package var letters = 0
        /// Those of them that came through a crash or a cut fetch, with their sender gone.
        package var survivors = 0
        package var gaps = 0

        package init() {}

        package mutating func add(_ other: Self) {
            letters += other.letters
            survivors += other.survivors
            gaps += other.gaps
        }
    }

    let world: World
    let dice: SeededEntropy
    let homes: LetterHomes
    let ledger: LetterLedger
    /// The first owns the send key.
    private(set) var people: [Correspondent] = []
    /// Every frame so far, for replays.
    private(set) var recorded: [(blob: Bytes, mailbox: Mailbox)] = []
    var weather = (loss: 0, jitter: 1)
    /// A restored home may hold a letterbox that is gone, or lack one that is in use, until the two have met.
    var hasStaleHome = false
    /// Crashes during a move are `MoveScenario`'s.
    var isMoving = false

    @discardableResult
    package static func run(seed: UInt64) throws -> Tally {
        let scenario = try LetterScenario(seed: seed)
        do { try scenario.play() } catch { throw Violation("letters: \(error)") }
        return scenario.ledger.tally
    }

    private init(seed: UInt64) throws {
        dice = SeededEntropy(~seed)
        homes = dice.pick(try LetterHomes.all.get())
        // Some start just before midnight, before yesterday is over, or when the letterboxes are due to be replaced.
        let day = LetterHomes.day + dice.pick([1, 1, 1, 2, 6, 7, 12])
        let time = dice.pick([86400 - dice.below(30), 7200 - dice.below(30), dice.below(86400), dice.below(86400)])
        world = try World(seed: seed, relays: homes.relays, epoch: day * 86400 + Int64(time))
        ledger = LetterLedger(in: world)
        world.network = { [unowned self] _ in
            dice.chance(percent: weather.loss) ? [] : [.milliseconds(5 + dice.below(weather.jitter))]
        }
        world.observe = { [unowned self] in observe($0) }
        people = homes.disks.map { Correspondent(world.addStoppedNode(disk: $0)) }
        if homes.isMixed { people[1].node.capabilities = [] }
        people.forEach(attach)
    }

    func attach(_ person: Correspondent) {
        person.node.noticesCutPolls = true
        person.node.onNotice = { [unowned self, unowned person] in ledger.noticed($0, by: person) }
        person.node.writeFault = { [unowned self, unowned person] in writeFault(of: person) }
        person.node.errands.cutsFetch = { [unowned self, unowned person] _, _ in springAmbush(on: person) }
    }

    func other(than person: Correspondent) -> Correspondent { people[person === people[0] ? 1 : 0] }

    private func play() throws {
        for _ in 0..<(dice.chance(percent: 8) ? 2 : 1) {
            try playRound(for: dice.pick([people[0], people[0], people[1]]))
        }
        if dice.chance(percent: 10) { try reunite() }
        if dice.chance(percent: 12) { try checkOldKeysGo(from: dice.pick(people)) }
    }

    /// Most messages go to `reader`, who in the end must get them with nobody else there.
    private func playRound(for reader: Correspondent) throws {
        let writer = other(than: reader)
        try bringUp(writer)
        if dice.chance(percent: 15) { try bringUp(reader) }
        if dice.chance(percent: 50) { setAmbush(on: reader) }
        // Most histories are short, so that many can be run.
        for _ in 0..<(3 + dice.below(dice.chance(percent: 10) ? 20 : 5)) {
            if dice.chance(percent: 65) { try proceed(writer: writer, reader: reader) } else { try disturb(reader) }
            try pass(.milliseconds(dice.pick([0, 8, 15, 30, 60, 120, 400, 1500, 5000, 12000])))
        }
        if dice.chance(percent: 50) { stop(writer) } else { writer.crash() }
        try collect(by: reader)
    }

    // MARK: What people do

    private func proceed(writer: Correspondent, reader: Correspondent) throws {
        let sender = dice.chance(percent: 90) ? writer : reader
        switch dice.below(20) {
        case 0..<5: send(from: sender, count: dice.pick([1, 1, 2]), asLetters: false)
        case 5..<8: send(from: sender, count: dice.pick([1, 1, 2]), asLetters: true)
        case 8..<11: if reader === people[0] { post() }
        case 11..<14: read(other(than: sender), limit: dice.pick([1, 100]))
        case 14, 15: try cancel(by: sender)
        case 16: stop(dice.pick(people))
        case 17: try bringUp(writer)
        default:
            if dice.chance(percent: 60) { stop(writer) }
            try bringUp(reader)
        }
    }

    func bringUp(_ person: Correspondent) throws {
        if person.node.isRunning { person.node.wake() } else { try person.node.start() }
    }

    func send(from person: Correspondent, count: Int, asLetters: Bool) {
        // A message that is too long for a letter leaves a gap.
        let bodies = (0..<count).map { _ in
            let isTooLong = !asLetters && dice.chance(percent: 5)
            return isTooLong ? Bytes(repeating: 1, count: Letter.bodyLimit + 1) : dice.bytes(dice.below(40))
        }
        try? person.node.act { device in
            for (id, body) in zip(try device.send(bodies, to: device.peerID(), asLetters: asLetters), bodies) {
                let entry = ledger.sent(id, body, from: person, to: other(than: person))
                entry.mayJumpGap = asLetters
                entry.isExcused = hasStaleHome
            }
        }
    }

    /// One or two copies of the send key, at once.
    private func post() {
        for _ in 0..<dice.pick([1, 1, 2]) {
            let poster = SimulatedPoster(homes.sendKey, in: world)
            poster.clockOffset = dice.pick([0, 0, -3500, 3500])
            poster.delay = { [dice] _ in .milliseconds(dice.pick([5, 10, 10, 60, 4000])) }
            poster.onPosted = { [unowned self] in recorded.append(($0, $1)) }
            poster.onLeft = { [unowned self] in ledger[$0]?.isLeft = true }
            for _ in 0..<dice.pick([1, 1, 1, 2, 3]) {
                let body = dice.bytes(dice.below(40))
                let id = dice.chance(percent: 5) ? poster.skip() : poster.post(body)
                ledger.sent(id, body, from: nil, to: people[0]).mayJumpGap = true
            }
        }
    }

    func read(_ person: Correspondent, limit: Int = .max) {
        try? person.node.act { device in
            for message in device.unread(limit: limit) {
                ledger.read(message, by: person)
                device.markRead(message.id)
            }
        }
    }

    private func cancel(by person: Correspondent) throws {
        guard person.isAwake, let device = person.node.device else { return }
        let outbox = device.outbox(of: try device.peerID())
        guard !outbox.isEmpty, let entry = ledger[dice.pick(outbox).id] else { return }
        let blows = entry.receiver.blows
        entry.isCancelled = true
        _ = try person.node.act { try $0.cancel(entry.id) }
        guard entry.isLeft, isCalm(for: person), dice.chance(percent: 70) else { return }
        try pass(.seconds(1))
        guard person.life == entry.senderLife, let status = person.node.status, status.letterObstacle == nil,
            !hasStaleHome, !device.isLeavingLetters
        else { return }
        entry.blowsBeforeWithdrawal = blows
    }

    /// A stop that cannot put the letters back is as bad as a crash.
    func stop(_ person: Correspondent) {
        guard person.isAwake else { return }
        finishLetters(of: person)
        guard person.node.isRunning else { return }
        if person.writeFaults == 0 { ledger.stored(by: person) }
        if !isCalm(for: person) || person.node.device?.isLeavingLetters == true { person.noteCrash() }
        person.node.kill()
    }

    func finishLetters(of person: Correspondent) {
        for entry in ledger.entries where entry.sender === person && entry.hasLivingSender { entry.mayJumpGap = true }
        person.node.finishLetters()
    }

    /// Whether all that the person posts now is taken at once.
    func isCalm(for person: Correspondent) -> Bool {
        weather == (0, 1) && world.relays.allSatisfy { $0.isUp && !$0.isFull } && person.node.clockOffset == 0
    }

    // MARK: Checks at every step

    private func observe(_ transit: World.Transit) {
        recorded.append((transit.blob, transit.mailbox))
        guard people[1].isReleased else { return }
        let kind = transit.node.envelope(transit)?.kind
        if kind == .notice { ledger.fail("released peer: it was sent a notice") }
    }

    func pass(_ time: Duration, until isDone: () -> Bool = { false }) throws {
        let start = world.now
        let awake = people.filter(\.isAwake).map { ($0, $0.life) }
        world.run(for: time, until: isDone)
        for (person, life) in awake where person.isAwake && person.life == life {
            let hasGoodDisk = person.lastFailedWrite.map { start - $0 > .seconds(5) } ?? true
            if hasGoodDisk, world.now - start > .milliseconds(1200) { ledger.stored(by: person) }
        }
        if let violation = ledger.violation { throw violation }
        guard !world.isSpinning else { throw Violation("a timer is always due") }
        for person in people where person.isAwake { try checkKeysStay(with: person) }
    }
}
