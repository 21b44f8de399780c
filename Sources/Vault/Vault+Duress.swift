import Basics
import Primitives

/// Decoys, panic codes and hidden mode. Outside the main vault each seems to work, and reaches no other vault.
extension Vault {
    package var isHidden: Bool { profile.isMain ? gate.front.isHidden : profile.shownMode ?? gate.front.isHidden }

    /// Oldest first. Any other vault shows just the sign-in that opened it, since an empty log would give it away.
    package var attempts: [(time: Int64, succeeded: Bool)] {
        profile.isMain ? gate.front.attempts : gate.front.attempts.filter(\.succeeded).suffix(1)
    }

    package func setMode(hidden: Bool) throws(Failure) {
        try requireCode("a mode")
        if profile.isMain {
            try gate.change { ($0.isHidden, $0.failures) = (hidden, 0) }
        } else {
            try update { $0.shownMode = hidden }
        }
    }

    package func makeDecoy(code: Code, at now: Int64) throws(Failure) {
        try requireCode("a decoy")
        try store()
        try Vault(newWith: gate.claim(code, at: now), gate: gate).store()
        try gate.conclude(succeeded: true, clearing: false)
        try update { $0.hasDecoy = true }
    }

    /// The panic code opens the vault of `target`, or else a new and empty one.
    package func setPanic(code: Code, target: Code?, at now: Int64) throws(Failure) {
        try requireCode("a panic code")
        try store()
        let chosen = try target.map { code throws(Failure) in try gate.target(of: code, at: now) }
        if chosen != nil { try gate.conclude(succeeded: true, clearing: false) }
        guard chosen?.isSame(as: self) != true else {
            throw .usage(
                "a panic code cannot open the vault that it is meant to destroy",
                remedy: "give a decoy's code as its target")
        }
        let (access, link) = (try gate.claim(code, at: now), X25519(entropy: disk.entropy))
        var header = Fields()
        header.add(3, link.privateKey.revealed)
        header.add(4, flag: profile.isMain)
        if let chosen {
            // A vault that was made for a panic code has only its link, so it first needs a header of its own.
            if case let inner = try chosen.unlocked(), case let own = gate.header(for: inner.access),
                chosen.link != nil, own.name == chosen.profile.header
            {
                try own.write(Self.keys(master: inner.master, pairings: chosen.pairingsKey).encoded, on: disk)
            }
            // An earlier panic code for this target stops working with its link.
            let earlier = chosen.linkHeader(chosen.profile.linkKey).record.path
            try chosen.update { $0.linkKey = link.publicKey }
            try chosen.writeLink()
            try chosen.writeRecovery()
            try disk.retire(earlier)
            try gate.header(for: access).write(header.encoded, on: disk)
            try? disk.blur()
        } else {
            let fresh = Vault(newWith: access, gate: gate)
            fresh.profile.linkKey = link.publicKey
            try fresh.store(header: header)
        }
        try gate.conclude(succeeded: true, clearing: false)
        try update { $0.hasPanicCode = true }
    }

    /// Makes every other vault unreadable, in place, so a full disk cannot stop it. `erase` does the slow rest.
    func panic() throws(Failure) {
        let own = [
            gate.header(for: try unlocked().access).name, profile.header, linkHeader(profile.linkKey).record.name,
            profile.phraseKey.map { recoveryHeader($0).record.name }, records(pairingsKey).pairings.name,
            records(pairingsKey).profile.name, link.map { linkHeader($0.publicKey).record.name },
        ]
        try? gate.change { ($0.backupKey, $0.attempts) = (disk.entropy.secret(), $0.attempts.suffix(1)) }
        for shelf in [Disk.Shelf.headers, .recovery, .records] {
            // Drafts too, since an interrupted write may have left a header in one.
            for name in (try? Files.list(disk.path(shelf))) ?? [] where !own.contains(name) {
                try? disk.overwrite(disk.path(shelf, name))
            }
            disk.level(shelf)
        }
        let index = try index
        let kept = Set(index.fileNames + index.list().items.map(\.object))
        doomed = [Disk.Shelf.index, .pool].flatMap { shelf in
            ((try? Files.list(disk.path(shelf))) ?? []).filter { !kept.contains($0) }.map { disk.path(shelf, $0) }
        }
        doomed?.append(incoming)
    }

    /// Keeps a panic's clean-up from this vault's pool files that its index does not name.
    package func spare(_ objects: @autoclosure () -> [String]) {
        guard doomed != nil else { return }
        let kept = Set(objects().map { disk.path(.pool, $0) })
        doomed?.removeAll(where: kept.contains)
    }

    /// One step of a panic's clean-up; false when there is no more. At the end the panic code becomes an ordinary one.
    package func erase() -> Bool {
        if let path = doomed?.popLast() {
            try? disk.remove(path)
            return true
        }
        guard doomed.take() != nil, let access = inner?.access, let link else { return false }
        var header = Fields()
        header.add(3, link.privateKey.revealed)
        guard (try? update { $0.isMain = true }) != nil, (try? finish()) != nil else { return false }
        try? gate.header(for: access).write(header.encoded, on: disk)
        try? disk.blur()
        return false
    }

    private func requireCode(_ what: String) throws(Failure) {
        _ = try unlocked()
        guard profile.hasCode else {
            throw Failure(
                .usage, "no-code", "\(what) needs a vault that has a code", remedy: "set one with 'dyad vault code'")
        }
    }
}
