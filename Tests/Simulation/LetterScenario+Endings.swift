import Basics
import Pair
import Wire

/// What must come right once the faults stop.
extension LetterScenario {
    /// More than the longest pause of any repeat or look.
    private static let longestDelay = Duration.minutes(90)

    /// The reader gets every letter that is owed. An ambush that is still set may yet strike.
    func collect(by reader: Correspondent) throws {
        stopFaults()
        try bringUp(reader)
        try pass(.milliseconds(dice.pick([900, 900, 5000])))
        var deadline = world.now + Self.longestDelay
        var pause = Duration.seconds(11)
        while !ledger.owed(to: reader).isEmpty || !ledger.withdrawn(from: reader).isEmpty {
            guard world.now < deadline else { throw overdue(for: reader) }
            try pass(pause)
            pause = min(pause * 2, .minutes(10))
            let owed = ledger.owed(to: reader)
            guard let oldest = owed.first, owed.count <= reader.node.status?.waitingLetters ?? 0,
                ledger.mayBeHeldUp(oldest)
            else { continue }
            let endOfWait = oldest.time + LetterLedger.longWait + .hours(1)
            guard world.now < endOfWait else { continue }
            try sleep(for: endOfWait - world.now)
            deadline = world.now + Self.longestDelay
        }
        read(reader)
        try pass(.milliseconds(dice.pick([0, 50, 1500])))
    }

    private func overdue(for reader: Correspondent) -> Violation {
        if let entry = ledger.owed(to: reader).first {
            return Violation("survival: \(entry.id) was left, met \(entry.blows) crashes or cuts, and never came")
        }
        return Violation("withdrawal: \(ledger.withdrawn(from: reader).map(\.id)) can still be read")
    }

    /// The two are online together: all is read, all goes quiet, and each has a good letterbox of the other's.
    func reunite() throws {
        stopFaults()
        for person in people {
            person.ambush = nil
            try bringUp(person)
            if person.node.device?.pairings.settings["letters"] != nil {
                try person.node.act { try $0.set("letters", to: nil) }
            }
        }
        for person in people { try collect(by: person) }
        try awaitQuiet()
        hasStaleHome = false
        guard !people[1].isReleased else { return }
        for person in people { try checkLetterbox(heldBy: person) }

        let writer = dice.pick(people)
        let reader = other(than: writer)
        reader.node.sleep()
        send(from: writer, count: 1, asLetters: true)
        try pass(.seconds(1))
        guard ledger.entries.last?.sender === writer, ledger.entries.last?.isLeft == true else {
            throw Violation("replacement: no letter can be left after the two have met")
        }
        writer.crash()
        try collect(by: reader)
    }

    private func awaitQuiet() throws {
        func errands() -> Int { people.reduce(0) { $0 + $1.node.errands.countBesidesPolls } }
        let deadline = world.now + Self.longestDelay
        try pass(.seconds(15))
        while true {
            for person in people { read(person) }
            try pass(.seconds(3))
            let before = (frames: recorded.count, errands: errands())
            // This is longer than any pause between repeats.
            try pass(.minutes(7))
            let isConnected = people.allSatisfy { $0.node.status?.connection == .connected }
            // A new device that has restarted calls the old one for a week, under the move's keys.
            let hasPosted = recorded[before.frames...].contains { blob, mailbox in
                let transit = World.Transit(blob: blob, mailbox: mailbox, node: people[0].node, isUpload: true)
                return !ledger.hasMoves || people[0].node.envelope(transit) != nil
            }
            if !hasPosted, errands() == before.errands, ledger.unsettled.isEmpty, isConnected { break }
            guard world.now >= deadline else { continue }
            guard ledger.unsettled.isEmpty else { throw Violation("loss: \(ledger.unsettled.map(\.id)) never came") }
            throw Violation("quiet: an idle pair keeps sending or fetching")
        }
        for person in people where person.node.status?.unreadLetters != person.node.status?.unread {
            throw Violation("quiet: status counts letters that were read")
        }
    }

    // MARK: Keys

    private var today: Int64 { world.unixTime / 86400 }

    private func checkLetterbox(heldBy person: Correspondent) throws {
        guard let held = person.node.device?.pairings.heldLetterboxes.first,
            other(than: person).node.device?.pairings.ownLetterboxes.contains(where: { $0.id == held.id }) == true
        else { throw Violation("replacement: a contact holds no letterbox that exists") }
        // The receiver notices that a week is over at its next turn.
        let isDue = ledger.hasMoves || (world.unixTime - 600) / 86400 >= LetterHomes.day + 7
        let first = try Pairings(homes.disks[person === people[0] ? 0 : 1]).heldLetterboxes.first
        if isDue, held.id == first?.id { throw Violation("replacement: a letterbox outlived its week or a move") }
    }

    /// No clock can make a home give up yesterday's key. A letterbox may be made by a clock that is an hour ahead.
    func checkKeysStay(with person: Correspondent) throws {
        guard let pairings = person.node.device?.pairings else { return }
        let yesterday = (world.unixTime + 3600) / 86400 - 1
        for letterbox in pairings.ownLetterboxes + pairings.heldLetterboxes where letterbox.key.day > yesterday {
            throw Violation("wrong clock: the key of day \(yesterday) is gone")
        }
        if people[1].isReleased, pairings.ownLetterboxes.contains(where: { $0.kind == .contact }) {
            throw Violation("released peer: it was offered a letterbox")
        }
    }

    /// Days later, with all read, the disk holds no key from before yesterday, and replays show nothing.
    func checkOldKeysGo(from person: Correspondent) throws {
        other(than: person).crash()
        person.ambush = nil
        try collect(by: person)
        let before = try Pairings(person.node.disk)
        // Past the hour at which the day before yesterday is over.
        try sleep(for: .seconds((today + dice.pick([2, 2, 3, 11])) * 86400 + 3 * 3600 - world.unixTime))
        for frame in recorded.suffix(12) { world.inject(frame.blob, into: frame.mailbox) }
        for _ in 0..<2 {
            try pass(.seconds(15))
            read(person)
        }
        try pass(.seconds(3))

        let after = try Pairings(person.node.disk)
        // A letter that waits for its predecessor, or a withdrawal that does, keeps its day's key.
        let mayWait = ledger.entries.contains { $0.receiver === person && $0.sender != nil && ledger.mayBeHeldUp($0) }
        let stored = after.ownLetterboxes.map { ($0, mayWait && $0.kind == .contact ? today - 9 : today - 1) }
        for (letterbox, oldest) in stored + after.heldLetterboxes.map({ ($0, today - 1) }) {
            guard letterbox.key.day >= oldest else {
                throw Violation("old keys: on day \(today) that of day \(letterbox.key.day) is stored")
            }
        }
        for old in before.ownLetterboxes + before.heldLetterboxes where !mayWait && old.key.day < today - 1 {
            if person.node.disk.firstRange(of: old.key.secret.revealed) != nil {
                throw Violation("old keys: that of day \(old.key.day) is still on the disk")
            }
        }
    }
}
