import Basics
import Pair
import Wire

/// What goes wrong.
extension LetterScenario {
    func disturb(_ reader: Correspondent) throws {
        let person = dice.chance(percent: 70) ? reader : other(than: reader)
        let relay = dice.pick(world.relays)
        switch dice.below(40) {
        case 0..<5: setAmbush(on: person)
        case 5..<9:
            guard mayStrike(person) else { return }
            person.crash()
            if dice.chance(percent: 70) { try bringUp(person) }
        case 9..<12:
            stop(person)
            try bringUp(person)
        case 12..<17: replay()
        case 17..<20: weather = dice.pick([(0, 1), (0, 300), (0, 3000), (30, 40)])
        case 20, 21: relay.isFull.toggle()
        case 22: restart(relay)
        case 23..<26: person.writeFaults = dice.pick([0, 30, 100])
        case 26..<29: setClock(of: person)
        case 29, 30: if person.node.isAsleep { person.node.wake() } else if person.isAwake { person.node.sleep() }
        case 31..<35: try sleep(for: .hours(Int64(dice.pick([2, 13, 24, 26, 50, 150, 200]))))
        case 35: try restore(person)
        case 36: if dice.chance(percent: 50) { try move(person) }
        case 37: reopen(person)
        case 38:
            try? person.node.act { try $0.set("letters", to: $0.pairings.settings["letters"] == nil ? "off" : nil) }
        default: try upgrade()
        }
    }

    func stopFaults() {
        weather = (0, 1)
        for relay in world.relays {
            relay.isFull = false
            world.set(relay, up: true)
        }
        for person in people {
            person.writeFaults = 0
            if person.node.clockOffset != 0 { person.node.clockOffset = 0 }
        }
    }

    /// Devices that ran all that time would cost a history a hundred times as much.
    func sleep(for time: Duration) throws {
        let awake = people.filter(\.isAwake)
        for person in awake { person.node.sleep() }
        try pass(time)
        for person in awake { person.node.wake() }
    }

    // MARK: Blows

    /// A second blow releases a letter from its promise, so most wait until the first has been survived.
    private func mayStrike(_ person: Correspondent) -> Bool {
        let isStruck = ledger.entries.contains { $0.receiver === person && !$0.wasRead && $0.blows == 1 }
        return !isStruck || dice.chance(percent: 20)
    }

    func setAmbush(on person: Correspondent) {
        let crashAfter = dice.chance(percent: 40) ? nil : Duration.milliseconds(dice.pick([0, 10, 25, 60, 115, 140]))
        person.ambush = Correspondent.Ambush(patience: dice.pick([0, 0, 1, 1, 2, 3]), crashAfter: crashAfter)
    }

    /// Returns whether the fetch is cut.
    func springAmbush(on person: Correspondent) -> Bool {
        person.ambush?.patience -= 1
        guard let ambush = person.ambush, ambush.patience < 0 else { return false }
        person.ambush = nil
        guard mayStrike(person) else { return false }
        guard let delay = ambush.crashAfter else { return true }
        world.after(delay) { [unowned self, life = person.life] in
            guard person.life == life, person.isAwake, !isMoving else { return }
            person.crash()
            do { try person.node.start() } catch { ledger.fail("a home does not open: \(error)") }
        }
        return false
    }

    func writeFault(of person: Correspondent) -> SimulatedNode.WriteFault? {
        guard dice.chance(percent: person.writeFaults) else { return nil }
        person.lastFailedWrite = world.now
        let fault =
            dice.chance(percent: 30) && mayStrike(person) ? dice.pick(SimulatedNode.WriteFault.allCases) : .diskFull
        if fault != .diskFull { person.noteCrash() }
        return fault
    }

    // MARK: Relays and clocks

    private func replay() {
        for _ in 0..<min(recorded.count, dice.pick([1, 4, 12])) {
            let frame = dice.pick(recorded)
            world.inject(frame.blob, into: frame.mailbox)
        }
    }

    private func restart(_ relay: World.Relay) {
        for entry in ledger.entries { entry.isExcused = true }
        world.set(relay, up: false)
        if dice.chance(percent: 70) { world.set(relay, up: true) }
    }

    private func setClock(of person: Correspondent) {
        let hours: Int64 = dice.pick([0, -11, 11, -72, 72, -720, 720])
        if hours < 0 { ledger.hasSlowClocks = true }
        person.node.clockOffset = hours * 3600 + dice.pick([0, -3000, 3000])
    }

    // MARK: Homes

    private func restore(_ person: Correspondent) throws {
        // A copy from before a handover has keys that the pair has replaced.
        guard !ledger.hasMoves else { return }
        person.crash()
        person.node.disk = homes.disks[person === people[0] ? 0 : 1]
        hasStaleHome = true
        ledger.restored(person)
        for entry in ledger.entries where entry.sender != nil { entry.isExcused = true }
        try bringUp(person)
    }

    private func move(_ person: Correspondent) throws {
        guard !people[1].isReleased else { return }
        stopFaults()
        try bringUp(person)
        ledger.hasMoves = true
        let old = person.node
        let new = try world.addNode()
        isMoving = true
        ledger.stored(by: person)
        new.onNotice = { [unowned self, unowned person, unowned new] notice in
            // It may be shown letters before the old device has ended the move.
            guard case .arrived = notice else { return }
            takeOver(person, on: new)
            ledger.noticed(notice, by: person)
        }
        try old.move(to: new)
        takeOver(person, on: new)
        isMoving = false
    }

    private func takeOver(_ person: Correspondent, on new: SimulatedNode) {
        guard person.node !== new else { return }
        person.replaceNode(with: new)
        attach(person)
    }

    /// Its vault is closed and opened again, in one run of the daemon.
    private func reopen(_ person: Correspondent) {
        guard person.isAwake else { return }
        finishLetters(of: person)
        try? person.node.act { $0.watchAgain() }
    }

    private func upgrade() throws {
        guard people[1].isReleased else { return }
        people[1].crash()
        people[1].node.capabilities = .all
        try bringUp(people[1])
    }
}
